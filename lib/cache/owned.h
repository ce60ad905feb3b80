/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Owned memory: buffers of whole pages, cut from chunks. It is never watched and never evicted. */
#ifndef PINDOWN_CACHE_OWNED_H
#define PINDOWN_CACHE_OWNED_H

#include "cache/cache.h"

/* The cache's lock guards it. It is on the heap, where a leak checker finds it, in a child too. */
struct owned {
	struct buffer *buffers; /* by address */
	struct interval_tree chunks; /* their ranges */
	struct chunk *open_chunks; /* those that are not all in use */
	size_t used_pages, peak_pages; /* of buffers */
	size_t spare_pages; /* of empty chunks */
};

/* NULL for lack of memory, which the second takes too. */
struct owned *owned_create(void);
void owned_destroy(struct owned *owned);

/* These two need the lock. */

void owned_free_all(struct pindown_cache *cache);

static inline bool owned_overlaps(const struct owned *owned, struct range range)
{
	return owned->chunks.root && interval_overlapping(&owned->chunks, range);
}

#endif
