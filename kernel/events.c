// SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only
/* Copyright the pindown authors */

#include <linux/sched.h>
#include <linux/uaccess.h>

#include "events.h"

#define READABLE (EPOLLIN | EPOLLRDNORM)

void pindown_events_init(struct pindown_events *events)
{
	spin_lock_init(&events->lock);
	INIT_LIST_HEAD(&events->waiting);
	init_waitqueue_head(&events->pollers);
}

/* Expects the lock. */
static bool is_readable(const struct pindown_events *events)
{
	return events->count || events->overflowed;
}

void pindown_events_post(struct pindown_events *events, struct pindown_event *event)
{
	bool was_readable = is_readable(events);

	if (events->count < events->depth) {
		list_add_tail(&event->link, &events->waiting);
		events->count++;
	} else {
		events->overflowed = true;
	}

	/* Whoever sees the counter move, by an acquire-load, also sees the cleared mark. */
	smp_store_release(events->counter, *events->counter + 1);
	if (!was_readable)
		wake_up_poll(&events->pollers, READABLE);
}

void pindown_events_drop(struct pindown_events *events, struct pindown_event *event)
{
	if (list_empty(&event->link))
		return;
	list_del_init(&event->link);
	events->count--;
}

void pindown_events_forget_overflow(struct pindown_events *events)
{
	spin_lock(&events->lock);
	events->overflowed = false;
	spin_unlock(&events->lock);
}

/* Gives the number of cookies taken, at least one, or an error. */
static int take(struct pindown_events *events, u64 *cookies, size_t room)
{
	struct pindown_event *event;
	int taken = 0;

	spin_lock(&events->lock);
	if (events->overflowed) {
		spin_unlock(&events->lock);
		return -EOVERFLOW;
	}
	while (taken < room && events->count) {
		event = list_first_entry(&events->waiting, struct pindown_event, link);
		cookies[taken++] = event->cookie;
		pindown_events_drop(events, event);
	}
	spin_unlock(&events->lock);
	return taken ? taken : -EAGAIN;
}

/* Events that never reached the reader are an overflow, which it knows how to recover from. */
static void report_loss(struct pindown_events *events)
{
	spin_lock(&events->lock);
	events->overflowed = true;
	spin_unlock(&events->lock);
	wake_up_poll(&events->pollers, READABLE);
}

ssize_t pindown_events_read(struct pindown_events *events, char __user *buffer, size_t size)
{
	size_t room = size / sizeof(u64), done = 0;
	u64 cookies[64];
	int taken;

	if (!room || size % sizeof(u64))
		return -EINVAL;

	do {
		taken = take(events, cookies, min(room - done, ARRAY_SIZE(cookies)));
		if (taken < 0)
			break;
		if (copy_to_user(buffer + done * sizeof(u64), cookies, taken * sizeof(u64))) {
			report_loss(events);
			return -EFAULT;
		}
		done += taken;
		cond_resched();
	} while (done < room);

	return done ? (ssize_t)(done * sizeof(u64)) : taken;
}

__poll_t pindown_events_poll(struct pindown_events *events, struct file *file, poll_table *table)
{
	bool readable;

	poll_wait(file, &events->pollers, table);
	spin_lock(&events->lock);
	readable = is_readable(events);
	spin_unlock(&events->lock);
	return readable ? READABLE : 0;
}
