/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The Check suite. A file is a topic, and each of its tests runs in a process of its own, once for
 * each monitor that it applies to. The fixture is initialised before it and closed after it.
 *
 * Test bodies use Check's assertions. Threads, children, callbacks and loops use those of expect.h.
 */
#ifndef TEST_SUITE_H
#define TEST_SUITE_H

#include <check.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/fixture.h"

/* Where a test runs. */
enum {
	KERNEL = 1 << PINDOWN_MONITOR_KERNEL,
	UFFD = 1 << PINDOWN_MONITOR_UFFD,
	ANNOUNCED = 1 << PINDOWN_MONITOR_ANNOUNCED,
	NONE = 1 << PINDOWN_MONITOR_NONE,
	WATCHING = KERNEL | UFFD,
	CACHING = WATCHING | ANNOUNCED,
	ALL_MONITORS = CACHING | NONE,
	ONCE = ANNOUNCED, /* the monitor plays no part */
	IN_GUEST = 1 << 8, /* it needs huge pages in the pool, or changes the machine's settings */
	UNINSTRUMENTED = 1 << 9 /* what it measures or does is beyond sanitizers and valgrind */
};

/* The function is called with the index. */
void add_test(const char *file, const char *name, TFun function, int index, unsigned int where);

#define TEST(name, where)                                         \
	static void name(int index);                              \
	__attribute__((constructor)) static void add_##name(void) \
	{                                                         \
		add_test(__FILE__, #name, name, 0, where);        \
	}                                                         \
	static void name(int index __attribute__((unused)))

/* The share of a long test's full count that this run asks for. */
size_t rounds(size_t full);

#endif
