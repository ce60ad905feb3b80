/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The cache's part of the statistics, and of the summary at close. */
#ifndef PINDOWN_CACHE_STATS_H
#define PINDOWN_CACHE_STATS_H

#include "cache/cache.h"

/* It takes the lock. */
void cache_log_summary(struct pindown_cache *cache);

#endif
