/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <string.h>

#include "cache/drain.h"
#include "options/cpus.h"

/* What a drain thread can be asked. */
enum { STOP = 1, UNPIN_IDLE = 2 };

/*
 * A fork must not catch a drain thread inside dereg(): the child would inherit the backend's locks,
 * taken. Each side counts itself before it looks at the other.
 */
static _Atomic unsigned int forking_threads, draining_threads;

static void ask(struct pindown_cache *cache, uint32_t request)
{
	cache->drain_thread.requests |= request;
	futex_wake_all(&cache->drain_thread.requests);
	eventfd_set(descriptor_fd(cache->drain_thread.eventfd));
}

static bool is_asked(const struct pindown_cache *cache, uint32_t request)
{
	return cache->drain_thread.requests & request;
}

static bool ask_to_unpin(struct pindown_cache *cache, void *unused)
{
	(void)unused;
	if (cache->drain_thread.is_running && descriptor_fd(cache->drain_thread.eventfd) >= 0)
		ask(cache, UNPIN_IDLE);
	return false;
}

static bool has_yet_to_unpin(struct pindown_cache *cache, void *unused)
{
	(void)unused;
	return cache->drain_thread.is_running && is_asked(cache, UNPIN_IDLE);
}

/*
 * The kernel gives a child a copy of each pinned page, so idle regions go first. The program's own
 * handlers have run, and may hold a lock that dereg() needs. That is why the drain threads do the
 * work, why the wait for them is bounded, and why they are not asked again once it has run out.
 */
static void before_fork(void)
{
	static atomic_bool has_waited_in_vain;
	struct wait wait = { .limit_ns = DEREG_WAIT_NS };
	bool has_run_out = false;

	if (!has_waited_in_vain)
		siblings_visit(NULL, ask_to_unpin, NULL);
	while (siblings_visit(NULL, has_yet_to_unpin, NULL) && wait_pause(&wait))
		continue;
	forking_threads++;
	while (draining_threads && !has_run_out)
		has_run_out = !wait_pause(&wait);
	if (has_run_out)
		has_waited_in_vain = true;
}

static void after_fork_in_parent(void)
{
	forking_threads--;
}

static void after_fork_in_child(void)
{
	forking_threads = 0;
	draining_threads = 0;
}

/* Installed after the descriptor guard's handler, to run before it: a rebuild opens descriptors. */
static __attribute__((constructor(102))) void prepare_for_fork(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* A close does not wait for a fork, which may be waiting for a lock that its caller holds. */
static void drain_between_forks(struct pindown_cache *cache)
{
	for (draining_threads++; forking_threads && !is_asked(cache, STOP); draining_threads++) {
		draining_threads--;
		wait_pause(&(struct wait){ 0 });
	}
	drain_now(cache);
	/* Still counted as draining, so the fork that asked goes on waiting. */
	if (atomic_fetch_and(&cache->drain_thread.requests, ~UNPIN_IDLE) & UNPIN_IDLE) {
		cache_lock(cache);
		evict_set(cache, &cache->host);
		cache_unlock_and_deregister(cache);
	}
	draining_threads--;
}

static void drain_periodically(struct pindown_cache *cache)
{
	uint64_t drains;

	do {
		drains = cache->drain_thread.drains;
		wait_while(&(struct wait){ .limit_ns = DRAIN_PERIOD_NS },
			   &cache->drain_thread.requests, 0);
		drain_between_forks(cache);
	} while (cache->drain_thread.drains != drains && !is_asked(cache, STOP));
}

/* It ends early if the program closes our descriptors, once it has drained for the last time. */
static void *drain_in_background(void *argument)
{
	struct pindown_cache *cache = argument;
	bool is_auto = cache_options(cache)->drain == PINDOWN_DRAIN_AUTO;
	int fd;

	while (!is_asked(cache, STOP) && !cache->watcher.monitor.is_broken &&
	       !pindown_get_fd(cache, &fd)) {
		int ready;

		cache->drain_thread.is_polling = is_auto;
		ready = file_wait(fd, descriptor_fd(cache->drain_thread.eventfd));
		cache->drain_thread.is_polling = false;
		if (ready & SECOND_IS_READY)
			eventfd_clear(descriptor_fd(cache->drain_thread.eventfd));
		if (is_auto && ready)
			drain_periodically(cache);
		else
			drain_between_forks(cache);
	}
	drain_between_forks(cache);
	cache->drain_thread.is_running = false;
	return NULL;
}

int drain_thread_start(struct pindown_cache *cache)
{
	bool is_auto = cache_options(cache)->drain == PINDOWN_DRAIN_AUTO;
	struct error_text error;
	int fd, err;

	if (cache_options(cache)->drain == PINDOWN_DRAIN_CALL ||
	    !cache_may_deregister(cache, NULL) ||
	    (is_auto && !(cache->watcher.monitor.flags & MONITOR_WATCHES)))
		return 0;
	cache->drain_thread.thread =
		(struct thread){ .name = "pindown-drain",
				 .run = drain_in_background,
				 .argument = cache,
				 .stack_size = is_auto ? DRAIN_STACK_SIZE : 0 };
	err = pindown_get_fd(cache, &fd);
	if (!err)
		err = descriptor_open_eventfd(&cache->drain_thread.eventfd);
	cache->drain_thread.is_running = true;
	if (!err)
		err = thread_start(&cache->drain_thread.thread);
	if (err)
		err = error_describe(&error, err, "%s", strerror(-err));
	else
		err = cpus_apply(cache_options(cache), &cache->drain_thread.thread, &error);
	if (!err)
		return 0;
	drain_thread_stop(cache);
	cache->drain_thread.is_running = false;
	log_at(cache_options(cache), is_auto ? PINDOWN_LOG_WARNING : PINDOWN_LOG_ERROR,
	       "cannot start the drain thread: %s", error.text);
	return is_auto ? 0 : err;
}

void drain_thread_stop(struct pindown_cache *cache)
{
	if (!cache->drain_thread.eventfd)
		return;
	ask(cache, STOP);
	thread_join(&cache->drain_thread.thread);
	descriptor_close(&cache->drain_thread.eventfd);
}
