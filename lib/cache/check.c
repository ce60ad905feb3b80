/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "cache/check.h"
#include "cache/device.h"

/* It lies within one allocation, so its first byte speaks for all of it. */
static enum validity check_id(struct pindown_cache *cache, struct region *region)
{
	if (device_has_id(cache, region->public.addr, region_extra(&cache->table, region)->id))
		return IS_CURRENT;
	cache_lock(cache);
	if (region_state(region) & REGION_CACHED)
		region_retire_fired(cache, region);
	cache_unlock_and_deregister(cache);
	return IS_STALE;
}

enum validity region_check(struct pindown_cache *cache, struct region *region, uint64_t state)
{
	if (state & REGION_OWNED)
		return IS_CURRENT;
	if (state & REGION_DEVICE)
		return check_id(cache, region);
	return watcher_check(&cache->watcher, &region->watch, region_range(region),
			     state & REGION_FENCED);
}
