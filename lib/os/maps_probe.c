/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Other threads may split and merge mappings between our questions. So each fact that we report is
 * proved by one system call of its own, and the searches only decide which calls to make. The calls
 * pass libc by, because other caches hook mremap() and madvise() there.
 */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/file.h"
#include "os/maps_probe.h"
#include "os/page.h"
#include "os/program.h"
#include "os/text_file.h"

#define POPULATE_READ 22 /* MADV_POPULATE_READ, Linux 5.14 */
#define OVERCOMMIT_NEVER 2
#define PAGEMAP_PRESENT (UINT64_C(1) << 63)

#define LISTING_ENTRIES 32
#define LISTING_ENTRY_SIZE 48 /* with addresses of 12 digits */
#define MAX_LISTINGS 24

/* Bounds */

/*
 * Asking for impossible growth leaves a trace in two cases. Beyond RLIMIT_DATA the kernel logs a
 * warning. And before Linux 5.16 it counts the growth as committed for a moment, which under strict
 * overcommit would make the allocations of other processes fail.
 */
static bool may_ask_to_grow(void)
{
	struct rlimit data;

	if (getrlimit(RLIMIT_DATA, &data) || data.rlim_cur != RLIM_INFINITY)
		return false;
	return kernel_is_at_least(5, 16) || text_file_number("/proc/sys/vm/overcommit_memory", "",
							     OVERCOMMIT_NEVER) != OVERCOMMIT_NEVER;
}

/*
 * mremap() gives EFAULT for a range that leaves its mapping, before it finds that there is no room
 * to grow (ENOMEM, or EAGAIN for locked memory). Mappings that can never grow give other errors and
 * so are never found: hugetlb, sealed ones, the vDSO and most devices'.
 *
 * The range must lie between address 0 and the stack's page. Then the new length, which is the
 * stack's address, exceeds the old one and runs into the stack, so the call cannot succeed. A still
 * larger length would not do, as recent kernels refuse it first.
 */
static bool is_in_one_mapping(uintptr_t start, uintptr_t end, uintptr_t stack)
{
	return syscall(SYS_mremap, start, end - start, stack, 0, 0) == -1 &&
	       (errno == ENOMEM || errno == EAGAIN);
}

/* Moves one end of the range outwards by doubling steps, and then by halving ones. */
static void extend(struct range *range, bool upwards, uintptr_t stack)
{
	const size_t page = page_size_native();
	bool has_overshot = false;

	for (size_t step = page; step >= page; step = has_overshot ? step / 2 : step * 2) {
		struct range wider = { range->start - (upwards ? 0 : step),
				       range->end + (upwards ? step : 0) };

		if (step < (upwards ? stack - range->end : range->start) &&
		    is_in_one_mapping(wider.start, wider.end, stack))
			*range = wider;
		else
			has_overshot = true;
	}
}

/* A split that came and went can stop a search at any page, so ask about the result again. */
static bool is_whole_mapping(struct range range, uintptr_t stack)
{
	const size_t page = page_size_native();

	return page < range.start && range.end + page < stack &&
	       !is_in_one_mapping(range.start - page, range.start + page, stack) &&
	       !is_in_one_mapping(range.end - page, range.end + page, stack) &&
	       is_in_one_mapping(range.start, range.end, stack);
}

/* Files */

/* How one read of /proc/self/map_files, which lists the mappings of files in order, met a range. */
struct listing {
	size_t below; /* entries that end before it */
	bool has_above; /* the next entry starts after it */
	bool is_full;
};

/* Reads from this entry on. False if that fails, or shows a file in the range. */
static bool list_files(int fd, size_t first, struct range range, struct listing *listing)
{
	_Alignas(struct dirent64) char buffer[LISTING_ENTRIES * LISTING_ENTRY_SIZE];
	const struct dirent64 *entry;
	long size;

	if (syscall(SYS_lseek, fd, first + 2 /* the dots */, SEEK_SET) < 0)
		return false;
	size = syscall(SYS_getdents64, fd, buffer, sizeof(buffer));
	*listing = (struct listing){ .is_full = size > (long)sizeof(buffer) / 2 };
	for (long at = 0; at < size && !listing->has_above; at += entry->d_reclen) {
		char *dash;

		entry = (const void *)(buffer + at);
		if (strtoul(entry->d_name, &dash, 16) >= range.end)
			listing->has_above = true;
		else if (*dash == '-' && strtoul(dash + 1, NULL, 16) <= range.start)
			listing->below++;
		else
			return false;
	}
	return size >= 0;
}

/*
 * The proof is two neighbouring entries of one read, on either side of the range: the kernel
 * collects each read under the mmap lock. The end of a read proves nothing, since a signal cuts it
 * short. Nor does a failed lookup of the range's own name, which also fails while another thread
 * has split the mapping.
 */
static bool lies_between_files(int fd, struct range range, size_t *hint)
{
	size_t low = 0, high = SIZE_MAX, first = *hint; /* the lower entry is in [low, high) */
	struct listing listing;

	for (int i = 0; i < MAX_LISTINGS && low < high; i++) {
		if (!list_files(fd, first, range, &listing))
			return false;
		if (listing.below && listing.has_above) {
			first += listing.below;
			*hint = first - MIN(first, LISTING_ENTRIES / 2);
			return true;
		}
		if (!listing.below)
			high = first;
		else if (listing.is_full)
			low = first + listing.below - 1;
		else
			return false;
		first = high == SIZE_MAX ? 2 * low : low + (high - low) / 2;
	}
	return false;
}

static bool has_no_file(struct range range, size_t *hint)
{
	int fd = file_open("/proc/self/map_files");
	bool proved = fd >= 0 && lies_between_files(fd, range, hint);

	file_close(fd);
	return proved;
}

/* Protection */

/*
 * Only a resident page can be tested for reading with no effect. A fault on any other could cost
 * the program a huge page, or reach its userfaultfd. malloc() writes to a mapping's first page, and
 * a thread to its stack's last. Gives 0 if these and the page itself are all untouched.
 */
static uintptr_t find_resident_page(struct range range, uintptr_t own_page)
{
	const size_t page = page_size_native();
	const uintptr_t candidates[] = { own_page, range.start, range.end - page };
	int pagemap = file_open("/proc/self/pagemap");
	uintptr_t resident = 0;
	uint64_t entry;

	/* Not by mincore(), for which systemd's usual seccomp filter kills a service. */
	for (size_t i = 0; i < ARRAY_SIZE(candidates) && !resident; i++)
		if (file_read_at(pagemap, &entry, sizeof(entry),
				 (off_t)(candidates[i] / page * sizeof(entry))) == sizeof(entry) &&
		    entry & PAGEMAP_PRESENT)
			resident = candidates[i];
	file_close(pagemap);
	return resident;
}

bool maps_probe_anonymous(uintptr_t addr, size_t *hint, struct range *range)
{
	const size_t page = page_size_native();
	/* The kernel puts these bytes on the main stack, with the vector that getauxval() reads. */
	const uintptr_t stack = align_down(getauxval(AT_RANDOM), page);
	const uintptr_t own_page = align_down(addr, page);
	uintptr_t resident;

	*range = (struct range){ own_page, own_page + page };
	if (!own_page || own_page >= stack || !may_ask_to_grow() ||
	    !is_in_one_mapping(range->start, range->end, stack))
		return false;
	extend(range, false, stack);
	extend(range, true, stack);
	if (!is_whole_mapping(*range, stack))
		return false;
	resident = find_resident_page(*range, own_page);
	return resident && has_no_file(*range, hint) &&
	       !syscall(SYS_madvise, resident, page, POPULATE_READ);
}
