/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "cache/check.h"

int cache_identify(struct pindown_cache *cache, const void *addr,
		   struct pindown_allocation *allocation)
{
	*allocation = (struct pindown_allocation){ 0 };
	return cache->backend.identify(cache->backend.context, addr, allocation);
}

bool cache_finds_id(struct pindown_cache *cache, const void *addr, uint64_t id)
{
	struct pindown_allocation allocation;

	return !cache_identify(cache, addr, &allocation) && allocation.id == id;
}

/* It lies within one allocation, so its first byte speaks for all of it. */
static enum validity check_id(struct pindown_cache *cache, struct region *region)
{
	if (cache_finds_id(cache, region->public.addr, region_extra(cache, region)->id))
		return REGION_IS_CURRENT;
	cache_lock(cache);
	if (region_state(region) & REGION_CACHED)
		region_retire_fired(cache, region);
	cache_unlock_and_deregister(cache);
	return REGION_IS_STALE;
}

enum validity region_check(struct pindown_cache *cache, struct region *region, uint64_t state)
{
	if (state & REGION_OWNED)
		return REGION_IS_CURRENT;
	if (state & REGION_DEVICE)
		return check_id(cache, region);
	if (region_has_fired(cache, region))
		return REGION_IS_STALE;
	if (state & REGION_FENCED && !monitor_fence(&cache->monitor, region_range(region)))
		return REGION_IS_IN_DOUBT;
	return region_has_fired(cache, region) ? REGION_IS_STALE : REGION_IS_CURRENT;
}

enum validity region_validate(struct pindown_cache *cache, struct region *region)
{
	enum validity validity;
	uint64_t cookie;

	monitor_settle(&cache->monitor);
	/* A rebuild may just have moved its watch. */
	do {
		uint64_t state = region_state(region);

		cookie = region_cookie(region);
		validity = state & REGION_CACHED ? region_check(cache, region, state) :
						   REGION_IS_STALE;
	} while (validity == REGION_IS_STALE && region_cookie(region) != cookie);
	return validity;
}
