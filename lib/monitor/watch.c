/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The table of watches, which every monitor keeps in user space so that a range can fire them. */
#include "monitor/known.h"
#include "monitor/ops.h"

struct watch {
	struct interval node;
	uint64_t cookie; /* 0 unless the node is in the table */
};

static void enter(struct queue *queue, struct watch *watch, const struct watch_request *request)
{
	watch->node.range = request->range;
	watch->cookie = request->cookie;
	interval_insert(&queue->table, &watch->node);
}

static uint64_t leave(struct queue *queue, struct watch *watch)
{
	uint64_t cookie = watch->cookie;

	interval_remove(&queue->table, &watch->node);
	watch->cookie = 0;
	return cookie;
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
	struct watch *watch;

	if (!monitor->ops->watch || !queue->is_open)
		return VERDICT_NO_MONITOR;
	queue->watches.item_size = sizeof(*watch);
	watch = request->slot < monitor->slots ? pool_reach(&queue->watches, request->slot) : NULL;
	if (!watch)
		return VERDICT_UNWATCHABLE;

	request->cookie = next_cookie(queue, request->slot);
	pthread_mutex_lock(&monitor->lock);
	enter(queue, watch, request);
	if (monitor->ops->queue->arm)
		monitor->ops->queue->arm(queue, request->cookie);
	pthread_mutex_unlock(&monitor->lock);
	return VERDICT_WATCHED;
}

/* Brings the table up to date with the verdict, and with a range that has been widened. */
static void finish_watch(struct monitor *monitor, struct watch_request *request)
{
	struct queue *queue = monitor->current;
	struct watch *watch = pool_at(&queue->watches, request->slot);

	if (request->verdict == VERDICT_WATCHED) {
		pthread_mutex_lock(&monitor->lock);
		if (!watch->cookie) {
			request->verdict = VERDICT_RACED;
		} else if (!range_contains(watch->node.range, request->range)) {
			leave(queue, watch);
			enter(queue, watch, request);
		}
		pthread_mutex_unlock(&monitor->lock);
	}
	if (request->verdict != VERDICT_WATCHED)
		monitor_unwatch(monitor, request->cookie);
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
	for (size_t i = 0; i < count; i++)
		if (requests[i].cookie)
			finish_watch(monitor, &requests[i]);
}

void monitor_unwatch(struct monitor *monitor, uint64_t cookie)
{
	struct queue *queue = &monitor->queues[cookie_queue(cookie)];
	struct watch *watch = pool_at(&queue->watches, cookie_slot(cookie));

	if (!queue->is_open || !watch)
		return;
	/* The mark first: a hit may be under way, and outside the table no event would clear it. */
	monitor->ops->queue->unwatch(queue, cookie);
	pthread_mutex_lock(&monitor->lock);
	if (watch->cookie == cookie)
		leave(queue, watch);
	pthread_mutex_unlock(&monitor->lock);
}

void monitor_commit(struct monitor *monitor)
{
	if (monitor->ops->queue->commit && monitor->current->is_open)
		monitor->ops->queue->commit(monitor->current);
}

uint64_t monitor_next_inside(struct monitor *monitor, struct watch_cursor *cursor)
{
	struct range range = cursor->range;
	const struct interval *node = cursor->last;
	uint64_t cookie = 0;

	pthread_mutex_lock(&monitor->lock);
	while (!cookie) {
		node = interval_next(monitor->current->table,
				     node ? node->range.start : range.start, node);
		if (!node || node->range.start >= range.end)
			break;
		if (node->range.end <= range.end &&
		    ((const struct watch *)node)->cookie != cursor->except)
			cookie = ((const struct watch *)node)->cookie;
	}
	pthread_mutex_unlock(&monitor->lock);
	cursor->last = node;
	return cookie;
}

/* Both queues under one lock: a change cannot slip between the old and the new one of a rebuild. */
void watches_fire(struct monitor *monitor, struct range range, bool unmapped)
{
	for (unsigned int i = 0; i < 2; i++) {
		struct queue *queue = &monitor->queues[i];
		struct interval *node;

		while ((node = interval_overlapping(queue->table, range)))
			monitor->ops->queue->fire(monitor, queue,
						  leave(queue, (struct watch *)node));
	}
	if (unmapped)
		known_forget_locked(&monitor->known, range);
}

/* Only where announcements are the sole source of news do they also say which mappings are gone. */
void monitor_announce(struct monitor *monitor, struct range range)
{
	pthread_mutex_lock(&monitor->lock);
	watches_fire(monitor, range, monitor->ops == &monitor_announced);
	pthread_mutex_unlock(&monitor->lock);
}

static void clear_subtree(struct monitor *monitor, struct queue *queue, struct interval *node)
{
	for (; node; node = node->right) {
		struct watch *watch = (struct watch *)node;

		clear_subtree(monitor, queue, node->left);
		if (monitor->ops->queue->arm)
			monitor->ops->queue->unwatch(queue, watch->cookie);
		watch->cookie = 0;
	}
}

void watches_clear(struct monitor *monitor, struct queue *queue)
{
	pthread_mutex_lock(&monitor->lock);
	clear_subtree(monitor, queue, queue->table);
	queue->table = NULL;
	pthread_mutex_unlock(&monitor->lock);
}
