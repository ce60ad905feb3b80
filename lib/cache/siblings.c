/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <utlist.h>

#include "cache/cache.h"

struct siblings *siblings_get(void)
{
	_Static_assert(sizeof(struct siblings) <= WATCHER_PROCESS_ROOM, "it must fit");

	return watcher_process_room();
}

void siblings_join(struct pindown_cache *cache)
{
	struct siblings *siblings = siblings_get();

	pthread_mutex_lock(&siblings->lock);
	/* Any later one has had siblings already. */
	if (siblings->caches)
		siblings->caches->budgets.has_had_siblings = cache->budgets.has_had_siblings = true;
	DL_APPEND2(siblings->caches, cache, sibling.prev, sibling.next);
	pthread_mutex_unlock(&siblings->lock);
}

void siblings_leave(struct pindown_cache *cache)
{
	struct siblings *siblings = siblings_get();
	struct wait wait = { 0 };

	for (pthread_mutex_lock(&siblings->lock); cache->sibling.visitors;
	     pthread_mutex_lock(&siblings->lock)) {
		pthread_mutex_unlock(&siblings->lock);
		wait_pause(&wait);
	}
	DL_DELETE2(siblings->caches, cache, sibling.prev, sibling.next);
	pthread_mutex_unlock(&siblings->lock);
}

bool siblings_visit(const struct pindown_cache *cache,
		    bool (*visit)(struct pindown_cache *sibling, void *context), void *context)
{
	struct siblings *siblings = siblings_get();
	bool is_done = false;

	if (!siblings)
		return false;
	pthread_mutex_lock(&siblings->lock);
	for (struct pindown_cache *other = siblings->caches; other && !is_done;
	     other = other->sibling.next) {
		if (other == cache)
			continue;
		other->sibling.visitors++;
		pthread_mutex_unlock(&siblings->lock);
		is_done = visit(other, context);
		pthread_mutex_lock(&siblings->lock);
		other->sibling.visitors--;
	}
	pthread_mutex_unlock(&siblings->lock);
	return is_done;
}
