/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The misses that more room would have saved. A sample of the ranges that were dropped for a limit
 * is remembered. When one misses again, it would have hit with room for all that was dropped since.
 */
#ifndef PINDOWN_WATCH_LIMIT_MISSES_H
#define PINDOWN_WATCH_LIMIT_MISSES_H

#include "util/base.h"

#define LIMIT_SAMPLES_ORDER 10

enum limit { LIMIT_ON_BYTES, LIMIT_ON_REGIONS, LIMIT_OF_BACKEND };

/* Start it zeroed. The owner locks it. */
struct limit_misses {
	enum limit latest;
	struct amount dropped; /* in all */
	uint64_t count; /* of misses on a remembered range */
	struct amount by_need[65]; /* by log2 of the regions, and of the bytes */
	struct limit_sample {
		uintptr_t start;
		struct amount dropped; /* up to and with this one */
	} samples[1 << LIMIT_SAMPLES_ORDER];
};

void limit_misses_note_drop(struct limit_misses *misses, uintptr_t start, size_t bytes,
			    enum limit limit);

/* Of use only once something was dropped. The amount is what would be kept, with this range. */
void limit_misses_note_miss(struct limit_misses *misses, uintptr_t start, struct amount amount);

/* The powers of two that would have saved nine in ten of those misses, or 0. */
struct amount limit_misses_enough(const struct limit_misses *misses);

#endif
