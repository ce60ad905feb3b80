/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The bounded queue in user space. Its memory is touched only as it fills. */
#include <errno.h>

#include "monitor/ops.h"
#include "os/descriptor.h"
#include "os/memory.h"

static size_t ring_size(const struct queue *queue)
{
	return queue->depth * sizeof(*queue->ring);
}

/* Under monitor->lock. */
static void set_bell(struct monitor *monitor, bool ringing)
{
	if (monitor->poll_fd < 0 || monitor->bell_is_ringing == ringing)
		return;
	monitor->bell_is_ringing = ringing;
	if (ringing)
		bell_ring(monitor->poll_fd);
	else
		bell_silence(monitor->poll_fd);
}

/* No lock: the queue's table is empty, so nobody fires into it. */
static int ring_open(struct monitor *monitor, struct queue *queue)
{
	(void)monitor;
	queue->ring = memory_map(ring_size(queue));
	if (!queue->ring)
		return -ENOMEM;
	queue->head = queue->count = 0;
	queue->overflowed = false;
	atomic_store(&queue->marks->counter, 0);
	return 0;
}

static void ring_end(struct monitor *monitor, struct queue *queue)
{
	memory_unmap(queue->ring, ring_size(queue));
	if (queue == monitor->current) {
		pthread_mutex_lock(&monitor->lock);
		set_bell(monitor, false);
		pthread_mutex_unlock(&monitor->lock);
	}
}

/* Relaxed: a hit reads this mark only after it has acquired the cookie from the region. */
static void ring_arm(struct queue *queue, uint64_t cookie)
{
	atomic_store_explicit(&queue->marks->armed[cookie_slot(cookie)], cookie,
			      memory_order_relaxed);
}

static void ring_unwatch(struct queue *queue, uint64_t cookie)
{
	_Atomic uint64_t *mark = &queue->marks->armed[cookie_slot(cookie)];

	if (atomic_load_explicit(mark, memory_order_relaxed) == cookie)
		atomic_store_explicit(mark, 0, memory_order_release);
}

static void ring_fire(struct monitor *monitor, struct queue *queue, uint64_t cookie)
{
	ring_unwatch(queue, cookie);
	if (queue->count < queue->depth)
		queue->ring[(queue->head + queue->count++) % queue->depth] = cookie;
	else
		queue->overflowed = true;
	/* The lock makes us the only writer. */
	atomic_store_explicit(&queue->marks->counter, queue->marks->counter + 1,
			      memory_order_release);
	set_bell(monitor, true);
}

static int ring_read(struct monitor *monitor, struct queue *queue, uint64_t *cookies)
{
	int count = 0;

	pthread_mutex_lock(&monitor->lock);
	if (queue->overflowed) {
		count = -EOVERFLOW;
	} else {
		for (; queue->count && count < MONITOR_BATCH; queue->count--) {
			cookies[count++] = queue->ring[queue->head];
			queue->head = (queue->head + 1) % queue->depth;
		}
		if (!queue->count) {
			queue->head = 0;
			set_bell(monitor, false);
		}
	}
	pthread_mutex_unlock(&monitor->lock);
	return count;
}

static int ring_open_poll_fd(struct monitor *monitor)
{
	int bell = bell_open();

	if (bell < 0)
		return bell;
	pthread_mutex_lock(&monitor->lock);
	monitor->poll_fd = bell;
	set_bell(monitor, monitor->current->is_open && monitor->current->count);
	pthread_mutex_unlock(&monitor->lock);
	return 0;
}

const struct queue_ops queue_ring = {
	.open = ring_open,
	.end = ring_end,
	.arm = ring_arm,
	.fire = ring_fire,
	.unwatch = ring_unwatch,
	.read = ring_read,
	.open_poll_fd = ring_open_poll_fd,
};
