/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/compat.h"
#include "os/maps.h"
#include "os/maps_probe.h"
#include "os/page.h"
#include "os/program.h"
#include "util/tunables.h"

static int query(const struct maps *maps, uintptr_t addr, struct maps_entry *entry)
{
	struct maps_query answer = {
		.size = sizeof(answer),
		.query_addr = addr,
		.name_size = sizeof(entry->name),
		.name_addr = (uintptr_t)entry->name,
	};
	int fd = descriptor_fd(maps->file);

	*entry = (struct maps_entry){ 0 };
	if (ioctl(fd, MAPS_QUERY, &answer)) {
		/* No name that tells us anything is that long. */
		answer.name_size = answer.name_addr = 0;
		if (errno != ENAMETOOLONG || ioctl(fd, MAPS_QUERY, &answer))
			return -errno;
		strcpy(entry->name, "/");
	}
	entry->range = (struct range){ answer.start, answer.end };
	entry->inode = answer.inode;
	entry->page_size = answer.page_size;
	entry->accessible = answer.flags & MAPS_QUERY_ACCESSIBLE;
	entry->shared = answer.flags & MAPS_QUERY_SHARED;
	entry->has_file = answer.dev_major || answer.dev_minor || answer.inode;
	return 0;
}

struct search {
	uintptr_t addr;
	struct maps_entry *found;
	size_t lines;
	uintptr_t few_lines_end;
};

static bool reach_address(const struct maps_entry *entry, void *context)
{
	struct search *search = context;

	if (++search->lines == MAPS_FEW_LINES)
		search->few_lines_end = entry->range.end;
	if (entry->range.end <= search->addr)
		return false;
	*search->found = *entry;
	return true;
}

/* One lookup tells whether a mapping with these very bounds still has this file. */
static bool is_still_mapped(const struct maps_entry *entry)
{
	char link[64], name[sizeof(entry->name)] = "";

	snprintf(link, sizeof(link), "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR,
		 entry->range.start, entry->range.end);
	return readlink(link, name, sizeof(name) - 1) > 0 && strcmp(name, entry->name) == 0;
}

static struct maps_entry *recent_file(struct maps *maps, uintptr_t addr)
{
	for (size_t i = 0; i < ARRAY_SIZE(maps->recent_files); i++)
		if (range_has(maps->recent_files[i].range, addr))
			return &maps->recent_files[i];
	return NULL;
}

static bool recall_file(struct maps *maps, uintptr_t addr, struct maps_entry *entry)
{
	const struct maps_entry *recent = recent_file(maps, addr);

	if (!recent || !is_still_mapped(recent))
		return false;
	*entry = *recent;
	return true;
}

static void forget_file(struct maps *maps, uintptr_t addr)
{
	for (struct maps_entry *recent; (recent = recent_file(maps, addr));)
		recent->range.end = 0;
}

/*
 * Only smaps tells a page size, and it walks page tables, so ask first whether there is need:
 * since Linux 5.16, mremap() to the same size does nothing but refuse the inside of a huge page.
 */
static bool is_in_hugetlb(uintptr_t addr)
{
	size_t page = page_size_native();

	return syscall(SYS_mremap, align_down(addr, page) | page, page, page, 0, 0) == -1 &&
	       errno == EINVAL;
}

static bool is_anonymous_hugetlb(const struct maps_entry *entry)
{
	return !entry->shared && entry->page_size > page_size_native() &&
	       strcmp(entry->name, "/anon_hugepage (deleted)") == 0;
}

/* The text is sorted, and new mappings are mostly the lowest: those it gives quickly. */
static bool probe(struct maps *maps, uintptr_t addr, struct maps_entry *entry)
{
	*entry = (struct maps_entry){ .accessible = true };
	return maps->few_lines_end && addr >= maps->few_lines_end &&
	       maps_probe_anonymous(addr, &maps->probe_hint, &entry->range);
}

static int parse(struct maps *maps, uintptr_t addr, struct maps_entry *entry)
{
	struct search search = { .addr = addr, .found = entry };
	int found;

	/* Shared and private huge pages have the same name, so a recalled one could be either. */
	if (recall_file(maps, addr, entry) && !is_anonymous_hugetlb(entry))
		return 0;
	if (probe(maps, addr, entry)) {
		forget_file(maps, addr);
		return 0;
	}
	found = maps_text_read(descriptor_fd(maps->file), reach_address, &search);
	if (search.few_lines_end)
		maps->few_lines_end = search.few_lines_end;
	if (found > 0 && entry->has_file && !entry->on_disk && entry->range.start <= addr)
		found = maps_text_read_smaps(reach_address, &search);
	if (found < 0)
		return found;
	if (!found || !range_has(entry->range, addr))
		return -ENOENT;
	forget_file(maps, addr);
	if (entry->has_file && entry->accessible)
		maps->recent_files[maps->recent_count++ % ARRAY_SIZE(maps->recent_files)] = *entry;
	return 0;
}

static bool is_named(const struct maps_entry *entry, const char *prefix)
{
	return strncmp(entry->name, prefix, strlen(prefix)) == 0;
}

static bool is_device_file(const struct maps_entry *entry)
{
	struct stat status;

	if (is_named(entry, "/dev/zero") || is_named(entry, "/dev/shm/") ||
	    is_named(entry, "[anon_shmem:"))
		return false;
	if (is_named(entry, "/dev/"))
		return stat(entry->name, &status) ? entry->page_size <= page_size_native() :
						    !S_ISREG(status.st_mode);
	return !is_named(entry, "/") || is_named(entry, "/dmabuf:") || is_named(entry, "/sys/");
}

static enum mapping_kind classify(const struct maps *maps, const struct maps_entry *entry)
{
	if (!entry->has_file) {
		if (!entry->accessible)
			return MAPPING_RESERVED;
		return is_named(entry, "[v") ? MAPPING_DEVICE : MAPPING_ANONYMOUS;
	}
	if (!entry->accessible || is_device_file(entry))
		return MAPPING_DEVICE;
	if (entry->shared)
		return MAPPING_SHARED;
	if (is_anonymous_hugetlb(entry))
		return MAPPING_ANONYMOUS;
	/* The kernel lets nobody truncate a running executable. */
	if (entry->inode == maps->program_inode && range_contains(maps->program_data, entry->range))
		return MAPPING_PROGRAM;
	return MAPPING_SHARED;
}

static struct mapping describe(const struct maps *maps, const struct maps_entry *entry)
{
	return (struct mapping){
		.range = entry->range,
		.page_size = MAX(entry->page_size, page_size()),
		.kind = classify(maps, entry),
	};
}

int maps_find(struct maps *maps, uintptr_t addr, struct mapping *mapping)
{
	struct maps_entry entry;
	int err;

	if (maps->open_error)
		return -ENODATA;
	err = maps->can_query ? query(maps, addr, &entry) : parse(maps, addr, &entry);
	if (!err)
		*mapping = describe(maps, &entry);
	return err;
}

void mapping_widen(const struct mapping *mapping, struct range *range)
{
	if (range_has(mapping->range, range->start))
		range->start = align_down(range->start, mapping->page_size);
	if (range_has(mapping->range, range->end - 1))
		range->end = align_up(range->end, mapping->page_size);
}

static bool find_page_size(struct maps *maps, uintptr_t addr, struct mapping *mapping)
{
	struct maps_entry entry;

	if (!maps->can_query) {
		if (!is_in_hugetlb(addr))
			return false;
		if (recall_file(maps, addr, &entry)) {
			*mapping = describe(maps, &entry);
			return true;
		}
	}
	return !maps_find(maps, addr, mapping);
}

void maps_widen(struct maps *maps, struct range *range)
{
	uintptr_t first = range->start, last = range->end - page_size_native();
	struct mapping mapping = { .range = { first, first + 1 } };

	if (find_page_size(maps, first, &mapping))
		mapping_widen(&mapping, range);
	if (!range_has(mapping.range, last) && find_page_size(maps, last, &mapping))
		mapping_widen(&mapping, range);
}

void maps_open(struct maps *maps)
{
	struct maps_entry entry;

	maps->open_error = descriptor_open_path(&maps->file, "/proc/self/maps");
	maps->can_query = !maps->open_error && !query(maps, (uintptr_t)maps, &entry);
	maps->program_data = program_data();
	maps->program_inode = program_inode();
}

void maps_close(struct maps *maps)
{
	descriptor_close(&maps->file);
}
