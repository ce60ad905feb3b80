/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Scenarios with SysV segments and mapped files. */

#include <fcntl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "steps.h"
#include "tasks.h"

enum { TRUNCATE, PUNCH, ELSEWHERE = 2, PRIVATE = 4, RAW = 8 };

static int file;

static void attach_over(int variant)
{
	char *buffer = map_buffer(LENGTH), *part = buffer + 2 * page;

	cache_it(buffer, LENGTH);
	will_change(part, 2 * page);
	if (variant & RAW) {
		int id = shmget(IPC_PRIVATE, 2 * page, 0600);
		long attached = syscall(SYS_shmat, id, part, SHM_REMAP);

		expect_sys(shmctl(id, IPC_RMID, NULL));
		expect(attached == (long)part);
	} else {
		attach_segment(part, 2 * page, SHM_REMAP);
	}
	probe(part, 2 * page);
}

static void attach_another(int variant)
{
	char *buffer = attach_segment(NULL, LENGTH, 0);

	(void)variant;
	cache_it(buffer, LENGTH);
	will_change(buffer, LENGTH);
	expect_sys(shmdt(buffer));
	attach_segment(buffer, LENGTH, 0);
	probe(buffer, LENGTH);
}

static void truncate_file(void)
{
	expect_sys(ftruncate(file, (off_t)(LENGTH / 2)));
	expect_sys(ftruncate(file, (off_t)LENGTH));
}

static void punch_file(void)
{
	expect_sys(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)(LENGTH / 2),
			     (off_t)page));
}

static void change_file(int variant)
{
	void (*change)(void) = variant & PUNCH ? punch_file : truncate_file;
	char *buffer = map_memfd(LENGTH, &file);

	if (variant & PRIVATE) {
		expect(mmap(buffer, LENGTH, READ_WRITE, MAP_PRIVATE | MAP_FIXED, file, 0) ==
		       buffer);
		touch(buffer, LENGTH);
	}
	cache_it(buffer, LENGTH);
	will_change(buffer + LENGTH / 2, LENGTH / 2);
	if (variant & ELSEWHERE)
		in_child(change);
	else
		change();
	probe(buffer, LENGTH);
}

static void remove_page(int variant)
{
	char *buffer = mmap(NULL, LENGTH, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	(void)variant;
	expect(buffer != MAP_FAILED);
	touch(buffer, LENGTH);
	cache_it(buffer, LENGTH);
	will_change(buffer + page, page);
	expect_sys(madvise(buffer + page, page, MADV_REMOVE));
	probe(buffer, LENGTH);
}

const struct scenario sharing_scenarios[] = {
	{ "shmat with SHM_REMAP", attach_over, 0, SCENARIO_SYSV },
	{ "raw shmat with SHM_REMAP", attach_over, RAW, SCENARIO_SYSV },
	{ "shmdt and shmat", attach_another, 0, SCENARIO_SYSV | SCENARIO_SHARED },
	{ "truncate its memfd", change_file, TRUNCATE, SCENARIO_SHARED },
	{ "truncate its memfd from another process", change_file, TRUNCATE | ELSEWHERE,
	  SCENARIO_SHARED },
	{ "truncate under a private mapping", change_file, TRUNCATE | PRIVATE, SCENARIO_SHARED },
	{ "punch its memfd", change_file, PUNCH, SCENARIO_SHARED },
	{ "punch its memfd from another process", change_file, PUNCH | ELSEWHERE, SCENARIO_SHARED },
	{ "MADV_REMOVE", remove_page, 0, SCENARIO_SHARED },
	{ 0 },
};
