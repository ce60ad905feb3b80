/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Which monitor a cache gets. The library's own message says why one does not open. */
#include <stdio.h>
#include <string.h>

#include "info.h"

/* In the message of a cache that found no monitor, the last cause follows this. */
#define UFFD_CAUSE "; uffd: "

struct probe {
	char monitor[16]; /* empty if the cache did not open */
	char message[1024];
};

static int no_reg(void *context, struct pindown_region *region)
{
	(void)context;
	(void)region;
	return 0;
}

static void no_dereg(void *context, struct pindown_region *region)
{
	(void)context;
	(void)region;
}

const struct pindown_backend null_backend = {
	.size = sizeof(null_backend),
	.reg = no_reg,
	.dereg = no_dereg,
};

static void keep_message(void *context, enum pindown_log_level level, const char *message)
{
	struct probe *probe = context;

	(void)level;
	snprintf(probe->message, sizeof(probe->message), "%s", message);
}

/* Opens and closes a cache: with this monitor, or given NULL with the one that the options name. */
static struct probe try_monitor(struct pindown_options options, const char *name)
{
	struct pindown_cache *cache;
	struct probe probe = { 0 };
	int err;

	options.log = keep_message;
	options.log_context = &probe;
	options.log_level = name ? PINDOWN_LOG_ERROR : PINDOWN_LOG_INFO;
	options.stats = 0;
	if (name)
		pindown_options_set(&options, "monitor", name);
	err = pindown_open(&null_backend, &options, &cache);
	if (!err) {
		snprintf(probe.monitor, sizeof(probe.monitor), "%s", pindown_monitor_name(cache));
		pindown_close(cache);
	} else if (!*probe.message) {
		keep_message(&probe, PINDOWN_LOG_ERROR, strerror(-err));
	}
	return probe;
}

static void print_monitor(struct json *json, const struct pindown_options *options,
			  const char *name, const struct probe *chosen)
{
	struct probe probe = try_monitor(*options, name);
	const char *state = "available", *reason;
	const char *passed_over = strstr(chosen->message, UFFD_CAUSE);

	if (!*probe.monitor) {
		/* The message starts by naming the monitor, as this line does. */
		const char *colon = strstr(probe.message, ": ");

		state = "unavailable";
		reason = colon ? colon + 2 : probe.message;
	} else if (!strcmp(name, chosen->monitor)) {
		state = "in use";
		reason = strcmp(name, "none") != 0 ? NULL :
						     "every buffer is registered for each use";
	} else if (!strcmp(name, "announced")) {
		reason = "only a program that has its own memory hooks can choose it";
	} else if (options->monitor != PINDOWN_MONITOR_AUTO) {
		reason = "PINDOWN_MONITOR names another; unset it to get the best";
	} else if (!strcmp(name, "uffd") && passed_over) {
		state = "unavailable";
		reason = passed_over + strlen(UFFD_CAUSE);
	} else {
		reason = "a better one works here";
	}

	if (!json) {
		printf("  %-11s%s%s%s\n", name, state, reason ? ": " : "", reason ? reason : "");
		return;
	}
	json_open(json, NULL, '{');
	json_string(json, "name", name);
	json_string(json, "state", state);
	json_string(json, "reason", reason);
	json_close(json, '}');
}

enum status print_monitors(struct json *json, const struct pindown_options *options)
{
	static const char *const names[] = { "kernel", "uffd", "announced", "none" };
	struct probe chosen = try_monitor(*options, NULL);
	bool opens = *chosen.monitor;

	if (!opens)
		fprintf(stderr, "pindown-info: a cache does not open: %s\n", chosen.message);
	if (json) {
		json_string(json, "monitor", opens ? chosen.monitor : NULL);
		json_open(json, "monitors", '[');
	} else {
		printf("Monitor: %s\n", opens ? chosen.monitor : "(a cache does not open)");
	}
	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		print_monitor(json, options, names[i], &chosen);
	if (json)
		json_close(json, ']');
	return opens ? STATUS_OK : STATUS_ERROR;
}
