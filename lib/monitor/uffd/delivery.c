/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "monitor/uffd/delivery.h"
#include "os/thread.h"

/* About as long as a delivery takes when it has a CPU of its own. */
#define SPINS 2000

void delivery_begin(struct delivery *delivery)
{
	atomic_fetch_add(&delivery->sequence, 1);
}

void delivery_end(struct delivery *delivery)
{
	atomic_fetch_add(&delivery->sequence, 1);
	if (atomic_load(&delivery->sleepers))
		futex_wake_all(&delivery->sequence);
}

void delivery_wait(struct delivery *delivery)
{
	uint32_t sequence = atomic_load(&delivery->sequence);

	if (!(sequence & 1))
		return;
	for (int i = 0; i < SPINS; i++)
		if (atomic_load(&delivery->sequence) != sequence)
			return;
	atomic_fetch_add(&delivery->sleepers, 1);
	futex_wait(&delivery->sequence, sequence);
	atomic_fetch_sub(&delivery->sleepers, 1);
}
