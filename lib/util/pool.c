/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "os/memory.h"
#include "util/leak_check.h"
#include "util/pool.h"

static size_t segment_size(const struct pool *pool, unsigned int segment)
{
	return (pool->item_size * POOL_FIRST) << segment;
}

void *pool_reach(struct pool *pool, uint32_t index)
{
	unsigned int segment = pool_segment(index);

	if (index < POOL_CAPACITY && !pool->segments[segment]) {
		pool->segments[segment] = memory_map(segment_size(pool, segment));
		leak_check_scan(pool->segments[segment], segment_size(pool, segment));
	}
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
		leak_check_forget(pool->segments[i], segment_size(pool, i));
		memory_unmap(pool->segments[i], segment_size(pool, i));
		pool->segments[i] = NULL;
	}
}
