/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Which region a request finds, among ranges that touch, overlap or contain each other. */

#include "monitor/monitor.h"
#include "suite.h"
#include "util/test_points.h"

static char *buffer;

static bool use_pages(size_t first, size_t count)
{
	return use(buffer + first * page, count * page);
}

TEST(hit_needs_containment, ALL_MONITORS)
{
	buffer = map_buffer(8 * page);
	open_cache(REAL_PINS);
	use_pages(2, 4);
	for (size_t first = 0; first < 8; first++)
		for (size_t end = first + 1; end <= 8; end++)
			expect_eq(is_cached(buffer + first * page, (end - first) * page),
				  caching() && first >= 2 && end <= 6);
	expect(!is_cached(buffer + 2 * page - 1, 2));
	expect(!is_cached(buffer + 6 * page - 1, 2));
	expect_eq(use(buffer + 6 * page - 1, 1), caching());
}

TEST(every_page_of_any_size_of_region_is_found, CACHING)
{
	buffer = map_untouched(600 * page);
	options.max_bytes = PINDOWN_UNLIMITED;
	open_cache(COUNTED_PINS);
	for (size_t count = 1; count < 520; count += 1 + count / 3) {
		size_t first = 1 + count % 7;

		use_pages(first, count);
		for (size_t i = 0; i <= first + count; i++)
			expect_eq(is_cached(buffer + i * page, page),
				  i >= first && i < first + count);
		expect_ok(pindown_flush(cache));
	}
}

TEST(overlaps_coexist_and_never_merge, CACHING)
{
	buffer = map_buffer(10 * page);
	open_cache(REAL_PINS);
	expect(!use_pages(0, 5));
	expect(!use_pages(3, 5));
	expect(!use_pages(8, 2));
	expect_eq(pins->total_bytes, 12 * page);
	expect(use_pages(0, 5) && use_pages(3, 5) && use_pages(3, 2) && use_pages(4, 2));
	expect(!is_cached(buffer + 2 * page, 4 * page));
	expect(!is_cached(buffer + 7 * page, 2 * page));
}

TEST(long_region_is_found_behind_short_ones, CACHING)
{
	buffer = map_buffer(16 * page);
	open_cache(REAL_PINS);
	for (size_t i = 0; i < 16; i++)
		release(acquire_for(buffer + i * page, page, PINDOWN_REMOTE_READ));
	expect(!use_pages(0, 16));
	for (size_t i = 0; i < 15; i++)
		expect(use_pages(i, 2));
}

TEST(change_retires_the_regions_that_it_touches, CACHING)
{
	buffer = map_buffer(8 * page);
	options.merge = PINDOWN_MERGE_OFF;
	open_cache(REAL_PINS);
	for (size_t first = 0; first < 6; first++)
		use_pages(first, 3);
	replace(buffer + 3 * page, page);
	for (size_t first = 0; first < 6; first++)
		expect_eq(use_pages(first, 3), first == 0 || first > 3);
	expect_eq(stats().invalidations, 3);
	expect_eq(pins->deregs, 3);
}

TEST(new_region_supersedes_those_inside_it, CACHING)
{
	const struct pindown_region *held;

	buffer = map_buffer(8 * page);
	open_cache(REAL_PINS);
	use_pages(1, 1);
	held = acquire(buffer + 3 * page, page);
	use_pages(5, 3);
	expect(!use_pages(1, 5));
	expect_eq(stats().superseded, 2);
	expect_eq(pins_live(pins), 3);
	expect(!pin_is_stale(pins, held->handle, buffer + 3 * page, page));
	expect_eq(pindown_validate(cache, held), -ESTALE);
	release(held);
	expect_eq(pins_live(pins), 2);
	expect(use_pages(1, 1) && use_pages(3, 1) && use_pages(5, 3));
}

TEST(sliding_window_registers_what_it_asks_for, ALL_MONITORS)
{
	const size_t steps = 64;

	buffer = map_untouched(MIB + steps * 64 * KIB);
	options.max_bytes = PINDOWN_UNLIMITED;
	options.merge = PINDOWN_MERGE_OFF;
	open_cache(COUNTED_PINS);
	for (size_t i = 0; i < steps; i++)
		expect(!use(buffer + i * 64 * KIB, MIB));
	expect_eq(pins->total_bytes, steps * MIB);
	for (size_t i = 0; i < steps; i++)
		expect_eq(use(buffer + i * 64 * KIB, MIB), caching());
}

TEST(small_requests_share_their_page, CACHING)
{
	buffer = map_buffer(4 * page);
	open_cache(REAL_PINS);
	for (size_t at = 0; at < 4 * page; at += 8)
		release(acquire(buffer + at, 4));
	expect_eq(pins->regs, 4);
	expect_eq(pins->total_bytes, 4 * page);
}

TEST(buffer_may_span_mappings, ALL_MONITORS)
{
	buffer = map_buffer(4 * page);
	expect_eq(madvise(buffer + 2 * page, 2 * page, MADV_DONTDUMP), 0);
	open_cache(REAL_PINS);
	for (size_t i = 0; i < 4; i++) {
		warm(buffer, 4 * page);
		replace(buffer + (3 - i) * page, page);
		expect(!use_pages(0, 4));
	}
}

static void cache_first_page(struct pindown_region *region)
{
	if (region->length > page)
		warm(region->addr, page);
}

TEST(region_cached_during_a_larger_miss_is_superseded, CACHING)
{
	buffer = map_buffer(2 * page);
	open_cache(REAL_PINS);
	pins->after_reg = cache_first_page;
	warm(buffer, 2 * page);
	expect_eq(stats().superseded, 1);
	expect_eq(pins_live(pins), 1);
}

static _Atomic size_t searches;

void test_point_searching_watches(void)
{
	searches++;
}

/* Each search passes all the regions that overlap, so one for each victim would be quadratic. */
TEST(one_search_finds_all_that_are_superseded, CACHING)
{
	const struct pindown_region *parked, *held;

	buffer = map_untouched(100 * page);
	options.merge = PINDOWN_MERGE_OFF;
	open_cache(COUNTED_PINS);
	parked = acquire(buffer, page);
	expect_eq(pindown_evict(cache), -ENOENT);
	held = acquire(buffer + page, page);
	for (size_t i = 2; i < 50; i++) {
		use_pages(i, 1);
		release(acquire_for(buffer + i * page, 50 * page, 1U << 16));
	}
	searches = 0;
	expect(!use_pages(0, 100));
	expect_eq(searches, 1);
	expect_eq(stats().superseded, 50);
	expect_eq(pindown_validate(cache, parked) + pindown_validate(cache, held), -2 * ESTALE);
	release(parked);
	release(held);
	expect_eq(pins_live(pins), 48 + 1);
}
