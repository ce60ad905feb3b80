/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The memory of the regions. Each call needs the cache's lock unless it says otherwise. */
#ifndef PINDOWN_CACHE_TABLE_H
#define PINDOWN_CACHE_TABLE_H

#include "cache/state.h"
#include "util/pool.h"

struct region_table {
	size_t extra_offset; /* of struct region_extra in a region, or 0; fixed at open */
	uint32_t max; /* fixed at open */
	uint32_t made;
	_Atomic uint32_t in_use; /* from before reg() until after dereg(); siblings read it */
	_Atomic uint64_t slow_releases; /* those still to come, which close must wait for */
	struct amount owned; /* registered; the sets count the rest */
	struct region *free;
	struct pool pool;
};

void table_init(struct region_table *table, uint64_t max_kept, size_t data_size, bool has_extra);

/* It has one hold and these flags, or is NULL if the table is full. */
struct region *table_take(struct region_table *table, uint64_t kind);
void table_give_back(struct region_table *table, struct region *region);

#define table_for_each(table, region) \
	for (uint32_t slot_ = 0;      \
	     slot_ < (table)->made && ((region) = pool_at(&(table)->pool, slot_)); slot_++)

/* These two need no lock. */

static inline struct region_extra *region_extra(const struct region_table *table,
						const struct region *region)
{
	return (struct region_extra *)((uintptr_t)region + table->extra_offset);
}

/* What it counts against a limit. */
static inline size_t region_charge(const struct region_table *table, const struct region *region)
{
	return region->public.length +
	       (table->extra_offset ? region_extra(table, region)->extra_pinned_bytes : 0);
}

#endif
