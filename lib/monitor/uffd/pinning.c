/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Whether a pinned page stays at its address when fork() or mprotect() write-protects it. If not,
 * the next write moves the process to a copy. Mainline keeps the page through a fork since 5.12,
 * and through mprotect() since 5.19. A kernel that calls itself older may have either by backport,
 * so it is tested, on one page of our own and without a fork.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "monitor/uffd/calls.h"
#include "os/file.h"
#include "os/memory.h"
#include "os/page.h"
#include "os/program.h"
#include "util/test_points.h"

/* Reclaim or NUMA balancing may add a fault of its own, but hardly each time. */
#define TRIES 3

#define REMEDY "load pindown.ko, or use Linux 5.19"

/* Takes the right to write away, and gives it back. */
static int cycle_protection(char *page)
{
	if (syscall(SYS_mprotect, page, page_size_native(), PROT_READ) ||
	    syscall(SYS_mprotect, page, page_size_native(), PROT_READ | PROT_WRITE))
		return -errno;
	return 0;
}

/* The calling thread's so far, or 0 if the kernel does not tell. */
static long count_faults(void)
{
	struct rusage usage;

	return getrusage(RUSAGE_THREAD, &usage) ? 0 : usage.ru_minflt + usage.ru_majflt;
}

/*
 * mprotect() can make a private page writable without a fault only where the kernel records that no
 * other process shares it (PageAnonExclusive). Such a kernel never copies that page on a write, and
 * at a fork gives the child a copy if it is pinned, hugetlb or not. Gives 1 if so, 0 if not, or
 * the error of mprotect(), after which the page may be read-only.
 */
static int tracks_exclusive_pages(char *untouched)
{
	long before = count_faults();

	/* The first touch shows that faults are counted at all. */
	*(volatile char *)untouched = 1;
	if (count_faults() <= before)
		return 0;
	for (int i = 0; i < TRIES; i++) {
		int err;

		/* In locked memory it is mprotect() that takes the fault. */
		before = count_faults();
		err = cycle_protection(untouched);
		if (err)
			return err;
		*(volatile char *)untouched = 1;
		if (count_faults() == before)
			return 1;
	}
	return 0;
}

/* A pipe holds the page as a pin would. -ESTALE if it misses a write that follows mprotect(). */
static int follow_held_page(char *page)
{
	char seen = 0;
	int ends[2], err;

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return -errno;
	*(volatile char *)page = 1;
	err = test_point_fails(lending_page, ends[1], page) ? 0 : pipe_lend(ends[1], page, 1);
	if (!err)
		err = cycle_protection(page);
	if (!err) {
		*(volatile char *)page = 2;
		err = (int)MIN(file_read(ends[0], &seen, 1), 0);
	}
	file_close(ends[0]);
	file_close(ends[1]);
	return err || seen == 2 ? err : -ESTALE;
}

static int test_on(char *page, struct error_text *error)
{
	int err = tracks_exclusive_pages(page);

	if (err > 0)
		return 0;
	if (err)
		return error_describe(error, err,
				      "cannot test with mprotect whether pinned pages stay (%s)",
				      strerror(-err));
	err = follow_held_page(page);
	if (err == -ESTALE)
		return error_describe(
			error, -EOPNOTSUPP,
			"on this kernel mprotect can take pinned pages away: " REMEDY);
	if (err)
		return error_describe(error, err,
				      "cannot test with vmsplice whether pinned pages stay (%s)",
				      strerror(-err));
	if (!kernel_is_at_least(5, 12))
		return error_describe(error, -EOPNOTSUPP,
				      "on this kernel a fork may take pinned pages away: " REMEDY);
	return 0;
}

int uffd_require_stable_pins(struct error_text *error)
{
	char *page;
	int err;

	if (kernel_is_at_least(5, 19))
		return 0;
	/* Wiped, so that another thread's fork cannot share it with a child meanwhile. */
	page = memory_map_wiped(page_size_native());
	if (!page)
		return error_describe(error, -ENOMEM, "out of memory");
	err = test_on(page, error);
	memory_unmap(page, page_size_native());
	return err;
}
