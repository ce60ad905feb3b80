/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The verbs backend over a stand-in for libibverbs: the flags it passes, and rare devices' errors.
 */

#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdlib.h>

#include <pindown/verbs.h>

#include "common.h"

static struct ibv_pd domain;

static struct {
	int regions, capacity;
	int error; /* once it is full */
	unsigned int last_access;
} device = { .capacity = 2 };

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	struct ibv_mr *mr;

	ck_assert_ptr_eq(pd, &domain);
	ck_assert_uint_eq(iova, (uintptr_t)addr);
	if (device.regions == device.capacity) {
		errno = device.error;
		return NULL;
	}
	mr = malloc(sizeof(*mr));
	ck_assert_ptr_nonnull(mr);
	*mr = (struct ibv_mr){ .addr = addr, .length = length, .lkey = 11, .rkey = 22 };
	device.regions++;
	device.last_access = access;
	return mr;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	device.regions--;
	free(mr);
	return 0;
}

struct pindown_cache *open_cache(const struct pindown_options *options)
{
	struct pindown_cache *cache = NULL;

	assert_ok(pindown_verbs_open(&domain, options, &cache));
	return cache;
}

static struct pindown_cache *open_full(int error)
{
	struct pindown_options options = hoarding();
	struct pindown_cache *cache = open_cache(&options);

	device.error = error;
	for (int i = 0; i < device.capacity; i++)
		use(cache, map(PAGE), 1);
	return cache;
}

START_TEST(rights_and_relaxed_ordering_reach_verbs)
{
	struct pindown_options options = hoarding();
	struct pindown_cache *cache = open_cache(&options);
	const struct pindown_region *region;
	char *buffer = map(PAGE);

	region = acquire(cache, buffer, 1, PINDOWN_REMOTE_WRITE | PINDOWN_VERBS_RELAXED_ORDERING);
	ck_assert_uint_eq(device.last_access, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE |
						      IBV_ACCESS_RELAXED_ORDERING);
	ck_assert_uint_eq(pindown_verbs_lkey(region), 11);
	ck_assert_uint_eq(pindown_verbs_rkey(region), 22);
	pindown_release(cache, region);

	ck_assert_int_eq(pindown_acquire(cache, buffer, 1, 1 << 21, &region), -EINVAL);
	/* A caller who needs order must not get the relaxed region. */
	use(cache, buffer, 1);
	ck_assert_uint_eq(device.last_access, IBV_ACCESS_LOCAL_WRITE);
	assert_ok(pindown_close(cache));
	ck_assert_int_eq(device.regions, 0);
}
END_TEST

static const int shortages[] = { ENOMEM, EAGAIN, ENOSPC };

START_TEST(a_shortage_evicts_and_retries)
{
	struct pindown_cache *cache = open_full(shortages[_i]);

	use(cache, map(PAGE), 1);
	ck_assert_uint_eq(stats_of(cache).evictions, 1);
	assert_ok(pindown_close(cache));
}
END_TEST

static const int refusals[] = { EINVAL, EFAULT, EPERM, EOPNOTSUPP, EIO, 0 };

START_TEST(a_refusal_reaches_the_caller_and_evicts_nothing)
{
	struct pindown_cache *cache = open_full(refusals[_i]);
	const struct pindown_region *region;

	ck_assert_int_eq(pindown_acquire(cache, map(PAGE), 1, 0, &region),
			 refusals[_i] ? -refusals[_i] : -EIO);
	ck_assert_uint_eq(stats_of(cache).evictions, 0);
	assert_ok(pindown_close(cache));
}
END_TEST

static void *acquire_while_cancelled(void *cache)
{
	static char buffer[64];
	const struct pindown_region *region;

	pthread_cancel(pthread_self());
	if (!pindown_acquire(cache, buffer, 1, 0, &region))
		pindown_release(cache, region);
	return NULL;
}

START_TEST(a_pending_cancel_waits_for_the_acquire)
{
	struct pindown_cache *cache = open_full(ENOMEM);
	pthread_t thread;
	void *result;

	assert_ok(pthread_create(&thread, NULL, acquire_while_cancelled, cache));
	assert_ok(pthread_join(thread, &result));
	ck_assert_ptr_ne(result, PTHREAD_CANCELED);
	assert_ok(pindown_close(cache));
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
	struct pindown_backend backend;
	struct pindown_cache *cache;

	ck_assert_int_eq(pindown_verbs_open(NULL, NULL, &cache), -EINVAL);
	ck_assert_int_eq(pindown_verbs_backend(&domain, NULL, sizeof(backend)), -EINVAL);
	ck_assert_int_eq(pindown_verbs_backend(&domain, &backend, sizeof(size_t)), -EINVAL);
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("verbs_mock");
	TCase *tests = new_case(suite, "verbs_mock");

	tcase_add_test(tests, rights_and_relaxed_ordering_reach_verbs);
	tcase_add_loop_test(tests, a_shortage_evicts_and_retries, 0, COUNT(shortages));
	tcase_add_loop_test(tests, a_refusal_reaches_the_caller_and_evicts_nothing, 0,
			    COUNT(refusals));
	tcase_add_test(tests, a_pending_cancel_waits_for_the_acquire);
	tcase_add_test(tests, bad_arguments_are_refused);
	return run_suite(suite);
}
