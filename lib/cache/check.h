/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Whether a region is current. Beyond its mark it may need one of two checks: the monitor's fence,
 * or its device allocation's id. No call here may be made under the cache's lock.
 */
#ifndef PINDOWN_CACHE_CHECK_H
#define PINDOWN_CACHE_CHECK_H

#include "cache/region.h"

/* These two ask the backend. */
int cache_identify(struct pindown_cache *cache, const void *addr,
		   struct pindown_allocation *allocation);
bool cache_finds_id(struct pindown_cache *cache, const void *addr, uint64_t id);

/*
 * The fence as a hit passes it, with no delivery pending before: sets REGION_FENCE
 * if it paid a system call. False wherever it would have to wait or has more to do.
 */
static ALWAYS_INLINE bool fence_at_once(struct pindown_cache *cache, const struct region *region,
					uint64_t *fence)
{
	if (likely(fence_is_needless(&cache->monitor.fence)))
		return true;
	*fence = REGION_FENCE;
	return likely(fence_pass_at_once(&cache->monitor.fence, region_range(region)));
}

enum validity { REGION_IS_CURRENT, REGION_IS_STALE, REGION_IS_IN_DOUBT };

/* For a held and cached region. The mark is read after any other check. */
enum validity region_check(struct pindown_cache *cache, struct region *region, uint64_t state);

/* The same for a region that has been held for some time, and may no longer be cached. */
enum validity region_validate(struct pindown_cache *cache, struct region *region);

#endif
