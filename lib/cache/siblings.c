/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <utlist.h>

#include "cache/siblings.h"
#include "os/memory.h"

static void *_Atomic slot;

struct siblings *siblings_get(void)
{
	return memory_map_wiped_once(&slot, sizeof(struct siblings));
}

void pindown_invalidate_all(const void *addr, size_t length)
{
	struct siblings *siblings = slot;
	struct pindown_cache *cache;

	if (!siblings)
		return;
	pthread_mutex_lock(&siblings->lock);
	DL_FOREACH(siblings->caches, cache)
		pindown_invalidate(cache, addr, length);
	pthread_mutex_unlock(&siblings->lock);
}

void siblings_join(struct pindown_cache *cache)
{
	struct siblings *siblings = cache->siblings;

	pthread_mutex_lock(&siblings->lock);
	DL_APPEND(siblings->caches, cache);
	siblings->sharers += cache->shares_budget;
	pthread_mutex_unlock(&siblings->lock);
}

void siblings_leave(struct pindown_cache *cache)
{
	struct siblings *siblings = cache->siblings;

	for (pthread_mutex_lock(&siblings->lock); cache->evictors;
	     pthread_mutex_lock(&siblings->lock)) {
		pthread_mutex_unlock(&siblings->lock);
		thread_nap();
	}
	DL_DELETE(siblings->caches, cache);
	siblings->sharers -= cache->shares_budget;
	if (siblings->sharers < 2)
		siblings->is_contended = false;
	pthread_mutex_unlock(&siblings->lock);
}

/* For the budget, only those that share it and keep more than the floor. Else any sibling. */
static size_t evict_from_any(struct pindown_cache *cache, enum shortage_cause cause, uint64_t floor)
{
	struct siblings *siblings = cache->siblings;
	struct pindown_cache *sibling;
	size_t freed = 0;

	pthread_mutex_lock(&siblings->lock);
	for (sibling = siblings->caches; sibling && !freed; sibling = sibling->next) {
		if (sibling == cache || !cache_may_deregister(sibling, cache) ||
		    (cause == SHORT_OF_BYTES && sibling->shared_bytes <= floor))
			continue;
		sibling->evictors++;
		pthread_mutex_unlock(&siblings->lock);

		cache_lock_drained(sibling);
		freed = cause == SHORT_OF_BYTES && !sibling->dead ?
				evict_one(sibling, &sibling->host, cause) :
				evict_for_backend(sibling);
		cache_unlock_and_deregister(sibling);

		pthread_mutex_lock(&siblings->lock);
		sibling->evictors--;
	}
	pthread_mutex_unlock(&siblings->lock);
	return freed;
}

size_t siblings_evict_one(struct pindown_cache *cache)
{
	return evict_from_any(cache, SHORT_IN_BACKEND, 0);
}

uint64_t siblings_deregistered(struct pindown_cache *cache)
{
	struct pindown_cache *sibling;
	uint64_t sum = 0;

	pthread_mutex_lock(&cache->siblings->lock);
	DL_FOREACH(cache->siblings->caches, sibling)
		if (sibling != cache)
			sum += sibling->deregistered;
	pthread_mutex_unlock(&cache->siblings->lock);
	return sum;
}

bool siblings_await_deregistrations(struct pindown_cache *cache, struct timespec *deadline)
{
	struct siblings *siblings = cache->siblings;
	struct pindown_cache *sibling;
	bool has_waited = false;

	pthread_mutex_lock(&siblings->lock);
	for (sibling = siblings->caches; sibling && !has_waited; sibling = sibling->next) {
		if (sibling == cache)
			continue;
		sibling->evictors++;
		pthread_mutex_unlock(&siblings->lock);
		has_waited = cache_await_deregistrations(sibling, deadline);
		pthread_mutex_lock(&siblings->lock);
		sibling->evictors--;
	}
	pthread_mutex_unlock(&siblings->lock);
	return has_waited;
}

/*
 * Siblings give way as far as they keep more than this cache will, and further only if emptying
 * this cache would not be enough.
 */
void siblings_make_room(struct pindown_cache *cache, size_t bytes)
{
	uint64_t limit = cache->host.limit.bytes, all;

	if (!cache->shares_budget || bytes > limit)
		return;
	while ((all = cache->siblings->bytes) + bytes > limit) {
		uint64_t own = MIN(cache->shared_bytes, all);

		if (all == own)
			return;
		cache->siblings->is_contended = true;
		if (!evict_from_any(cache, SHORT_OF_BYTES, own + bytes) &&
		    (all - own + bytes <= limit || !evict_from_any(cache, SHORT_OF_BYTES, 0)))
			return;
	}
}
