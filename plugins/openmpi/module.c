/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "module.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <opal/util/proc.h>

#include "common/job.h"
#include "counters.h"
#include "grdma.h"
#include "hooks.h"
#include "registration.h"
#include "unused.h"

struct route btl_route = { ROUTE_TEXTS_OF_BTLS };

/* False if grdma would serve better. */
static bool open_cache(struct module *module, const struct pindown_options *options)
{
	struct pindown_backend backend;

	registration_connect(module, &backend);
	module->route.route = &btl_route;
	module->route.must_stay = options->monitor != PINDOWN_MONITOR_AUTO || !grdma_is_there();
	if (route_open_cache(&module->route, &backend, options, &module->cache))
		return true;
	/* With no cache at all, a BTL crashes or silently hands its traffic to a slower one. */
	if (module->route.must_stay)
		job_fail(JOB_REFUSED, "%s: cannot open a cache for %s: %s",
			 opal_process_info.nodename, module->btl.cache_name, module->route.warning);
	return false;
}

/* A BTL that was told to expect one thread must not be called from ours. */
static void restrict_drain(struct pindown_options *options)
{
	static bool told;

	if (options->drain != PINDOWN_DRAIN_THREAD || opal_using_threads())
		return;
	if (job_rank() == 0 && !told)
		job_say("drain=thread needs MPI_THREAD_MULTIPLE; draining within MPI calls instead");
	told = true;
	options->drain = PINDOWN_DRAIN_CALL;
}

/* The library prints its summary when a cache closes, which this one cannot. */
static void log_stats(struct module *module)
{
	const struct pindown_stat_info *info;
	struct pindown_stats stats;
	char line[1024] = "still in use at the end:";

	if (pindown_get_stats(module->cache, &stats, sizeof(stats)))
		return;
	for (size_t i = 0; (info = pindown_stat_at(i)) && info->offset < sizeof(stats); i++)
		snprintf(line + strlen(line), sizeof(line) - strlen(line), " %s=%" PRIu64,
			 info->name, *counter_in(&stats, info));
	route_say(&module->route, "%s", line);
}

static void module_free(struct module *module)
{
	OBJ_DESTRUCT(&module->base.lock);
	free(module->btl.cache_name);
	free(module);
}

static void rcache_finalize(mca_rcache_base_module_t *rcache)
{
	struct module *module = module_of(rcache);

	source_remove(&module->route.source);
	counters_retire(module);
	if (!pindown_close(module->cache)) {
		module_free(module);
		return;
	}

	/* Registrations are still held, and their holders may yet read or return them. */
	if (module->route.source.options.stats)
		log_stats(module);
	pindown_flush(module->cache);
	module->abandoned = true;
}

/* The ofi BTL builds the name before it has set its device, and so ends it in ".(null)". */
static char *copy_name(const char *name)
{
	const char *missing = strstr(name, ".(null)");

	return missing ? strndup(name, missing - name) : strdup(name);
}

static bool has_same_label(struct module *other, void *module)
{
	return !strcmp(other->route.label, ((struct module *)module)->route.label);
}

/* A BTL may give all its rails one name, so the later ones get a number. */
static void choose_label(struct module *module)
{
	snprintf(module->route.label, sizeof(module->route.label), "%.48s", module->btl.cache_name);
	for (int number = 2; modules_walk(has_same_label, module); number++)
		snprintf(module->route.label, sizeof(module->route.label), "%.48s#%d",
			 module->btl.cache_name, number);
}

mca_rcache_base_module_t *module_open(mca_rcache_base_component_t *component,
				      const mca_rcache_base_resources_t *btl,
				      struct pindown_options options)
{
	struct module *module;

	if (btl->sizeof_reg < sizeof(mca_rcache_base_registration_t))
		return NULL;
	module = calloc(1, sizeof(*module));
	if (!module)
		return NULL;

	OBJ_CONSTRUCT(&module->base.lock, opal_mutex_t);
	module->base.rcache_component = component;
	module->base.rcache_finalize = rcache_finalize;
	module->bypass = !leaves_pinned();
	source_adjust_options(&options);
	module->max_device_bytes = options.max_device_bytes;
	module->btl = *btl;
	module->btl.cache_name = copy_name(btl->cache_name ? btl->cache_name : "unnamed");
	if (!module->btl.cache_name) {
		module_free(module);
		return NULL;
	}

	choose_label(module);
	restrict_drain(&options);
	hooks_prepare_cache(&options);
	if (!open_cache(module, &options)) {
		module_free(module);
		return NULL;
	}
	modules_add(module);
	unused_note(STAGE_OPENED);
	return &module->base;
}
