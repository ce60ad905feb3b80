/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Uses 32 buffers twice in each of 10 rounds, replaces them all between the rounds, and prints what
 * it saw. An argument names another way than a system call. It knows nothing of pindown-run.
 */
#include <dlfcn.h>
#include <stdio.h>

#include "../support/process.h"
#include "client.h"

#define BUFFERS 32
#define ROUNDS 10

static void remap_by_libc(char *buffer)
{
	expect_sys(munmap(buffer, LENGTH));
	map_again(buffer, LENGTH);
}

/* As malloc() calls it, with no lookup that a preloaded library could answer. */
static void discard_within_libc(char *buffer)
{
	int (*advise)(void *, size_t, int) = dlsym(dlopen("libc.so.6", RTLD_LAZY), "madvise");

	expect_sys(advise(buffer, LENGTH, MADV_DONTNEED));
}

static void guard(char *buffer)
{
	enum { GUARD_INSTALL = 102, GUARD_REMOVE = 103 };

	if (madvise(buffer, LENGTH, GUARD_INSTALL))
		skip_test("the kernel has no guard pages");
	expect_sys(madvise(buffer, LENGTH, GUARD_REMOVE));
}

typedef void remap_function(char *buffer);

static remap_function *remap_named(const char *name)
{
	if (!strcmp(name, "libc"))
		return remap_by_libc;
	if (!strcmp(name, "within-libc"))
		return discard_within_libc;
	return strcmp(name, "guard") ? remap_unseen : guard;
}

int main(int argc, char **argv)
{
	remap_function *remap = remap_named(argc > 1 ? argv[1] : "");
	struct pins *pins = pins_open(REAL_PINS);
	ucs_rcache_t *rcache = client_open(pins, "remaps", UCM_EVENT_VM_UNMAPPED);
	char *buffers[BUFFERS];
	size_t stale = 0;

	for (int i = 0; i < BUFFERS; i++)
		buffers[i] = map_buffer(LENGTH);
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; round && i < BUFFERS; i++)
			remap(buffers[i]);
		for (int use = 0; use < 2 * BUFFERS; use++)
			stale += client_use(rcache, pins, buffers[use % BUFFERS]);
	}
	printf("remaps all: stale=%zu registrations=%zu pinned=%zu threads=%zu\n", stale,
	       (size_t)pins->regs, pins_live(pins), count_threads());
	ucs_rcache_destroy(rcache);
	pins_close(pins);
	return 0;
}
