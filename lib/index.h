/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The index finds a region that serves a need, without a lock.
 *
 * A region of at most 2^L bytes is of class L, and touches one or two aligned cells of 2^L bytes.
 * It is entered in an open-addressed hash table under each. A lookup probes the cell of its first
 * byte in every class that is in use and large enough, the smallest first. A small direct-mapped
 * table stands in front, with the newest region for each of its places.
 *
 * Writers hold the cache's lock. A reader that races with them may miss an entry, or meet a region
 * that has left; so a miss looks again under the lock, and a hit checks again under its hold.
 */
#ifndef PINDOWN_INDEX_H
#define PINDOWN_INDEX_H

#include "region.h"

/* Both a table and a region are aligned, which leaves their pointers' low bits for a tag. */
#define INDEX_TAG ((uintptr_t)CACHE_LINE - 1)

/* The front knows a region by its first 4 KiB, which is within a page of any size. */
#define INDEX_FRONT_GRAIN 12
#define INDEX_FRONT_ORDER 12

#define INDEX_MULTIPLIER 0x9e3779b97f4a7c15 /* 2^64 over the golden ratio spreads any stride */

struct index {
	_Atomic uintptr_t table; /* tagged with 64 - log2(entries); there once a class is in use */
	_Atomic uint64_t classes; /* a bit for each class in use */
	size_t used;
	uint32_t class_counts[64];
	struct region *_Atomic front[1 << INDEX_FRONT_ORDER];
	void *tables[64]; /* by log2(entries): an outgrown one reads as empty until close */
};

/* Entries are regions, tagged with 1 under their second cell. */
struct index_table {
	_Atomic uintptr_t *entries;
	unsigned int shift;
};

static inline struct index_table index_table(const struct index *index)
{
	uintptr_t word = atomic_load_explicit(&index->table, memory_order_acquire);

	return (struct index_table){ (_Atomic uintptr_t *)(word & ~INDEX_TAG), word & INDEX_TAG };
}

static inline size_t index_home(struct index_table table, unsigned int class, uintptr_t addr)
{
	return (((addr >> class) + ((uint64_t) class << 52)) * INDEX_MULTIPLIER) >> table.shift;
}

static inline size_t index_step(struct index_table table, size_t place)
{
	return (place + 1) & (UINT64_MAX >> table.shift);
}

static inline size_t index_front(uintptr_t addr)
{
	return ((addr >> INDEX_FRONT_GRAIN) * INDEX_MULTIPLIER) >> (64 - INDEX_FRONT_ORDER);
}

/* A region that may start at the address, or NULL. */
static inline struct region *index_guess(const struct index *index, uintptr_t addr)
{
	return atomic_load_explicit(&index->front[index_front(addr)], memory_order_acquire);
}

static inline struct region *index_find(const struct index *index, struct need need)
{
	/* Pairs with index_add(), which has a table before it announces a class. */
	uint64_t classes = atomic_load_explicit(&index->classes, memory_order_acquire);
	struct index_table table = index_table(index);

	for (classes &= ~UINT64_C(1) << (log2_up(need.length) - 1); likely(classes);
	     classes &= classes - 1) {
		size_t place = index_home(table, __builtin_ctzll(classes), need.addr);
		uintptr_t entry;

		while (likely(entry = atomic_load_explicit(&table.entries[place],
							   memory_order_acquire))) {
			struct region *region = (struct region *)(entry & ~INDEX_TAG);

			if (likely(region_serves(region, need)))
				return region;
			place = index_step(table, place);
		}
	}
	return NULL;
}

/* The rest needs the cache's lock. */

/* The rights of some region that covers the range and has the same backend bits, or 0. */
unsigned int index_rights_over(const struct index *index, struct need need);

int index_add(struct index *index, struct region *region);
void index_remove(struct index *index, struct region *region);
void index_destroy(struct index *index);

#endif
