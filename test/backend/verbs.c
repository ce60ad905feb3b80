/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The verbs backend over Soft-RoCE. It changes the system's cgroups, so it runs in the guest alone.
 */

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "verbs.h"

#define CGROUP "/sys/fs/cgroup/verbs"

struct ibv_pd *open_domain(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	if (!devices)
		return NULL;
	if (devices[0] && !strcmp(ibv_get_device_name(devices[0]), "rxe0"))
		context = ibv_open_device(devices[0]);
	ibv_free_device_list(devices);
	return context ? ibv_alloc_pd(context) : NULL;
}

struct pindown_cache *open_cache(const struct pindown_options *options)
{
	struct pindown_cache *cache = NULL;

	expect_ok(pindown_verbs_open(open_domain(), options, &cache));
	return cache;
}

TEST(a_region_is_a_memory_region_of_the_domain, ONCE | IN_GUEST)
{
	const unsigned int access =
		PINDOWN_REMOTE_WRITE | PINDOWN_REMOTE_ATOMIC | PINDOWN_VERBS_RELAXED_ORDERING;
	struct ibv_pd *pd = open_domain();
	const struct pindown_region *region;
	struct pindown_cache *cache;
	char *buffer = map(2 * PAGE);
	struct ibv_mr *mr;

	expect_ok(pindown_verbs_open(pd, NULL, &cache));
	memset(buffer, 1, 2 * PAGE);
	region = acquire(cache, buffer + PAGE - 1, 2, access);
	mr = pindown_verbs_mr(region);
	expect_eq(mr->pd, pd);
	expect_eq(mr->addr, buffer);
	expect_eq(mr->length, 2 * PAGE);
	expect_eq(pindown_verbs_lkey(region), mr->lkey);
	expect_eq(pindown_verbs_rkey(region), mr->rkey);
	pindown_release(cache, region);
	pindown_release(cache, acquire(cache, buffer, 1, access));
	expect_eq(stats_of(cache).hits, 1);

	/* A domain can go only when its last memory region has. */
	expect_eq(ibv_dealloc_pd(pd), EBUSY);
	expect_ok(pindown_close(cache));
	expect_ok(ibv_dealloc_pd(pd));
}

TEST(the_device_may_be_closed_under_an_open_cache, ONCE | IN_GUEST)
{
	struct pindown_options options = hoarding();
	struct pindown_cache *cache, *sibling;
	const struct pindown_region *region;
	char *buffer = map(MIB);
	struct ibv_pd *pd;

	become_ordinary_user(2 * MIB);
	pd = open_domain();
	expect_ok(pindown_verbs_open(pd, NULL, &cache));
	use(cache, buffer, MIB);
	expect_ok(ibv_close_device(pd->context));
	expect_sys(munmap(buffer, MIB));

	/* Its second request finds no room, and looks for some in the other caches. */
	sibling = open_cache(&options);
	acquire(sibling, map(MIB), MIB, 0);
	expect_eq(pindown_acquire(sibling, map(2 * MIB), 3 * MIB / 2, 0, &region), -ENOMEM);
	expect_eq(stats_of(cache).regions, 1);
}

TEST(read_only_memory_registers_for_reading_alone, ONCE | IN_GUEST)
{
	static const char literal[] = "read only";
	struct pindown_cache *cache = open_cache(NULL);
	const struct pindown_region *region;

	expect_eq(pindown_acquire(cache, literal, sizeof(literal), PINDOWN_LOCAL_WRITE, &region),
		  -EFAULT);
	expect_ok(pindown_acquire(cache, literal, sizeof(literal), PINDOWN_REMOTE_READ, &region));
	pindown_release(cache, region);
	expect_ok(pindown_close(cache));
}

TEST(a_lock_limit_of_zero_is_explained, ONCE | IN_GUEST)
{
	struct pindown_options options;
	const struct pindown_region *region;
	struct pindown_cache *cache;

	become_ordinary_user(0);
	options = hoarding();
	cache = open_cache(&options);
	expect_eq(pindown_acquire(cache, map(PAGE), 1, 0, &region), -ENOMEM);
	expect_that(strstr(logged(), "ulimit -l"), "the log has: %s", logged());
	expect_ok(pindown_close(cache));
}

TEST(the_rdma_cgroups_limit_evicts_and_retries, ONCE | IN_GUEST)
{
	struct pindown_options options = hoarding();
	char *buffer = map(10 * PAGE);
	struct pindown_cache *cache;
	struct ibv_pd *pd;

	/* Room for the domain and four memory regions. */
	write_file("/sys/fs/cgroup/cgroup.subtree_control", "+rdma");
	expect(!mkdir(CGROUP, 0755) || errno == EEXIST);
	write_file(CGROUP "/rdma.max", "rxe0 hca_object=5");
	write_file(CGROUP "/cgroup.procs", "0");

	pd = open_domain();
	expect_ok(pindown_verbs_open(pd, &options, &cache));
	for (int i = 0; i < 10; i++)
		use(cache, buffer + i * PAGE, 1);
	expect_ge(stats_of(cache).evictions, 6);
	expect_eq(ibv_reg_mr(pd, buffer, PAGE, 0), NULL);
	expect_eq(errno, EAGAIN);
	expect_ok(pindown_close(cache));
}
