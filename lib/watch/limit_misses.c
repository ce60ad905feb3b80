/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "util/tunables.h"
#include "watch/limit_misses.h"

static struct limit_sample *sample_for(struct limit_misses *misses, uintptr_t start)
{
	return &misses->samples[hash_page(start) >> (64 - LIMIT_SAMPLES_ORDER)];
}

void limit_misses_note_drop(struct limit_misses *misses, uintptr_t start, size_t bytes,
			    enum limit limit)
{
	struct limit_sample *sample = sample_for(misses, start);

	misses->latest = limit;
	misses->dropped.regions++;
	misses->dropped.bytes += bytes;
	if (!sample->start || misses->dropped.regions % DROPS_PER_SAMPLE == 0)
		*sample = (struct limit_sample){ start, misses->dropped };
}

void limit_misses_note_miss(struct limit_misses *misses, uintptr_t start, struct amount amount)
{
	struct limit_sample *sample = sample_for(misses, start);

	if (!start || sample->start != start)
		return;
	amount.regions += misses->dropped.regions - sample->dropped.regions;
	amount.bytes += misses->dropped.bytes - sample->dropped.bytes;
	misses->by_need[log2_up(amount.regions)].regions++;
	misses->by_need[log2_up(amount.bytes)].bytes++;
	misses->count++;
	sample->start = 0;
}

struct amount limit_misses_enough(const struct limit_misses *misses)
{
	uint64_t wanted = misses->count - misses->count / 10;
	struct amount enough = { 0 }, saved = { 0 };

	for (unsigned int order = 0; wanted && order < 64; order++) {
		if (saved.regions < wanted)
			enough.regions = UINT64_C(1) << order;
		if (saved.bytes < wanted)
			enough.bytes = UINT64_C(1) << order;
		saved.regions += misses->by_need[order].regions;
		saved.bytes += misses->by_need[order].bytes;
	}
	return enough;
}
