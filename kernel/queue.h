/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only */
/* Copyright the pindown authors */

/*
 * A queue: all that belongs to one open of the device.
 *
 * Locks, outermost first: life, the mmap lock, marks.lock, events.lock. User memory is never
 * touched under one of ours, because a fault can run our notifiers or wait for the process.
 */
#ifndef PINDOWN_QUEUE_H
#define PINDOWN_QUEUE_H

#include <linux/rwsem.h>
#include <linux/workqueue.h>

#include "events.h"
#include "marks.h"

#define PINDOWN_MAX_DEPTH (1U << 24)
#define PINDOWN_MAX_SLOTS (1U << 24)

struct pindown_queue {
	struct mm_struct *mm; /* the opener's; the reference keeps the struct, not the memory */
	struct pindown_quota *quota;
	struct rw_semaphore life; /* shared to add or remove a watch, exclusive to create or end */
	u32 slots; /* 0 until the queue is created, then constant */
	bool ended; /* under life */
	struct xarray watches; /* by slot; one that is found under events.lock stays until unlock */
	struct pindown_events events;
	struct pindown_mark_table marks;
	struct work_struct reaper; /* ends the queue when the address space has gone */
};

/* Gives an error pointer on failure. */
struct pindown_queue *pindown_queue_open(struct file *file);
int pindown_queue_create(struct pindown_queue *queue, u32 depth, u32 slots);
void pindown_queue_end(struct pindown_queue *queue);
void pindown_queue_close(struct pindown_queue *queue);

/* 0 until the queue is created. Pairs with the store in pindown_queue_create(). */
static inline u32 pindown_queue_slots(struct pindown_queue *queue)
{
	return smp_load_acquire(&queue->slots);
}

#endif
