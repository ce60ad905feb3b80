/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only */
/* Copyright the pindown authors */

/* Watches: one interval notifier each, which fires at most once. */
#ifndef PINDOWN_WATCH_H
#define PINDOWN_WATCH_H

#include "pindown_uapi.h"
#include "queue.h"

int pindown_watch_init(void);
void pindown_watch_exit(void);

/* Readies the caller's address space, so that no signal can make a later watch fail. */
int pindown_watch_prepare(struct mm_struct *mm);

/* For a created queue, in its own address space. Widens the request's range. */
int pindown_watch_add(struct pindown_queue *queue, struct pindown_ioc_watch *request);

/* -ENOENT for an unknown cookie. Firing never sleeps. */
int pindown_watch_remove(struct pindown_queue *queue, u64 cookie);
int pindown_watch_fire(struct pindown_queue *queue, u64 cookie);

/* Expects the queue's life, exclusively. */
void pindown_watch_remove_all(struct pindown_queue *queue);

#endif
