/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The table of watches, which every monitor keeps in user space so that a range can fire them. */
#include "monitor/known.h"
#include "monitor/ops.h"

static struct queue *queue_of(struct monitor *monitor, uint64_t cookie)
{
	return &monitor->queues[cookie_queue(cookie)];
}

static struct watch *watch_of(const struct queue *queue, uint64_t cookie)
{
	return pool_at(&queue->watches, cookie_slot(cookie));
}

/* Relaxed: to those without the lock it tells nothing but itself. */
static uintptr_t place_of(const struct watch *watch)
{
	return atomic_load_explicit(&watch->place, memory_order_relaxed);
}

static void set_place(struct watch *watch, uintptr_t place)
{
	atomic_store_explicit(&watch->place, place, memory_order_relaxed);
}

/* These two need monitor->lock. */

static enum verdict enter(struct queue *queue, struct watch *watch, struct watch_request *request)
{
	request->was_alone = !interval_overlapping(&queue->table, request->range);
	if (!interval_insert(&queue->table, request->range, request->cookie))
		return VERDICT_UNWATCHABLE;
	request->entered = request->range;
	set_place(watch, request->range.start | WATCH_IN_TABLE);
	return VERDICT_WATCHED;
}

static bool leave(struct queue *queue, struct watch *watch, uint64_t cookie)
{
	if (!interval_remove(&queue->table, place_of(watch) & ~WATCH_IN_TABLE, cookie))
		return false;
	set_place(watch, 0);
	return true;
}

static uint64_t next_cookie(struct queue *queue, uint32_t slot)
{
	do
		queue->generation += 2;
	while (queue->generation < 2);
	return (uint64_t)queue->generation << 32 | slot;
}

static enum verdict begin_watch(struct monitor *monitor, struct watch_request *request)
{
	struct queue *queue = monitor->current;
	enum verdict verdict;
	struct watch *watch;

	if (!monitor->ops->watch || !queue->is_open)
		return VERDICT_NO_MONITOR;
	watch = request->slot < monitor->slots ? pool_reach(&queue->watches, request->slot) : NULL;
	if (!watch)
		return VERDICT_UNWATCHABLE;

	request->cookie = next_cookie(queue, request->slot);
	interval_reserve(&queue->table);
	pthread_mutex_lock(&monitor->lock);
	verdict = enter(queue, watch, request);
	if (verdict == VERDICT_WATCHED && monitor->ops->queue->arm)
		monitor->ops->queue->arm(queue, request->cookie);
	pthread_mutex_unlock(&monitor->lock);
	return verdict;
}

/* Brings the table up to date with a range that has been widened. */
static enum verdict finish_watch(struct monitor *monitor, struct watch_request *request)
{
	struct queue *queue = monitor->current;
	struct watch *watch = watch_of(queue, request->cookie);
	enum verdict verdict = VERDICT_RACED;

	/* An announcement that came before the module knew of the watch has cleared no mark. */
	if (range_contains(request->entered, request->range))
		return place_of(watch) ? VERDICT_WATCHED : VERDICT_RACED;
	interval_reserve(&queue->table);
	pthread_mutex_lock(&monitor->lock);
	if (leave(queue, watch, request->cookie))
		verdict = enter(queue, watch, request);
	pthread_mutex_unlock(&monitor->lock);
	return verdict;
}

void monitor_watch(struct monitor *monitor, struct watch_request *requests, size_t count)
{
	bool any = false;

	for (size_t i = 0; i < count; i++) {
		requests[i].cookie = 0;
		requests[i].needs_fence = false;
		requests[i].verdict = begin_watch(monitor, &requests[i]);
		any |= requests[i].verdict == VERDICT_WATCHED;
	}
	if (any)
		monitor->ops->watch(monitor, requests, count);
	for (size_t i = 0; i < count; i++) {
		if (requests[i].verdict == VERDICT_WATCHED)
			requests[i].verdict = finish_watch(monitor, &requests[i]);
		if (requests[i].verdict != VERDICT_WATCHED && requests[i].cookie)
			monitor_unwatch(monitor, requests[i].cookie);
	}
}

bool monitor_is_newest(const struct monitor *monitor, uint64_t cookie)
{
	return cookie >> 32 == monitor->current->generation;
}

void monitor_unwatch(struct monitor *monitor, uint64_t cookie)
{
	struct queue *queue = queue_of(monitor, cookie);
	struct watch *watch = watch_of(queue, cookie);

	if (!queue->is_open || !watch)
		return;
	/* The mark first: a hit may be under way, and outside the table no event would clear it. */
	monitor->ops->queue->unwatch(queue, cookie);
	if (!place_of(watch))
		return;
	pthread_mutex_lock(&monitor->lock);
	leave(queue, watch, cookie);
	pthread_mutex_unlock(&monitor->lock);
}

void monitor_commit(struct monitor *monitor)
{
	if (monitor->ops->queue->commit && monitor->current->is_open)
		monitor->ops->queue->commit(monitor->current);
}

uint64_t monitor_find_inside(struct monitor *monitor, struct range range,
			     bool (*is_wanted)(uint64_t cookie, void *context), void *context)
{
	const struct interval *found;
	uint64_t cookie;

	pthread_mutex_lock(&monitor->lock);
	found = interval_inside(&monitor->current->table, range, is_wanted, context);
	cookie = found ? found->value : 0;
	pthread_mutex_unlock(&monitor->lock);
	return cookie;
}

/* The place goes first: finish_watch() must see that if the module did not yet know the cookie. */
static void fire(const struct interval *swept, void *context)
{
	struct monitor *monitor = context;
	struct queue *queue = queue_of(monitor, swept->value);

	set_place(watch_of(queue, swept->value), 0);
	monitor->ops->queue->fire(monitor, queue, swept->value);
}

/* Both queues under one lock: a change cannot slip between the old and the new one of a rebuild. */
void watches_fire(struct monitor *monitor, struct range range, bool unmapped)
{
	for (unsigned int i = 0; i < 2; i++)
		interval_sweep(&monitor->queues[i].table, range, fire, monitor);
	if (unmapped)
		known_forget_locked(monitor, range);
}

/* Only where announcements are the sole source of news do they also say which mappings are gone. */
void monitor_announce(struct monitor *monitor, struct range range)
{
	pthread_mutex_lock(&monitor->lock);
	watches_fire(monitor, range, monitor->ops == &monitor_announced);
	pthread_mutex_unlock(&monitor->lock);
}

static void clear(const struct interval *swept, void *context)
{
	struct monitor *monitor = context;
	struct queue *queue = queue_of(monitor, swept->value);

	set_place(watch_of(queue, swept->value), 0);
	if (monitor->ops->queue->arm)
		monitor->ops->queue->unwatch(queue, swept->value);
}

void watches_clear(struct monitor *monitor, struct queue *queue)
{
	pthread_mutex_lock(&monitor->lock);
	interval_sweep(&queue->table, (struct range){ 0, UINTPTR_MAX }, clear, monitor);
	pthread_mutex_unlock(&monitor->lock);
}
