/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Remembered mappings. Only the holder of the cache's lock adds or reads them, while news of an
 * unmap may shrink them at any time. Forgetting too much is always safe.
 */
#ifndef PINDOWN_MONITOR_KNOWN_H
#define PINDOWN_MONITOR_KNOWN_H

#include "monitor/monitor.h"

bool known_find(struct monitor *monitor, uintptr_t addr, struct mapping *mapping);

/* Replaces what it overlaps. Does nothing more when memory is short. */
void known_add(struct monitor *monitor, const struct mapping *mapping);

void known_forget(struct monitor *monitor, struct range range);

/* Under monitor->lock. Never allocates. */
void known_forget_locked(struct monitor *monitor, struct range range);

/* Finds the mapping at addr and judges the part of the request that lies in it. */
typedef enum verdict mapping_judge(struct monitor *monitor, struct watch_request *request,
				   uintptr_t addr, struct mapping *mapping);

/*
 * A watch operation that puts each mapping under each request to the judge. Inline, because the
 * CPU mispredicts each return from a frame that was open during a system call.
 */
static inline void known_judge_each(struct monitor *monitor, struct watch_request *requests,
				    size_t count, mapping_judge *judge)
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

#endif
