/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The figures of a row, which run.py reads. */

#include <stdio.h>
#include <sys/syscall.h>

#include "column.h"
#include "selfcheck/expect.h"
#include "selfcheck/memory.h"

static size_t corrupt_uses, registrations;

void compare_use(void *addr, size_t length, int sends)
{
	bool intact = true;

	while (sends--)
		intact &= column_send(addr, length, &registrations);
	corrupt_uses += !intact;
}

void compare_end_row(const char *name)
{
	dprintf(STDOUT_FILENO, "row\t%s\t%zu\t%zu\n", name, corrupt_uses, registrations);
	corrupt_uses = registrations = 0;
}

/* No stock stack sees this change, so the result shows whether this very process is protected. */
static void run_canary(size_t length)
{
	char *buffer = map_buffer(length);

	compare_use(buffer, length, 2);
	expect_sys(syscall(SYS_mmap, buffer, length, READ_WRITE, PRIVATE_ANONYMOUS | MAP_FIXED, -1,
			   0L));
	compare_use(buffer, length, 2);
	compare_end_row("canary");
}

size_t compare_open(void)
{
	size_t length = column_open();

	run_canary(length);
	return length;
}
