/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "component.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <opal/util/proc.h>

static void say(const struct module *module, const char *message)
{
	job_say("rank %ld, %s: %s", job_rank(), module->label, message);
}

/* Every rank gets the same warning from an open, so keep it and let one rank print it. */
static void log_message(void *context, enum pindown_log_level level, const char *message)
{
	struct module *module = context;

	if (!module->opening || level > PINDOWN_LOG_WARNING) {
		say(module, message);
		return;
	}
	if (*module->open_warning)
		say(module, module->open_warning);
	snprintf(module->open_warning, sizeof(module->open_warning), "%s", message);
}

static bool is_uncached(const struct module *module)
{
	return !strcmp(pindown_monitor_name(module->cache), "none");
}

/* Which monitors work is a property of the node, so one rank speaks for it. */
static void say_for_node(const char *outcome, const char *reason)
{
	static bool told;

	usage_note(USAGE_EXPLAINED);
	if (job_local_rank() == 0 && !told)
		job_say("%s: %s%s", opal_process_info.nodename, outcome, reason);
	told = true;
}

/* False if grdma would serve better. */
static bool open_cache(struct module *module, struct pindown_options *options)
{
	bool is_auto = options->monitor == PINDOWN_MONITOR_AUTO;
	bool may_step_aside = is_auto && grdma_is_there();
	struct pindown_backend backend;
	const char *reason;
	int err;

	registration_connect(module, &backend);
	options->log = log_message;
	options->log_context = module;

	module->opening = true;
	err = pindown_open(&backend, options, &module->cache);
	module->opening = false;
	reason = *module->open_warning ? module->open_warning : err ? strerror(-err) : "no monitor";

	/* The user has ruled grdma out. With no cache a BTL crashes, or leaves its work to another.
	 */
	if (err && !may_step_aside)
		job_fail(JOB_REFUSED, "%s: cannot open a cache for %s: %s",
			 opal_process_info.nodename, module->btl.cache_name, reason);
	if (!err && !(is_auto && is_uncached(module))) {
		if (*module->open_warning)
			say(module, module->open_warning);
		return true;
	}
	if (!err && (!may_step_aside || job_has_leak_checker())) {
		say_for_node("Open MPI's BTLs register each buffer for each use: ", reason);
		return true;
	}
	say_for_node(JOB_BTLS_DECLINED, reason);
	if (!err)
		pindown_close(module->cache);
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
	say(module, line);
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

	source_remove(&module->source);
	counters_retire(module);
	if (!pindown_close(module->cache)) {
		module_free(module);
		return;
	}

	/* Registrations are still held, and their holders may yet read or return them. */
	if (module->stats)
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
	return !strcmp(other->label, ((struct module *)module)->label);
}

/* A BTL may give all its rails one name, so the later ones get a number. */
static void choose_label(struct module *module)
{
	snprintf(module->label, sizeof(module->label), "%.48s", module->btl.cache_name);
	for (int number = 2; modules_walk(has_same_label, module); number++)
		snprintf(module->label, sizeof(module->label), "%.48s#%d", module->btl.cache_name,
			 number);
}

mca_rcache_base_module_t *module_open(const mca_rcache_base_resources_t *btl,
				      struct pindown_options options)
{
	struct module *module;

	if (btl->sizeof_reg < sizeof(mca_rcache_base_registration_t))
		return NULL;
	module = calloc(1, sizeof(*module));
	if (!module)
		return NULL;

	OBJ_CONSTRUCT(&module->base.lock, opal_mutex_t);
	module->base.rcache_component = &mca_rcache_pindown_component;
	module->base.rcache_finalize = rcache_finalize;
	module->bypass = !leaves_pinned();
	source_adjust_options(&options);
	module->stats = options.stats;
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
	module->source = (struct source){ .label = module->label,
					  .read = source_read_cache,
					  .context = module->cache };
	source_add(&module->source, &options);
	usage_note(USAGE_OPENED);
	return &module->base;
}
