/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Making room after the backend has refused a registration. Not under the cache's lock. */
#ifndef PINDOWN_CACHE_ROOM_H
#define PINDOWN_CACHE_ROOM_H

#include "cache/cache.h"

struct refusal {
	struct lookup lookup;
	bool is_device;
	bool has_region; /* which takes a place in the cache's table */
	uint64_t batches_ended; /* the cache's, from before the registration */
	int (*retry)(void *context);
	void *context;
};

/*
 * Deregisters idle regions that draw on the same resources, and retries while that can help. Gives
 * the last result.
 */
int room_make(struct pindown_cache *cache, const struct refusal *refusal, int err);

#endif
