/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Both ranks run each experiment together. It returns whether this rank saw what it should. */
#ifndef EXPERIMENTS_H
#define EXPERIMENTS_H

#include "wire.h"

bool time_messages(const struct wire *wire, const struct pindown_options *options);
bool remap_buffers(const struct wire *wire, const struct pindown_options *options);
bool overflow_queue(const struct wire *wire, const struct pindown_options *options);

/* The first control: no cache, so every message registers and deregisters. */
static inline struct pindown_options no_cache(struct pindown_options options)
{
	options.monitor = PINDOWN_MONITOR_NONE;
	return options;
}

/* The second control: a cache that relies on announcements, and gets none. */
static inline struct pindown_options never_told(struct pindown_options options)
{
	options.monitor = PINDOWN_MONITOR_ANNOUNCED;
	/* An eviction would cure a stale region by luck. */
	options.max_regions = PINDOWN_UNLIMITED;
	options.max_bytes = PINDOWN_UNLIMITED;
	return options;
}

#endif
