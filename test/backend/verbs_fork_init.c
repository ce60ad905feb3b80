/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* After ibv_fork_init(), libibverbs calls madvise() on each range before it registers it. */

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "verbs.h"

#define HUGE_PAGE (2 * MIB)

static const enum pindown_monitor monitors[] = {
	PINDOWN_MONITOR_KERNEL,
	PINDOWN_MONITOR_UFFD,
	PINDOWN_MONITOR_ANNOUNCED,
	PINDOWN_MONITOR_NONE,
};

static struct ibv_pd *open_fork_safe_domain(void)
{
	struct ibv_pd *pd;

	/* Or a recent libibverbs would see that the kernel copies pinned pages, and do nothing. */
	assert_ok(setenv("RDMAV_USE_MADVISE", "1", 1));
	assert_ok(ibv_fork_init());
	pd = open_domain();
	ck_assert_ptr_nonnull(pd);
	return pd;
}

static char *map_huge(size_t length)
{
	char *addr = mmap(NULL, length, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);

	ck_assert_ptr_ne(addr, MAP_FAILED);
	return addr;
}

static void register_inside_huge_page(struct ibv_pd *pd, enum pindown_monitor monitor)
{
	char *mapping = map_huge(2 * HUGE_PAGE), *second = mapping + HUGE_PAGE;
	struct pindown_options options = hoarding();
	const struct pindown_region *region;
	struct pindown_cache *cache;

	options.monitor = monitor;
	assert_ok(pindown_verbs_open(pd, &options, &cache));
	region = acquire(cache, second + 12 * KIB, 4 * KIB, PINDOWN_REMOTE_WRITE);
	ck_assert_ptr_eq(pindown_verbs_mr(region)->addr, second);
	ck_assert_uint_eq(pindown_verbs_mr(region)->length, HUGE_PAGE);
	pindown_release(cache, region);

	use(cache, second + MIB, 4 * KIB);
	ck_assert_uint_eq(stats_of(cache).hits, monitor != PINDOWN_MONITOR_NONE);
	assert_ok(pindown_close(cache));
}

START_TEST(part_of_a_huge_page_registers)
{
	struct ibv_pd *pd;

	assert_ok(unsetenv("RDMAV_HUGEPAGES_SAFE"));
	pd = open_fork_safe_domain();
	register_inside_huge_page(pd, monitors[_i]);

	/* The control: without the cache's rounding, this very request fails. */
	ck_assert_ptr_null(ibv_reg_mr(pd, map_huge(HUGE_PAGE) + 12 * KIB, 4 * KIB, 0));
	ck_assert_int_eq(errno, EINVAL);
}
END_TEST

START_TEST(part_of_a_huge_page_registers_with_hugepages_safe)
{
	assert_ok(setenv("RDMAV_HUGEPAGES_SAFE", "1", 1));
	register_inside_huge_page(open_fork_safe_domain(), monitors[_i]);
}
END_TEST

/* The madvise() splits the mapping, and a huge page with it. That may cost a miss, but not always.
 */
START_TEST(part_of_a_mapping_comes_to_hit)
{
	struct pindown_options options = hoarding();
	struct pindown_cache *cache;
	char *mapping =
		mmap(NULL, 8 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(mapping, MAP_FAILED);
	madvise(mapping, 8 * MIB, MADV_HUGEPAGE);
	memset(mapping, 1, 8 * MIB);
	options.monitor = monitors[_i];
	assert_ok(pindown_verbs_open(open_fork_safe_domain(), &options, &cache));
	for (int i = 0; i < 10; i++)
		use(cache, mapping + 3 * MIB + 64 * KIB, 256 * KIB);
	ck_assert_uint_le(stats_of(cache).misses, 2);
	assert_ok(pindown_close(cache));
}
END_TEST

START_TEST(an_unmapped_address_evicts_nothing)
{
	struct pindown_options options = hoarding();
	const struct pindown_region *region;
	struct pindown_cache *cache;
	char *buffer = map(3 * PAGE);

	assert_ok(pindown_verbs_open(open_fork_safe_domain(), &options, &cache));
	use(cache, buffer, 1);
	assert_ok(munmap(buffer + 2 * PAGE, PAGE));
	ck_assert_int_eq(pindown_acquire(cache, buffer + PAGE, 2 * PAGE, 0, &region), -EFAULT);
	ck_assert_uint_eq(stats_of(cache).regions, 1);
	assert_ok(pindown_close(cache));
}
END_TEST

void add_fork_init_tests(TCase *tests)
{
	tcase_add_loop_test(tests, part_of_a_huge_page_registers, 0, COUNT(monitors));
	tcase_add_loop_test(tests, part_of_a_huge_page_registers_with_hugepages_safe, 0,
			    COUNT(monitors));
	/* The two monitors that watch. */
	tcase_add_loop_test(tests, part_of_a_mapping_comes_to_hit, 0, 2);
	tcase_add_test(tests, an_unmapped_address_evicts_nothing);
}
