/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only */
/* Copyright the pindown authors */

/*
 * The bounded list of cookies that wait to be read. A watch fires once, so it carries its own
 * event, and the depth is only a number: no memory is set aside for it.
 */
#ifndef PINDOWN_EVENTS_H
#define PINDOWN_EVENTS_H

#include <linux/list.h>
#include <linux/poll.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

struct pindown_event {
	struct list_head link; /* empty unless the event waits */
	u64 cookie;
};

struct pindown_events {
	/*
	 * Guards the rest, and every watch's state and mark. Notifiers take it, also from reclaim,
	 * so nothing may allocate or touch user memory under it.
	 */
	spinlock_t lock;
	struct list_head waiting;
	u32 count;
	u32 depth;
	bool overflowed;
	u64 *counter; /* the process sees it */
	wait_queue_head_t pollers;
};

void pindown_events_init(struct pindown_events *events);

/* These two expect the lock. Dropping an event that does not wait does nothing. */
void pindown_events_post(struct pindown_events *events, struct pindown_event *event);
void pindown_events_drop(struct pindown_events *events, struct pindown_event *event);

void pindown_events_forget_overflow(struct pindown_events *events);

ssize_t pindown_events_read(struct pindown_events *events, char __user *buffer, size_t size);
__poll_t pindown_events_poll(struct pindown_events *events, struct file *file, poll_table *table);

#endif
