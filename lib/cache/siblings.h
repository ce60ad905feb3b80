/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The caches of the process. No call here may be made under a cache's lock. */
#ifndef PINDOWN_CACHE_SIBLINGS_H
#define PINDOWN_CACHE_SIBLINGS_H

#include <pindown.h>
#include <pthread.h>

#include "cache/budget.h"

/* Wiped by fork. */
struct siblings {
	pthread_mutex_t lock; /* its holder takes no other lock of ours */
	struct pindown_cache *caches;
	struct resource_budget of_process, of_user, *of_devices;
};

struct sibling_link {
	struct pindown_cache *prev, *next; /* siblings->lock */
	unsigned int visitors; /* siblings->lock */
	_Atomic uint64_t bytes_asked; /* by those that may not evict from this cache themselves */
};

/* NULL until the first cache is opened. */
struct siblings *siblings_get(void);

void siblings_join(struct pindown_cache *cache);

/* Waits until the cache has no visitor. */
void siblings_leave(struct pindown_cache *cache);

/*
 * Shows each cache but this one, which may be NULL, until the function says true; and says if it
 * did. The function runs with no lock held, and its cache stays open meanwhile.
 */
bool siblings_visit(const struct pindown_cache *cache,
		    bool (*visit)(struct pindown_cache *sibling, void *context), void *context);

#endif
