/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Rows in which buffers come and go, as they do in real programs. */

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "rows.h"

#define ROUNDS 5

static void reload_plug_in(int variant)
{
	char *data, *bss;

	(void)variant;
	for (int i = 0; i < ROUNDS; i++) {
		void *library = load_plug_in(&data, &bss);

		/* The array's first page is still the file's. */
		compare_use(bss + PLUG_IN_LENGTH, PLUG_IN_LENGTH, SENDS);
		expect_ok(dlclose(library));
	}
}

static void attach_and_detach(int variant)
{
	char *segment = NULL;

	(void)variant;
	for (int i = 0; i < ROUNDS; i++) {
		segment = attach_segment(segment, page, 0);
		compare_use(segment, page, SENDS);
		expect_sys(shmdt(segment));
	}
}

static void guard_by_system_call(int variant)
{
	enum { GUARD_INSTALL = 102, GUARD_REMOVE = 103 };
	char *buffer = map_buffer(page);

	(void)variant;
	compare_use(buffer, page, SENDS);
	if (syscall(SYS_madvise, buffer, page, GUARD_INSTALL))
		skip_test("the kernel has no guard pages");
	expect_sys(syscall(SYS_madvise, buffer, page, GUARD_REMOVE));
	compare_use(buffer, page, SENDS);
}

/* Each gets new pages at the same address, as a large block from malloc() does. */
static void use_temporaries(char *buffer, int count, int sends)
{
	while (count--) {
		compare_use(buffer, page, sends);
		expect_sys(munmap(buffer, page));
		map_again(buffer, page);
	}
}

static void keep_after_temporaries(int variant)
{
	char *buffer = map_buffer(page);

	(void)variant;
	use_temporaries(buffer, 40, 1);
	compare_end_row("warm-up");
	compare_use(buffer, page, 20);
}

static void reuse_after_temporaries(int variant)
{
	char *buffer = map_buffer(page);

	(void)variant;
	use_temporaries(buffer, 40, 1);
	compare_end_row("warm-up");
	use_temporaries(buffer, 20, 4);
}

static void many_arrays(int variant)
{
	static char *arrays[2000];
	const size_t length = 132 * KIB;

	(void)variant;
	if (geteuid())
		skip_test("real pins of so much would pass an ordinary user's lock limit");
	compare_only_count();
	for (int pass = 0; pass < 4; pass++)
		for (size_t i = 0; i < ARRAY_SIZE(arrays); i++) {
			if (!pass)
				expect(arrays[i] = malloc(length));
			compare_use(arrays[i], length, 1);
		}
}

const struct scenario habit_rows[] = {
	{ "a plug-in that is loaded again", reload_plug_in, 0, 0 },
	{ "a loop of shmat and shmdt", attach_and_detach, 0, 0 },
	{ "guard pages by direct system calls", guard_by_system_call, 0, 0 },
	{ "a long-lived buffer after temporaries", keep_after_temporaries, 0, 0 },
	{ "temporaries used four times, after single-use ones", reuse_after_temporaries, 0, 0 },
	{ "2,000 arrays from malloc, four passes", many_arrays, 0, 0 },
	{ 0 },
};
