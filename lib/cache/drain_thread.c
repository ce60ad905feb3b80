/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Draining between the program's calls. */
#include <string.h>
#include <utlist.h>

#include "cache/siblings.h"
#include "options/cpus.h"
#include "os/file.h"

/* Under drain=auto. While unmaps keep coming, the thread goes by this clock and not by events. */
#define PERIOD_NS 20000000

/* Enough for a dereg() that is meant for any thread. */
#define AUTO_STACK_SIZE (256 << 10)

/* What a drain thread can be asked. */
enum { STOP = 1, UNPIN_IDLE = 2 };

/*
 * A fork must not catch a drain thread inside dereg(): the child would inherit the backend's locks,
 * taken. Each side counts itself before it looks at the other.
 */
static _Atomic unsigned int forking_threads, draining_threads;

static void ask(struct pindown_cache *cache, uint32_t request)
{
	cache->drainer.requests |= request;
	futex_wake_all(&cache->drainer.requests);
	eventfd_set(descriptor_fd(cache->drainer.eventfd));
}

static bool is_asked(const struct pindown_cache *cache, uint32_t request)
{
	return cache->drainer.requests & request;
}

/* Asks each drain thread, if the request is not 0. Says whether one has yet to unpin. */
static bool ask_all(uint32_t request)
{
	struct siblings *siblings = siblings_get();
	struct pindown_cache *cache;
	bool is_due = false;

	if (!siblings)
		return false;
	pthread_mutex_lock(&siblings->lock);
	DL_FOREACH(siblings->caches, cache) {
		if (request && cache->drainer.is_running &&
		    descriptor_fd(cache->drainer.eventfd) >= 0)
			ask(cache, request);
		is_due |= cache->drainer.is_running && is_asked(cache, UNPIN_IDLE);
	}
	pthread_mutex_unlock(&siblings->lock);
	return is_due;
}

/*
 * The kernel gives a child a copy of each pinned page, so idle regions go first. The program's own
 * handlers have run, and may hold a lock that dereg() needs. That is why the drain threads do the
 * work, and why the wait for them is bounded.
 */
static void before_fork(void)
{
	struct timespec deadline = deadline_after(DEREG_WAIT_NS);

	for (bool is_due = ask_all(UNPIN_IDLE); is_due && !deadline_has_passed(&deadline);
	     is_due = ask_all(0))
		thread_nap();
	forking_threads++;
	while (draining_threads && !deadline_has_passed(&deadline))
		thread_nap();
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
		thread_nap();
	}
	drain_now(cache);
	/* Still counted as draining, so the fork that asked goes on waiting. */
	if (atomic_fetch_and(&cache->drainer.requests, ~UNPIN_IDLE) & UNPIN_IDLE) {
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
		struct timespec deadline = deadline_after(PERIOD_NS);

		drains = cache->drains;
		futex_wait_until(&cache->drainer.requests, 0, &deadline);
		drain_between_forks(cache);
	} while (cache->drains != drains && !is_asked(cache, STOP));
}

/* It ends early if the program closes our descriptors, once it has drained for the last time. */
static void *drain_in_background(void *argument)
{
	struct pindown_cache *cache = argument;
	bool is_auto = cache->options.drain == PINDOWN_DRAIN_AUTO;
	int fd;

	while (!is_asked(cache, STOP) && !cache->monitor.is_broken && !pindown_get_fd(cache, &fd)) {
		int ready;

		cache->drainer.is_polling = is_auto;
		ready = file_wait(fd, descriptor_fd(cache->drainer.eventfd));
		cache->drainer.is_polling = false;
		if (ready & SECOND_IS_READY)
			eventfd_clear(descriptor_fd(cache->drainer.eventfd));
		if (is_auto && ready)
			drain_periodically(cache);
		else
			drain_between_forks(cache);
	}
	drain_between_forks(cache);
	cache->drainer.is_running = false;
	return NULL;
}

int drain_thread_start(struct pindown_cache *cache)
{
	bool is_auto = cache->options.drain == PINDOWN_DRAIN_AUTO;
	struct error_text error;
	int fd, err;

	if (cache->options.drain == PINDOWN_DRAIN_CALL || !cache_may_deregister(cache, NULL) ||
	    (is_auto && !(cache->monitor.flags & MONITOR_WATCHES)))
		return 0;
	cache->drainer.thread = (struct thread){ .name = "pindown-drain",
						 .run = drain_in_background,
						 .argument = cache,
						 .stack_size = is_auto ? AUTO_STACK_SIZE : 0 };
	err = pindown_get_fd(cache, &fd);
	if (!err)
		err = descriptor_open_eventfd(&cache->drainer.eventfd);
	cache->drainer.is_running = true;
	if (!err)
		err = thread_start(&cache->drainer.thread);
	if (err)
		err = error_describe(&error, err, "%s", strerror(-err));
	else
		err = cpus_apply(&cache->options, &cache->drainer.thread, &error);
	if (!err)
		return 0;
	drain_thread_stop(cache);
	cache->drainer.is_running = false;
	log_at(&cache->options, is_auto ? PINDOWN_LOG_WARNING : PINDOWN_LOG_ERROR,
	       "cannot start the drain thread: %s", error.text);
	return is_auto ? 0 : err;
}

void drain_thread_stop(struct pindown_cache *cache)
{
	if (!cache->drainer.eventfd)
		return;
	ask(cache, STOP);
	thread_join(&cache->drainer.thread);
	descriptor_close(&cache->drainer.eventfd);
}
