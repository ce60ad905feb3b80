/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* What a caller can do with a region that it holds. */
#include "cache/check.h"

/* Needs the lock. */
static bool is_in_table(struct pindown_cache *cache, const struct region *region)
{
	if (pool_owns(&cache->table.pool, region))
		return true;
	cache_log(cache, ERROR, "%p is no region of this cache", (const void *)region);
	return false;
}

static bool is_ours(struct pindown_cache *cache, const struct pindown_region *region)
{
	bool owns;

	cache_lock(cache);
	owns = is_in_table(cache, region_of(region));
	cache_unlock_and_deregister(cache);
	return owns;
}

/* After a release that found no hold to drop, or dropped the last under REGION_SLOW_RELEASE. */
static NOINLINE void release_slowly(struct pindown_cache *cache, struct region *region,
				    uint64_t state)
{
	bool is_valid = state & REGION_HOLDS;

	if (is_valid) {
		cache_lock(cache);
		is_valid = is_in_table(cache, region);
		if (is_valid)
			region_finish_release(cache, region);
		cache_unlock_and_deregister(cache);
	} else {
		cache_log(cache, ERROR, "release of region %p, which is not held", (void *)region);
	}
	if (!is_valid)
		atomic_fetch_add(&region->state, REGION_HOLD);
}

void pindown_release(struct pindown_cache *cache, const struct pindown_region *held)
{
	uint64_t state;

	if (unlikely(cache_check(cache) || !held) || (ENABLE_DEBUG && !is_ours(cache, held)))
		return;
	state = region_drop_hold(region_of(held));
	if (unlikely(state < REGION_HOLD) ||
	    (unlikely(state & REGION_SLOW_RELEASE) && state < 2 * REGION_HOLD))
		release_slowly(cache, region_of(held), state);
}

static int check_held(struct pindown_cache *cache, const struct pindown_region *region)
{
	int err = region ? cache_check(cache) : -EINVAL;

	if (err)
		return err;
	if (ENABLE_DEBUG && !is_ours(cache, region))
		return -EINVAL;
	return region_state(region_of(region)) & REGION_HOLDS ? 0 : -EINVAL;
}

int pindown_hold(struct pindown_cache *cache, const struct pindown_region *held)
{
	struct region *region = region_of(held);
	int err = check_held(cache, held);

	if (err)
		return err;
	if (region_state(region) & REGION_HOLDS_FULL)
		return -EOVERFLOW;
	/* Relaxed: the caller's own hold already keeps the region alive. */
	atomic_fetch_add_explicit(&region->state, REGION_HOLD, memory_order_relaxed);
	return 0;
}

int pindown_validate(struct pindown_cache *cache, const struct pindown_region *held)
{
	int err = check_held(cache, held);
	uint64_t state;

	if (err)
		return err;
	monitor_settle(&cache->watcher.monitor);
	state = region_state(region_of(held));
	return state & REGION_CACHED && region_check(cache, region_of(held), state) == IS_CURRENT ?
		       0 :
		       -ESTALE;
}
