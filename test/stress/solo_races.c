/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The unmap race of duels.c, against the solo check. A round begins with the check holding, if it
 * can. Then a rival task unmaps the buffer and stays inside its call, since the reader is held up.
 * This thread maps the address anew and looks it up. A hit that skips the fence is stale.
 */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "suite.h"
#include "late_reader.h"
#include "os/page.h"
#include "os/thread.h"
#include "random.h"
#include "solo_control.h"
#include "util/test_points.h"

#define STACK_SIZE (256 * KIB)

/* Tries to map the address before this thread gives up its CPU, which would move its own ring. */
#define TRIES_ON_CPU 1000

enum {
	/* When the rival is made. With neither, one rival serves every round. */
	NEW_BEFORE_START = 1 << 0,
	NEW_AFTER_START = 1 << 1,

	IS_PROCESS = 1 << 2, /* made with CLONE_VM alone */
	SPINS = 1 << 3,
	UNMAPS_IN_EXIT = 1 << 4,
	SHARES_CPU = 1 << 5,
	WAKES_IN_SLOW_PATH = 1 << 6, /* just before the rings are read */
	RING_WRAPS = 1 << 7, /* over the record of the rival's birth */
	DISABLES_PERF = 1 << 8,
	AS_ORDINARY_USER = 1 << 9,
};

static const struct scenario {
	const char *name;
	unsigned int flags;
	size_t usual_rounds, full_rounds; /* the full ones add up to a million */
} scenarios[] = {
	{ "asleep", 0, 500, 400000 },
	{ "spinning", SPINS, 200, 300000 },
	{ "preempted on the same CPU", SHARES_CPU, 200, 150000 },
	{ "woken in the slow path", WAKES_IN_SLOW_PATH, 100, 50000 },
	{ "after PR_TASK_PERF_EVENTS_DISABLE", DISABLES_PERF, 200, 59000 },
	{ "just created", NEW_AFTER_START, 100, 10000 },
	{ "created before a ring wrapped", NEW_AFTER_START | RING_WRAPS, 10, 100 },
	{ "exiting", NEW_BEFORE_START | UNMAPS_IN_EXIT, 50, 10000 },
	{ "a CLONE_VM child from before the start", IS_PROCESS, 100, 10000 },
	{ "an ordinary user's CLONE_VM child", IS_PROCESS | AS_ORDINARY_USER, 20, 900 },
	{ "a CLONE_VM child from after the start", IS_PROCESS | NEW_AFTER_START, 100, 10000 },
};

static unsigned int flags;
static char *buffer, *stack;
static size_t length; /* of the mapping; only its first page is cached */
static _Atomic uint32_t requests, unmaps;
static _Atomic size_t preemptions;
static size_t unmaps_per_rival;
static cpu_set_t rival_cpus;
static pthread_key_t exit_key;
static pthread_t rival_thread;
static pid_t rival_process;
static _Thread_local bool is_racing, has_race_pending;

/* The rival. As a process it shares this thread's libc state, so it makes only raw calls. */

static long count_preemptions(void)
{
	struct rusage usage = { 0 };

	if (flags & SHARES_CPU)
		expect_sys(getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nivcsw;
}

static void unmap_buffer(void *unused)
{
	long before = count_preemptions();

	(void)unused;
	unmap(buffer, length);
	preemptions += count_preemptions() > before;
	unmaps++;
	futex_wake_all(&unmaps);
}

static int serve_requests(void *unused)
{
	if (flags & IS_PROCESS)
		expect_sys(prctl(PR_SET_PDEATHSIG, SIGKILL));
	for (size_t i = 0; i < unmaps_per_rival; i++) {
		if (flags & DISABLES_PERF)
			expect_sys(prctl(PR_TASK_PERF_EVENTS_DISABLE));
		while (requests == unmaps)
			if (!(flags & SPINS))
				futex_wait(&requests, unmaps);
		if (flags & UNMAPS_IN_EXIT)
			expect_ok(pthread_setspecific(exit_key, buffer));
		else
			unmap_buffer(unused);
	}
	return 0;
}

static void *run_rival_thread(void *unused)
{
	/* Whatever wakes on its CPU then preempts it. */
	if (flags & SHARES_CPU)
		expect_sys(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }));
	serve_requests(unused);
	return NULL;
}

static void start_rival(size_t unmap_count)
{
	unmaps_per_rival = unmap_count;
	if (flags & IS_PROCESS) {
		rival_process = clone(serve_requests, stack + STACK_SIZE, CLONE_VM | SIGCHLD, NULL);
		expect_sys(rival_process);
		expect_sys(sched_setaffinity(rival_process, sizeof(rival_cpus), &rival_cpus));
	} else {
		rival_thread = start_thread(run_rival_thread, NULL);
		expect_ok(pthread_setaffinity_np(rival_thread, sizeof(rival_cpus), &rival_cpus));
	}
}

static void finish_rival(void)
{
	if (flags & IS_PROCESS)
		finish_child(rival_process);
	else
		finish_thread(rival_thread);
}

/* This thread. */

static void take_address_from_rival(void)
{
	requests++;
	if (!(flags & SPINS))
		futex_wake_all(&requests);
	for (int tries = 0;
	     syscall(SYS_mmap, buffer, length, READ_WRITE,
		     PRIVATE_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1, 0) != (long)buffer;
	     tries++) {
		if (flags & SHARES_CPU || tries > TRIES_ON_CPU)
			usleep(between(1, 20));
		/* This publishes a sum if the rival's call has yet to change anything. */
		if (flags & SHARES_CPU)
			hit_skips_fence();
	}
}

/* The nap lets the rival leave its CPU, so that the rings show this thread alone. */
void test_point_reading_rings(void)
{
	if (has_race_pending) {
		has_race_pending = false;
		take_address_from_rival();
		usleep(NAP_MICROSECONDS);
	}
}

/* The fence would wait in vain for the reader, and for most of the round's time. */
bool test_point_pausing(const struct wait *wait)
{
	return is_racing && !wait->spins;
}

static void prepare_check(void)
{
	if (options.fence == PINDOWN_FENCE_OFF)
		return;
	if (flags & DISABLES_PERF)
		expect_sys(prctl(PR_TASK_PERF_EVENTS_DISABLE));
	if (flags & SPINS)
		await_solo_on();
	else if (flags & IS_PROCESS && !(flags & NEW_AFTER_START))
		await_solo_refusal("another process may share this one's memory");
	else
		await_solo_holds();
}

/* Twice over, since each nap writes two records. */
static void wrap_own_ring(void)
{
	for (size_t i = 0; i < page_size_native() / sizeof(struct perf_event_header); i++)
		usleep(NAP_MICROSECONDS);
}

static void race_for_address(void)
{
	if (flags & WAKES_IN_SLOW_PATH) {
		/* The nap moves this thread's ring, so the hit takes the slow path. */
		usleep(NAP_MICROSECONDS);
		has_race_pending = true;
		hit_skips_fence();
		if (!has_race_pending)
			return;
		has_race_pending = false;
	} else if (flags & NEW_AFTER_START && (flags & RING_WRAPS || one_in(2))) {
		/* This fence must not make the check hold again. */
		hit_skips_fence();
		if (flags & RING_WRAPS && options.fence == PINDOWN_FENCE_ON)
			expect(!hit_skips_fence());
	}
	take_address_from_rival();
}

static bool lookup_is_stale(void)
{
	const struct pindown_request request = { .size = sizeof(request),
						 .addr = buffer,
						 .length = page,
						 .flags = PINDOWN_REQUEST_LOOKUP };
	const struct pindown_region *region;
	int err = pindown_acquire_request(cache, &request, &region);
	bool is_stale;

	if (err) {
		expect_eq(err, -ENOENT);
		return false;
	}
	is_stale = pin_is_stale(pins, region->handle, buffer, page);
	release(region);
	return is_stale;
}

static bool round_goes_stale(void)
{
	uint32_t earlier_unmaps = unmaps;
	bool is_stale;

	release(acquire(buffer, page));
	if (flags & NEW_BEFORE_START)
		start_rival(1);
	prepare_check();
	expect(is_cached(buffer, page));

	reader_hold();
	if (flags & NEW_AFTER_START)
		start_rival(1);
	if (flags & RING_WRAPS)
		wrap_own_ring();
	is_racing = true;
	race_for_address();
	is_stale = lookup_is_stale();
	is_racing = false;
	reader_let_go();

	futex_wait(&unmaps, earlier_unmaps);
	if (flags & (NEW_BEFORE_START | NEW_AFTER_START))
		finish_rival();
	return is_stale;
}

static void choose_cpus(void)
{
	rival_cpus = keep_to_own_cpu();
	if (!(flags & SHARES_CPU))
		return;
	expect_sys(sched_getaffinity(0, sizeof(rival_cpus), &rival_cpus));
	expect_ok(pindown_options_set(&options, "thread_cpus", "inherit"));
}

static size_t count_stale_rounds(const struct scenario *scenario, size_t round_count)
{
	bool has_one_rival = !(scenario->flags & (NEW_BEFORE_START | NEW_AFTER_START));
	size_t stale = 0;

	flags = scenario->flags;
	choose_cpus();
	random_seed(1);
	expect_sys(prctl(PR_SET_TIMERSLACK, 1));
	expect_ok(pthread_key_create(&exit_key, unmap_buffer));
	open_solo_cache();
	stack = map_untouched(STACK_SIZE);
	/* Freeing more pages gives the kernel the time to preempt the call. */
	length = flags & SHARES_CPU ? 64 * page : page;
	buffer = map_buffer(length);
	if (has_one_rival)
		start_rival(round_count);
	for (size_t i = 0; i < round_count; i++) {
		stale += round_goes_stale();
		still_alive();
	}
	if (has_one_rival)
		finish_rival();
	warm(buffer, page);
	return stale;
}

TEST_ROWS(never_stale, UFFD | UNINSTRUMENTED | RERUN, scenarios)
{
	size_t round_count = rounds_of(scenarios[index].usual_rounds, scenarios[index].full_rounds);

	if (scenarios[index].flags & AS_ORDINARY_USER)
		become_ordinary_user(SOLO_LOCK_LIMIT);
	need_perf();
	expect_eq(count_stale_rounds(&scenarios[index], round_count), 0);
	if (!(flags & SHARES_CPU))
		return;
	if (!preemptions)
		skip_test("no unmap was preempted");
	printf("# %zu of %zu unmaps were preempted\n", preemptions, round_count);
}

/* Not every round: the reader may still be at work when it is held up, and read the event. */
TEST_ROWS(stale_without_the_fence, UFFD | UNINSTRUMENTED, scenarios)
{
	size_t round_count = scenarios[index].usual_rounds / 10 + 10;

	options.fence = PINDOWN_FENCE_OFF;
	expect_gt(count_stale_rounds(&scenarios[index], round_count), round_count / 2);
}
