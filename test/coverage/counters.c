/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Most tests run in children that end by _exit(), or that have lost the right to write gcov's
 * files. So a program shares its counters with all its descendants, and it alone writes them out.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

extern char counters_start[], counters_end[];

void __real___gcov_exit(void);
void __wrap___gcov_exit(void);

static pid_t writer;

__attribute__((constructor(101))) static void share_counters(void)
{
	writer = getpid();
	if (mmap(counters_start, counters_end - counters_start, PROT_READ | PROT_WRITE,
		 MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
		perror("cannot share the coverage counters");
		abort();
	}
}

void __wrap___gcov_exit(void)
{
	if (getpid() == writer)
		__real___gcov_exit();
}
