/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The index finds a region that serves a lookup, without a lock.
 *
 * Regions fall into classes by size, each eight times as large as the last. A class divides the
 * address space into cells a quarter as large as its largest region, and enters a region in an
 * open-addressed hash table under each cell that it touches. A lookup probes the cell of its first
 * byte in every class that is in use and large enough, the smallest first.
 *
 * Most lookups start where their region does. So a region of any class is also entered under its
 * first page, where one load finds it without knowing its size.
 *
 * Writers hold the cache's lock. A reader that races with them may miss an entry, or meet a region
 * that has left; so a miss looks again under the lock, and a hit checks again after its hold.
 */
#ifndef PINDOWN_CACHE_INDEX_H
#define PINDOWN_CACHE_INDEX_H

#include "cache/state.h"

/* Both a table and a region are aligned, which leaves their pointers' low bits for a tag. */
#define INDEX_TAG ((uintptr_t)CACHE_LINE - 1)

/* An entry's tag has its ordinal in its region, may copy REGION_FENCED, and has a check. */
#define INDEX_ORDINAL 7
#define INDEX_FENCED 8
#define INDEX_CHECK 48

/* A class is named by log2 of its largest size. The least has cells of 4 KiB, the least page. */
#define INDEX_CELLS_SHIFT 2
#define INDEX_LEAST_CLASS (12 + INDEX_CELLS_SHIFT)

struct index {
	_Atomic uintptr_t table; /* tagged with 64 - log2(entries) */
	_Atomic uint64_t classes; /* a bit for each class in use */
	size_t used;
	uint32_t class_counts[64];
	void *tables[64]; /* by log2(entries): an outgrown one reads as empty until close */
};

struct index_table {
	_Atomic uintptr_t *entries;
	unsigned int shift;
};

/* What a lookup found. */
struct match {
	struct region *region;
	uint64_t cookie; /* read before the range was compared */
	uintptr_t entry; /* its INDEX_FENCED saves a slow load of the state word */
};

static inline struct index_table index_table(const struct index *index)
{
	uintptr_t word = atomic_load_explicit(&index->table, memory_order_acquire);

	return (struct index_table){ (_Atomic uintptr_t *)(word & ~INDEX_TAG), word & INDEX_TAG };
}

static inline uint64_t index_hash(unsigned int class, uintptr_t addr)
{
	uint64_t cell = addr >> (class - INDEX_CELLS_SHIFT), salt = class - INDEX_LEAST_CLASS;

	return hash_number(cell + (salt << 52));
}

static inline size_t index_home(struct index_table table, unsigned int class, uintptr_t addr)
{
	return index_hash(class, addr) >> table.shift;
}

/* Two more bits of the hash, in their place in a tag. */
static inline uintptr_t index_check(uint64_t hash)
{
	return (hash >> 28) & INDEX_CHECK;
}

static inline size_t index_step(struct index_table table, size_t place)
{
	return (place + 1) & (UINT64_MAX >> table.shift);
}

static inline uintptr_t index_entry(struct index_table table, size_t place)
{
	return atomic_load_explicit(&table.entries[place], memory_order_acquire);
}

static inline struct region *index_region(uintptr_t entry)
{
	return (struct region *)(entry & ~INDEX_TAG);
}

static ALWAYS_INLINE bool index_try(uintptr_t entry, struct lookup lookup, struct match *match)
{
	struct region *region = index_region(entry);

	*match = (struct match){ region, watch_cookie(&region->watch), entry };
	return region_serves(region, lookup);
}

/* Those that are in use and large enough. */
static inline uint64_t index_classes(const struct index *index, size_t length)
{
	return atomic_load_explicit(&index->classes, memory_order_relaxed) &
	       ~UINT64_C(1) << (log2_up(length) - 1);
}

/*
 * The quick search, which now and then overlooks a region: it tries the entries under the first
 * page, and then one of the classes' entries. That is picked with no branch, since a mispredicted
 * one costs as much as several probes.
 */
static ALWAYS_INLINE bool index_match(const struct index *index, struct lookup lookup,
				      struct match *match)
{
	struct index_table table = index_table(index);
	size_t home = index_home(table, INDEX_LEAST_CLASS, lookup.addr);
	uintptr_t entry;

	for (size_t place = home; likely(entry = index_entry(table, place));
	     place = index_step(table, place))
		if (likely(index_try(entry, lookup, match)))
			return true;
	for (uint64_t classes = index_classes(index, lookup.length); classes;
	     classes &= classes - 1) {
		uint64_t hash = index_hash(__builtin_ctzll(classes), lookup.addr);
		uintptr_t found = index_entry(table, hash >> table.shift);

		found &= -(uintptr_t)((found & INDEX_CHECK) == index_check(hash));
		entry = found ? found : entry;
	}
	return entry && index_try(entry, lookup, match);
}

/* The full search, or NULL. */
struct region *index_find(const struct index *index, struct lookup lookup);

/* The rest needs the cache's lock. */

/* The rights of some region that covers the range and has the same backend bits, or 0. */
unsigned int index_rights_over(const struct index *index, struct lookup lookup);

int index_open(struct index *index);
int index_add(struct index *index, struct region *region, bool is_fenced);
void index_remove(struct index *index, struct region *region);
void index_destroy(struct index *index);

#endif
