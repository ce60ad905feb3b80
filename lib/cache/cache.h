/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The cache's state. Its files stand on one another in this order, each with a header of its own:
 * open, watcher > acquire > miss, owned > register > evict > drain > rebuild > region > index.
 * The smaller files sit directly below the one that uses them.
 */
#ifndef PINDOWN_CACHE_CACHE_H
#define PINDOWN_CACHE_CACHE_H

#include <errno.h>
#include <inttypes.h>

#include "cache/admission.h"
#include "cache/index.h"
#include "cache/shortage.h"
#include "monitor/monitor.h"
#include "options/log.h"
#include "os/thread.h"

/* Cached dynamic regions that are evicted for one another. */
struct region_set {
	struct region *clock; /* the coldest first */
	struct region *parked; /* the others: those that the clock found held */
	struct amount kept; /* both together */
	struct amount limit; /* fixed at open */
};

/* The caches of the process. Wiped by fork. */
struct siblings {
	pthread_mutex_t lock; /* guards the list; its holder takes only monitor->lock */
	struct pindown_cache *caches;
	_Atomic uint64_t bytes; /* kept by those that share the budget */
	_Atomic unsigned int sharers;
	atomic_bool is_contended; /* one of them has lacked room that others had */
};

/* The cache's pointers into the heap, where a leak checker finds them, also in a forked child. */
struct heap_roots {
	void *backend_context, *log_context;
	struct buffer *buffers; /* owned memory, by address; cache->lock */
	struct chunk *open_chunks; /* those that are not all in use; cache->lock */
};

/* A fork wipes this whole struct. */
struct pindown_cache {
	/* What a hit reads. */
	bool is_alive;
	struct index index;
	_Alignas(CACHE_LINE) struct monitor monitor;

	/* Fixed at open. */
	struct pindown_backend backend;
	struct pindown_options options;
	bool is_watcher; /* its regions are in no index, and none supersedes another */
	bool shares_budget; /* its max_bytes is the default, and bounds the siblings' bytes too */
	bool measures_pins; /* the kernel may count more than a region's length against a limit */
	size_t extra_offset; /* of struct region_extra in a region, or 0 */
	struct siblings *siblings;
	struct heap_roots *roots;

	/* Guards what follows, and all changes to the index. Never held around reg() or dereg(). */
	_Alignas(CACHE_LINE) pthread_mutex_t lock;
	struct pool regions;
	uint32_t regions_made;
	uint32_t regions_max;
	struct region_set host, device;
	struct region *sweep_next; /* a hint for device_sweep() */
	struct region *dead; /* for cache_unlock_and_deregister() */
	struct region *free;
	struct region *fired; /* a watcher's retired regions, until they are collected */
	_Atomic uint64_t dying; /* dead regions whose dereg() has yet to return */
	struct batch *batches; /* of dereg() calls that are under way, the oldest first */
	uint64_t batches_begun;
	uint32_t retry_pause; /* misses between attempts to repeat a failed rebuild */
	uint32_t retry_countdown;
	bool has_given_up; /* the monitor is broken */
	struct pindown_stats stats; /* its hits and fences lack those that regions still count */
	struct interval_tree chunks; /* the ranges of owned memory */
	struct {
		size_t used_pages, peak_pages; /* of buffers */
		size_t spare_pages; /* of empty chunks */
	} owned;
	struct {
		struct pending_miss *misses;
		uint32_t begun;
		unsigned int waiters;
		unsigned int timeouts; /* misses in a row that outlasted a wait */
		struct timespec timeouts_expiry;
		_Atomic uint32_t ends; /* what the waiters sleep on */
	} pending;

	_Atomic uint64_t pending_releases; /* slow ones, which close must wait for */
	_Atomic uint64_t false_hits; /* counted by a region that then proved unusable */
	_Atomic uint64_t deregistered; /* moves after each batch of dereg() calls */
	_Atomic uint64_t device_hits;
	_Atomic uint64_t drains;
	_Atomic uint64_t shared_bytes; /* its part of siblings->bytes */
	atomic_bool has_device_regions;
	atomic_bool has_blamed_lock_limit;
	atomic_bool lacks_queue; /* a rebuild failed */

	struct {
		struct thread thread;
		struct descriptor *eventfd; /* wakes it */
		_Atomic uint32_t requests; /* it sleeps on these between its periods */
		atomic_bool is_running;
		atomic_bool is_polling; /* under drain=auto: each event would wake it */
	} drainer;

	/* siblings->lock */
	struct pindown_cache *prev, *next;
	unsigned int evictors; /* siblings that are evicting from it, or waiting for it */

	/* cache->lock; large, and mostly untouched */
	struct admission admission;
	struct shortage shortage;
};

/* In a forked child, the parent's caches are all zero. */
static inline int cache_check(const struct pindown_cache *cache)
{
	if (unlikely(!cache))
		return -EINVAL;
	return likely(cache->is_alive) ? 0 : -ECHILD;
}

/*
 * Whether dereg() may run outside the cache's own calls: during a call on another cache or, if that
 * is NULL, at any time. The program may have closed the device, and only the call shows otherwise.
 */
static inline bool cache_may_deregister(const struct pindown_cache *cache,
					const struct pindown_cache *caller)
{
	const struct pindown_backend *backend = &cache->backend;

	if (cache->options.drain == PINDOWN_DRAIN_THREAD)
		return true;
	return backend->dereg_on_any_thread == backend->dereg &&
	       (!(backend->flags & PINDOWN_BORROWED_DEVICE) ||
		(caller && backend->device && backend->device == caller->backend.device));
}

static inline void cache_lock(struct pindown_cache *cache)
{
	pthread_mutex_lock(&cache->lock);
}

#define cache_log(cache, level, ...) log_at(&(cache)->options, PINDOWN_LOG_##level, __VA_ARGS__)

#define cache_trace(cache, event, range) \
	cache_log(cache, TRACE, "%s %#" PRIxPTR "-%#" PRIxPTR, event, (range).start, (range).end)

#endif
