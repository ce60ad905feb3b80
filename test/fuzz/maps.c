/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * A libFuzzer target. The input is parsed once as the text of /proc/self/smaps, and once as the
 * name of a file in an otherwise sound text, where it must change nothing but that name.
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/maps_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct findings {
	size_t count;
	struct maps_entry entries[3];
};

static bool note_entry(const struct maps_entry *entry, void *context)
{
	struct findings *findings = context;

	assert(entry->range.start < entry->range.end);
	assert(memchr(entry->name, '\0', sizeof(entry->name)) && !strchr(entry->name, '\n'));
	if (findings->count < ARRAY_SIZE(findings->entries))
		findings->entries[findings->count] = *entry;
	findings->count++;
	return false;
}

static struct findings parse(const void *text, size_t size)
{
	struct findings findings = { 0 };
	int fd = memfd_create("maps", MFD_CLOEXEC);

	assert(fd >= 0 && write(fd, text, size) == (ssize_t)size);
	assert(maps_text_read(fd, note_entry, &findings) == 0);
	close(fd);
	return findings;
}

/* As the kernel writes it. The first byte may lengthen the path, to reach where lines are cut. */
static void write_path(FILE *text, const uint8_t *name, size_t size)
{
	fprintf(text, "/%*s", size && name[0] >= 128 ? 3800 + name[0] : 0, "");
	for (size_t i = 0; i < size && name[i]; i++) {
		if (name[i] == '\n')
			fputs("\\012", text);
		else
			fputc(name[i], text);
	}
}

static void check_as_name(const uint8_t *name, size_t size)
{
	struct findings findings;
	struct maps_entry *entry = findings.entries;
	size_t length;
	char *bytes;
	FILE *text = open_memstream(&bytes, &length);

	fputs("1000-2000 rw-p 00000000 00:00 0 \n"
	      "2000-3000 rw-s 00000000 00:01 77                         ",
	      text);
	write_path(text, name, size);
	fputs("\nKernelPageSize:        4 kB\nVmFlags: rd wr sh \n"
	      "3000-4000 ---p 00000000 00:00 0                          [stack]\n",
	      text);
	fclose(text);
	findings = parse(bytes, length);
	free(bytes);

	assert(findings.count == 3);
	for (uintptr_t i = 0; i < 3; i++) {
		assert(entry[i].range.start == 0x1000 * (i + 1));
		assert(entry[i].range.end == 0x1000 * (i + 2));
		assert(entry[i].has_file == (i == 1) && entry[i].shared == (i == 1));
		assert(entry[i].accessible == (i < 2) && !entry[i].write_protect_mode);
	}
	assert(entry[1].inode == 77 && entry[1].page_size == 4096 && entry[1].name[0] == '/');
	assert(!entry[0].name[0] && strcmp(entry[2].name, "[stack]") == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	parse(data, size);
	check_as_name(data, size);
	return 0;
}
