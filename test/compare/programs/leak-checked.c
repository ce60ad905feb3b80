/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The rows that are built with LeakSanitizer, whose allocator unmaps by direct system calls. */

#include <pthread.h>
#include <sanitizer/lsan_interface.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compare.h"

enum { LENGTH = 256 << 10, ROUNDS = 5, SENDS = 3, SCANS = 4 };

static atomic_bool scans_ended;

static void allocate_and_free(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		void *block = malloc(LENGTH);

		compare_use(block, LENGTH, SENDS);
		free(block);
	}
	compare_end_row("malloc and free under LeakSanitizer");
}

static void *discard(void *spare)
{
	while (!scans_ended)
		madvise(spare, LENGTH, MADV_DONTNEED);
	return NULL;
}

/* A scan stops every thread, also one that a discard is waiting for. */
static void scan_beside_discards(void)
{
	char *arena =
		mmap(NULL, 2L * LENGTH, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_t thread;

	compare_use(arena, LENGTH, SENDS);
	if (pthread_create(&thread, NULL, discard, arena + LENGTH))
		abort();
	for (int i = 0; i < SCANS; i++)
		__lsan_do_recoverable_leak_check();
	scans_ended = true;
	pthread_join(thread, NULL);
	compare_end_row("LeakSanitizer's scan while a thread discards");
}

int main(void)
{
	compare_open();
	allocate_and_free();
	scan_beside_discards();
	compare_close();
	return 0;
}
