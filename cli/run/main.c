/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * pindown-run prepares the environment of one rank and then becomes its program, so that the exit
 * status, the signals and the process id are the program's own.
 */
#include <errno.h>
#include <limits.h>
#include <pindown/watch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/job.h"
#include "run.h"

#define MESSAGE_SIZE 1024

void export(const char *variable, const char *format, ...)
{
	va_list arguments;
	char *value;
	int length;

	va_start(arguments, format);
	length = vasprintf(&value, format, arguments);
	va_end(arguments);
	if (length < 0 || setenv(variable, value, 1))
		job_fail(JOB_REFUSED, "cannot set %s: %s", variable, strerror(errno));
	free(value);
}

/* A cache above ours would keep its stale registrations, so this replaces the user's setting. */
static void switch_off(const char *variable, const char *value)
{
	const char *before = getenv(variable);

	if (before && strcasecmp(before, value) != 0 && job_rank() == 0)
		job_say("--under-verbs replaces your %s with %s", variable, value);
	export(variable, "%s", value);
}

static void keep_message(void *kept, enum pindown_log_level level, const char *message)
{
	(void)level;
	snprintf(kept, MESSAGE_SIZE, "%s", message);
}

/* The stacks' caches must stay on where ours would keep nothing. A named monitor is not in doubt.
 */
static bool node_lacks_monitor(void)
{
	const char *monitor = getenv(JOB_PARAMETER_PREFIX "monitor") ?: getenv("PINDOWN_MONITOR");
	char reason[MESSAGE_SIZE] = "", node[HOST_NAME_MAX + 1] = "";
	struct pindown_options options;
	struct pindown_watcher *watcher;
	bool is_lacking;

	if (pindown_options_init(&options, sizeof(options)))
		job_fail(JOB_REFUSED, "correct or unset the variable named above");
	options.log = keep_message;
	options.log_context = reason;
	options.log_level = PINDOWN_LOG_WARNING;
	options.stats = 0;
	if ((monitor && pindown_options_set(&options, "monitor", monitor)) ||
	    options.monitor != PINDOWN_MONITOR_AUTO || job_has_leak_checker() ||
	    pindown_watcher_open(&options, &watcher))
		return false;
	is_lacking = !strcmp(pindown_watcher_monitor_name(watcher), "none");
	pindown_watcher_close(watcher);
	gethostname(node, sizeof(node) - 1);
	if (is_lacking && job_local_rank() == 0)
		job_say("%s: the job is not protected, and runs as it does without pindown: %s",
			node, reason);
	return is_lacking;
}

static void go_under_verbs(void)
{
	if (node_lacks_monitor())
		return;
	preload("libpindown-stub-verbs.so", PRELOAD_LAST);
	export(JOB_UNDER_VERBS_VARIABLE, "1");
	switch_off("FI_MR_CACHE_MAX_COUNT", "0");
	switch_off("FI_EFA_MR_CACHE_ENABLE", "0");
	switch_off("UCX_RCACHE_ENABLE", "n");
	switch_off("UCX_IB_REG_METHODS", "direct");
	/* UCX would avoid registrations as too dear, and each release lacks one of its variables.
	 */
	setenv("UCX_IB_MEM_REG_OVERHEAD", "200ns", 0);
	setenv("UCX_WARN_UNUSED_ENV_VARS", "n", 0);
	/* UCX 1.13's hook breaks mremap(), where libfabric's no longer overwrites it. */
	setenv("UCX_MEM_MMAP_HOOK_MODE", "none", 0);
}

int main(int argc, char **argv)
{
	struct launch launch = flags_apply(argc, argv);
	bool wants_table = launch.stats || launch.mode == MODE_PROFILE;
	char **command = launch.command;
	const char *obstacle = job_rank() == 0 ? preload_obstacle(command[0]) : NULL;

	if (launch.mode == MODE_PROFILE) {
		/* First, because another tool's wrappers call the PMPI names and would skip ours.
		 */
		preload("libpindown-stub-profile.so", PRELOAD_FIRST);
		if (obstacle)
			job_say("nothing will be profiled: %s", obstacle);
	} else {
		/* Last, because sanitizers and allocators want to be first. */
		if (launch.mode == MODE_UNDER_VERBS)
			go_under_verbs();
		else
			preload("libpindown-stub.so", PRELOAD_LAST);
		if (obstacle)
			job_say_unused(obstacle);
	}
	if (wants_table || launch.report)
		report_prepare(launch.report, wants_table);
	export(JOB_PID_VARIABLE, "%ld", (long)getpid());

	execvp(command[0], command);
	job_fail(errno == ENOENT ? JOB_NOT_FOUND : JOB_CANNOT_RUN, "cannot run %s: %s", command[0],
		 strerror(errno));
}
