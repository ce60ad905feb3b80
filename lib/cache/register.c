/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <string.h>

#include "cache/register.h"
#include "cache/room.h"
#include "os/budget.h"

/* A huge page at each end, of the largest size that there is. */
#define EXTRA_PINNED_BYTES_MAX (UINT64_C(2) << 30)

static int call_reg(struct pindown_cache *cache, struct region *region, void *argument)
{
	int err;

	region->public.handle = argument;
	if (cache->backend.data_size)
		memset(pindown_region_data(&region->public), 0, cache->backend.data_size);
	err = cache->backend.reg(cache->backend.context, &region->public);
	return err > 0 ? -err : err;
}

/* Other threads' pins and unpins blur the kernel's figure, so it counts only within reason. */
int register_once(struct pindown_cache *cache, struct region *region, const struct reg_call *call)
{
	bool measures = call->will_be_kept && cache->budgets.counts_huge_pages;
	uint64_t before = measures ? budget_pinned() + region->public.length : 0;
	int err = call_reg(cache, region, call->argument);
	uint64_t after = measures && !err ? budget_pinned() : 0;

	if (cache->table.extra_offset)
		region_extra(&cache->table, region)->extra_pinned_bytes =
			after > before ? MIN(after - before, EXTRA_PINNED_BYTES_MAX) : 0;
	return err;
}

struct registration {
	struct pindown_cache *cache;
	struct region *region;
	const struct reg_call *call;
};

static int register_again(void *context)
{
	const struct registration *registration = context;

	return register_once(registration->cache, registration->region, registration->call);
}

static bool is_too_long(struct pindown_cache *cache, size_t length)
{
	if (!cache->backend.max_length || length <= cache->backend.max_length)
		return false;
	cache_log(cache, ERROR,
		  "cannot register %zu bytes: the device takes at most %" PRIu64 " bytes at a time",
		  length, cache->backend.max_length);
	return true;
}

int register_region(struct pindown_cache *cache, struct region *region, unsigned int least_access,
		    const struct reg_call *call)
{
	uint64_t batches_ended = cache->deregistrations.batches_ended;
	int err;

	if (is_too_long(cache, region->public.length))
		return -EMSGSIZE;
	err = register_once(cache, region, call);
	if (err && region->public.access != least_access) {
		region_describe(region, region_range(region), least_access);
		err = register_once(cache, region, call);
	}
	if (!err)
		return 0;
	return room_make(cache,
			 &(struct refusal){
				 .lookup = { region_range(region).start, region->public.length,
					     least_access },
				 .is_device = region_state(region) & REGION_DEVICE,
				 .has_region = true,
				 .batches_ended = batches_ended,
				 .retry = register_again,
				 .context = &(struct registration){ cache, region, call },
			 },
			 err);
}
