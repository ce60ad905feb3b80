/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Whether hits get the solo check: a cache is hit until one skips the fence or the log says why
 * not. */
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "info.h"

#define LOG_PREFIX "no solo check: "

/* The check starts after about one batch. The naps between them add up to five seconds. */
#define BATCH_HITS 1000
#define BATCHES 500
#define NAP_MICROSECONDS 10000

struct answer {
	const char *state;
	char reason[256]; /* CAUSE, CAUSE: REMEDY, or empty */
};

static void keep_reason(void *context, enum pindown_log_level level, const char *message)
{
	struct answer *answer = context;
	const char *found = strstr(message, LOG_PREFIX);

	(void)level;
	if (found)
		snprintf(answer->reason, sizeof(answer->reason), "%s", found + strlen(LOG_PREFIX));
}

static bool batch_skips_fence(struct pindown_cache *cache, const void *buffer)
{
	const struct pindown_region *region;
	struct pindown_stats stats;

	for (int i = 0; i < BATCH_HITS && !pindown_acquire(cache, buffer, 1, 0, &region); i++)
		pindown_release(cache, region);
	return !pindown_get_stats(cache, &stats, sizeof(stats)) && stats.hits > stats.fences;
}

static void hit_until_answered(struct pindown_cache *cache, struct answer *answer)
{
	void *buffer = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (buffer == MAP_FAILED)
		return;
	for (int i = 0; i < BATCHES && !*answer->reason; i++) {
		if (batch_skips_fence(cache, buffer)) {
			*answer = (struct answer){ "in use", "" };
			break;
		}
		usleep(NAP_MICROSECONDS);
	}
	munmap(buffer, 1);
}

static struct answer try_solo_check(struct pindown_options options)
{
	struct answer answer = { "unavailable", "" };
	struct pindown_cache *cache;

	options.log = keep_reason;
	options.log_context = &answer;
	options.log_level = PINDOWN_LOG_INFO;
	options.stats = 0;
	options.max_regions = options.max_bytes = PINDOWN_UNLIMITED;
	if (pindown_open(&null_backend, &options, &cache))
		return (struct answer){ "unavailable", "a cache does not open" };
	if (strcmp(pindown_monitor_name(cache), "uffd") != 0)
		answer = (struct answer){ "not needed", "only the uffd monitor has a fence" };
	else if (options.fence == PINDOWN_FENCE_OFF)
		answer = (struct answer){ "not needed", "PINDOWN_FENCE is off" };
	else if (options.fence == PINDOWN_FENCE_ALWAYS)
		answer = (struct answer){ "unavailable", "PINDOWN_FENCE is always: unset it" };
	else
		hit_until_answered(cache, &answer);
	pindown_close(cache);
	if (!*answer.reason && !strcmp(answer.state, "unavailable"))
		strcpy(answer.reason, "no hit skipped the fence in five seconds");
	return answer;
}

/*
 * Perf favours root only for its capabilities, and the library's thread inherits this thread's.
 * With none in effect, the answer stays as it is.
 */
static void try_as_ordinary_user(const struct pindown_options *options, struct answer *answer)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct own[_LINUX_CAPABILITY_U32S_3] = { 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_capget, &header, own) || !(own[0].effective | own[1].effective))
		return;
	memcpy(none, own, sizeof(none));
	none[0].effective = none[1].effective = 0;
	if (syscall(SYS_capset, &header, none))
		return;
	*answer = try_solo_check(*options);
	syscall(SYS_capset, &header, own);
}

static void print_members(struct json *json, const struct answer *answer)
{
	json_string(json, "state", answer->state);
	json_string(json, "reason", *answer->reason ? answer->reason : NULL);
}

void print_solo_check(struct json *json, const struct pindown_options *options)
{
	struct answer own = try_solo_check(*options), ordinary = own;

	try_as_ordinary_user(options, &ordinary);
	if (json) {
		json_open(json, "solo_check", '{');
		print_members(json, &own);
		json_open(json, "ordinary_user", '{');
		print_members(json, &ordinary);
		json_close(json, '}');
		json_close(json, '}');
		return;
	}
	printf("\nSolo check: %s%s%s\n", own.state, *own.reason ? ": " : "", own.reason);
	if (strcmp(own.state, ordinary.state) != 0)
		printf("  That is root's answer. For an ordinary user it is %s%s%s\n",
		       ordinary.state, *ordinary.reason ? ": " : "", ordinary.reason);
}
