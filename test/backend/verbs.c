/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The verbs backend over Soft-RoCE. It changes the system's cgroups, so it runs in the guest alone.
 */

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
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

	assert_ok(pindown_verbs_open(open_domain(), options, &cache));
	return cache;
}

void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	ck_assert_msg(fd >= 0 && write(fd, text, strlen(text)) > 0, "%s: %s", path,
		      strerror(errno));
	close(fd);
}

START_TEST(a_region_is_a_memory_region_of_the_domain)
{
	const unsigned int access =
		PINDOWN_REMOTE_WRITE | PINDOWN_REMOTE_ATOMIC | PINDOWN_VERBS_RELAXED_ORDERING;
	struct ibv_pd *pd = open_domain();
	const struct pindown_region *region;
	struct pindown_cache *cache;
	char *buffer = map(2 * PAGE);
	struct ibv_mr *mr;

	assert_ok(pindown_verbs_open(pd, NULL, &cache));
	memset(buffer, 1, 2 * PAGE);
	region = acquire(cache, buffer + PAGE - 1, 2, access);
	mr = pindown_verbs_mr(region);
	ck_assert_ptr_eq(mr->pd, pd);
	ck_assert_ptr_eq(mr->addr, buffer);
	ck_assert_uint_eq(mr->length, 2 * PAGE);
	ck_assert_uint_eq(pindown_verbs_lkey(region), mr->lkey);
	ck_assert_uint_eq(pindown_verbs_rkey(region), mr->rkey);
	pindown_release(cache, region);
	pindown_release(cache, acquire(cache, buffer, 1, access));
	ck_assert_uint_eq(stats_of(cache).hits, 1);

	/* A domain can go only when its last memory region has. */
	ck_assert_int_eq(ibv_dealloc_pd(pd), EBUSY);
	assert_ok(pindown_close(cache));
	assert_ok(ibv_dealloc_pd(pd));
}
END_TEST

START_TEST(read_only_memory_registers_for_reading_alone)
{
	static const char literal[] = "read only";
	struct pindown_cache *cache = open_cache(NULL);
	const struct pindown_region *region;

	ck_assert_int_eq(
		pindown_acquire(cache, literal, sizeof(literal), PINDOWN_LOCAL_WRITE, &region),
		-EFAULT);
	assert_ok(pindown_acquire(cache, literal, sizeof(literal), PINDOWN_REMOTE_READ, &region));
	pindown_release(cache, region);
	assert_ok(pindown_close(cache));
}
END_TEST

START_TEST(a_lock_limit_of_zero_is_explained)
{
	struct pindown_options options;
	const struct pindown_region *region;
	struct pindown_cache *cache;

	become_ordinary_user(0);
	options = hoarding();
	cache = open_cache(&options);
	ck_assert_int_eq(pindown_acquire(cache, map(PAGE), 1, 0, &region), -ENOMEM);
	ck_assert_msg(strstr(logged(), "ulimit -l"), "the log has: %s", logged());
	assert_ok(pindown_close(cache));
}
END_TEST

START_TEST(the_rdma_cgroups_limit_evicts_and_retries)
{
	struct pindown_options options = hoarding();
	char *buffer = map(10 * PAGE);
	struct pindown_cache *cache;
	struct ibv_pd *pd;

	/* Room for the domain and four memory regions. */
	write_file("/sys/fs/cgroup/cgroup.subtree_control", "+rdma");
	ck_assert(!mkdir(CGROUP, 0755) || errno == EEXIST);
	write_file(CGROUP "/rdma.max", "rxe0 hca_object=5");
	write_file(CGROUP "/cgroup.procs", "0");

	pd = open_domain();
	assert_ok(pindown_verbs_open(pd, &options, &cache));
	for (int i = 0; i < 10; i++)
		use(cache, buffer + i * PAGE, 1);
	ck_assert_uint_ge(stats_of(cache).evictions, 6);
	ck_assert_ptr_null(ibv_reg_mr(pd, buffer, PAGE, 0));
	ck_assert_int_eq(errno, EAGAIN);
	assert_ok(pindown_close(cache));
}
END_TEST

int main(int argc, char **argv)
{
	Suite *suite = suite_create("verbs");
	TCase *tests = new_case(suite, "verbs");

	if (argc != 2 || strcmp(argv[1], "--in-guest") != 0) {
		puts("run this through test/lanes/guest-verbs.sh");
		return SKIP;
	}
	tcase_add_test(tests, a_region_is_a_memory_region_of_the_domain);
	tcase_add_test(tests, read_only_memory_registers_for_reading_alone);
	tcase_add_test(tests, a_lock_limit_of_zero_is_explained);
	tcase_add_test(tests, the_rdma_cgroups_limit_evicts_and_retries);
	add_lock_limit_tests(new_case(suite, "limit"));
	add_fork_init_tests(new_case(suite, "fork_init"));
	add_kill_tests(new_case(suite, "kill"));
	return run_suite(suite);
}
