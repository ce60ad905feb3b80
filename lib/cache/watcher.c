/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The watcher is a cache whose backend registers nothing. A watch is a region that stays held until
 * it is removed, so a rebuild carries it over. Once retired, it waits in cache->fired.
 */
#include <limits.h>
#include <pindown/watch.h>
#include <utlist.h>

#include "cache/check.h"
#include "cache/lookup.h"
#include "cache/miss.h"
#include "options/options.h"

/* A region's access is of no other use here, and is quicker to read than its state. */
#define WATCH_FENCED 1

static struct pindown_cache *cache_of(const struct pindown_watcher *watcher)
{
	return (struct pindown_cache *)watcher;
}

/* The region's handle stays the request's argument, which is the watch's context. */
static int register_nothing(void *context, struct pindown_region *region)
{
	(void)context, (void)region;
	return 0;
}

static void deregister_nothing(void *context, struct pindown_region *region)
{
	(void)context, (void)region;
}

int pindown_watcher_open(const struct pindown_options *options, struct pindown_watcher **watcher)
{
	static const struct pindown_backend backend = { .size = sizeof(backend),
							.reg = register_nothing,
							.dereg = deregister_nothing };
	struct pindown_options own;
	struct pindown_cache *cache;
	int err = watcher ? options_copy(&own, options) : -EINVAL;

	if (err)
		return err;
	own.max_bytes = PINDOWN_UNLIMITED;
	own.drain = PINDOWN_DRAIN_CALL;
	own.merge = PINDOWN_MERGE_OFF;
	err = pindown_open(&backend, &own, &cache);
	if (err)
		return err;
	cache->is_watcher = true;
	*watcher = (struct pindown_watcher *)cache;
	return 0;
}

static int error_for(enum uncached_reason reason)
{
	switch (reason) {
	case CACHEABLE:
		return 0;
	case UNCACHED_DEVICE:
		return -ENODEV;
	case UNCACHED_LIMIT:
		return -ENOSPC;
	case UNCACHED_RACED:
	case UNCACHED_MAPPINGS:
	case UNCACHED_ADMISSION:
		return -EAGAIN;
	default:
		return -EOPNOTSUPP;
	}
}

/* Only a collection drains, or the descriptor would fall silent with watches still to collect. */
int pindown_watch_add(struct pindown_watcher *watcher, const void *addr, size_t length,
		      void *context, struct pindown_watch **watch)
{
	struct pindown_cache *cache = cache_of(watcher);
	struct lookup lookup = { (uintptr_t)addr, length, 0 };
	struct miss_request request = { .argument = context };
	int err = watch ? cache_check(cache) : -EINVAL;
	struct miss_result result;

	if (!err)
		err = lookup_check(cache, &lookup, &request.pages);
	if (err)
		return err;
	monitor_settle(&cache->monitor);
	cache_lock(cache);
	err = miss(cache, &request, &result);
	if (!err && result.reason) {
		region_discard(cache, result.region);
		err = error_for(result.reason);
	} else if (!err) {
		region_describe(result.region, region_range(result.region),
				region_state(result.region) & REGION_FENCED ? WATCH_FENCED : 0);
		*watch = (struct pindown_watch *)result.region;
	}
	cache_unlock_and_deregister(cache);
	return err;
}

static NOINLINE int check_slowly(struct pindown_cache *cache, struct region *region)
{
	enum validity validity = region_validate(cache, region);

	if (validity != REGION_IS_CURRENT)
		return validity == REGION_IS_STALE ? -ESTALE : -EAGAIN;
	if (region_count_hit(region, 0) & REGION_HITS_FULL)
		region_collect_hits_unlocked(cache, region);
	return 0;
}

int pindown_watch_check(struct pindown_watcher *watcher, struct pindown_watch *watch)
{
	struct pindown_cache *cache = cache_of(watcher);
	struct region *region = (struct region *)watch;
	int err = likely(watch) ? cache_check(cache) : -EINVAL;
	uint64_t fence = 0;

	if (unlikely(err))
		return err;
	if (unlikely(!monitor_is_settled(&cache->monitor) ||
		     (region->public.access == WATCH_FENCED &&
		      !fence_at_once(cache, region, &fence)) ||
		     !monitor_is_surely_armed(&cache->monitor, region_cookie(region))))
		return check_slowly(cache, region);
	if (unlikely(region_count_hit(region, fence) & REGION_HITS_FULL))
		region_collect_hits_unlocked(cache, region);
	return 0;
}

/* These two need the lock. */

static void unlist(struct pindown_cache *cache, struct region *region)
{
	DL_DELETE(cache->fired, region);
	region->prev = NULL;
}

static void remove_watch(struct pindown_cache *cache, struct region *region)
{
	if (region_state(region) & REGION_CACHED)
		region_retire_any(cache, region);
	if (region->prev)
		unlist(cache, region);
	region_discard(cache, region);
}

void pindown_watch_remove(struct pindown_watcher *watcher, struct pindown_watch *watch)
{
	struct pindown_cache *cache = cache_of(watcher);
	struct region *region = (struct region *)watch;

	if (cache_check(cache) || !watch)
		return;
	monitor_settle(&cache->monitor);
	cache_lock(cache);
	if (!region_is_ours(cache, region) || !(region_state(region) & REGION_HOLDS))
		cache_log(cache, ERROR, "removal of %p, which is no watch", (void *)watch);
	else
		remove_watch(cache, region);
	cache_unlock_and_deregister(cache);
}

int pindown_watcher_collect(struct pindown_watcher *watcher, void **contexts, size_t count)
{
	struct pindown_cache *cache = cache_of(watcher);
	int err = contexts || !count ? pindown_progress(cache) : -EINVAL, taken = 0;

	if (err)
		return err;
	cache_lock(cache);
	for (; cache->fired && (size_t)taken < MIN(count, INT_MAX); unlist(cache, cache->fired))
		contexts[taken++] = cache->fired->public.handle;
	cache_unlock_and_deregister(cache);
	return taken;
}

int pindown_watcher_close(struct pindown_watcher *watcher)
{
	struct pindown_cache *cache = cache_of(watcher);

	if (!cache_check(cache)) {
		cache_lock_drained(cache);
		for (uint32_t i = 0; i < cache->regions_made; i++) {
			struct region *region = pool_at(&cache->regions, i);

			if (region && region_state(region) & REGION_HOLDS)
				remove_watch(cache, region);
		}
		cache_unlock_and_deregister(cache);
	}
	return pindown_close(cache);
}

const char *pindown_watcher_monitor_name(const struct pindown_watcher *watcher)
{
	return pindown_monitor_name(cache_of(watcher));
}

int pindown_watcher_get_fd(struct pindown_watcher *watcher, int *fd)
{
	return pindown_get_fd(cache_of(watcher), fd);
}

void pindown_watcher_invalidate(struct pindown_watcher *watcher, const void *addr, size_t length)
{
	pindown_invalidate(cache_of(watcher), addr, length);
}

int pindown_watcher_get_stats(struct pindown_watcher *watcher, struct pindown_stats *stats,
			      size_t size)
{
	return pindown_get_stats(cache_of(watcher), stats, size);
}
