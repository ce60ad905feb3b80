/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * After ibv_fork_init(), libibverbs keeps registered pages from forked children, and idle regions
 * would keep them for good. A kernel that copies pinned pages at a fork needs no such care, so
 * there each registration gives its pages back. Recent releases of libibverbs do not take them.
 *
 * This is a header for the sake of those who call libibverbs without linking to it.
 */
#ifndef VERBS_FORK_H
#define VERBS_FORK_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

/* IBV_FORK_UNNEEDED, which older headers lack. */
#define VERBS_KERNEL_COPIES_PINS 2

/* The calls of these names in libibverbs, or NULL for one that it lacks. */
struct verbs_fork_calls {
	int (*is_fork_initialized)(void);
	int (*dontfork_range)(void *addr, size_t length);
	int (*dofork_range)(void *addr, size_t length);
};

/*
 * On such a kernel no call tells whether ibv_fork_init() took effect, but the advice splits a
 * mapping, and mremap() refuses a range across a split. It cannot succeed: a third page is in the
 * way. Gives 1, 0, or -1 for lack of memory.
 */
static inline int verbs_withholds_needlessly(const struct verbs_fork_calls *calls)
{
	size_t page = sysconf(_SC_PAGESIZE);
	bool is_split = false;
	char *probe;

	if (!calls->is_fork_initialized || !calls->dontfork_range || !calls->dofork_range)
		return 0;
	probe = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (probe == MAP_FAILED)
		return -1;
	if (!calls->dontfork_range(probe, page)) {
		is_split = mremap(probe, 2 * page, 3 * page, 0) == MAP_FAILED && errno == EFAULT;
		calls->dofork_range(probe, page);
	}
	munmap(probe, 3 * page);
	return is_split && calls->is_fork_initialized() == VERBS_KERNEL_COPIES_PINS;
}

/*
 * Call it after a registration, which also makes it too late for ibv_fork_init(). libibverbs still
 * counts the range as withheld, so a second registration of it splits no mapping.
 */
static inline void verbs_let_children_inherit(const struct verbs_fork_calls *calls, void *addr,
					      size_t length)
{
	static _Atomic int is_needed = -1;

	if (is_needed < 0)
		is_needed = verbs_withholds_needlessly(calls);
	if (is_needed > 0)
		madvise(addr, length, MADV_DOFORK);
}

#endif
