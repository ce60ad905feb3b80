/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "monitor/flight.h"

/* About as long as a batch takes when the reader has a CPU of its own. */
#define SPINS 2000

void flight_begin(struct flight *flight)
{
	atomic_fetch_add(&flight->batch, 1);
}

void flight_end(struct flight *flight)
{
	atomic_fetch_add(&flight->batch, 1);
	if (atomic_load(&flight->sleepers))
		syscall(SYS_futex, &flight->batch, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void flight_wait(struct flight *flight)
{
	uint32_t batch = atomic_load(&flight->batch);

	if (!(batch & 1))
		return;
	for (int i = 0; i < SPINS; i++)
		if (atomic_load(&flight->batch) != batch)
			return;
	atomic_fetch_add(&flight->sleepers, 1);
	while (atomic_load(&flight->batch) == batch)
		syscall(SYS_futex, &flight->batch, FUTEX_WAIT_PRIVATE, batch, NULL, NULL, 0);
	atomic_fetch_sub(&flight->sleepers, 1);
}
