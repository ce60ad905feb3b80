/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Dead regions wait for the next unlock, since dereg() never runs under the cache's lock. */
#ifndef PINDOWN_CACHE_DEREGISTER_H
#define PINDOWN_CACHE_DEREGISTER_H

#include "cache/state.h"
#include "os/wait.h"

/* The cache's lock guards it. Other threads read the atomic fields without. */
struct deregistrations {
	struct region *dead;
	_Atomic uint64_t unfinished; /* dead regions whose dereg() has yet to return */
	struct dereg_batch *batches; /* those under way, the oldest first */
	uint64_t batches_begun;
	_Atomic uint64_t batches_ended;
};

/* Needs the lock. */
void deregister_later(struct pindown_cache *cache, struct region *region);

/* Unlocks, and then calls dereg() for the regions that died under the lock. */
void cache_unlock_and_deregister(struct pindown_cache *cache);

/* No lock. Waits for the dereg() calls that other threads have begun, and says if it did. */
bool cache_await_deregistrations(struct pindown_cache *cache, struct wait *wait);

#endif
