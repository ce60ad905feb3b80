/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A new region and those that overlap it. Each call needs the cache's lock. */
#ifndef PINDOWN_CACHE_MERGE_H
#define PINDOWN_CACHE_MERGE_H

#include "cache/cache.h"

/* The request's pages, or their union with the regions that overlap them if that now pays. */
struct range merge_range(struct pindown_cache *cache, struct range pages, unsigned int access);

/* Retires the regions whose range and rights the new one contains. */
void merge_supersede(struct pindown_cache *cache, struct region *new);

#endif
