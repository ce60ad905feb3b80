/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

/* First, since its parameters would shadow the fixture's cache. */
#include "cache/cache.h"

#include "suite.h"
#include "solo_control.h"

#define PATIENCE_SECONDS 120

static char *buffer;

int open_perf_event(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = 1 };

	return (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
}

void need_perf(void)
{
	int fd;

	if (prctl(PR_GET_SECCOMP))
		skip_test("a seccomp filter is in force");
	fd = open_perf_event();
	if (fd < 0)
		skip_test("perf events are refused");
	close(fd);
}

cpu_set_t keep_to_own_cpu(void)
{
	cpu_set_t own, others;

	CPU_ZERO(&own);
	CPU_SET(sched_getcpu(), &own);
	expect_sys(sched_getaffinity(0, sizeof(others), &others));
	CPU_XOR(&others, &others, &own);
	if (!CPU_COUNT(&others))
		skip_test("it needs two CPUs");
	expect_sys(sched_setaffinity(0, sizeof(own), &own));
	return others;
}

void open_solo_cache(void)
{
	options.log_level = PINDOWN_LOG_INFO;
	open_cache(REAL_PINS);
	buffer = map_buffer(page);
	warm(buffer, page);
}

bool hit_skips_fence(void)
{
	struct pindown_stats before = stats(), after;

	release(acquire(buffer, page));
	after = stats();
	return after.hits > before.hits && after.fences == before.fences;
}

enum solo_state solo_state(void)
{
	return __atomic_load_n(&cache->watcher.monitor.fence.solo->state, __ATOMIC_RELAXED);
}

void solo_encourage(void)
{
	struct solo *solo = cache->watcher.monitor.fence.solo;

	if (atomic_flag_test_and_set(&solo->lock))
		return;
	solo->credit = INT32_MAX;
	solo->backoff = (struct backoff){ 0 };
	solo->has_counted = true;
	solo->countdown = 0;
	atomic_flag_clear(&solo->lock);
}

static const char *obstacle(void)
{
	const char *text = cache->watcher.monitor.fence.solo->obstacle;

	return text ? text : "no obstacle";
}

/* One step of a wait that began at this time. True if the hit skipped the fence. */
static bool encourage_and_hit(time_t start)
{
	expect_that(time(NULL) - start < PATIENCE_SECONDS, "the solo check stays in state %d: %s",
		    solo_state(), obstacle());
	solo_encourage();
	if (hit_skips_fence())
		return true;
	if (solo_state() != SOLO_ON)
		usleep(NAP_MICROSECONDS);
	return false;
}

void await_solo_on(void)
{
	time_t start = time(NULL);

	do {
		encourage_and_hit(start);
	} while (solo_state() != SOLO_ON);
}

void await_solo_holds(void)
{
	time_t start = time(NULL);

	/* The second try follows the first's fence. After that, let the other threads fall asleep.
	 */
	for (int tries = 1; !encourage_and_hit(start); tries++)
		if (tries % 16 == 0)
			usleep(NAP_MICROSECONDS);
}

void await_solo_refusal(const char *text)
{
	time_t start = time(NULL);

	do {
		expect(!encourage_and_hit(start));
	} while (!strstr(obstacle(), text) || !count_logged(PINDOWN_LOG_INFO, text));
}
