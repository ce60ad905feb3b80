/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * A monitor may let an unmapping call return before any mark shows the change. It then announces a
 * delivery first, and whoever trusts the marks waits for that to end.
 */
#ifndef PINDOWN_MONITOR_UFFD_DELIVERY_H
#define PINDOWN_MONITOR_UFFD_DELIVERY_H

#include <stdatomic.h>

#include "util/base.h"

/* Every hit reads it, so it has a cache line to itself. */
struct delivery {
	_Atomic uint32_t sequence; /* odd while events are being delivered */
	_Atomic uint32_t sleepers;
} __attribute__((aligned(CACHE_LINE)));

void delivery_begin(struct delivery *delivery);
void delivery_end(struct delivery *delivery);

/* Pairs with delivery_end(): after false, the marks of every delivery that was begun are visible.
 */
static inline bool delivery_is_pending(const struct delivery *delivery)
{
	return atomic_load_explicit(&delivery->sequence, memory_order_acquire) & 1;
}

/* Waits for the present delivery alone, so a stream of unmaps cannot starve the caller. */
void delivery_wait(struct delivery *delivery);

#endif
