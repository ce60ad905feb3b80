/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Orders of steps that the model shows to be dangerous, and that chance would hardly bring. */

#include <signal.h>

#include "cache/cache.h"
#include "monitor/ops.h"
#include "suite.h"
#include "util/test_points.h"

/* In the order in which they happen. */
static _Atomic enum {
	IDLE,
	SUPERSEDER_REGISTERED,
	PAGE_REPLACED, /* its event is unread */
	HIT_HOLDS_REGION,
	WATCH_HALF_REMOVED,
	HIT_RETURNED,
} stage;

/* The same for the second test. */
static _Atomic enum { UNUSED, AWAITING_EVENT, EVENT_UNREAD, HIT_BEGUN, HIT_ENDED } phase;

static const struct queue_ops *real_queue;
static const struct pindown_region *old_region;
static char *buffer;

void test_point_event_unread(void)
{
	if (stage == SUPERSEDER_REGISTERED) {
		stage = PAGE_REPLACED;
		await(stage >= WATCH_HALF_REMOVED);
	}
	if (phase == AWAITING_EVENT) {
		phase = EVENT_UNREAD;
		await(phase >= HIT_BEGUN);
	}
}

/* The fence comes here, since an event is unread. */
void test_point_fencing(const struct fence *fence, struct range pages)
{
	if (stage == PAGE_REPLACED) {
		stage = HIT_HOLDS_REGION;
		await(fence_ask(fence->fd, pages) != -EAGAIN);
	}
}

static void pause_after_reg(struct pindown_region *region)
{
	if (region->length == page)
		return;
	stage = SUPERSEDER_REGISTERED;
	await(stage >= HIT_HOLDS_REGION);
}

/* Has the cache's lock, so it goes on once the hit has returned or let go of the region. */
static void pause_before_clearing_mark(struct monitor *monitor, struct queue *queue,
				       uint64_t cookie)
{
	if (stage == HIT_HOLDS_REGION) {
		stage = WATCH_HALF_REMOVED;
		await(stage == HIT_RETURNED ||
		      !(region_state(region_of(old_region)) & REGION_HOLDS));
	}
	real_queue->disarm(monitor, queue, cookie);
}

static void *supersede(void *unused)
{
	release(acquire(buffer, 2 * page));
	return unused;
}

static void *replace_first_page(void *unused)
{
	expect(mmap(buffer, page, READ_WRITE, PRIVATE_ANONYMOUS | MAP_FIXED, -1, 0) == buffer);
	return unused;
}

TEST(event_arrives_while_the_watch_of_a_hit_is_being_removed, UFFD | UNINSTRUMENTED | RERUN)
{
	static struct monitor_ops ops;
	static struct queue_ops queue;
	const struct pindown_region *region;
	pthread_t superseder, replacer;

	buffer = map_buffer(2 * page);
	open_cache(REAL_PINS);
	warm(buffer, page);
	old_region = acquire(buffer, page);
	release(old_region);

	ops = *cache->watcher.monitor.ops;
	real_queue = ops.queue;
	queue = *real_queue;
	queue.disarm = pause_before_clearing_mark;
	ops.queue = &queue;
	cache->watcher.monitor.ops = &ops;
	pins->after_reg = pause_after_reg;

	superseder = start_thread(supersede, NULL);
	await(stage == SUPERSEDER_REGISTERED);
	replacer = start_thread(replace_first_page, NULL);
	await(stage == PAGE_REPLACED);
	region = acquire(buffer, page);
	expect_eq(atomic_exchange(&stage, HIT_RETURNED), WATCH_HALF_REMOVED);
	finish_thread(superseder);
	finish_thread(replacer);

	expect(!pin_is_stale(pins, region->handle, buffer, page));
	expect_eq(stats().superseded, 1);
	release(region);
}

static pthread_t replacer_thread;
static atomic_bool marks_are_locked;

/* Keeps the reader from the marks until the hit waits for it, or has returned without waiting. */
static void *delay_marks(void *unused)
{
	pthread_mutex_lock(&cache->watcher.monitor.lock);
	marks_are_locked = true;
	await(phase == HIT_ENDED || cache->watcher.monitor.fence.delivery->sleepers);
	pthread_mutex_unlock(&cache->watcher.monitor.lock);
	return unused;
}

/* NOLINTBEGIN(bugprone-signal-handler): the signal comes from one particular load. */

/* An index this small has one page. */
static void protect_index(int protection)
{
	expect(!mprotect(index_table(&cache->index).entries, getpagesize(), protection));
}

/* The hit has seen no delivery, and now looks into the index. */
static void let_event_be_read(int signal)
{
	(void)signal;
	phase = HIT_BEGUN;
	finish_thread(replacer_thread);
	protect_index(READ_WRITE);
}

/* NOLINTEND(bugprone-signal-handler) */

TEST(event_is_read_between_the_start_of_a_hit_and_its_fence, UFFD | UNINSTRUMENTED | RERUN)
{
	const struct pindown_region *region;
	pthread_t delayer;

	buffer = map_buffer(page);
	open_cache(REAL_PINS);
	warm(buffer, page);

	delayer = start_thread(delay_marks, NULL);
	await(marks_are_locked);
	phase = AWAITING_EVENT;
	replacer_thread = start_thread(replace_first_page, NULL);
	await(phase == EVENT_UNREAD);
	signal(SIGSEGV, let_event_be_read);
	protect_index(PROT_NONE);
	region = acquire(buffer, page);
	expect_eq(atomic_exchange(&phase, HIT_ENDED), HIT_BEGUN);
	finish_thread(delayer);

	expect(!pin_is_stale(pins, region->handle, buffer, page));
	release(region);
}
