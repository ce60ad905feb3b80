/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "monitor/known.h"

/* An interval's value is the page size, with the kind in its low bits. */
#define KIND_BITS UINT64_C(0xff)

static struct mapping mapping_from(const struct interval *interval)
{
	return (struct mapping){ interval->range, interval->value & ~KIND_BITS,
				 interval->value & KIND_BITS };
}

static void insert(struct monitor *monitor, struct mapping mapping)
{
	if (mapping.range.start < mapping.range.end)
		interval_insert(&monitor->known, mapping.range, mapping.page_size | mapping.kind);
}

bool known_find(struct monitor *monitor, uintptr_t addr, struct mapping *mapping)
{
	const struct interval *found;

	pthread_mutex_lock(&monitor->lock);
	found = interval_overlapping(&monitor->known, (struct range){ addr, addr + 1 });
	if (found)
		*mapping = mapping_from(found);
	pthread_mutex_unlock(&monitor->lock);
	return found;
}

void known_forget_locked(struct monitor *monitor, struct range range)
{
	const struct interval *found;

	while ((found = interval_overlapping(&monitor->known, range))) {
		struct mapping below = mapping_from(found), above = below;

		below.range.end = align_down(range.start, below.page_size);
		above.range.start = align_up(MIN(range.end, above.range.end), above.page_size);
		interval_remove(&monitor->known, found->range.start, found->value);
		insert(monitor, below);
		insert(monitor, above);
	}
}

void known_forget(struct monitor *monitor, struct range range)
{
	pthread_mutex_lock(&monitor->lock);
	known_forget_locked(monitor, range);
	pthread_mutex_unlock(&monitor->lock);
}

void known_add(struct monitor *monitor, const struct mapping *mapping)
{
	interval_reserve(&monitor->known);
	pthread_mutex_lock(&monitor->lock);
	known_forget_locked(monitor, mapping->range);
	insert(monitor, *mapping);
	pthread_mutex_unlock(&monitor->lock);
}
