/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "os/memory.h"
#include "os/pool.h"

static unsigned int segment_of(uint32_t index)
{
	return 31 - __builtin_clz(index / POOL_FIRST + 1);
}

static size_t segment_size(const struct pool *pool, unsigned int segment)
{
	return (pool->item_size * POOL_FIRST) << segment;
}

void *pool_at(const struct pool *pool, uint32_t index)
{
	unsigned int segment = segment_of(index);

	if (index >= POOL_CAPACITY || !pool->segments[segment])
		return NULL;
	return pool->segments[segment] +
	       (index + POOL_FIRST - (POOL_FIRST << segment)) * pool->item_size;
}

void *pool_reach(struct pool *pool, uint32_t index)
{
	unsigned int segment = segment_of(index);

	if (index < POOL_CAPACITY && !pool->segments[segment])
		pool->segments[segment] = memory_map(segment_size(pool, segment));
	return pool_at(pool, index);
}

bool pool_owns(const struct pool *pool, const void *item)
{
	for (unsigned int i = 0; i < POOL_SEGMENTS; i++) {
		uintptr_t offset = (uintptr_t)item - (uintptr_t)pool->segments[i];

		if (pool->segments[i] && offset < segment_size(pool, i))
			return offset % pool->item_size == 0;
	}
	return false;
}

void pool_destroy(struct pool *pool)
{
	for (unsigned int i = 0; i < POOL_SEGMENTS; i++) {
		memory_unmap(pool->segments[i], segment_size(pool, i));
		pool->segments[i] = NULL;
	}
}
