/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* What the process has, to compare before and after. */
#ifndef STRESS_LEAKS_H
#define STRESS_LEAKS_H

#include <stddef.h>

struct possessions {
	size_t descriptors, threads;
	long heap_blocks, virtual_kib;
};

struct possessions count_possessions(void);

/* The library keeps two pages for as long as the process lives, and they may be new. */
void expect_no_leak(const struct possessions *before);

#endif
