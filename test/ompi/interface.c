/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The rcache module interface, called as a BTL calls it. Run it under pindown-run, with the name of
 * one case in CK_RUN_CASE: each case needs the flags that test/lanes/ompi.sh gives it.
 */
#include "interface.h"

#include <sys/mman.h>

#include <opal/memoryhooks/memory.h>
#include <opal/runtime/opal_params.h>
#include <opal/runtime/opal_progress.h>

#include "counter.h"

/* Open MPI 4 and 5 name these differently. */
enum { DEVICE_MEMORY = 0x8, REGISTER_WITH_DEVICE = 0x10 };

static struct registration *find(void *addr, size_t size)
{
	mca_rcache_base_registration_t *reg = (void *)&reg;

	ck_assert_int_eq(btl.rcache->rcache_find(btl.rcache, addr, size, &reg), OPAL_SUCCESS);
	return (struct registration *)reg;
}

START_TEST(registers_whole_pages_once)
{
	struct registration *reg = btl_register(&btl, area + 100, page, 0, 0);

	ck_assert_ptr_eq(reg->base.base, area);
	ck_assert_ptr_eq(reg->base.bound, area + 2 * page - 1);
	ck_assert_int_eq(btl_use(&btl, area + page, 1, 0, 0), reg->serial);
	ck_assert_int_eq(btl_use(&btl, area, 0, 0, 0), reg->serial);
	btl_deregister(&btl, reg);
	ck_assert_int_eq(btl.deregistered, 0);
	ck_assert_int_eq(opal_leave_pinned, 1);
}
END_TEST

START_TEST(gives_each_right_and_no_remote_one_unasked)
{
	int32_t right = 1 << _i;
	struct registration *reg = btl_register(&btl, area, page, 0, right);

	ck_assert_int_eq(reg->base.access_flags | MCA_RCACHE_ACCESS_LOCAL_WRITE,
			 right | MCA_RCACHE_ACCESS_LOCAL_WRITE);
	ck_assert_int_ne(use(0, 0), reg->serial);
	btl_deregister(&btl, reg);
}
END_TEST

static const uint32_t uncached_flags[] = { MCA_RCACHE_FLAGS_CACHE_BYPASS, DEVICE_MEMORY,
					   MCA_RCACHE_FLAGS_CACHE_BYPASS | REGISTER_WITH_DEVICE };

START_TEST(bypass_and_device_memory_are_never_cached)
{
	long host = cached(0, 0);
	struct registration *reg = btl_register(&btl, area, page, uncached_flags[_i], ANY);

	ck_assert_int_ne(reg->serial, host);
	ck_assert_uint_eq(reg->base.flags, uncached_flags[_i]);
	ck_assert_int_gt(use(0, uncached_flags[_i]), reg->serial);
	btl_deregister(&btl, reg);
	ck_assert_int_eq(btl.deregistered, 2);
}
END_TEST

/* A GPU pointer looks like this, and most BTLs pass no flag with it. */
START_TEST(a_reservation_is_never_cached)
{
	long first;

	map(area, page, PROT_NONE);
	first = use(0, 0);
	ck_assert_int_ne(use(0, 0), first);
}
END_TEST

START_TEST(flags_that_change_a_registration_must_match)
{
	static const uint32_t flags[] = { 0,
					  MCA_RCACHE_FLAGS_SO_MEM,
					  REGISTER_WITH_DEVICE,
					  MCA_RCACHE_FLAGS_RESV0,
					  MCA_RCACHE_FLAGS_RESV1,
					  MCA_RCACHE_FLAGS_RESV2,
					  MCA_RCACHE_FLAGS_RESV3 };
	const int count = sizeof(flags) / sizeof(*flags);

	for (int i = 0; i < 2 * count; i++) {
		struct registration *reg = btl_register(&btl, area, page, flags[i % count], ANY);

		ck_assert_uint_eq(reg->base.flags, flags[i % count]);
		btl_deregister(&btl, reg);
	}
	ck_assert_int_eq(btl.registered, count);
}
END_TEST

START_TEST(a_persistent_registration_stays_and_is_found)
{
	struct registration *reg = btl_register(&btl, area, page, MCA_RCACHE_FLAGS_PERSIST, ANY);

	ck_assert(!btl.rcache->rcache_evict(btl.rcache));
	ck_assert_ptr_eq(find(area, page), reg);
	btl_deregister(&btl, reg);
	btl_deregister(&btl, reg);
}
END_TEST

START_TEST(find_holds_and_never_registers)
{
	struct registration *reg;

	ck_assert_ptr_null(find(area, page));
	cached(0, 0);
	ck_assert_ptr_null(find(area, page + 1));
	reg = find(area + 8, 8);
	ck_assert_ptr_nonnull(reg);
	ck_assert(!btl.rcache->rcache_evict(btl.rcache));
	btl_deregister(&btl, reg);
	ck_assert(btl.rcache->rcache_evict(btl.rcache));
	ck_assert_int_eq(btl.registered, 1);
	ck_assert_int_eq(btl.deregistered, 1);
}
END_TEST

START_TEST(invalidating_a_held_range_is_no_error)
{
	struct registration *reg = btl_register(&btl, area, page, 0, ANY);
	long other = cached(1, 0);

	ck_assert_int_eq(btl.rcache->rcache_invalidate_range(btl.rcache, area, page), OPAL_SUCCESS);
	ck_assert_int_ne(use(0, 0), reg->serial);
	ck_assert_int_eq(use(1, 0), other);
	ck_assert_ptr_eq(reg->owner, &btl);
	btl_deregister(&btl, reg);
	ck_assert_int_eq(btl.deregistered, 1);
}
END_TEST

START_TEST(errors_reach_the_btl_as_they_are)
{
	mca_rcache_base_module_t *rcache = btl.rcache;
	mca_rcache_base_registration_t *reg;

	cached(1, 0);
	ck_assert_int_eq(
		rcache->rcache_register(rcache, area, page, MCA_RCACHE_FLAGS_INVALID, ANY, &reg),
		OPAL_ERR_BAD_PARAM);
	btl.error = OPAL_ERR_PERM;
	ck_assert_int_eq(rcache->rcache_register(rcache, area, page, 0, ANY, &reg), OPAL_ERR_PERM);
	ck_assert_ptr_null(reg);
	ck_assert_int_eq(btl.deregistered, 0);
	btl.error = OPAL_ERR_OUT_OF_RESOURCE;
	ck_assert_int_eq(rcache->rcache_register(rcache, area, page, 0, ANY, &reg), btl.error);
	ck_assert_int_eq(btl.deregistered, 1);
}
END_TEST

START_TEST(namesakes_share_evictions_but_no_registrations)
{
	struct device elsewhere = { 0 };
	struct btl namesake, stranger;

	btl_open(&namesake, "fake.0", &device);
	btl_open(&stranger, "fake.1", &elsewhere);
	btl_use(&stranger, area, page, 0, ANY);
	device.limit = 2;
	cached(0, 0);
	cached(1, 0);

	btl_use(&namesake, area, page, 0, ANY);
	ck_assert_int_eq(btl.deregistered, 1);
	ck_assert(btl.rcache->rcache_evict(btl.rcache));
	ck_assert(btl.rcache->rcache_evict(btl.rcache));
	ck_assert(!btl.rcache->rcache_evict(btl.rcache));
	ck_assert_int_eq(device.live, 0);
	ck_assert_int_eq(elsewhere.live, 1);
	btl_close(&namesake);
	btl_close(&stranger);
}
END_TEST

static void refill(void)
{
	ck_assert_int_lt(btl.registered, 100);
	use(0, 0);
}

START_TEST(a_busy_namesake_does_not_prolong_a_refusal)
{
	mca_rcache_base_registration_t *reg;
	struct btl full;

	btl_open(&full, "fake.0", &device);
	full.error = OPAL_ERR_OUT_OF_RESOURCE;
	full.on_refusal = refill;
	ck_assert_int_eq(full.rcache->rcache_register(full.rcache, area, page, 0, ANY, &reg),
			 full.error);
	ck_assert_int_gt(btl.deregistered, 0);
	btl_close(&full);
}
END_TEST

START_TEST(progress_unpins_freed_memory)
{
	cached(0, 0);
	map(area, page, PROT_READ | PROT_WRITE);
	for (int i = 0; i < 64; i++)
		opal_progress();
	ck_assert_int_eq(btl.deregistered, 1);
}
END_TEST

START_TEST(a_registration_may_outlive_its_module)
{
	struct device own = { 0 };
	struct registration *reg;
	struct btl leaky;

	btl_open(&leaky, "leaky", &own);
	reg = btl_register(&leaky, area, page, MCA_RCACHE_FLAGS_CACHE_BYPASS, ANY);
	btl_use(&leaky, area + page, page, 0, ANY);
	btl_close(&leaky);
	ck_assert_int_eq(own.live, 1);
	btl_deregister(&leaky, reg);
	ck_assert_int_eq(own.live, 1);
}
END_TEST

START_TEST(counters_add_up_and_outlive_a_module)
{
	struct counter hits = counter_open("hits"), regions = counter_open("regions");
	struct counter depth = counter_open("queue_depth");
	long long one_depth = counter_read(depth);
	struct btl other;

	btl_open(&other, "fake.1", &device);
	cached(0, 0);
	for (int i = 0; i < 3; i++)
		btl_use(&other, area, page, 0, ANY);
	ck_assert_int_eq(counter_read(hits), 3);
	ck_assert_int_eq(counter_read(regions), 2);
	ck_assert_int_eq(counter_read(depth), one_depth);
	btl_close(&other);
	ck_assert_int_eq(counter_read(hits), 3);
	ck_assert_int_eq(counter_read(regions), 1);
}
END_TEST

START_TEST(the_patcher_is_off)
{
	ck_assert_int_eq(mca_base_framework_open(&opal_memory_base_framework, 0), OPAL_SUCCESS);
	ck_assert_int_eq(opal_mem_hooks_support_level(), 0);
	mca_base_framework_close(&opal_memory_base_framework);
}
END_TEST

/* Nothing is unmapped, so only the hook can have told the cache. */
START_TEST(announcements_are_forwarded)
{
	long serial = cached(0, 0);

	ck_assert_int_ne(opal_mem_hooks_support_level(), 0);
	opal_mem_hooks_release_hook(area, page, true);
	ck_assert_int_ne(use(0, 0), serial);
}
END_TEST

static TCase *add_case(Suite *suite, const char *name)
{
	TCase *tests = tcase_create(name);

	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, registers_whole_pages_once);
	tcase_add_loop_test(tests, gives_each_right_and_no_remote_one_unasked, 0, 4);
	tcase_add_loop_test(tests, bypass_and_device_memory_are_never_cached, 0, 3);
	tcase_add_test(tests, a_reservation_is_never_cached);
	tcase_add_test(tests, flags_that_change_a_registration_must_match);
	tcase_add_test(tests, a_persistent_registration_stays_and_is_found);
	tcase_add_test(tests, find_holds_and_never_registers);
	tcase_add_test(tests, invalidating_a_held_range_is_no_error);
	tcase_add_test(tests, errors_reach_the_btl_as_they_are);
	tcase_add_test(tests, namesakes_share_evictions_but_no_registrations);
	tcase_add_test(tests, a_busy_namesake_does_not_prolong_a_refusal);
	tcase_add_test(tests, a_registration_may_outlive_its_module);
	tcase_add_test(tests, counters_add_up_and_outlive_a_module);
	add_thread_tests(tests);
	suite_add_tcase(suite, tests);
	return tests;
}

int main(int argc, char **argv)
{
	Suite *suite = suite_create("rcache");
	TCase *plain = add_case(suite, "plain"), *patched = add_case(suite, "patched");
	SRunner *runner = srunner_create(suite);
	int provided, failed;

	tcase_add_test(plain, the_patcher_is_off);
	tcase_add_test(plain, progress_unpins_freed_memory);
	tcase_add_test(patched, announcements_are_forwarded);

	/* In this order, the variables are registered before MPI_Init opens the component. */
	MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided);
	MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
	srunner_set_fork_status(runner, CK_NOFORK);
	srunner_run_all(runner, CK_NORMAL);
	failed = srunner_ntests_failed(runner) || !srunner_ntests_run(runner);
	srunner_free(runner);
	MPI_T_finalize();
	MPI_Finalize();
	return failed;
}
