/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Several caches in a process, and a second copy of the library that comes and goes. */

#include <dlfcn.h>

#include "suite.h"

/* This program has the library linked in, and exports none of it. */
#define LIBRARY TEST_DIRECTORY "/../lib/.libs/libpindown.so"
#define CALL(name) ((__typeof__(name) *)dlsym(library, #name))

static void *library;

static void load_library(void)
{
	if (access(LIBRARY, R_OK))
		skip_test("shared libraries were not built");
	library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	if (!library)
		fail_test("%s", dlerror());
	expect(CALL(pindown_open) != pindown_open);
}

/* Like use(), in the second copy. */
static bool use_in_copy(struct pindown_cache *copy, char *buffer)
{
	const struct pindown_region *region;
	size_t regs = pins->regs;

	expect_ok(CALL(pindown_acquire)(copy, buffer, page, 0, &region));
	expect(!pin_is_stale(pins, region->handle, buffer, page));
	CALL(pindown_release)(copy, region);
	return pins->regs == regs;
}

TEST(two_caches_watch_one_buffer, ALL_MONITORS)
{
	char *buffer = map_buffer(page);
	struct pindown_cache *caches[2];

	open_cache(REAL_PINS);
	caches[0] = cache;
	expect_ok(pindown_open(&pins->backend, &options, &caches[1]));
	for (size_t i = 0; i < 2; i++) {
		cache = caches[i];
		warm(buffer, page);
	}
	announce(buffer, page);
	cache = caches[0];
	replace(buffer, page);
	for (size_t i = 0; i < 2; i++) {
		cache = caches[i];
		expect(!use(buffer, page));
	}

	expect_ok(pindown_close(caches[0]));
	expect_watched(buffer);
}

TEST(two_copies_are_fresh_or_uncached_with_a_reason, ALL_MONITORS | UNINSTRUMENTED)
{
	char *buffer = map_buffer(page);
	struct pindown_cache *copy;
	struct pindown_stats counts;

	load_library();
	open_cache(REAL_PINS);
	expect_eq(CALL(pindown_open)(&pins->backend, &options, &copy), 0);
	warm(buffer, page);
	use_in_copy(copy, buffer);
	if (caching() && !use_in_copy(copy, buffer)) {
		/* A mapping belongs to one userfaultfd. */
		expect(monitor_is(PINDOWN_MONITOR_UFFD));
		expect_eq(CALL(pindown_get_stats)(copy, &counts, sizeof(counts)), 0);
		expect_eq(counts.uncached_unwatchable, 2);
	}
	if (monitor_is(PINDOWN_MONITOR_ANNOUNCED))
		CALL(pindown_invalidate)(copy, buffer, page);
	replace(buffer, page);
	expect(!use_in_copy(copy, buffer));
	expect(!use(buffer, page));

	/* Closing one copy must not take the other's watches with it. */
	replace(buffer, page);
	warm(buffer, page);
	expect_eq(CALL(pindown_close)(copy), 0);
	replace(buffer, page);
	expect(!use(buffer, page));
}

static void do_nothing(void)
{
}

/* Loads the library, caches a buffer, and unloads. Then unmaps the buffer, and forks. */
static void come_and_go(bool close_first)
{
	char *buffer = map_buffer(page);
	struct pindown_cache *copy;

	load_library();
	expect_ok(CALL(pindown_open)(&pins->backend, &options, &copy));
	use_in_copy(copy, buffer);
	expect_eq(use_in_copy(copy, buffer), caching());
	if (close_first)
		expect_ok(CALL(pindown_close)(copy));
	expect_ok(dlclose(library));
	expect_sys(munmap(buffer, page));
	if (close_first || monitor_is(PINDOWN_MONITOR_ANNOUNCED))
		expect_eq(pins_live(pins), !close_first);
	else
		await(!pins_live(pins));
	in_child(do_nothing);
}

TEST(dlclose_after_close_leaves_nothing, ALL_MONITORS | UNINSTRUMENTED)
{
	size_t descriptors, mappings;

	options.drain = PINDOWN_DRAIN_THREAD;
	pins = pins_open(REAL_PINS);
	descriptors = count_descriptors();
	come_and_go(true);
	mappings = count_mappings();
	for (size_t i = 0; i < 10; i++)
		come_and_go(true);
	expect_eq(count_descriptors(), descriptors);
	await(count_threads() == 1);
	/* Each buffer leaves the two ends of its reservation. */
	expect_le(count_mappings(), mappings + 2 * 10 + 4);
	pins_close(pins);
}

TEST(dlclose_with_a_cache_open_does_not_crash, ALL_MONITORS | UNINSTRUMENTED)
{
	options.drain = PINDOWN_DRAIN_THREAD;
	pins = pins_open(REAL_PINS);
	come_and_go(false);
	expect_eq(pins_live(pins), 0);
}
