/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Device memory, which is cached by the id that identify() gives. */
#include "cache/cache.h"
#include "suite.h"
#include "support/allocations.h"

/* Regions that one sweep asks about. */
enum { SWEPT = 4 };

static char *allocate_page(size_t index)
{
	return device_allocate(index * page, page, 0);
}

static void reallocate_first_page(void)
{
	device_free(device_area);
	allocate_page(0);
}

static void warm_allocations(size_t count)
{
	for (size_t i = 0; i < count; i++)
		warm(allocate_page(i), page);
}

static void free_allocations(size_t count)
{
	for (size_t i = 0; i < count; i++)
		device_free(device_area + i * page);
}

TEST(it_hits_until_it_is_reallocated, ALL_MONITORS)
{
	const struct pindown_region *old;

	open_device_cache(REAL_PINS);
	warm_allocations(1);
	old = acquire(device_area, page);
	expect_eq(pindown_validate(cache, old), caching() ? 0 : -ESTALE);

	reallocate_first_page();
	expect(pin_is_stale(pins, old->handle, device_area, page));
	expect(!use(device_area, page));
	expect_eq(pindown_validate(cache, old), -ESTALE);
	expect_eq(pindown_close(cache), -EBUSY);
	release(old);

	expect_eq(pins_live(pins), caching());
	expect_eq(stats().device_regions, caching());
	expect_eq(stats().device_bytes, caching() * page);
	expect_eq(stats().device_hits, caching() * 2);
	expect_eq(stats().device_misses, stats().misses);
	expect_eq(stats().device_invalidations, caching());
	expect_eq(stats().regions + stats().bytes, 0);
}

TEST(a_held_region_keeps_the_cache_open, ONCE)
{
	const struct pindown_region *held;

	open_device_cache(COUNTED_PINS);
	held = acquire(allocate_page(0), page);
	expect_eq(pindown_close(cache), -EBUSY);
	device_free(device_area);
	expect_eq(pindown_validate(cache, held), -ESTALE);
	release(held);
}

TEST(its_address_may_become_host_memory_and_back, CACHING)
{
	open_device_cache(REAL_PINS);
	warm_allocations(1);
	device_free(device_area);
	replace(device_area, page);
	expect(!use(device_area, page));
	expect(use(device_area, page));
	expect_eq(stats().regions, 1);

	announce(device_area, page);
	expect(!use(allocate_page(0), page));
	expect_eq(stats().device_regions, 1);
}

TEST(a_hit_asks_once_and_a_host_hit_never, CACHING)
{
	char *host = map_buffer(page), *owned;

	open_device_cache(COUNTED_PINS);
	warm_allocations(1);
	warm(host, page);
	expect_ok(pindown_alloc(cache, page, PINDOWN_LOCAL_WRITE, (void **)&owned));
	identify_calls = 0;
	expect(use(host, page) && use(owned, page) && is_cached(host, page));
	expect_eq(identify_calls, 0);
	expect(use(device_area, page));
	expect_eq(identify_calls, 1);
}

static void expect_unlocked(void)
{
	expect_ok(pthread_mutex_trylock(&cache->watcher.lock));
	pthread_mutex_unlock(&cache->watcher.lock);
}

TEST(identify_runs_with_no_lock_held, ONCE)
{
	const struct pindown_region *held;

	open_device_cache(COUNTED_PINS);
	after_identify = expect_unlocked;
	warm_allocations(2);
	reallocate_first_page();
	held = acquire(device_area, page);
	expect_ok(pindown_validate(cache, held));
	expect_ok(pindown_progress(cache));
	pins->max_regions = 2;
	use(map_buffer(page), page);
	release(held);
	expect_eq(stats().device_evictions, 1);
}

static void reallocate_once(void)
{
	after_identify = NULL;
	reallocate_first_page();
}

TEST(a_reallocation_during_the_miss_is_not_cached, ONCE)
{
	open_device_cache(REAL_PINS);
	allocate_page(0);
	after_identify = reallocate_once;
	expect(!use(device_area, page));
	expect_eq(stats().uncached_raced, 1);
	expect_eq(pins_live(pins), 0);
}

static void free_and_reuse_the_slot(void)
{
	after_identify = NULL;
	expect_ok(pindown_flush(cache));
	warm(allocate_page(1), page);
}

TEST(a_sweep_spares_a_region_that_was_reused_meanwhile, ONCE)
{
	open_device_cache(COUNTED_PINS);
	warm_allocations(1);
	free_allocations(1);
	after_identify = free_and_reuse_the_slot;
	expect_ok(pindown_progress(cache));
	expect(use(device_area + page, page));
}

TEST(a_range_across_two_allocations_is_not_cached, ONCE)
{
	open_device_cache(REAL_PINS);
	warm_allocations(2);
	expect(!use(device_area, 2 * page));
	expect(!use(device_area, 2 * page));
	expect_eq(stats().uncached_device, 2);
}

TEST(allocations_that_share_a_page_share_no_region, ONCE)
{
	char *first, *second;

	open_device_cache(COUNTED_PINS);
	first = device_allocate(0, 512, 0);
	second = device_allocate(512, 512, 0);
	warm(second + 8, 8);
	expect(use(second, 512));
	expect(!use(first, 512));
	device_free(first);
	expect(use(second, 512));
}

static int refuse(struct pindown_region *region)
{
	(void)region;
	return -EFAULT;
}

TEST(refusals_are_counted_by_kind, ONCE)
{
	const struct pindown_region *region;

	open_device_cache(COUNTED_PINS);
	for (size_t kind = PINDOWN_DEVICE_MANAGED; kind <= PINDOWN_DEVICE_IMPORTED; kind++) {
		char *addr = device_allocate(kind * page, page, kind);

		for (size_t i = 0; i < kind; i++)
			expect(!use(addr, page));
	}
	pins->before_reg = refuse;
	expect_eq(pindown_acquire(cache, device_area + page, page, 0, &region), -EFAULT);
	expect_eq(stats().device_managed, 1);
	expect_eq(stats().device_pooled, 2);
	expect_eq(stats().device_mapped, 3);
	expect_eq(stats().device_imported, 4);
	expect_eq(stats().uncached_device, 10);
	expect_eq(pins_live(pins), 0);
}

TEST(it_has_a_byte_limit_of_its_own, ONCE)
{
	char *host = map_buffer(page), *large;

	options.max_bytes = page;
	options.max_device_bytes = 3 * page;
	open_device_cache(COUNTED_PINS);
	warm(host, page);
	warm_allocations(5);
	expect_eq(stats().device_bytes, 3 * page);
	expect_eq(stats().device_evictions, 2);

	large = device_allocate(8 * page, 4 * page, 0);
	expect(!use(large, 4 * page));
	expect_eq(stats().uncached_limit, 1);
	expect_eq(stats().device_bytes, 3 * page);
	expect(use(host, page));
}

TEST(progress_sweeps_a_few_at_a_time, ONCE)
{
	enum { COUNT = 10 * SWEPT };

	open_device_cache(COUNTED_PINS);
	warm_allocations(COUNT);
	free_allocations(COUNT - 1);
	for (size_t i = 0; i <= COUNT / SWEPT; i++) {
		identify_calls = 0;
		expect_ok(pindown_progress(cache));
		expect_le(identify_calls, SWEPT);
	}
	expect_eq(pins_live(pins), 1);
	expect_eq(stats().device_invalidations, COUNT - 1);
}

TEST(misses_sweep_a_few_at_a_time, ONCE)
{
	enum { COUNT = 10 * SWEPT };
	char *host = map_buffer(COUNT * page);

	open_device_cache(COUNTED_PINS);
	warm_allocations(COUNT);
	free_allocations(COUNT);
	for (size_t i = 0; i <= COUNT / SWEPT; i++) {
		identify_calls = 0;
		use(host + i * page, page);
		expect_le(identify_calls, SWEPT + 1);
	}
	expect_eq(stats().device_regions, 0);
}

TEST(sweeping_keeps_ahead_of_the_misses, ONCE)
{
	enum { LIVE = 30 };

	open_device_cache(COUNTED_PINS);
	warm_allocations(LIVE);
	for (size_t i = LIVE; i < DEVICE_PAGES; i++) {
		use(allocate_page(i), page);
		device_free(device_area + i * page);
		expect_lt(pins_live(pins), 2 * LIVE);
	}
}

/* After the miss's own sweep, so that only a later one can find it. */
static int free_first_page(struct pindown_region *region)
{
	(void)region;
	pins->before_reg = NULL;
	device_free(device_area);
	return 0;
}

TEST(freed_memory_makes_room_before_anything_is_evicted, ONCE)
{
	open_device_cache(COUNTED_PINS);
	warm(map_buffer(page), page);
	warm_allocations(2);
	pins->max_regions = 3;
	pins->before_reg = free_first_page;
	warm(allocate_page(2), page);
	expect_eq(stats().evictions, 0);
	expect_eq(stats().device_invalidations, 1);
}

static int have_room_for_one(struct pindown_region *region)
{
	(void)region;
	return stats().device_regions ? -ENOMEM : 0;
}

TEST(a_full_device_costs_no_host_region, ONCE)
{
	const struct pindown_region *held, *region;
	char *host = map_buffer(page);

	become_ordinary_user(8 * MIB);
	open_device_cache(COUNTED_PINS);
	warm(host, page);
	pins->before_reg = have_room_for_one;
	warm_allocations(2);
	expect(use(host, page));

	held = acquire(device_area, page);
	expect_eq(pindown_acquire(cache, device_area + page, page, 0, &region), -ENOMEM);
	expect_eq(count_logged(PINDOWN_LOG_WARNING, "lock limit"), 0);
	release(held);
}

TEST(it_outlasts_a_rebuild, WATCHING)
{
	enum { COUNT = 32 };
	const struct pindown_region *held;
	char *host = map_buffer(COUNT * page);

	options.queue_depth = options.queue_depth_max = 4;
	open_device_cache(REAL_PINS);
	warm_allocations(2);
	held = acquire(device_area, page);
	warm_pages(host, COUNT);
	replace(host, COUNT * page);
	expect_ok(pindown_progress(cache));
	expect_ge(stats().rebuilds, 1);
	expect_ok(pindown_validate(cache, held));
	release(held);
	expect(use(device_area + page, page));
	reallocate_first_page();
	expect(!use(device_area, page));
}

TEST(evict_takes_it_last_and_flush_takes_it_too, ONCE)
{
	open_device_cache(COUNTED_PINS);
	warm_allocations(3);
	warm(map_buffer(page), page);
	expect_ok(pindown_evict(cache));
	expect_eq(stats().device_regions, 3);
	expect_ok(pindown_evict(cache));
	expect_eq(stats().device_regions, 2);
	expect_ok(pindown_flush(cache));
	expect_eq(pins_live(pins), 0);
}
