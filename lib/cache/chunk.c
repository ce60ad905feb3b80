/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "cache/chunk.h"
#include "cache/evict.h"
#include "cache/register.h"
#include "os/backing.h"
#include "os/page.h"

enum { PAGE_FREE, PAGE_USED, PAGE_WAITING };

static int map_backing(struct pindown_cache *cache, size_t length, struct range *range)
{
	int err;

	if (cache_options(cache)->hugepages == PINDOWN_HUGEPAGES_OFF)
		return backing_map_small(length, range);
	if (cache_options(cache)->hugepages == PINDOWN_HUGEPAGES_AUTO)
		return backing_map_any(length, range);
	err = backing_map_huge(length, range);
	if (err == -EOPNOTSUPP)
		cache_log(
			cache, ERROR,
			"hugepages=on, but no hugetlb page is free and transparent huge pages are "
			"off: reserve some in /proc/sys/vm/nr_hugepages, or use hugepages=auto");
	return err;
}

static int register_backing(struct pindown_cache *cache, struct range range, unsigned int access,
			    struct region **out)
{
	struct region *region;
	int err;

	cache_lock(cache);
	region = region_new(cache, REGION_OWNED);
	cache_unlock_and_deregister(cache);
	if (!region)
		return -ENOMEM;

	region_describe(region, range, access);
	err = register_region(cache, region, access, &(struct reg_call){ 0 });
	cache_lock(cache);
	if (err)
		region_abandon(cache, region);
	else
		region_count(cache, region);
	cache_unlock_and_deregister(cache);
	*out = region;
	return err;
}

int chunk_create(struct pindown_cache *cache, size_t pages, unsigned int access, struct chunk **out)
{
	struct chunk *chunk;
	struct range range;
	int err = map_backing(cache, pages * page_size(), &range);

	if (err)
		return err;
	/* The address may be one that the caller freed without announcing it. */
	monitor_announce(&cache->watcher.monitor, range);
	pages = range_length(range) / page_size();
	chunk = calloc(1, sizeof(*chunk) + pages);
	err = chunk ? register_backing(cache, range, access, &chunk->region) : -ENOMEM;
	if (err) {
		free(chunk);
		backing_unmap(range);
		return err;
	}
	/* The verbs backend may have undone this. */
	madvise((void *)range.start, range_length(range), MADV_DONTFORK);
	chunk->range = range;
	chunk->pages = pages;
	*out = chunk;
	return 0;
}

/* A hold does not say which of the chunk's buffers it is for. */
static bool is_held(const struct chunk *chunk)
{
	return region_state(chunk->region) & REGION_HOLDS;
}

static void free_waiting_pages(struct chunk *chunk)
{
	for (size_t page = 0; chunk->waiting; page++) {
		if (chunk->states[page] == PAGE_WAITING) {
			chunk->states[page] = PAGE_FREE;
			chunk->waiting--;
		}
	}
}

void *chunk_take(struct chunk *chunk, size_t pages)
{
	if (!is_held(chunk))
		free_waiting_pages(chunk);
	if (chunk->pages - chunk->used - chunk->waiting < pages)
		return NULL;
	for (size_t end = 0, run = 0; end < chunk->pages;) {
		run = chunk->states[end++] == PAGE_FREE ? run + 1 : 0;
		if (run == pages) {
			memset(&chunk->states[end - pages], PAGE_USED, pages);
			chunk->used += pages;
			return (char *)chunk->region->public.addr + (end - pages) * page_size();
		}
	}
	return NULL;
}

void chunk_give_back(struct chunk *chunk, void *addr, size_t pages)
{
	size_t first = ((char *)addr - (char *)chunk->region->public.addr) / page_size();
	bool must_wait = is_held(chunk);

	memset(&chunk->states[first], must_wait ? PAGE_WAITING : PAGE_FREE, pages);
	chunk->used -= pages;
	chunk->waiting += must_wait ? pages : 0;
}
