/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Regions that overlap heavily are replaced by their union. */

#include <sys/syscall.h>

#include "suite.h"

static char *buffer;

static bool use_pages(size_t first, size_t count)
{
	return use(buffer + first * page, count * page);
}

/* With the next of these windows, they add up to twice their union: pages 0 to 9. */
static void use_two_windows(void)
{
	buffer = map_buffer(16 * page);
	open_cache(REAL_PINS);
	expect(!use_pages(0, 8) && !use_pages(1, 8));
	expect_eq(stats().merged, 0);
}

static void expect_third_window_alone(void)
{
	const struct pindown_region *region = acquire(buffer + 2 * page, 8 * page);

	expect(region->addr == buffer + 2 * page && region->length == 8 * page);
	release(region);
	expect_eq(stats().merged, 0);
	expect(use_pages(2, 8));
}

TEST(union_replaces_its_parts_and_is_watched, CACHING)
{
	use_two_windows();
	expect(!use_pages(2, 8));
	expect_eq(stats().merged, 1);
	expect_eq(pins->bytes, 10 * page);
	expect(use_pages(0, 10));
	replace(buffer, page);
	expect(!use_pages(2, 8));
}

TEST(changed_part_is_left_out, CACHING)
{
	use_two_windows();
	unmap(buffer, page);
	expect_third_window_alone();
}

/*
 * A discard is reported first, and takes its pages later. The tests below play the two halves
 * apart. Its page is in the union but not in the request, so the program is free to discard it.
 */
static void report_discard(const void *addr, size_t length)
{
	if (addr == buffer && length == 10 * page)
		pindown_invalidate(cache, buffer, page);
}

static void report_discard_in_reg(struct pindown_region *region)
{
	report_discard(region->addr, region->length);
}

TEST_EACH(part_that_is_being_discarded_is_not_kept_in_a_union, ONCE, 2)
{
	use_two_windows();
	expect(use_pages(0, 1));
	if (index)
		pins->after_reg = report_discard_in_reg;
	else
		before_arming = report_discard;
	expect(!use_pages(2, 8));
	before_arming = NULL;
	pins->after_reg = NULL;

	expect_sys(madvise(buffer, page, MADV_DONTNEED));
	expect(!use_pages(0, 1));
}

/* So many that taking them lasts about as long as a miss. */
#define DISCARDED 96

static pthread_barrier_t round_barrier;

static void *discard_each_round(void *unused)
{
	for (size_t i = 0; i < rounds(3000); i++) {
		pthread_barrier_wait(&round_barrier);
		expect_sys(syscall(SYS_madvise, buffer, DISCARDED * page, MADV_DONTNEED));
		pthread_barrier_wait(&round_barrier);
	}
	return unused;
}

TEST(union_races_with_the_discard_of_a_part, WATCHING)
{
	const size_t all = DISCARDED + 16;
	unsigned int seed = 1;
	pthread_t thread;

	buffer = map_buffer(all * page);
	options.max_bytes = PINDOWN_UNLIMITED;
	open_cache(REAL_PINS);
	expect_ok(pthread_barrier_init(&round_barrier, NULL, 2));
	thread = start_thread(discard_each_round, NULL);
	for (size_t i = 0; i < rounds(3000); i++) {
		expect_ok(pindown_flush(cache));
		release(acquire(buffer, (all - 2) * page));
		release(acquire(buffer + page, (all - 2) * page));
		expect(use_pages(0, 1));
		/* In the first round the union surely comes first. */
		if (!i)
			use_pages(DISCARDED, 16);
		pthread_barrier_wait(&round_barrier);
		if (i % 2)
			usleep(rand_r(&seed) % 50);
		use_pages(DISCARDED, 16);
		pthread_barrier_wait(&round_barrier);
		use_pages(DISCARDED - 1, 1);
	}
	finish_thread(thread);
	expect_gt(stats().merged, 0);
}

TEST(parts_with_other_rights_are_left_out, CACHING)
{
	buffer = map_buffer(16 * page);
	open_cache(REAL_PINS);
	for (size_t first = 0; first < 2; first++)
		release(acquire_for(buffer + first * page, 8 * page, PINDOWN_REMOTE_READ));
	expect_third_window_alone();
}

static int refuse_union(struct pindown_region *region)
{
	return region->length > 8 * page ? -ENOMEM : 0;
}

TEST(refused_union_evicts_nothing_and_leaves_the_request, CACHING)
{
	use_two_windows();
	pins->before_reg = refuse_union;
	expect_third_window_alone();
	expect_eq(stats().evictions, 0);
}

TEST(union_beyond_the_limit_is_not_tried, CACHING)
{
	options.max_bytes = 24 * page;
	buffer = map_buffer(32 * page);
	open_cache(REAL_PINS);
	for (size_t first = 0; first < 8; first++)
		use_pages(first, 24);
	expect_eq(stats().merged, 0);
}

TEST(union_that_would_not_fit_beside_a_held_part_is_not_tried, CACHING)
{
	const struct pindown_region *held;

	options.max_bytes = 17 * page;
	use_two_windows();
	held = acquire(buffer, page);
	expect_third_window_alone();
	release(held);
}

TEST(off_registers_each_request, CACHING)
{
	options.merge = PINDOWN_MERGE_OFF;
	use_two_windows();
	expect_third_window_alone();
}

TEST(random_windows_need_few_registrations, CACHING)
{
	unsigned int seed = 1;

	buffer = map_untouched(32 * MIB);
	options.max_bytes = PINDOWN_UNLIMITED;
	open_cache(COUNTED_PINS);
	for (size_t i = 0; i < 5000; i++)
		use(buffer + (size_t)rand_r(&seed) % (31 * MIB / page) * page, MIB);
	expect_le(pins->regs, 400);
	expect_le(stats().peak_bytes, 128 * MIB);
}

TEST(sliding_window_stays_linear, CACHING)
{
	const size_t steps = 1000;

	buffer = map_untouched(MIB + steps * 64 * KIB);
	options.max_bytes = PINDOWN_UNLIMITED;
	open_cache(COUNTED_PINS);
	for (size_t i = 0; i < steps; i++)
		use(buffer + i * 64 * KIB, MIB);
	expect_le(pins->total_bytes, steps * MIB * 5 / 2);
}
