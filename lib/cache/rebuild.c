/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <string.h>
#include <utlist.h>

#include "cache/rebuild.h"

#define RETRY_PAUSE_MAX 1024

struct batch {
	struct watch watches[MONITOR_BATCH];
	size_t count;
};

/* Arms the new watches before asking the old ones, so that no change falls between. */
static void rewatch(struct pindown_cache *cache, struct batch *batch)
{
	monitor_watch(&cache->monitor, batch->watches, batch->count);
	for (const struct watch *watch = batch->watches; watch < batch->watches + batch->count;
	     watch++) {
		struct region *region = watch->owner;

		if (watch->cookie && !region_has_fired(cache, region)) {
			region_set_cookie(region, watch->cookie);
			cache->stats.rewatched++;
			continue;
		}
		if (watch->cookie)
			monitor_unwatch(&cache->monitor, watch->cookie, region);
		region_retire_any(cache, region);
	}
	batch->count = 0;
}

/* Leaves on the list only regions that are watched in the current queue. */
static void rewatch_live_regions(struct pindown_cache *cache, struct region *list)
{
	struct region *region, *next;
	struct batch batch;

	batch.count = 0;
	DL_FOREACH_SAFE(list, region, next) {
		if (!(region_state(region) & REGION_HOLDS) || region_has_fired(cache, region)) {
			region_retire_any(cache, region);
			continue;
		}
		batch.watches[batch.count++] =
			(struct watch){ .range = region_range(region),
					.owner = region,
					.needs_fence = region_state(region) & REGION_FENCED };
		if (batch.count == MONITOR_BATCH)
			rewatch(cache, &batch);
	}
	rewatch(cache, &batch);
}

static int rebuild(struct pindown_cache *cache, uint32_t depth)
{
	struct queue *old = cache->monitor.current;
	int err = monitor_reopen(&cache->monitor, depth);

	if (err)
		return err;
	rewatch_live_regions(cache, cache->host.clock);
	rewatch_live_regions(cache, cache->host.parked);
	/* This fires the watches of the misses under way, which therefore go uncached. */
	monitor_end(&cache->monitor, old);

	cache->lacks_queue = false;
	cache->stats.queue_depth = depth;
	cache->stats.rebuilds++;
	cache_log(cache, INFO, "rebuild: the queue now holds %" PRIu32 " events", depth);
	return 0;
}

static void end_queue(struct pindown_cache *cache)
{
	while (cache->host.clock || cache->host.parked)
		region_retire_any(cache,
				  cache->host.clock ? cache->host.clock : cache->host.parked);
	monitor_end(&cache->monitor, cache->monitor.current);
}

void rebuild_give_up(struct pindown_cache *cache)
{
	if (!cache->has_given_up)
		cache_log(cache, WARNING,
			  "the program has closed one of pindown's descriptors: uncached from now "
			  "on; open the cache after closefrom(), not before");
	cache->has_given_up = true;
	cache->lacks_queue = false;
	end_queue(cache);
}

static void go_uncached(struct pindown_cache *cache, int err)
{
	cache_log(cache, WARNING, "cannot open a new queue (%s): uncached until that succeeds",
		  strerror(-err));
	end_queue(cache);
	cache->lacks_queue = true;
	cache->retry_pause = cache->retry_countdown = 1;
}

static uint32_t next_depth(const struct pindown_cache *cache)
{
	return MIN(2 * cache->stats.queue_depth, cache->options.queue_depth_max);
}

/* A queue as deep as the last is better than none. */
static int rebuild_deeper(struct pindown_cache *cache)
{
	int err = rebuild(cache, next_depth(cache));

	if (err && next_depth(cache) > cache->stats.queue_depth)
		err = rebuild(cache, cache->stats.queue_depth);
	return err;
}

void rebuild_after_overflow(struct pindown_cache *cache)
{
	int err;

	cache->stats.overflows++;
	cache_log(cache, INFO, "overflow of a queue of %" PRIu64 " events",
		  cache->stats.queue_depth);
	err = rebuild_deeper(cache);
	if (err && cache->monitor.is_broken)
		rebuild_give_up(cache);
	else if (err)
		go_uncached(cache, err);
}

void rebuild_again(struct pindown_cache *cache)
{
	if (!rebuild_deeper(cache))
		return;
	cache->retry_pause = MIN(2 * cache->retry_pause, RETRY_PAUSE_MAX);
	cache->retry_countdown = cache->retry_pause;
}

void rebuild_again_if_due(struct pindown_cache *cache)
{
	if (cache->lacks_queue && !--cache->retry_countdown)
		rebuild_again(cache);
}
