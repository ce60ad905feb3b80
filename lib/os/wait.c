/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/wait.h"
#include "util/test_points.h"
#include "util/tunables.h"

#define SECOND MILLISECONDS(1000)

uint64_t wait_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

/* 0 if the wait has no limit. */
static uint64_t deadline_of(struct wait *wait)
{
	if (wait->limit_ns && !wait->deadline_ns)
		wait->deadline_ns = wait_clock_ns() + wait->limit_ns;
	return wait->deadline_ns;
}

bool wait_pause(struct wait *wait)
{
	if (test_point_fails(pausing, wait))
		return false;
	if (wait->spins) {
		wait->spins--;
		return true;
	}
	if (deadline_of(wait) && wait->naps >= WAIT_NAPS_MIN &&
	    wait_clock_ns() >= wait->deadline_ns)
		return false;
	wait->naps++;
	syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = WAIT_NAP_NS }, NULL);
	return true;
}

bool wait_while(struct wait *wait, _Atomic uint32_t *word, uint32_t value)
{
	struct timespec deadline;

	for (; wait->spins; wait->spins--)
		if (atomic_load(word) != value)
			return true;
	deadline.tv_sec = (time_t)(deadline_of(wait) / SECOND);
	deadline.tv_nsec = (long)(wait->deadline_ns % SECOND);
	while (atomic_load(word) == value)
		if (syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value,
			    wait->limit_ns ? &deadline : NULL, NULL, FUTEX_BITSET_MATCH_ANY) &&
		    errno == ETIMEDOUT)
			return false;
	return true;
}

void futex_wait(_Atomic uint32_t *word, uint32_t value)
{
	wait_while(&(struct wait){ 0 }, word, value);
}

void futex_wake_all(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
