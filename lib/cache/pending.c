/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <utlist.h>

#include "cache/cache.h"

void pending_begin(struct pending_misses *pending, struct pending_miss *miss, struct range pages,
		   unsigned int access)
{
	*miss = (struct pending_miss){ .pages = pages,
				       .access = access,
				       .thread = pthread_self(),
				       .serial = pending->begun++ };
	DL_APPEND(pending->list, miss);
}

void pending_end(struct pending_misses *pending, struct pending_miss *miss)
{
	DL_DELETE(pending->list, miss);
	if (!pending->waiters)
		return;
	pending->ends++;
	futex_wake_all(&pending->ends);
}

static struct pending_miss *find(const struct pending_misses *pending, uint32_t serial)
{
	struct pending_miss *miss;

	DL_SEARCH_SCALAR(pending->list, miss, serial, serial);
	return miss;
}

/* The other thread's reg() may be waiting for a lock that our caller holds, so this is bounded. */
static void await(struct pindown_cache *cache, uint32_t serial, size_t length)
{
	struct wait wait = { .limit_ns = MISS_WAIT_NS + MISS_WAIT_NS_PER_MIB * (length >> 20) };
	struct pending_misses *pending = &cache->pending;
	struct pending_miss *miss;
	bool is_in_time = true;

	pending->waiters++;
	while ((miss = find(pending, serial)) && is_in_time) {
		uint32_t ends = pending->ends;

		cache_unlock_and_deregister(cache);
		is_in_time = wait_while(&wait, &pending->ends, ends);
		cache_lock(cache);
	}
	pending->waiters--;
	if (is_in_time) {
		pending->backoff = (struct backoff){ 0 };
	} else if (miss && !miss->has_timed_out) {
		miss->has_timed_out = true;
		backoff_fail(&pending->backoff, MISS_WAIT_BACKOFF);
	}
}

/* A thread that is inside a reg() waits for nobody, since others may be waiting for it. */
bool pending_await(struct pindown_cache *cache, struct range pages, unsigned int access)
{
	const struct pending_miss *miss, *found = NULL;

	DL_FOREACH(cache->pending.list, miss) {
		if (pthread_equal(miss->thread, pthread_self()))
			return false;
		if (!found && range_contains(miss->pages, pages) &&
		    access_grants(miss->access, access))
			found = miss;
	}
	if (!found || !backoff_is_due(&cache->pending.backoff))
		return false;
	await(cache, found->serial, range_length(found->pages));
	return true;
}
