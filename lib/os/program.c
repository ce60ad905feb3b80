/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "os/page.h"
#include "os/program.h"

/* Not by dl_iterate_phdr(), whose lock a forked child may find taken for good. */
struct range program_data(void)
{
	const ElfW(Phdr) *headers = (const void *)getauxval(AT_PHDR);
	size_t count = getauxval(AT_PHNUM), page = page_size_native();
	struct range data = { 0, 0 };
	uintptr_t bias = 0;
	bool has_bias = false;

	for (const ElfW(Phdr) *header = headers; header < headers + count; header++) {
		/* PT_PHDR precedes the loads. Without one, the headers are in the first page. */
		if (!has_bias && (header->p_type == PT_PHDR || header->p_type == PT_LOAD)) {
			bias = align_down((uintptr_t)headers, page) -
			       align_down(header->p_vaddr, page);
			has_bias = true;
		}
		if (header->p_type == PT_LOAD && (header->p_flags & PF_W)) {
			struct range segment = range_widen(
				range_at((void *)(bias + header->p_vaddr), header->p_memsz), page);

			if (segment.start > data.end)
				data.start = segment.start;
			data.end = segment.end;
		}
	}
	return data;
}

uint64_t program_inode(void)
{
	struct stat status;

	return stat("/proc/self/exe", &status) ? 0 : status.st_ino;
}

uintptr_t program_heap_end(void)
{
	return align_up(syscall(SYS_brk, 0), page_size_native());
}

bool kernel_is_at_least(unsigned long major, unsigned long minor)
{
	struct utsname names;
	unsigned long first;
	char *rest;

	if (uname(&names))
		return false;
	first = strtoul(names.release, &rest, 10);
	if (first != major)
		return first > major;
	return *rest == '.' && strtoul(rest + 1, NULL, 10) >= minor;
}
