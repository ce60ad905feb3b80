/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Threads that are cancelled, interrupted or outrun in the middle of a call hold nobody up. */

#include <signal.h>
#include <sys/resource.h>

#include "cache/cache.h"
#include "suite.h"

/* More than the reader can keep apart while it waits for a lock. */
#define DISCARDS 100

static char *buffer;
static size_t refusals;

static void *use_one_page(void *unused)
{
	use(buffer, page);
	return unused;
}

static int refuse_large_while_another_thread_misses(struct pindown_region *region)
{
	if (region->length == page)
		return 0;
	expect_le(++refusals, 10000);
	finish_thread(start_thread(use_one_page, NULL));
	return -ENOMEM;
}

TEST(refusal_ends_although_there_is_always_more_to_evict, CACHING)
{
	const struct pindown_region *region;

	buffer = map_buffer(4 * page);
	open_cache(COUNTED_PINS);
	pins->before_reg = refuse_large_while_another_thread_misses;
	expect_eq(pindown_acquire(cache, buffer + page, 2 * page, 0, &region), -ENOMEM);
	expect_gt(stats().evictions, 1);
}

static void *be_refused(void *unused)
{
	const struct pindown_region *region;

	expect_eq(pindown_acquire(cache, buffer, page, 0, &region), -EPERM);
	return unused;
}

static int outlast_the_waiters(struct pindown_region *region)
{
	static atomic_bool has_begun;
	pthread_t waiters[8];

	(void)region;
	if (atomic_exchange(&has_begun, true)) {
		/* The waiters are not to share a registration of their own. */
		return -EPERM;
	}
	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++)
		waiters[i] = start_thread(be_refused, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++)
		finish_thread(waiters[i]);
	return 0;
}

TEST(one_slow_miss_counts_as_one_timeout, CACHING)
{
	buffer = map_buffer(page);
	open_cache(COUNTED_PINS);
	pins->before_reg = outlast_the_waiters;
	use(buffer, page);
	expect_eq(cache->pending.backoff.order, MISS_WAIT_BACKOFF.first);
}

static void *use_a_cache_while_cancelled(void *has_finished)
{
	const struct pindown_region *region;
	struct pindown_cache *own;

	expect_ok(pthread_cancel(pthread_self()));
	expect_ok(pindown_open(&pins->backend, &options, &own));
	for (int i = 0; i < 2; i++) {
		expect_ok(pindown_acquire(own, buffer, page, 0, &region));
		pindown_release(own, region);
		pindown_invalidate(own, buffer, page);
		expect_ok(pindown_progress(own));
	}
	expect_ok(pindown_close(own));
	*(bool *)has_finished = true;
	pthread_testcancel();
	return NULL;
}

TEST(no_call_is_a_cancellation_point, ALL_MONITORS | UNINSTRUMENTED)
{
	bool has_finished = false;
	void *result;

	buffer = map_buffer(page);
	/* With no other cache, the thread also starts and joins the reader. */
	pins = pins_open(COUNTED_PINS);
	expect_ok(pthread_join(start_thread(use_a_cache_while_cancelled, &has_finished), &result));
	expect_eq(result, PTHREAD_CANCELED);
	expect(has_finished);
	pins_close(pins);
}

static void discard_each_page(int signal)
{
	(void)signal;
	for (size_t i = 0; i < DISCARDS; i++)
		expect_sys(madvise(buffer + i * page, page, MADV_DONTNEED));
}

TEST(signal_handler_discards_while_its_thread_has_the_monitor_locked, UFFD)
{
	struct sigaction action = { .sa_handler = discard_each_page };

	buffer = map_buffer(DISCARDS * page);
	open_cache(REAL_PINS);
	warm_pages(buffer, DISCARDS);
	expect_sys(sigaction(SIGUSR1, &action, NULL));

	pthread_mutex_lock(&cache->watcher.monitor.lock);
	expect_ok(raise(SIGUSR1));
	pthread_mutex_unlock(&cache->watcher.monitor.lock);
	expect_fresh_pages(buffer, DISCARDS);
}

static pthread_mutex_t application_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_forking;

static void lock_for_fork(void)
{
	is_forking = true;
	pthread_mutex_lock(&application_lock);
}

static void unlock_after_fork(void)
{
	pthread_mutex_unlock(&application_lock);
	is_forking = false;
}

/* As early as a program can, and so before its first call to the library. */
static __attribute__((constructor)) void install_handlers_of_application(void)
{
	pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);
}

static void do_nothing(void)
{
}

static void *fork_once(void *unused)
{
	in_child(do_nothing);
	return unused;
}

TEST(close_under_a_lock_that_a_fork_handler_waits_for, ALL_MONITORS | UNINSTRUMENTED)
{
	pthread_t thread;

	open_cache(COUNTED_PINS);
	pthread_mutex_lock(&application_lock);
	thread = start_thread(fork_once, NULL);
	await(is_forking);
	close_cache();
	pthread_mutex_unlock(&application_lock);
	finish_thread(thread);
}

TEST(unmaps_return_when_the_descriptor_limit_forbids_polling, UFFD | UNINSTRUMENTED)
{
	struct rlimit before;

	buffer = map_buffer(3 * page);
	open_cache(REAL_PINS);
	warm_pages(buffer, 3);
	expect_sys(getrlimit(RLIMIT_NOFILE, &before));
	expect_sys(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, before.rlim_max }));
	for (size_t i = 0; i < 3; i++)
		replace(buffer + i * page, page);
	expect_sys(setrlimit(RLIMIT_NOFILE, &before));
	expect_fresh_pages(buffer, 3);
}
