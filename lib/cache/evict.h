/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Eviction, by second chance. Each call needs the cache's lock. */
#ifndef PINDOWN_CACHE_EVICT_H
#define PINDOWN_CACHE_EVICT_H

#include "cache/drain.h"

/* Gives what the evicted region counted against the limit, or 0 if none was idle. */
size_t evict_one(struct pindown_cache *cache, struct region_set *set, enum shortage_cause cause);

/* Has a region deregistered at the next unlock, a dead one or else an evicted one. As above. */
size_t evict_for_backend(struct pindown_cache *cache);

/* Evicts until one more region of so many bytes fits the limits. If that cannot help, evicts none.
 */
bool evict_for(struct pindown_cache *cache, struct region_set *set, size_t bytes);

/* What counts against the set's limit on bytes: its own, and those of siblings that share it. */
uint64_t evict_bytes_counted(const struct pindown_cache *cache, const struct region_set *set);

/* Which of its limits leaves the set no room. */
static inline enum shortage_cause evict_cause(const struct region_set *set)
{
	return set->kept.regions < set->limit.regions ? SHORT_OF_BYTES : SHORT_OF_REGIONS;
}

/* Every idle region of one set, or of both. */
void evict_set(struct pindown_cache *cache, struct region_set *set);
void evict_all(struct pindown_cache *cache);

/* region_new(), but if the table is full it evicts, and drops the lock meanwhile. */
struct region *region_new_or_evict(struct pindown_cache *cache, uint64_t flags);

#endif
