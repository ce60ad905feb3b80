/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Calling the backend's reg(). Neither call may be made under the cache's lock. */
#ifndef PINDOWN_CACHE_REGISTER_H
#define PINDOWN_CACHE_REGISTER_H

#include "cache/cache.h"

struct reg_call {
	void *argument;
	bool will_be_kept; /* so what the kernel charges for it matters */
};

int register_once(struct pindown_cache *cache, struct region *region, const struct reg_call *call);

/*
 * Tries the region's own access, and then the least that will do. Evicts while the backend is out
 * of room.
 */
int register_region(struct pindown_cache *cache, struct region *region, unsigned int least_access,
		    const struct reg_call *call);

#endif
