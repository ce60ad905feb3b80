/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <utlist.h>

#include "cache/evict.h"

/* Evictions, or waits while other threads deregister, before giving up on a full table. */
#define SLOT_TURNS 200

static void count_eviction(struct pindown_cache *cache, const struct region *region,
			   enum shortage_cause cause)
{
	cache->stats.evictions++;
	cache_trace(cache, "eviction", region_range(region));
	if (region_state(region) & REGION_DEVICE)
		cache->stats.device_evictions++;
	else
		shortage_note_drop(&cache->shortage, region_range(region).start,
				   region_charge(cache, region), cause);
}

/*
 * A region that was hit since its last turn goes round again, and a held one is parked. So each
 * step that evicts nothing follows a hit or a hold, and the cost for each acquire stays constant.
 */
size_t evict_one(struct pindown_cache *cache, struct region_set *set, enum shortage_cause cause)
{
	/* One round only, or hits on other threads could keep the hand going for ever. */
	uint64_t chances = set->kept.regions;
	struct region *region;

	while ((region = set->clock)) {
		uint64_t state = region_state(region);

		if (state & REGION_HOLDS) {
			/* Or every eviction would have to step over it. */
			region_park(cache, region, state);
		} else if (state & REGION_HITS && chances) {
			chances--;
			region_collect_hits(cache, region);
			DL_DELETE(set->clock, region);
			DL_APPEND(set->clock, region);
		} else if (region_retire_idle(cache, region)) {
			count_eviction(cache, region, cause);
			return region_charge(cache, region);
		}
	}
	return 0;
}

/* Device memory takes a thousand times as long to register again, so it goes last. */
size_t evict_for_backend(struct pindown_cache *cache)
{
	size_t bytes = cache->dead ? cache->dead->public.length :
				     evict_one(cache, &cache->host, SHORT_IN_BACKEND);

	return bytes ? bytes : evict_one(cache, &cache->device, SHORT_IN_BACKEND);
}

uint64_t evict_bytes_counted(const struct pindown_cache *cache, const struct region_set *set)
{
	return set == &cache->host && cache->shares_budget ? cache->siblings->bytes :
							     set->kept.bytes;
}

/* What the set may keep. A cache that its siblings cannot evict from must leave them their part. */
static struct amount allowance(const struct pindown_cache *cache, const struct region_set *set)
{
	uint64_t others = evict_bytes_counted(cache, set) - set->kept.bytes;
	struct amount allowed = set->limit;

	allowed.bytes -= MIN(others, allowed.bytes);
	if (set == &cache->host && cache->shares_budget && cache->siblings->is_contended &&
	    !cache_may_deregister(cache, NULL)) {
		uint64_t part = set->limit.bytes / MAX(cache->siblings->sharers, 1);

		allowed.bytes = MIN(allowed.bytes, part);
	}
	return allowed;
}

static bool has_room(struct amount kept, size_t bytes, struct amount allowed)
{
	return kept.regions < allowed.regions && kept.bytes + bytes <= allowed.bytes;
}

/* What would be kept without the idle regions. It looks no further than it must. */
static struct amount least_kept(struct pindown_cache *cache, struct region_set *set, size_t bytes,
				struct amount allowed)
{
	struct amount kept = set->kept;
	struct region *region, *next;

	DL_FOREACH_SAFE(set->clock, region, next) {
		uint64_t state = region_state(region);

		if (has_room(kept, bytes, allowed) || bytes > allowed.bytes)
			break;
		if (state & REGION_HOLDS) {
			region_park(cache, region, state);
		} else {
			kept.regions--;
			kept.bytes -= region_charge(cache, region);
		}
	}
	return kept;
}

bool evict_for(struct pindown_cache *cache, struct region_set *set, size_t bytes)
{
	struct amount allowed = allowance(cache, set);

	if (!has_room(least_kept(cache, set, bytes, allowed), bytes, allowed))
		return false;
	while (!has_room(set->kept, bytes, allowed))
		if (!evict_one(cache, set, evict_cause(set)))
			return false;
	return true;
}

/* A slot is free only once its region is deregistered, and another thread may then take it. */
struct region *region_new_or_evict(struct pindown_cache *cache, uint64_t flags)
{
	struct timespec deadline = { 0 };
	struct region *region;

	for (int turn = 0; !(region = region_new(cache, flags)) && turn < SLOT_TURNS; turn++) {
		bool has_come = evict_for_backend(cache);

		if (!has_come && !cache->dying)
			break;
		cache_unlock_and_deregister(cache);
		if (!has_come)
			cache_await_deregistrations(cache, &deadline);
		cache_lock(cache);
	}
	return region;
}

/* A parked region is held, or its release has yet to return. */
void evict_set(struct pindown_cache *cache, struct region_set *set)
{
	struct region *region, *next;

	DL_FOREACH_SAFE(set->clock, region, next)
		region_retire_idle(cache, region);
}

void evict_all(struct pindown_cache *cache)
{
	evict_set(cache, &cache->host);
	evict_set(cache, &cache->device);
}

int pindown_flush(struct pindown_cache *cache)
{
	struct timespec deadline = { 0 };
	int err = cache_check(cache);

	if (err)
		return err;
	cache_lock_drained(cache);
	evict_all(cache);
	cache_unlock_and_deregister(cache);
	cache_await_deregistrations(cache, &deadline);
	return 0;
}

int pindown_evict(struct pindown_cache *cache)
{
	int err = cache_check(cache);

	if (err)
		return err;
	cache_lock_drained(cache);
	err = evict_for_backend(cache) ? 0 : -ENOENT;
	cache_unlock_and_deregister(cache);
	return err;
}
