/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Each statistic is one performance variable, for all the caches that the process has had. */
#include "counters.h"

#include <pthread.h>
#include <stddef.h>

#include <opal/mca/base/mca_base_pvar.h>

/* Guards closed, and a cache's move there from the open modules, so that no counter steps back. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pindown_stats closed;

/* Queues do not add up: the deepest one says what depth to ask for. */
static bool is_about_one_queue(const struct pindown_stat_info *info)
{
	return info->offset == offsetof(struct pindown_stats, queue_depth) ||
	       info->offset == offsetof(struct pindown_stats, queue_high_water) ||
	       info->offset == offsetof(struct pindown_stats, suggested_queue_depth);
}

static void add_stats(struct pindown_stats *total, struct module *module, bool with_levels)
{
	const struct pindown_stat_info *info;
	struct pindown_stats stats;

	if (pindown_get_stats(module->cache, &stats, sizeof(stats)))
		return;
	for (size_t i = 0; (info = pindown_stat_at(i)) && info->offset < sizeof(stats); i++) {
		uint64_t *sum = counter_in(total, info), value = *counter_in(&stats, info);

		if (info->is_level && !with_levels)
			continue;
		if (!is_about_one_queue(info))
			*sum += value;
		else if (value > *sum)
			*sum = value;
	}
}

static bool add_open_module(struct module *module, void *total)
{
	add_stats(total, module, true);
	return false;
}

static int read_counter(const struct mca_base_pvar_t *variable, void *value, void *object)
{
	struct pindown_stats total;

	(void)object;
	pthread_mutex_lock(&lock);
	total = closed;
	modules_walk(add_open_module, &total);
	pthread_mutex_unlock(&lock);

	*(unsigned long long *)value = *counter_in(&total, variable->ctx);
	return OPAL_SUCCESS;
}

void counters_retire(struct module *module)
{
	pthread_mutex_lock(&lock);
	modules_remove(module);
	add_stats(&closed, module, false);
	pthread_mutex_unlock(&lock);
}

int counters_register(const mca_base_component_t *component)
{
	const struct pindown_stat_info *info;

	for (size_t i = 0; (info = pindown_stat_at(i)) && info->offset < sizeof(closed); i++) {
		int index = mca_base_component_pvar_register(
			component, info->name, info->help, OPAL_INFO_LVL_4,
			info->is_level ? MCA_BASE_PVAR_CLASS_LEVEL : MCA_BASE_PVAR_CLASS_COUNTER,
			MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, NULL, MCA_BASE_VAR_BIND_NO_OBJECT,
			MCA_BASE_PVAR_FLAG_READONLY | MCA_BASE_PVAR_FLAG_CONTINUOUS, read_counter,
			NULL, NULL, (void *)info);

		if (index < 0)
			return index;
	}
	return OPAL_SUCCESS;
}
