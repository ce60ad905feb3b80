/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A module is the cache of one BTL module. This is the list of the open ones. */
#ifndef PINDOWN_RCACHE_MODULES_H
#define PINDOWN_RCACHE_MODULES_H

#include "opal.h"

#include "common/route.h"

struct module {
	mca_rcache_base_module_t base;
	mca_rcache_base_resources_t btl; /* a copy, with a name of its own */
	struct pindown_cache *cache;
	struct route_cache route;
	uint64_t max_device_bytes;
	_Atomic long swept_at; /* see modules.c */
	struct module *_Atomic next; /* see modules.c */
	bool bypass; /* the user asked that nothing be left pinned */
	atomic_bool abandoned; /* finalized with registrations held: the BTL is gone */
};

static inline struct module *module_of(mca_rcache_base_module_t *rcache)
{
	return (struct module *)rcache;
}

void modules_add(struct module *module);
void modules_remove(struct module *module);

/* A callback may allocate and free, and ends the walk with true. */
bool modules_walk(bool (*callback)(struct module *module, void *argument), void *argument);

#endif
