/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A miss: plan and watch under the lock, register without it, and commit under it. */
#ifndef PINDOWN_CACHE_MISS_H
#define PINDOWN_CACHE_MISS_H

#include "cache/cache.h"

struct miss_request {
	struct range bytes;
	struct range pages;
	unsigned int access;
	void *argument; /* for reg() */
	enum uncached_reason refusal; /* if the caller knows already that it is not to be kept */
};

/* No lock. Adds the rights that are implied, or gives -EINVAL with a message. */
int miss_check_access(struct pindown_cache *cache, unsigned int *access);

/* Called and left under the cache's lock, which it drops meanwhile. Gives a held region. */
int miss(struct pindown_cache *cache, const struct miss_request *request, struct region **region);

#endif
