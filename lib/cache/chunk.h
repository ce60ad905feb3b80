/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A chunk of owned memory: one mapping and one registration, whose pages buffers share. */
#ifndef PINDOWN_CACHE_CHUNK_H
#define PINDOWN_CACHE_CHUNK_H

#include "cache/cache.h"

struct chunk {
	struct range range;
	struct region *region;
	size_t pages;
	size_t used;
	size_t waiting; /* freed while the region was held, so a transfer may still use them */
	bool is_shared; /* or else it serves only a buffer of its own size */
	bool is_spare; /* empty, and kept */
	struct chunk *prev, *next; /* among the open chunks, unless every page is used */
	unsigned char states[]; /* by page */
};

/* Without the lock. Maps and registers a chunk; its region has one hold and is not yet cached. */
int chunk_create(struct pindown_cache *cache, size_t pages, unsigned int access,
		 struct chunk **out);

/* The rest needs the lock. NULL if there is no run of that many free pages. */
void *chunk_take(struct chunk *chunk, size_t pages);
void chunk_give_back(struct chunk *chunk, void *addr, size_t pages);

#endif
