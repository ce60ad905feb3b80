/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The rebuild after an overflow, also with changes and failures in the middle of it. */

#include "monitor/monitor.h"
#include "suite.h"
#include "util/test_points.h"

#define DEPTH 8

static char *victims, *bystander;
static const struct pindown_region *holds[DEPTH + 2];

/* The rebuild's steps. Each hook runs once. */
static void (*before_watch)(void), (*before_end)(void);
void (*before_arming)(const void *addr, size_t length);
static uint32_t deepest_queue = UINT32_MAX;

static void run_hook(void (**hook)(void))
{
	if (*hook) {
		(*hook)();
		*hook = NULL;
	}
}

bool test_point_opening_queue(uint32_t depth)
{
	return depth > deepest_queue;
}

void test_point_arming(struct range first)
{
	run_hook(&before_watch);
	if (before_arming && first.end)
		before_arming((void *)first.start, range_length(first));
}

void test_point_ending_queue(void)
{
	run_hook(&before_end);
}

/* Wyckoff's abusive loop. */
TEST(rebuild_keeps_held_regions, CACHING)
{
	const size_t length = 1000 * KIB + page - 1000 * KIB % page;
	char *sent = map_buffer(length), *outside = map_buffer(3 * page), *idle = map_buffer(page);
	const struct pindown_region *held[6];
	void *handles[6];

	options.queue_depth = DEPTH;
	open_cache(REAL_PINS);
	for (size_t i = 0; i < 1000; i++)
		use(sent + i * KIB, KIB);
	warm(idle, page);
	for (size_t i = 0; i < 6; i++) {
		held[i] = i < 3 ? acquire(outside + i * page, page) :
				  acquire(sent + i * 160 * KIB, 1);
		handles[i] = held[i]->handle;
	}
	unmap(sent, length);
	map_again(sent, length);

	expect(use(outside, page));
	expect_eq(stats().overflows, 1);
	expect_eq(stats().rebuilds, 1);
	expect_eq(stats().queue_depth, 2 * DEPTH);
	expect_ge(stats().rewatched, 3);
	expect_eq(pins_live(pins), 6);
	for (size_t i = 0; i < 6; i++)
		expect_eq(pindown_validate(cache, held[i]), i < 3 ? 0 : -ESTALE);

	expect_fresh_pages(sent, length / page);
	for (size_t i = 0; i < 3; i++)
		expect_watched(outside + i * page);
	for (size_t i = 0; i < 6; i++) {
		expect_eq(held[i]->handle, handles[i]);
		release(held[i]);
		expect(!pin_is_live(pins, handles[i]));
	}
	expect_eq(stats().rebuilds, 1);
}

static void replace_victims(void)
{
	replace(victims, (DEPTH + 1) * page);
}

static void replace_victims_in_dereg(struct pindown_region *region)
{
	(void)region;
	pins->before_dereg = NULL;
	replace_victims();
}

/* Holds the victims and a bystander, and leaves the queue overflowed by other regions. */
static void hold_and_overflow(void)
{
	char *idle = map_buffer((DEPTH + 1) * page);

	victims = map_buffer((DEPTH + 2) * page);
	bystander = victims + (DEPTH + 1) * page;
	options.queue_depth = options.queue_depth_max = DEPTH;
	open_cache(REAL_PINS);
	for (size_t i = 0; i < ARRAY_SIZE(holds); i++)
		holds[i] = acquire(victims + i * page, page);
	warm_pages(victims, ARRAY_SIZE(holds));
	warm_pages(idle, DEPTH + 1);
	replace(idle, (DEPTH + 1) * page);
}

static void release_holds(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(holds); i++)
		release(holds[i]);
}

static void expect_only_victims_lost(void)
{
	expect_ok(pindown_progress(cache));
	expect_fresh_pages(victims, DEPTH + 1);
	expect_watched(bystander);
	release_holds();
}

TEST(change_before_the_new_watches_are_armed, CACHING)
{
	hold_and_overflow();
	before_watch = replace_victims;
	expect_only_victims_lost();
	/* Under `uffd` the event may come late enough to fire the new watches too. */
	expect(stats().rebuilds == 1 ||
	       (stats().rebuilds == 2 && monitor_is(PINDOWN_MONITOR_UFFD)));
}

TEST(overflow_again_before_the_old_queue_ends, CACHING)
{
	hold_and_overflow();
	before_end = replace_victims;
	expect_only_victims_lost();
	expect_eq(stats().rebuilds, 2);
}

TEST(overflow_again_from_dereg, CACHING)
{
	hold_and_overflow();
	pins->before_dereg = replace_victims_in_dereg;
	expect_only_victims_lost();
	expect_eq(stats().rebuilds, 2);
}

static void *hit_bystander(void *unused)
{
	expect(use(bystander, page));
	return unused;
}

static void hit_on_another_thread(void)
{
	finish_thread(start_thread(hit_bystander, NULL));
}

/* The hooks run under the cache's lock, so a hit that took it would hang. */
TEST(live_region_serves_hits_meanwhile, CACHING)
{
	hold_and_overflow();
	before_watch = before_end = hit_on_another_thread;
	expect_ok(pindown_progress(cache));
	expect(!before_watch && !before_end);
	release_holds();
}

TEST(failure_means_uncached_until_a_later_try_succeeds, CACHING)
{
	char *buffer = map_buffer(page);

	hold_and_overflow();
	deepest_queue = 0;
	for (size_t i = 0; i < 20; i++) {
		expect(!use(buffer, page));
		replace(bystander, page);
		expect(!use(bystander, page));
	}
	expect_eq(stats().overflows, 1);
	expect_eq(stats().rebuilds, 0);
	expect_eq(pins_live(pins), ARRAY_SIZE(holds));
	expect_eq(count_logged(PINDOWN_LOG_WARNING, "uncached"), 1);

	deepest_queue = UINT32_MAX;
	for (size_t tries = 0; !use(buffer, page); tries++)
		expect_le(tries, 2000);
	expect_eq(stats().rebuilds, 1);
	expect_watched(buffer);
	release_holds();
}

TEST(depth_stays_if_a_deeper_queue_is_refused, CACHING)
{
	victims = map_buffer((DEPTH + 1) * page);
	options.queue_depth = deepest_queue = DEPTH;
	open_cache(REAL_PINS);
	warm_pages(victims, DEPTH + 1);
	replace_victims();
	expect_fresh_pages(victims, DEPTH + 1);
	expect_eq(stats().queue_depth, DEPTH);
	expect_watched(victims);
}

static void overflow_now(struct pindown_region *region)
{
	(void)region;
	pins->after_reg = NULL;
	replace_victims();
	expect_ok(pindown_progress(cache));
}

TEST(miss_in_flight_across_a_rebuild_is_not_left_unwatched, CACHING)
{
	char *buffer = map_buffer(page);

	victims = map_buffer((DEPTH + 1) * page);
	options.queue_depth = DEPTH;
	open_cache(REAL_PINS);
	warm_pages(victims, DEPTH + 1);
	pins->after_reg = overflow_now;
	use(buffer, page);
	expect_eq(stats().rebuilds, 1);
	replace(buffer, page);
	expect(!use(buffer, page));
}

TEST(rebuilds_leave_nothing_behind, CACHING | UNINSTRUMENTED)
{
	char *buffer = map_buffer(3 * page);
	size_t mappings = 0, descriptors = 0, resident = 0;
	const struct pindown_region *held;

	options.queue_depth = options.queue_depth_max = 1;
	open_cache(COUNTED_PINS);
	held = acquire(buffer + 2 * page, page);
	for (size_t i = 0; i < rounds(10000) + 10; i++) {
		expect_fresh_pages(buffer, 2);
		replace(buffer, 2 * page);
		expect_ok(pindown_progress(cache));
		if (i == 9) {
			mappings = count_mappings();
			descriptors = count_descriptors();
			resident = resident_bytes();
		}
	}
	expect_eq(stats().rebuilds, rounds(10000) + 10);
	expect_le(count_mappings(), mappings + 2);
	expect_eq(count_descriptors(), descriptors);
	expect_le(resident_bytes(), resident + MIB / 2);
	expect_watched(buffer + 2 * page);
	release(held);
}

TEST(more_held_regions_than_a_batch_are_all_watched_again, CACHING)
{
	const struct pindown_region *many[2 * MONITOR_BATCH + 1];
	char *buffer = map_buffer(ARRAY_SIZE(many) * page);

	victims = map_buffer((DEPTH + 1) * page);
	options.queue_depth = DEPTH;
	options.max_bytes = PINDOWN_UNLIMITED;
	open_cache(COUNTED_PINS);
	for (size_t i = 0; i < ARRAY_SIZE(many); i++)
		many[i] = acquire(buffer + i * page, page);
	warm_pages(victims, DEPTH + 1);
	replace_victims();
	expect_ok(pindown_progress(cache));
	expect_eq(stats().rebuilds, 1);
	expect_eq(stats().rewatched, ARRAY_SIZE(many));
	for (size_t i = 0; i < ARRAY_SIZE(many); i++) {
		expect_watched(buffer + i * page);
		release(many[i]);
	}
}

TEST(progress_tries_again_at_once_after_a_failure, CACHING)
{
	char *buffer = map_buffer(page);
	const struct pindown_region *parked;
	int fd;

	victims = map_buffer((DEPTH + 1) * page);
	options.queue_depth = DEPTH;
	open_cache(REAL_PINS);
	/* An eviction takes a held region off the clock, where the failure must still find it. */
	parked = acquire(buffer, page);
	expect_eq(pindown_evict(cache), -ENOENT);
	warm_pages(victims, DEPTH + 1);
	deepest_queue = 0;
	replace_victims();
	expect_ok(pindown_progress(cache));
	expect_ok(pindown_get_fd(cache, &fd));
	expect_eq(stats().rebuilds, 0);
	replace(buffer, page);

	deepest_queue = UINT32_MAX;
	expect_ok(pindown_progress(cache));
	expect_eq(stats().rebuilds, 1);
	expect(!use(buffer, page));
	release(parked);
	expect_watched(buffer);
}
