/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <utlist.h>

#include "cache/table.h"
#include "util/tunables.h"

void *pindown_region_data(const struct pindown_region *region)
{
	return region_of(region) + 1;
}

void table_init(struct region_table *table, uint64_t max_kept, size_t data_size, bool has_extra)
{
	size_t size = sizeof(struct region) + align_up(data_size, CACHE_LINE);

	table->extra_offset = has_extra ? size : 0;
	table->pool.item_size = size + (has_extra ? CACHE_LINE : 0);
	table->max = MIN(max_kept, WATCHES_CEILING - REGIONS_SPARE) + REGIONS_SPARE;
}

static void count_in_use(struct region_table *table, int change)
{
	atomic_store_explicit(&table->in_use, table->in_use + change, memory_order_relaxed);
}

struct region *table_take(struct region_table *table, uint64_t kind)
{
	struct region *region = table->free;

	if (region) {
		LL_DELETE(table->free, region);
	} else {
		region = table->made < table->max ? pool_reach(&table->pool, table->made) : NULL;
		if (!region)
			return NULL;
		table->made++;
		/* A cookie of 0 would pass for armed. */
		watch_set_cookie(&region->watch, COOKIE_NEVER_ARMED);
	}
	invariant(!region->prev && watch_cookie(&region->watch) == COOKIE_NEVER_ARMED);
	count_in_use(table, 1);
	atomic_fetch_add(&region->state, REGION_HOLD + kind);
	return region;
}

void table_give_back(struct region_table *table, struct region *region)
{
	invariant(!(region_state(region) & (REGION_CACHED | REGION_SLOW_RELEASE)));
	if (region_state(region) & REGION_KIND)
		atomic_fetch_and(&region->state, ~REGION_KIND);
	LL_PREPEND(table->free, region);
	count_in_use(table, -1);
}
