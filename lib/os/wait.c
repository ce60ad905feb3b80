/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/wait.h"
#include "util/tunables.h"
#include "util/test_points.h"

void thread_nap(void)
{
	struct timespec pause = { .tv_nsec = WAIT_NAP_NS };

	syscall(SYS_nanosleep, &pause, NULL);
}

bool futex_wait_until(_Atomic uint32_t *word, uint32_t value, const struct timespec *deadline)
{
	while (atomic_load(word) == value)
		if (syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, deadline, NULL,
			    FUTEX_BITSET_MATCH_ANY) &&
		    errno == ETIMEDOUT)
			return false;
	return true;
}

void futex_wait(_Atomic uint32_t *word, uint32_t value)
{
	futex_wait_until(word, value, NULL);
}

struct timespec deadline_after(uint64_t nanoseconds)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	nanoseconds += now.tv_nsec;
	return (struct timespec){ now.tv_sec + (time_t)(nanoseconds / 1000000000),
				  (long)(nanoseconds % 1000000000) };
}

bool deadline_has_passed(const struct timespec *deadline)
{
	struct timespec now = deadline_after(0);

	return now.tv_sec != deadline->tv_sec ? now.tv_sec > deadline->tv_sec :
						now.tv_nsec >= deadline->tv_nsec;
}

void futex_wake_all(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* NULL if the wait has no limit. */
static const struct timespec *deadline_of(struct wait *wait)
{
	if (!wait->limit_ns)
		return NULL;
	if (!wait->deadline.tv_sec && !wait->deadline.tv_nsec)
		wait->deadline = deadline_after(wait->limit_ns);
	return &wait->deadline;
}

bool wait_pause(struct wait *wait)
{
	const struct timespec *deadline;

	if (test_point_fails(pausing, wait))
		return false;
	if (wait->spins) {
		wait->spins--;
		return true;
	}
	deadline = deadline_of(wait);
	if (deadline && wait->naps >= WAIT_NAPS_MIN && deadline_has_passed(deadline))
		return false;
	wait->naps++;
	thread_nap();
	return true;
}

bool wait_while(struct wait *wait, _Atomic uint32_t *word, uint32_t value)
{
	for (; wait->spins; wait->spins--)
		if (atomic_load(word) != value)
			return true;
	return futex_wait_until(word, value, deadline_of(wait));
}
