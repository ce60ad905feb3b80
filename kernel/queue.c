// SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only
/* Copyright the pindown authors */

#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "queue.h"
#include "watch.h"

/* The descriptor can outlive its address space: across exec, or in a child. The watches do not. */
static void reap(struct work_struct *work)
{
	pindown_queue_end(container_of(work, struct pindown_queue, reaper));
}

struct pindown_queue *pindown_queue_open(struct file *file)
{
	struct pindown_queue *queue;

	if (!current->mm)
		return ERR_PTR(-EPERM);

	queue = kzalloc(sizeof(*queue), GFP_KERNEL_ACCOUNT);
	if (!queue)
		return ERR_PTR(-ENOMEM);
	queue->quota = pindown_quota_get();
	if (!queue->quota) {
		kfree(queue);
		return ERR_PTR(-ENOMEM);
	}

	queue->mm = current->mm;
	mmgrab(queue->mm);
	init_rwsem(&queue->life);
	xa_init_flags(&queue->watches, XA_FLAGS_ACCOUNT);
	pindown_events_init(&queue->events);
	pindown_marks_init(&queue->marks, queue->quota, file);
	INIT_WORK(&queue->reaper, reap);
	return queue;
}

/* Expects life, exclusively. */
static int create(struct pindown_queue *queue, u32 depth, u32 slots)
{
	u64 *counter;
	int err;

	if (queue->slots)
		return -EBUSY;
	err = pindown_watch_prepare(queue->mm);
	if (err)
		return err;
	counter = pindown_marks_counter(&queue->marks);
	if (IS_ERR(counter))
		return PTR_ERR(counter);

	queue->events.counter = counter;
	queue->events.depth = depth;
	smp_store_release(&queue->slots, slots);
	return 0;
}

int pindown_queue_create(struct pindown_queue *queue, u32 depth, u32 slots)
{
	int err;

	if (!depth || depth > PINDOWN_MAX_DEPTH || !slots || slots > PINDOWN_MAX_SLOTS)
		return -EINVAL;

	down_write(&queue->life);
	err = create(queue, depth, slots);
	up_write(&queue->life);
	return err;
}

void pindown_queue_end(struct pindown_queue *queue)
{
	down_write(&queue->life);
	queue->ended = true;
	pindown_watch_remove_all(queue);
	pindown_marks_trim(&queue->marks);
	/* A mapping keeps the file in its epoll sets after close(), so it must fall silent. */
	pindown_events_forget_overflow(&queue->events);
	up_write(&queue->life);
}

void pindown_queue_close(struct pindown_queue *queue)
{
	/* In this order: with the watches gone, nothing can start the reaper again. */
	pindown_queue_end(queue);
	cancel_work_sync(&queue->reaper);

	xa_destroy(&queue->watches);
	pindown_marks_destroy(&queue->marks);
	pindown_quota_put(queue->quota);
	mmdrop(queue->mm);
	kfree(queue);
}
