/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The library's one way to wait: look again a few times at once, then sleep between looks, and
 * perhaps give up. Nothing here is a cancellation point.
 *
 * It never uses sched_yield(): on a busy CPU that gives away a whole time slice, and under a
 * real-time priority it lets no ordinary thread run.
 */
#ifndef PINDOWN_OS_WAIT_H
#define PINDOWN_OS_WAIT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Set the first two fields. One wait may span several calls, which then share its limit. */
struct wait {
	unsigned int spins; /* looks before the first sleep */
	uint64_t limit_ns; /* from the first sleep on; 0 for none */
	unsigned int naps;
	uint64_t deadline_ns;
};

/* Between two looks at something that nobody signals. False, at once, if the wait is over. */
bool wait_pause(struct wait *wait);

/* Waits while the word has this value. Whoever changes it wakes us. False if the wait is over. */
bool wait_while(struct wait *wait, _Atomic uint32_t *word, uint32_t value);

/* The same with no spins and no limit. */
void futex_wait(_Atomic uint32_t *word, uint32_t value);
void futex_wake_all(_Atomic uint32_t *word);

/* The monotonic clock that the limits go by. */
uint64_t wait_clock_ns(void);

#endif
