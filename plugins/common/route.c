/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "route.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "job.h"
#include "usage.h"

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static struct route *_Atomic opened;

static void stay_silent(void *context, enum pindown_log_level level, const char *message)
{
	(void)context, (void)level, (void)message;
}

/* A flag travels as the variable of its MCA parameter, whichever MPI the program has. */
void route_read_options(struct pindown_options *options)
{
	const struct pindown_option_info *option;

	if (pindown_options_init(options, sizeof(*options)))
		job_fail(JOB_REFUSED, "correct or unset the variable named above");
	options->log = stay_silent;
	for (size_t i = 0; (option = pindown_option_at(i)); i++) {
		char variable[128];
		const char *value;

		snprintf(variable, sizeof(variable), JOB_PARAMETER_PREFIX "%s", option->name);
		value = getenv(variable);
		if (value && pindown_options_set(options, option->name, value))
			job_fail(JOB_REFUSED,
				 "the MCA parameter rcache_pindown_%s cannot be '%s'; it takes %s",
				 option->name, value, option->allowed);
	}
	options->log = NULL;
	source_adjust_options(options);
}

#define say(route, format, ...) \
	job_say("rank %ld, %s: " format, job_rank(), (route)->name, __VA_ARGS__)

static void log_message(void *context, enum pindown_log_level level, const char *message)
{
	struct route *route = context;

	if (route->is_opening && (level <= PINDOWN_LOG_WARNING || strstr(message, "no monitor")))
		snprintf(route->open_error, sizeof(route->open_error), "%s", message);
	else
		say(route, "%s", message);
}

/* Which monitors work is a property of the node, so one rank speaks for it. */
static void say_no_monitor(struct route *route)
{
	const char *causes = strstr(route->open_error, "; ");
	char node[HOST_NAME_MAX + 1] = "";

	usage_note_explained();
	if (job_local_rank() != 0)
		return;
	gethostname(node, sizeof(node) - 1);
	job_say("%s: %s %s: no monitor (%s); pindown-info says how to get one", node, route->name,
		route->is_uncached ? "registers each buffer for each use" :
				     "is not protected, and runs as it does without pindown",
		causes		   ? causes + 2 :
		*route->open_error ? route->open_error :
				     "monitor=none");
}

static const char *read_figures(void *context, struct figures *figures)
{
	struct route *route = context;

	pindown_watcher_get_stats(route->watcher, &figures->stats, sizeof(figures->stats));
	figures->stale_hits = route->stale_hits;
	return pindown_watcher_monitor_name(route->watcher);
}

static void open_watcher(struct route *route)
{
	struct pindown_options *options = &route->options, quiet;
	struct pindown_watcher *watcher = NULL;
	const char *monitor;

	route_read_options(options);
	/* The only announcements would be those of the stack's own hooks. */
	if (options->monitor == PINDOWN_MONITOR_ANNOUNCED || getenv(JOB_UNDER_VERBS_VARIABLE))
		return;

	options->log = log_message;
	options->log_context = route;
	/* The summary is ours to print. */
	quiet = *options;
	quiet.stats = 0;
	route->is_opening = true;
	monitor = pindown_watcher_open(&quiet, &watcher) ? "none" :
							   pindown_watcher_monitor_name(watcher);
	route->is_opening = false;
	if (!strcmp(monitor, "none")) {
		route->is_uncached = watcher && options->monitor == PINDOWN_MONITOR_AUTO &&
				     job_has_leak_checker();
		say_no_monitor(route);
		if (!route->is_uncached) {
			if (watcher)
				pindown_watcher_close(watcher);
			return;
		}
	} else if (*route->open_error) {
		say(route, "%s", route->open_error);
	}

	route->has_false_alarms = !strcmp(monitor, "kernel");
	route->watcher = watcher;
	route->next = opened;
	opened = route;
	usage_note_opened(route->name);
	route->source = (struct source){
		.label = route->name, .kind = SOURCE_WATCHER, .read = read_figures, .context = route
	};
	source_add(&route->source, options);
}

bool route_open(struct route *route)
{
	pthread_mutex_lock(&opening);
	if (!route->opened_in) {
		route->opened_in = getpid();
		open_watcher(route);
	}
	pthread_mutex_unlock(&opening);
	if (!route->watcher || route->opened_in == getpid())
		return route->watcher;
	route_decline(
		route,
		"in a forked child, whose parent had used it; fork before that, or exec the child");
	return false;
}

void route_decline(struct route *route, const char *format, ...)
{
	va_list arguments;
	char reason[1024];

	if (getenv(JOB_UNDER_VERBS_VARIABLE))
		return;
	usage_note_explained();
	if (atomic_exchange(&route->has_declined, true) || job_rank() != 0)
		return;
	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	job_say("%s is not protected, and runs as it does without pindown: %s", route->name,
		reason);
}

/* The module also fires for pages that stay, so its count is shown only to those who ask. */
static bool shows_stale_hits(const struct route *route)
{
	return route->options.stats ||
	       route->options.log_level >=
		       (route->has_false_alarms ? PINDOWN_LOG_INFO : PINDOWN_LOG_WARNING);
}

void route_count_stale(struct route *route, const void *addr, size_t length)
{
	if (route->stale_hits++ || !shows_stale_hits(route))
		return;
	say(route,
	    "prevented a stale hit: pages in %p-%p %s replaced since they were registered, and its hooks had not reported that; the likely cause is a direct system call, or an unmap inside libc or another library that gets past them",
	    addr, (const void *)((const char *)addr + length),
	    route->has_false_alarms ? "may have been" : "were");
}

static void log_stats(struct route *route)
{
	struct pindown_stats stats;

	if (pindown_watcher_get_stats(route->watcher, &stats, sizeof(stats)))
		return;
	say(route,
	    "monitor %s: %" PRIu64 " hits, %" PRIu64 " misses, %" PRIu64 " uncached, %" PRIu64
	    " fences, %" PRIu64 " invalidations, %" PRIu64 " overflows, %" PRIu64
	    " rebuilds; longest queue %" PRIu64 ", depth %" PRIu64,
	    pindown_watcher_monitor_name(route->watcher), stats.hits, stats.misses, stats.uncached,
	    stats.fences, stats.invalidations, stats.overflows, stats.rebuilds,
	    stats.queue_high_water, stats.queue_depth);
}

void route_report_all(void)
{
	for (struct route *route = opened; route; route = route->next) {
		uint64_t stale_hits = route->stale_hits;

		/* The job's table has the totals. */
		if (route->opened_in != getpid() ||
		    (getenv(JOB_TABLE_VARIABLE) && !route->options.stats))
			continue;
		if (route->options.stats)
			log_stats(route);
		if (route->options.stats || (stale_hits && shows_stale_hits(route)))
			say(route, "%" PRIu64 " stale hits prevented%s", stale_hits,
			    stale_hits && route->has_false_alarms ?
				    ", counting any false alarms of the kernel module" :
				    "");
	}
}
