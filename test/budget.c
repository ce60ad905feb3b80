/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Idle regions never make a request fail: among caches, among threads, and after a free. */

#include <glob.h>

#include "suite.h"

#define SIBLINGS 3
#define THREADS 4
#define BUFFERS 32

static struct pindown_cache *siblings[SIBLINGS];
static char *buffer;

static void open_for_any_thread(void)
{
	pins = pins_open(COUNTED_PINS);
	pins->backend.dereg_on_any_thread = pins->backend.dereg;
	expect_ok(pindown_open(&pins->backend, &options, &cache));
	buffer = map_buffer(BUFFERS * page);
}

static struct pindown_cache *open_sibling(void)
{
	struct pindown_cache *sibling;

	expect_ok(pindown_open(&pins->backend, &options, &sibling));
	return sibling;
}

static void use_in(struct pindown_cache *which, void *addr, size_t length)
{
	const struct pindown_region *region;

	expect_ok(pindown_acquire(which, addr, length, PINDOWN_LOCAL_WRITE, &region));
	expect(pin_covers(pins, region->handle, addr, length, 0));
	pindown_release(which, region);
}

static void *use_at_random(void *argument)
{
	unsigned int seed = (uintptr_t)argument;

	for (size_t i = 0; i < rounds(20000); i++) {
		char *addr = buffer + rand_r(&seed) % (BUFFERS - 1) * page;
		struct pindown_cache *which = siblings[rand_r(&seed) % SIBLINGS];

		if (rand_r(&seed) % 16 == 0)
			pindown_invalidate(which, addr, page);
		use_in(which, addr, (1 + rand_r(&seed) % 2) * page);
	}
	return NULL;
}

static void linger_at_times(struct pindown_region *region)
{
	if (pin_serial(region->handle) % 16 == 0)
		usleep(50);
}

/* The quota has room for just what the threads hold. The index is the seed. */
TEST_EACH(what_succeeds_with_no_cache_succeeds, ONCE, 4)
{
	pthread_t threads[THREADS];

	options.merge = PINDOWN_MERGE_OFF;
	open_for_any_thread();
	pins->before_dereg = linger_at_times;
	pins->max_regions = index % 2 ? THREADS : 0;
	pins->max_bytes = index % 2 ? 0 : 2 * page * THREADS;
	for (int i = 0; i < SIBLINGS; i++)
		siblings[i] = open_sibling();
	for (uintptr_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(use_at_random, (void *)(i + (size_t)index * THREADS));
	for (int i = 0; i < THREADS; i++)
		finish_thread(threads[i]);
	expect_gt(pins->refusals, 0);
	for (int i = 0; i < SIBLINGS; i++)
		expect_ok(pindown_close(siblings[i]));
}

TEST(a_sibling_that_declares_nothing_is_left_alone, ONCE)
{
	const struct pindown_region *region;

	open_for_any_thread();
	pins->backend.dereg_on_any_thread = NULL;
	pins->max_regions = 1;
	siblings[0] = open_sibling();
	use_in(siblings[0], buffer, page);
	expect_eq(pindown_acquire(cache, buffer, page, 0, &region), -ENOMEM);
	expect_ok(pindown_close(siblings[0]));
}

static atomic_bool is_in_dereg;

/* It goes on for long after the refusal. */
static void wait_for_a_refusal(struct pindown_region *region)
{
	(void)region;
	is_in_dereg = true;
	await(pins->refusals);
	usleep(200000);
}

static void *flush_sibling(void *sibling)
{
	expect_ok(pindown_flush(sibling));
	return NULL;
}

TEST(room_that_a_sibling_is_making_is_waited_for, ONCE)
{
	pthread_t thread;

	open_for_any_thread();
	pins->max_regions = 1;
	siblings[0] = open_sibling();
	use_in(siblings[0], buffer, page);
	pins->before_dereg = wait_for_a_refusal;
	thread = start_thread(flush_sibling, siblings[0]);
	await(is_in_dereg);
	use(buffer, page);
	finish_thread(thread);
	expect_ok(pindown_close(siblings[0]));
}

static void start_background_dereg(void (*before_dereg)(struct pindown_region *region))
{
	options.drain = PINDOWN_DRAIN_AUTO;
	open_for_any_thread();
	pins->max_regions = 1;
	pins->before_dereg = before_dereg;
	use(buffer, page);
	replace(buffer, page);
	await(is_in_dereg);
}

TEST(room_that_the_drain_thread_is_making_is_waited_for, UFFD)
{
	start_background_dereg(wait_for_a_refusal);
	use(buffer, page);
}

static void linger(struct pindown_region *region)
{
	(void)region;
	is_in_dereg = true;
	usleep(200000);
}

TEST(flush_waits_for_the_drain_thread, UFFD)
{
	start_background_dereg(linger);
	expect_ok(pindown_flush(cache));
	expect_eq(pins_live(pins), 0);
}

static void expect_no_pins(void)
{
	expect_eq(pins_live(pins), 0);
}

TEST(fork_waits_for_the_drain_thread, UFFD | UNINSTRUMENTED)
{
	start_background_dereg(linger);
	in_child(expect_no_pins);
}

static atomic_bool has_flushed;

static void flush_and_wait_for_the_caller(struct pindown_region *region)
{
	(void)region;
	expect_ok(pindown_flush(cache));
	is_in_dereg = true;
	await(has_flushed);
}

TEST(flush_gives_up_on_a_dereg_that_waits_for_its_caller, UFFD)
{
	start_background_dereg(flush_and_wait_for_the_caller);
	expect_ok(pindown_flush(cache));
	expect_eq(pins_live(pins), 1);
	has_flushed = true;
}

static void use_a_new_cache(void)
{
	open_for_any_thread();
	warm(buffer, page);
	close_cache();
}

static atomic_bool is_closed;
static pthread_t closer;

static void *close_sibling(void *sibling)
{
	expect_ok(pindown_close(sibling));
	is_closed = true;
	return NULL;
}

static void fork_and_close(struct pindown_region *region)
{
	(void)region;
	pins->before_dereg = NULL;
	if (!instrumented())
		in_child(use_a_new_cache);
	closer = start_thread(close_sibling, siblings[0]);
	usleep(20000);
	expect(!is_closed);
}

TEST(a_fork_and_a_close_meet_an_eviction_from_a_sibling, ONCE)
{
	open_for_any_thread();
	pins->max_regions = 1;
	siblings[0] = open_sibling();
	use_in(siblings[0], buffer, page);
	pins->before_dereg = fork_and_close;
	use(buffer, page);
	finish_thread(closer);
}

static pthread_mutex_t program_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_in_reg;

static void *use_the_buffer(void *unused)
{
	use(buffer, page);
	return unused;
}

static void dawdle(struct pindown_region *region)
{
	(void)region;
	usleep(20000);
}

TEST(threads_that_miss_together_share_one_registration, CACHING | UNINSTRUMENTED)
{
	pthread_t threads[THREADS];

	open_for_any_thread();
	pins->after_reg = dawdle;
	for (int i = 0; i < THREADS; i++)
		threads[i] = start_thread(use_the_buffer, NULL);
	for (int i = 0; i < THREADS; i++)
		finish_thread(threads[i]);
	expect_eq(pins->regs, 1);
}

static void take_the_programs_lock(struct pindown_region *region)
{
	(void)region;
	if (atomic_exchange(&is_in_reg, true))
		return;
	pthread_mutex_lock(&program_lock);
	pthread_mutex_unlock(&program_lock);
}

TEST(reg_may_need_the_waiters_lock, ONCE)
{
	pthread_t thread;

	open_for_any_thread();
	pins->after_reg = take_the_programs_lock;
	pthread_mutex_lock(&program_lock);
	thread = start_thread(use_the_buffer, NULL);
	await(is_in_reg);
	use(buffer, page);
	pthread_mutex_unlock(&program_lock);
	finish_thread(thread);
	expect_eq(pins->regs, 2);
}

static void use_it_too(struct pindown_region *region)
{
	pins->after_reg = NULL;
	use(region->addr, region->length);
}

TEST(reg_may_acquire_its_own_range, ONCE)
{
	open_for_any_thread();
	pins->after_reg = use_it_too;
	warm(buffer, page);
}

static int refuse(struct pindown_region *region)
{
	(void)region;
	return -EFAULT;
}

TEST(a_request_that_is_not_kept_evicts_nothing, CACHING)
{
	struct pindown_request bypass = { .size = sizeof(bypass),
					  .addr = map_buffer(16 * page),
					  .length = 8 * page,
					  .flags = PINDOWN_REQUEST_BYPASS };
	const struct pindown_region *region;

	options.max_bytes = 8 * page;
	open_for_any_thread();
	warm_pages(buffer, 8);
	expect_ok(pindown_acquire_request(cache, &bypass, &region));
	release(region);
	release(acquire(bypass.addr, 16 * page));
	pins->before_reg = refuse;
	expect_eq(pindown_acquire(cache, bypass.addr, 8 * page, 0, &region), -EFAULT);
	expect_eq(stats().regions, 8);
	expect_eq(stats().evictions, 0);
}

TEST(freed_memory_is_unpinned_with_no_call, WATCHING)
{
	open_for_any_thread();
	for (int i = 0; i < 3; i++) {
		warm(buffer, page);
		replace(buffer, page);
		await(!pins_live(pins));
	}
}

static long count_drain_wake_ups(void)
{
	long count = -1;
	glob_t files;

	expect_eq(glob("/proc/self/task/*/status", 0, NULL, &files), 0);
	for (size_t i = 0; i < files.gl_pathc; i++)
		if (read_number(files.gl_pathv[i], "pindown-drain") >= 0)
			count = read_number(files.gl_pathv[i], "voluntary_ctxt_switches:");
	globfree(&files);
	return count;
}

TEST(a_busy_program_does_not_wake_the_drain_for_each_unmap, UFFD | UNINSTRUMENTED)
{
	const long unmaps = 1000, wake_ups_a_second = 2 * 50;
	time_t start = time(NULL);
	long bound;

	open_for_any_thread();
	await(count_drain_wake_ups() >= 0);
	for (long i = 0; i < unmaps; i++) {
		use(buffer, page);
		replace(buffer, page);
	}
	await(!pins_live(pins));
	/*
	 * While unmaps come, the thread wakes 50 times a second by design, and may wait for the
	 * lock each time, so no fixed bound is right. One near the number of unmaps shows nothing.
	 */
	bound = unmaps / 4 + (time(NULL) - start) * wake_ups_a_second;
	expect_lt(count_drain_wake_ups(), bound);
	if (bound > unmaps * 3 / 4)
		skip_test("the unmaps came hardly faster than the thread's clock");
}

/* Gives the misses after the first pass. */
static size_t cycle_through_buffers(void)
{
	size_t misses = 0;

	for (size_t i = 0; i < (size_t)20 * BUFFERS; i++)
		misses += !use(buffer + i % BUFFERS * page, page) && i >= BUFFERS;
	return misses;
}

TEST_EACH(the_summary_names_the_limit_and_a_value_that_is_enough, ONCE, 2)
{
	uint64_t *limit = index ? &options.max_regions : &options.max_bytes;

	options.stats = 1;
	*limit = index ? 8 : 8 * page;
	open_for_any_thread();
	expect_gt(cycle_through_buffers(), BUFFERS);
	*limit = index ? stats().suggested_max_regions : stats().suggested_max_bytes;
	expect_le(*limit, (index ? 1 : page) * 2 * BUFFERS);
	close_cache();
	expect_eq(count_logged(PINDOWN_LOG_INFO, index ? "to max_regions=8;" : "to max_bytes="), 1);

	open_for_any_thread();
	expect_eq(cycle_through_buffers(), 0);
	close_cache();
	expect_eq(count_logged(PINDOWN_LOG_INFO, "would have been enough"), 1);
}

/* What follows is about the budgets that caches share, and about whom a refusal concerns. */

#define SHARED_PAGES 16

static struct pindown_stats stats_in(struct pindown_cache *which)
{
	struct pindown_stats now;

	expect_ok(pindown_get_stats(which, &now, sizeof(now)));
	return now;
}

/* The default budget is then SHARED_PAGES. No cache has a thread, which could evict unasked. */
static void prepare_small_budget(void)
{
	become_ordinary_user(2 * SHARED_PAGES * page);
	fixture_init("announced");
	options.drain = PINDOWN_DRAIN_CALL;
	pins = pins_open(COUNTED_PINS);
	buffer = map_buffer(8 * SHARED_PAGES * page);
}

static void use_pages_in(struct pindown_cache *which, size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++)
		use_in(which, buffer + i * page, page);
}

/* The sibling hits one page, or keeps missing. It may not be evicted from. */
TEST_EACH(a_sibling_gives_room_back_at_its_next_call, ONCE, 2)
{
	char *own = map_buffer(4 * page);

	prepare_small_budget();
	siblings[0] = open_sibling();
	cache = open_sibling();
	use_pages_in(siblings[0], 0, SHARED_PAGES);
	expect(!use(own, 4 * page));
	expect_eq(stats().uncached_limit, 1);
	expect_eq(stats_in(siblings[0]).evictions, 0);

	use_pages_in(siblings[0], index ? SHARED_PAGES : SHARED_PAGES - 1, index ? 40 : 1);
	warm(own, 4 * page);
	expect_eq(pins->bytes, SHARED_PAGES * page);
	expect_ok(pindown_close(siblings[0]));
}

TEST(room_that_was_asked_for_and_never_used_is_not_lost, ONCE)
{
	prepare_small_budget();
	siblings[0] = open_sibling();
	cache = open_sibling();
	use_pages_in(siblings[0], 0, SHARED_PAGES);
	use(map_buffer(SHARED_PAGES * page), SHARED_PAGES * page);
	use_pages_in(siblings[0], SHARED_PAGES, SHARED_PAGES);
	expect_eq(stats_in(siblings[0]).regions, SHARED_PAGES);
	expect_ok(pindown_close(siblings[0]));
}

TEST(a_refused_request_finds_room_after_the_siblings_next_call, ONCE)
{
	const struct pindown_region *region;

	buffer = map_buffer(page);
	open_cache(COUNTED_PINS);
	pins->max_regions = 1;
	siblings[0] = open_sibling();
	use_in(siblings[0], buffer, page);
	expect_eq(pindown_acquire(cache, buffer, page, 0, &region), -ENOMEM);
	expect_eq(pins->deregs, 0);
	expect_ok(pindown_progress(siblings[0]));
	warm(buffer, page);
	expect_ok(pindown_close(siblings[0]));
}

TEST(a_small_limit_by_user_binds_only_those_who_count_by_user, ONCE)
{
	setenv("OMPI_COMM_WORLD_LOCAL_SIZE", "4", 1);
	prepare_small_budget();
	pins->backend.dereg_on_any_thread = pins->backend.dereg;
	cache = open_sibling();
	pins->backend.flags = PINDOWN_PINS_COUNT_BY_USER;
	siblings[0] = open_sibling();
	siblings[1] = open_sibling();
	use_pages_in(cache, 0, SHARED_PAGES / 2);
	use_pages_in(siblings[0], 0, SHARED_PAGES);
	use_pages_in(siblings[1], 0, SHARED_PAGES);
	expect_eq(stats().regions, SHARED_PAGES / 2);
	for (int i = 0; i < 2; i++)
		expect_eq(stats_in(siblings[i]).regions, SHARED_PAGES / 4 / 2);
	for (int i = 0; i < 2; i++)
		expect_ok(pindown_close(siblings[i]));
}

TEST(caches_of_one_device_share_half_of_its_keys, ONCE)
{
	static const char devices[2];

	open_for_any_thread();
	pins->backend.max_regions = 16;
	for (int i = 0; i < SIBLINGS; i++) {
		pins->backend.device = &devices[i / 2];
		siblings[i] = open_sibling();
		use_pages_in(siblings[i], 0, 20);
	}
	expect_eq(stats_in(siblings[0]).regions, 4);
	expect_eq(stats_in(siblings[1]).regions, 4);
	expect_eq(stats_in(siblings[2]).regions, 8);
	expect_ok(pindown_close(siblings[0]));
	use_pages_in(siblings[1], 0, 20);
	expect_eq(stats_in(siblings[1]).regions, 8);
	expect_ok(pindown_close(siblings[1]));
	expect_ok(pindown_close(siblings[2]));
}

static int refuse_for_lack_of_room(struct pindown_region *region)
{
	(void)region;
	return -ENOMEM;
}

static const char one_device, another_device;

/* The refused cache holds one region, and the kernel has pinned two pages of the process. */
static const struct {
	const char *name;
	struct pindown_backend refused, sibling;
	bool is_near_lock_limit, competes;
} rivals[] = {
	{ "the same device", { .device = &one_device }, { .device = &one_device }, false, true },
	{ "another device",
	  { .device = &one_device },
	  { .device = &another_device },
	  false,
	  false },
	{ "the lock limit", { .device = &one_device }, { .device = &another_device }, true, true },
	{ "a sibling with a table of its own", { 0 }, { .slots = 8 }, false, false },
	{ "a full table",
	  { .slots = 1, .flags = PINDOWN_PINS_COUNT_BY_USER },
	  { .slots = 8, .flags = PINDOWN_PINS_COUNT_BY_USER },
	  true,
	  false },
	{ "the user's limit",
	  { .slots = 2, .flags = PINDOWN_PINS_COUNT_BY_USER },
	  { .slots = 8, .flags = PINDOWN_PINS_COUNT_BY_USER },
	  false,
	  true },
	{ "pins that are not the user's",
	  { .slots = 2, .flags = PINDOWN_PINS_COUNT_BY_USER },
	  { 0 },
	  true,
	  false },
};

static struct pindown_cache *open_as(const struct pindown_backend *kind)
{
	pins->backend.dereg_on_any_thread = pins->backend.dereg;
	pins->backend.device = kind->device;
	pins->backend.slots = kind->slots;
	pins->backend.flags = kind->flags;
	return open_sibling();
}

TEST_ROWS(a_refusal_takes_room_only_from_those_who_compete, ONCE, rivals)
{
	const size_t limit = 8 * MIB / page, wanted = rivals[index].is_near_lock_limit ? limit : 1;
	const struct pindown_region *held, *region;

	become_ordinary_user(limit * page);
	buffer = map_buffer(2 * page);
	pins = pins_open(REAL_PINS);
	cache = open_as(&rivals[index].refused);
	siblings[0] = open_as(&rivals[index].sibling);
	held = acquire(buffer, page);
	use_in(siblings[0], buffer + page, page);
	pins->before_reg = refuse_for_lack_of_room;
	expect_eq(pindown_acquire(cache, map_untouched(wanted * page), wanted * page, 0, &region),
		  -ENOMEM);
	expect_ok(pindown_progress(siblings[0]));
	expect_eq(stats_in(siblings[0]).evictions, rivals[index].competes);
	release(held);
	expect_ok(pindown_close(siblings[0]));
}

/* It is superseded, or its memory changes. */
TEST_EACH(a_retired_region_counts_while_it_is_held, CACHING, 2)
{
	const struct pindown_region *held;

	options.max_bytes = 16 * page;
	open_for_any_thread();
	held = acquire(buffer, 6 * page);
	if (index)
		replace(buffer, page);
	warm(buffer, 7 * page);
	expect_eq(pindown_validate(cache, held), -ESTALE);
	for (size_t i = 8; i < BUFFERS; i++) {
		use(buffer + i * page, page);
		expect_le(pins->bytes, 16 * page);
	}
	release(held);
	warm_pages(buffer + 8 * page, 16);
	expect_eq(pins->bytes, 16 * page);
}

static void *own_handle;
static size_t retries;

static int register_own(void *length)
{
	retries++;
	return pin_create(pins, buffer, (size_t)length, 0, &own_handle);
}

static int make_room_for_own(size_t length, int error)
{
	const struct pindown_request request = { .size = sizeof(request),
						 .addr = buffer,
						 .length = length };

	return pindown_make_room(cache, &request, error, register_own, (void *)length);
}

TEST(room_is_made_for_the_callers_own_registration, ONCE)
{
	open_for_any_thread();
	siblings[0] = open_sibling();
	pins->max_bytes = 8 * page;
	use_pages_in(cache, 0, 4);
	use_pages_in(siblings[0], 0, 4);
	expect_eq(make_room_for_own(page, -EPERM), -EPERM);
	expect_eq(make_room_for_own(page, -EINVAL), -EINVAL);
	expect_eq(retries + pins->deregs, 0);

	expect_ok(make_room_for_own(6 * page, -ENOMEM));
	expect_eq(stats().regions, 0);
	expect_eq(stats_in(siblings[0]).regions, 2);
	pin_destroy(pins, own_handle);
	expect_eq(make_room_for_own(9 * page, -ENOMEM), -ENOMEM);
	expect_ok(pindown_close(siblings[0]));
}

TEST(room_is_made_after_a_vague_error_and_with_no_retry, ONCE)
{
	struct pindown_request request = { .size = sizeof(request), .length = 1 };

	pins = pins_open(COUNTED_PINS);
	pins->backend.flags = PINDOWN_VAGUE_ERRORS;
	cache = open_sibling();
	buffer = map_buffer(2 * page);
	warm_pages(buffer, 2);
	pins->max_regions = 2;
	expect_ok(make_room_for_own(page, -EINVAL));
	pin_destroy(pins, own_handle);

	expect_eq(pindown_make_room(NULL, &request, -ENOMEM, NULL, NULL), -EINVAL);
	expect_eq(pindown_make_room(cache, NULL, -ENOMEM, NULL, NULL), -EINVAL);
	expect_eq(pindown_make_room(cache, &request, 0, NULL, NULL), -EINVAL);
	expect_eq(pins_live(pins), 1);
	expect_ok(pindown_make_room(cache, &request, -ENOMEM, NULL, NULL));
	expect_eq(pindown_make_room(cache, &request, -ENOMEM, NULL, NULL), -ENOMEM);
	expect_eq(pins_live(pins), 0);
}
