/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The soak's work: everything that a program can do to a cache and its memory, in random order. */
#ifndef STRESS_MIX_H
#define STRESS_MIX_H

#include <stdatomic.h>
#include <stddef.h>

struct mix_counts {
	_Atomic size_t checked; /* acquires whose pages were read back through the pin */
	_Atomic size_t stale;
	_Atomic size_t refused; /* acquires that failed because the backend did */
	_Atomic size_t remaps;
	_Atomic size_t failed_remaps;
	_Atomic size_t forks;
	_Atomic size_t other_caches;
};

extern struct mix_counts mix_counts;

/* Opens the fixture's cache with small limits, over real pins that are now and then refused. */
void mix_open(void);
void mix_close(void);

/* Any number of threads may step at once, each on buffers of its own and on a common one. */
void mix_step(void);

/* Gives up the calling thread's buffers and holds. */
void mix_let_go(void);

#endif
