/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <utlist.h>

#include "cache/evict.h"
#include "cache/merge.h"
#include "watch/check.h"

struct overlap {
	const struct watcher *watcher;
	unsigned int access;
	struct range span;
	size_t bytes; /* counted as often as they are registered */
};

static bool add_overlap(void *watch, void *context)
{
	const struct region *region = region_of_watch(watch);
	struct overlap *overlap = context;

	if (region_state(region) & REGION_CACHED && region->public.access == overlap->access &&
	    !watch_has_fired(overlap->watcher, watch)) {
		overlap->span = range_span(overlap->span, region_range(region));
		overlap->bytes += region->public.length;
	}
	return false;
}

/* Parts that are held stay pinned, so the union must fit beside them. */
struct range merge_range(struct pindown_cache *cache, struct range pages, unsigned int access)
{
	struct overlap overlap = { &cache->watcher, access, pages, range_length(pages) };
	size_t length;

	if (cache_options(cache)->merge == PINDOWN_MERGE_OFF)
		return pages;
	monitor_find(&cache->watcher.monitor, pages, add_overlap, &overlap);
	length = range_length(overlap.span);
	if (overlap.bytes / MERGE_FACTOR < length ||
	    (cache->backend.max_length && length > cache->backend.max_length) ||
	    !evict_could_fit(cache, &cache->host, length))
		return pages;
	return overlap.span;
}

struct superseded {
	struct region_set *set;
	const struct region *new;
	size_t on_clock, parked; /* so many are at the front of each list */
};

static bool move_to_front(void *watch, void *context)
{
	struct region *old = region_of_watch(watch), **list;
	struct superseded *found = context;
	uint64_t state = region_state(old);

	if (!(state & REGION_CACHED) ||
	    !range_contains(region_range(found->new), region_range(old)) ||
	    !access_grants(found->new->public.access, old->public.access))
		return false;
	list = region_list(found->set, state);
	DL_DELETE(*list, old);
	DL_PREPEND(*list, old);
	++*(list == &found->set->clock ? &found->on_clock : &found->parked);
	return false;
}

/* The monitor cannot remove a watch in the middle of a search, and one search is enough. */
void merge_supersede(struct pindown_cache *cache, struct region *new)
{
	struct superseded found = { .set = &cache->host, .new = new };

	monitor_find(&cache->watcher.monitor, region_range(new), move_to_front, &found);
	cache_counts(cache)->superseded += found.on_clock + found.parked;
	while (found.parked--)
		region_retire(cache, cache->host.parked);
	while (found.on_clock--)
		region_retire(cache, cache->host.clock);
}
