/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Opening and closing a cache. */
#include "config.h"

#include <stdlib.h>
#include <string.h>

#include "cache/owned.h"
#include "cache/siblings.h"
#include "cache/stats.h"
#include "options/options.h"
#include "os/budget.h"
#include "os/memory.h"
#include "util/leak_check.h"
#include "util/sized.h"

#define DATA_SIZE_MAX (64 << 10)

/* Held regions may exceed max_regions by this many, up to a ceiling for all. */
#define REGIONS_SPARE (1 << 20)
#define REGIONS_CEILING (1 << 24)

/* Watches beyond max_regions, for the misses that are under way. */
#define WATCHES_SPARE 1024

const char *pindown_version(void)
{
	return PACKAGE_VERSION;
}

static int copy_backend(struct pindown_backend *copy, const struct pindown_backend *backend,
			const struct pindown_options *options)
{
	int err = sized_copy(copy, sizeof(*copy), backend,
			     offsetof(struct pindown_backend, data_size));

	if (err) {
		log_at(options, PINDOWN_LOG_ERROR,
		       "backend.size is %zu: set it to sizeof(struct pindown_backend)",
		       backend->size);
		return err;
	}
	if (!copy->reg || !copy->dereg || copy->data_size > DATA_SIZE_MAX) {
		log_at(options, PINDOWN_LOG_ERROR,
		       "a backend needs reg and dereg, and a data_size of at most 64 KiB");
		return -EINVAL;
	}
	return 0;
}

static void destroy(struct pindown_cache *cache)
{
	cache->is_alive = false;
	monitor_close(&cache->monitor);
	index_destroy(&cache->index);
	interval_destroy(&cache->chunks);
	pool_destroy(&cache->regions);
	pthread_mutex_destroy(&cache->lock);
	free(cache->roots);
	memory_unmap(cache, sizeof(*cache));
}

/* A limit that the program has set bounds this cache alone. The defaults go by what is shared. */
static void set_limits(struct pindown_cache *cache)
{
	const struct pindown_backend *backend = &cache->backend;
	struct amount limit = { cache->options.max_regions, cache->options.max_bytes };

	if (!(cache->options.limits_set & PINDOWN_SET_MAX_REGIONS) &&
	    limit.regions == DEFAULT_MAX_REGIONS && backend->max_regions)
		limit.regions = MIN(limit.regions, backend->max_regions / 2 / budget_local_ranks());
	cache->shares_budget = !(cache->options.limits_set & PINDOWN_SET_MAX_BYTES) &&
			       limit.bytes != PINDOWN_UNLIMITED &&
			       limit.bytes == budget_default_bytes(false);
	if (cache->shares_budget && backend->flags & PINDOWN_PINS_COUNT_BY_USER)
		limit.bytes = budget_default_bytes(true);
	cache->measures_pins = cache->shares_budget &&
			       backend->flags & PINDOWN_PINS_COUNT_HUGE_PAGES &&
			       budget_lock_limit() != UINT64_MAX;
	cache->host.limit = limit;
	cache->device.limit = (struct amount){ limit.regions, cache->options.max_device_bytes };
	cache->regions_max = MIN(limit.regions, REGIONS_CEILING - REGIONS_SPARE) + REGIONS_SPARE;
}

static void lay_out_regions(struct pindown_cache *cache)
{
	size_t size = sizeof(struct region) + align_up(cache->backend.data_size, CACHE_LINE);

	if (cache->backend.identify || cache->measures_pins)
		cache->extra_offset = size;
	cache->regions.item_size = size + (cache->extra_offset ? CACHE_LINE : 0);
}

static int add_roots(struct pindown_cache *cache)
{
	cache->roots = malloc(sizeof(*cache->roots));
	if (!cache->roots) {
		cache_log(cache, ERROR, "cannot open a cache: out of memory");
		return -ENOMEM;
	}
	*cache->roots = (struct heap_roots){ .backend_context = cache->backend.context,
					     .log_context = cache->options.log_context };
	leak_check_keep(cache->roots);
	return 0;
}

static int create(const struct pindown_backend *backend, const struct pindown_options *options,
		  struct pindown_cache **out)
{
	struct siblings *siblings = siblings_get();
	struct pindown_cache *cache = siblings ? memory_map_wiped(sizeof(*cache)) : NULL;
	int err;

	if (!cache) {
		err = -errno;
		log_at(options, PINDOWN_LOG_ERROR, "cannot map memory that a fork wipes (%s)",
		       strerror(-err));
		return err;
	}
	cache->backend = *backend;
	cache->options = *options;
	cache->options.queue_depth_max = MAX(options->queue_depth_max, options->queue_depth);
	cache->siblings = siblings;
	set_limits(cache);
	lay_out_regions(cache);
	cache->stats.queue_depth = options->queue_depth;
	err = index_open(&cache->index);
	if (err)
		cache_log(cache, ERROR, "cannot map the index (%s)", strerror(-err));
	else
		err = monitor_open(&cache->monitor, &cache->options,
				   MIN(cache->host.limit.regions, REGIONS_CEILING - WATCHES_SPARE) +
					   WATCHES_SPARE);
	if (err) {
		index_destroy(&cache->index);
		memory_unmap(cache, sizeof(*cache));
		return err;
	}
	pthread_mutex_init(&cache->lock, NULL);
	cache->is_alive = true;

	err = add_roots(cache);
	if (!err)
		err = drain_thread_start(cache);
	if (err) {
		destroy(cache);
		return err;
	}
	siblings_join(cache);
	*out = cache;
	return 0;
}

int pindown_open(const struct pindown_backend *backend, const struct pindown_options *options,
		 struct pindown_cache **cache)
{
	struct pindown_backend own_backend;
	struct pindown_options own_options;
	int err;

	if (!backend || !cache)
		return -EINVAL;
	err = options_copy(&own_options, options);
	if (!err)
		err = copy_backend(&own_backend, backend, &own_options);
	return err ? err : create(&own_backend, &own_options, cache);
}

static bool has_held_regions(struct pindown_cache *cache)
{
	for (uint32_t slot = 0; slot < cache->regions_made; slot++)
		if (region_state(pool_at(&cache->regions, slot)) & REGION_HOLDS)
			return true;
	return false;
}

/* A release on another thread may have let go of its region, and still have work to do. */
static void lock_when_alone(struct pindown_cache *cache)
{
	for (cache_lock(cache); cache->pending_releases || cache->dying; cache_lock(cache)) {
		cache_unlock_and_deregister(cache);
		thread_nap();
	}
}

int pindown_close(struct pindown_cache *cache)
{
	int err = cache_check(cache);
	bool is_busy;

	/* In a child the registrations are the parent's, and the fork may have torn our tables. */
	if (err == -ECHILD) {
		memory_unmap(cache, sizeof(*cache));
		return 0;
	}
	if (err)
		return err;

	cache_lock_drained(cache);
	is_busy = has_held_regions(cache);
	cache_unlock_and_deregister(cache);
	if (is_busy)
		return -EBUSY;

	siblings_leave(cache);
	drain_thread_stop(cache);
	if (cache->options.stats)
		stats_log_summary(cache);
	lock_when_alone(cache);
	evict_all(cache);
	owned_free_all(cache);
	cache_unlock_and_deregister(cache);
	if (cache->backend.close)
		cache->backend.close(cache->backend.context);
	destroy(cache);
	return 0;
}

const char *pindown_monitor_name(const struct pindown_cache *cache)
{
	return cache_check(cache) ? "none" : monitor_name(&cache->monitor);
}
