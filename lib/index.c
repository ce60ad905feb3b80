/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <errno.h>

#include "index.h"
#include "os/memory.h"

#define FIRST_ORDER 9
#define SPARSE_ENTRIES (1 << 15)

static unsigned int class_of(const struct region *region)
{
	return log2_up(region->public.length);
}

static unsigned int cell_count(const struct region *region)
{
	struct range range = region_range(region);

	return 1 + (range.start >> class_of(region) != (range.end - 1) >> class_of(region));
}

static size_t home_of(struct index_table table, uintptr_t entry)
{
	const struct region *region = (struct region *)(entry & ~INDEX_TAG);
	struct range range = region_range(region);

	return index_home(table, class_of(region), entry & INDEX_TAG ? range.end - 1 : range.start);
}

static uintptr_t get(struct index_table table, size_t place)
{
	return atomic_load_explicit(&table.entries[place], memory_order_relaxed);
}

static void set(struct index_table table, size_t place, uintptr_t entry)
{
	atomic_store_explicit(&table.entries[place], entry, memory_order_release);
}

/* Where the probe from an entry's home first meets the value. */
static size_t probe(struct index_table table, uintptr_t entry, uintptr_t value)
{
	size_t place = home_of(table, entry);

	while (get(table, place) != value)
		place = index_step(table, place);
	return place;
}

/* Moves later entries back into the gap, so that the table needs no tombstones. */
static void erase(struct index_table table, size_t gap)
{
	size_t mask = UINT64_MAX >> table.shift;
	uintptr_t entry;

	for (size_t place = index_step(table, gap); (entry = get(table, place));
	     place = index_step(table, place)) {
		if (((place - home_of(table, entry)) & mask) >= ((place - gap) & mask)) {
			set(table, gap, entry);
			gap = place;
		}
	}
	set(table, gap, 0);
}

static size_t capacity(struct index_table table)
{
	return table.entries ? (size_t)1 << (64 - table.shift) : 0;
}

/* Collisions cost mispredicted branches, so a table stays sparse while that is cheap. */
static bool is_too_full(const struct index *index, size_t more)
{
	size_t entries = capacity(index_table(index));

	return (index->used + more) * (entries < SPARSE_ENTRIES ? 16 : 2) > entries;
}

static int grow(struct index *index)
{
	struct index_table old = index_table(index), new;
	unsigned int order = old.entries ? 64 - old.shift + 1 : FIRST_ORDER;

	index->tables[order] = memory_map(sizeof(uintptr_t) << order);
	if (!index->tables[order])
		return -ENOMEM;
	new = (struct index_table){ index->tables[order], 64 - order };
	for (size_t place = 0; place < capacity(old); place++) {
		uintptr_t entry = get(old, place);

		if (entry)
			set(new, probe(new, entry, 0), entry);
	}
	atomic_store_explicit(&index->table, (uintptr_t) new.entries | new.shift,
			      memory_order_release);
	if (old.entries)
		memory_discard(old.entries, capacity(old) * sizeof(uintptr_t));
	return 0;
}

unsigned int index_rights_over(const struct index *index, struct need need)
{
	const struct region *region;

	need.access &= PINDOWN_BACKEND_BITS;
	region = index_find(index, need);
	return region ? region->public.access & ACCESS_RIGHTS : 0;
}

static struct region *_Atomic *front_of(struct index *index, const struct region *region)
{
	return &index->front[index_front((uintptr_t)region->public.addr)];
}

int index_add(struct index *index, struct region *region)
{
	unsigned int class = class_of(region), cells = cell_count(region);
	struct index_table table;

	if (is_too_full(index, cells) && grow(index))
		return -ENOMEM;
	table = index_table(index);
	for (unsigned int cell = 0; cell < cells; cell++) {
		uintptr_t entry = (uintptr_t)region | cell;

		set(table, probe(table, entry, 0), entry);
	}
	index->used += cells;
	atomic_store_explicit(front_of(index, region), region, memory_order_release);
	if (!index->class_counts[class]++)
		atomic_fetch_or(&index->classes, UINT64_C(1) << class);
	return 0;
}

void index_remove(struct index *index, struct region *region)
{
	unsigned int class = class_of(region), cells = cell_count(region);
	struct index_table table = index_table(index);

	for (unsigned int cell = 0; cell < cells; cell++) {
		uintptr_t entry = (uintptr_t)region | cell;

		erase(table, probe(table, entry, entry));
	}
	index->used -= cells;
	if (atomic_load_explicit(front_of(index, region), memory_order_relaxed) == region)
		atomic_store_explicit(front_of(index, region), NULL, memory_order_relaxed);
	if (!--index->class_counts[class])
		atomic_fetch_and(&index->classes, ~(UINT64_C(1) << class));
}

void index_destroy(struct index *index)
{
	for (unsigned int order = 0; order < ARRAY_SIZE(index->tables); order++)
		memory_unmap(index->tables[order], sizeof(uintptr_t) << order);
}
