/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Open MPI's patcher, which hooks libc to learn of unmaps. UCX and libfabric share it, and without
 * it overwrite each other's hooks, so it must stay available to all. We only keep the rcache
 * framework from opening it for our caches, unless an option relies on it.
 */
#include "hooks.h"

#include <opal/mca/base/base.h>
#include <opal/memoryhooks/memory.h>
#include <opal/runtime/opal_params.h>

#include "common/job.h"
#include "modules.h"

#define FULL_SUPPORT (OPAL_MEMORY_FREE_SUPPORT | OPAL_MEMORY_MUNMAP_SUPPORT)

/* Only Open MPI's start-up, its shutdown and the creation of a cache touch these. */
static bool held_back; /* the rcache framework believes that it has set up its hooks */
static bool resolved_leave_pinned; /* we replaced mpi_leave_pinned's "automatic" */
static bool opened_patcher;

struct range {
	void *addr;
	size_t length;
};

static bool announce(struct module *module, void *argument)
{
	const struct range *range = argument;

	pindown_invalidate(module->cache, range->addr, range->length);
	return false;
}

static void forward(void *addr, size_t length, void *unused, bool from_alloc)
{
	(void)unused;
	(void)from_alloc;
	modules_walk(announce, &(struct range){ addr, length });
}

static bool forward_announcements(void)
{
	int err;

	if (!opened_patcher)
		opened_patcher = !mca_base_framework_open(&opal_memory_base_framework, 0);
	if ((opal_mem_hooks_support_level() & FULL_SUPPORT) != FULL_SUPPORT)
		return false;
	err = opal_mem_hooks_register_release(forward, NULL);
	return err == OPAL_SUCCESS || err == OPAL_EXISTS;
}

static void do_without_patcher(struct pindown_options *options)
{
	static bool told;

	if (options->monitor == PINDOWN_MONITOR_ANNOUNCED)
		job_fail(
			JOB_REFUSED,
			"monitor=announced needs Open MPI's memory hooks, which cannot be turned on: the MCA parameter memory leaves out the patcher, or this Open MPI has none");
	if (job_rank() == 0 && !told)
		job_say("the fence stays on: fence=off needs Open MPI's memory hooks, which cannot be turned on");
	told = true;
	options->fence = PINDOWN_FENCE_ON;
}

void hooks_hold_back(void)
{
	/*
	 * With this flag set, the rcache framework drops a reference to the memory framework when
	 * it closes. Registering takes one without opening anything, so that it drops nobody
	 * else's.
	 */
	held_back = !mca_base_framework_register(&opal_memory_base_framework,
						 MCA_BASE_REGISTER_DEFAULT);
	mca_rcache_base_used_mem_hooks = held_back;
}

void hooks_prepare_cache(struct pindown_options *options)
{
	/* The framework does this once it has hooks. */
	if (held_back && opal_leave_pinned == -1) {
		opal_leave_pinned = !opal_leave_pinned_pipeline;
		resolved_leave_pinned = true;
	}
	if (options->monitor != PINDOWN_MONITOR_ANNOUNCED && options->fence != PINDOWN_FENCE_OFF)
		return;
	if (!forward_announcements())
		do_without_patcher(options);
}

bool hooks_hand_back(const char *cache_name)
{
	if (!held_back)
		return true;
	if (resolved_leave_pinned)
		opal_leave_pinned = -1;
	held_back = resolved_leave_pinned = false;
	mca_base_framework_close(&opal_memory_base_framework);
	mca_rcache_base_used_mem_hooks = 0;

	/* The framework sets up its hooks first, and then finds no component of this name. */
	mca_rcache_base_module_create(cache_name, NULL, NULL);
	return mca_rcache_base_used_mem_hooks || !leaves_pinned();
}

void hooks_close(void)
{
	opal_mem_hooks_unregister_release(forward);
	if (opened_patcher)
		mca_base_framework_close(&opal_memory_base_framework);
	held_back = resolved_leave_pinned = opened_patcher = false;
}
