/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The monitor that takes the caller's word: it sees what pindown_invalidate() tells it. */
#include "monitor/known.h"
#include "monitor/ops.h"

static enum verdict judge(struct monitor *monitor, struct watch_request *request, uintptr_t addr,
			  struct mapping *mapping)
{
	(void)request;
	if (known_find(monitor, addr, mapping))
		return VERDICT_WATCHED;
	if (maps_find(&monitor->maps, addr, mapping))
		return VERDICT_UNWATCHABLE;
	if (mapping->kind == MAPPING_DEVICE || mapping->kind == MAPPING_RESERVED)
		return VERDICT_DEVICE;
	known_add(monitor, mapping);
	return VERDICT_WATCHED;
}

static void announced_watch(struct monitor *monitor, struct watch_request *requests, size_t count)
{
	known_judge_each(monitor, requests, count, judge);
}

static int announced_open(struct monitor *monitor, const struct pindown_options *options,
			  struct excuse *excuse)
{
	(void)options;
	return monitor_require_maps(monitor, excuse);
}

const struct monitor_ops monitor_announced = {
	.name = "announced",
	.queue = &queue_ring,
	.open = announced_open,
	.watch = announced_watch,
};
