/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The steps of a region's life that need the cache's lock. */
#include <utlist.h>

#include "cache.h"
#include "os/backing.h"

void *pindown_region_data(const struct pindown_region *region)
{
	return region_of(region) + 1;
}

struct region *region_new(struct pindown_cache *cache, uint64_t flags)
{
	struct region *region = cache->free;
	uint32_t slot;

	if (region) {
		LL_DELETE(cache->free, region);
		slot = cookie_slot(region_cookie(region));
	} else {
		slot = cache->regions_made;
		region = slot < cache->regions_max ? pool_reach(&cache->regions, slot) : NULL;
		if (!region)
			return NULL;
		cache->regions_made++;
	}
	region_set_cookie(region, slot);
	atomic_store_explicit(&region->state, REGION_HOLD | flags, memory_order_relaxed);
	return region;
}

void region_free(struct pindown_cache *cache, struct region *region)
{
	atomic_store_explicit(&region->state, 0, memory_order_relaxed);
	LL_PREPEND(cache->free, region);
}

static void count(struct pindown_cache *cache, const struct region *region, int sign)
{
	struct pindown_stats *stats = &cache->stats;
	bool owned = region_state(region) & REGION_OWNED;

	*(owned ? &stats->owned_regions : &stats->regions) += sign;
	*(owned ? &stats->owned_bytes : &stats->bytes) += sign * (uint64_t)region->public.length;
}

void region_count(struct pindown_cache *cache, const struct region *region)
{
	count(cache, region, 1);
}

void region_uncount(struct pindown_cache *cache, const struct region *region)
{
	count(cache, region, -1);
}

int region_publish(struct pindown_cache *cache, struct region *region, uint64_t flags)
{
	uint64_t state = region_state(region);
	int err = index_add(&cache->index, region);

	if (err)
		return err;
	if (!(state & REGION_OWNED))
		DL_APPEND(cache->clock, region);
	/* A plain store: nobody else can change the state of a region that is not yet cached. */
	atomic_store_explicit(&region->state, state | REGION_CACHED | flags, memory_order_release);
	return 0;
}

uint64_t region_collect_hits(struct pindown_cache *cache, struct region *region)
{
	uint64_t state = atomic_fetch_and(&region->state, ~REGION_HITS);

	cache->stats.hits += state / REGION_HIT;
	return state & ~REGION_HITS;
}

static void bury(struct pindown_cache *cache, struct region *region)
{
	region_uncount(cache, region);
	LL_PREPEND(cache->dead, region);
	cache->dying++;
}

/* Takes a region out of everything, given its state just before REGION_CACHED was cleared. */
static void withdraw(struct pindown_cache *cache, struct region *region, uint64_t state)
{
	cache->stats.hits += state / REGION_HIT;
	index_remove(&cache->index, region);
	if (!(state & REGION_OWNED)) {
		struct region **list = state & REGION_PARKED ? &cache->parked : &cache->clock;

		DL_DELETE(*list, region);
		monitor_unwatch(&cache->monitor, region_cookie(region));
	}
	if (!(state & REGION_HOLDS))
		bury(cache, region);
}

void region_retire(struct pindown_cache *cache, struct region *region)
{
	withdraw(cache, region,
		 atomic_fetch_and(&region->state, ~(REGION_CACHED | REGION_PARKED | REGION_HITS)));
}

bool region_retire_idle(struct pindown_cache *cache, struct region *region)
{
	uint64_t state = region_state(region);

	do {
		if (state & REGION_HOLDS)
			return false;
	} while (!atomic_compare_exchange_weak(&region->state, &state, state & REGION_OWNED));
	withdraw(cache, region, state);
	return true;
}

/* The hold is kept until the lock is taken, so that the cache cannot be closed in between. */
void region_release(struct pindown_cache *cache, struct region *region)
{
	uint64_t state;

	cache_lock(cache);
	if (!pool_owns(&cache->regions, region)) {
		cache_log(cache, ERROR, "release of %p, which is no region of this cache",
			  (void *)region);
	} else if (!(region_state(region) & REGION_HOLDS)) {
		cache_log(cache, ERROR, "release of region %p, which is not held", (void *)region);
	} else {
		state = atomic_fetch_sub(&region->state, REGION_HOLD);
		if (state & REGION_PARKED) {
			atomic_fetch_and(&region->state, ~REGION_PARKED);
			DL_DELETE(cache->parked, region);
			DL_APPEND(cache->clock, region);
		} else if (!(state & REGION_CACHED) && (state & REGION_HOLDS) == REGION_HOLD) {
			bury(cache, region);
		}
	}
	cache_unlock(cache);
}

void cache_lock(struct pindown_cache *cache)
{
	pthread_mutex_lock(&cache->lock);
}

static void deregister(struct pindown_cache *cache, struct region *region)
{
	struct range range = region_range(region);

	cache->backend.dereg(cache->backend.context, &region->public);
	if (region_state(region) & REGION_OWNED) {
		monitor_announce(&cache->monitor, range);
		backing_unmap(range);
	}
}

void cache_unlock(struct pindown_cache *cache)
{
	struct region *dead = cache->dead, *region, *next;

	cache->dead = NULL;
	monitor_commit(&cache->monitor);
	pthread_mutex_unlock(&cache->lock);
	if (!dead)
		return;

	LL_FOREACH(dead, region)
		deregister(cache, region);

	pthread_mutex_lock(&cache->lock);
	LL_FOREACH_SAFE(dead, region, next) {
		region_free(cache, region);
		cache->dying--;
	}
	cache->deregistered++;
	pthread_mutex_unlock(&cache->lock);
}
