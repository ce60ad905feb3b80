/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "monitor/known.h"

struct entry {
	struct interval node;
	size_t page_size;
	enum mapping_kind kind;
};

bool known_find(struct monitor *monitor, uintptr_t addr, struct mapping *mapping)
{
	const struct entry *entry;

	pthread_mutex_lock(&monitor->lock);
	entry = (struct entry *)interval_overlapping(monitor->known.tree,
						     (struct range){ addr, addr + 1 });
	if (entry)
		*mapping = (struct mapping){ entry->node.range, entry->page_size, entry->kind };
	pthread_mutex_unlock(&monitor->lock);
	return entry;
}

static void put_spare(struct known *known, struct interval *node)
{
	node->right = known->spare;
	known->spare = node;
}

static void insert(struct known *known, struct mapping mapping)
{
	struct entry *entry = (struct entry *)known->spare;

	if (!entry || mapping.range.start >= mapping.range.end)
		return;
	known->spare = entry->node.right;
	*entry = (struct entry){ { .range = mapping.range }, mapping.page_size, mapping.kind };
	interval_insert(&known->tree, &entry->node);
}

void known_forget_locked(struct known *known, struct range range)
{
	struct interval *node;

	while ((node = interval_overlapping(known->tree, range))) {
		const struct entry *entry = (struct entry *)node;
		struct mapping below = { node->range, entry->page_size, entry->kind };
		struct mapping above = below;

		below.range.end = align_down(range.start, below.page_size);
		above.range.start = align_up(MIN(range.end, above.range.end), above.page_size);
		interval_remove(&known->tree, node);
		put_spare(known, node);
		insert(known, below);
		insert(known, above);
	}
}

void known_forget(struct monitor *monitor, struct range range)
{
	pthread_mutex_lock(&monitor->lock);
	known_forget_locked(&monitor->known, range);
	pthread_mutex_unlock(&monitor->lock);
}

void known_add(struct monitor *monitor, const struct mapping *mapping)
{
	struct known *known = &monitor->known;
	struct interval *fresh;

	/* Reached outside the lock, and taken only if there turns out to be no spare. */
	known->entries.item_size = sizeof(struct entry);
	fresh = pool_reach(&known->entries, known->count);

	pthread_mutex_lock(&monitor->lock);
	known_forget_locked(known, mapping->range);
	if (!known->spare && fresh) {
		put_spare(known, fresh);
		known->count++;
	}
	insert(known, *mapping);
	pthread_mutex_unlock(&monitor->lock);
}

void known_destroy(struct known *known)
{
	pool_destroy(&known->entries);
}

void known_judge_each(struct monitor *monitor, struct watch_request *requests, size_t count,
		      mapping_judge *judge)
{
	for (struct watch_request *request = requests; request < requests + count; request++) {
		uintptr_t addr = request->range.start;

		/* Its mappings were judged before, and the old watch tells if they are gone. */
		if (request->is_renewal)
			continue;
		while (request->verdict == VERDICT_WATCHED && addr < request->range.end) {
			struct mapping mapping;

			request->verdict = judge(monitor, request, addr, &mapping);
			if (request->verdict == VERDICT_WATCHED) {
				mapping_widen(&mapping, &request->range);
				addr = mapping.range.end;
			}
		}
	}
}
