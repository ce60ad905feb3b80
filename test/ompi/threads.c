/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "interface.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <opal/runtime/opal_progress.h>

#include "counter.h"

enum { THREADS = 4, ROUNDS = 2000 };

static atomic_int stale;

static void *churn(void *argument)
{
	char *own = argument;
	long last = 0;

	for (int round = 0; round < ROUNDS; round++) {
		long serial = btl_use(&btl, own, page, 0, ANY);

		stale += serial <= last;
		last = btl_use(&btl, own, page, 0, ANY);
		btl_use(&btl, area, page, 0, ANY);
		if (round % 16 == 0)
			btl.rcache->rcache_evict(btl.rcache);
		madvise(own, page, MADV_DONTNEED);
	}
	return NULL;
}

/* Where the patcher is on, its announcements race with each close. */
TEST(threads_register_while_modules_come_and_go, ONCE)
{
	struct counter hits = counter_open("hits");
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		expect(!pthread_create(&threads[i], NULL, churn, area + (i + 1) * page));
	for (int i = 0; i < 50; i++) {
		struct btl passing;

		btl_open(&passing, "fake.0", &device);
		btl_use(&passing, area, page, 0, ANY);
		btl_close(&passing);
		opal_progress();
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	expect_eq(stale, 0);
	expect_gt(counter_read(hits), 0);
}

static struct btl closing;
static pthread_t closer;
static atomic_bool closed, closed_too_soon;

static void *close_it(void *unused)
{
	btl_close(&closing);
	closed = true;
	return unused;
}

/* On a slow machine this can miss a fault, but never invent one. */
static void close_meanwhile(void)
{
	expect(!pthread_create(&closer, NULL, close_it, NULL));
	usleep(200 * 1000);
	closed_too_soon = closed;
}

/* A walk over the modules, such as a memory hook's, may be about to reach the one that closes. */
TEST(finalize_waits_for_a_walk, ONCE)
{
	struct btl sibling;

	btl_open(&closing, "fake.1", &device);
	btl_open(&sibling, "fake.0", &device);
	btl_use(&sibling, area, page, 0, ANY);
	sibling.on_deregister = close_meanwhile;
	/* Progress is a walk, and deregisters what has changed. */
	sibling.rcache->rcache_invalidate_range(sibling.rcache, area, page);
	for (int i = 0; i < 64; i++)
		opal_progress();
	expect_eq(sibling.deregistered, 1);
	pthread_join(closer, NULL);
	expect(closed && !closed_too_soon);
	btl_close(&sibling);
}
