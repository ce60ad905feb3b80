/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "monitor/uffd/delivery.h"
#include "os/wait.h"
#include "util/tunables.h"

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
	/* Only a sleeper costs the reader a system call. */
	for (int i = 0; i < DELIVERY_SPINS; i++)
		if (atomic_load(&delivery->sequence) != sequence)
			return;
	atomic_fetch_add(&delivery->sleepers, 1);
	futex_wait(&delivery->sequence, sequence);
	atomic_fetch_sub(&delivery->sleepers, 1);
}
