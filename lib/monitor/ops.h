/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* What each kind of monitor provides, and what it may use. */
#ifndef PINDOWN_MONITOR_OPS_H
#define PINDOWN_MONITOR_OPS_H

#include "monitor/monitor.h"

/* Where to find a slot's watch in its queue's table. Written under monitor->lock. */
struct watch {
	_Atomic uintptr_t place; /* its start with WATCH_IN_TABLE, or 0 */
};

#define WATCH_IN_TABLE ((uintptr_t)1)

struct queue_ops {
	int (*open)(struct monitor *monitor, struct queue *queue);
	void (*end)(struct monitor *monitor, struct queue *queue);
	/* These two run under monitor->lock. arm is optional, as is commit. */
	void (*arm)(struct queue *queue, uint64_t cookie);
	void (*fire)(struct monitor *monitor, struct queue *queue, uint64_t cookie);
	void (*unwatch)(struct queue *queue, uint64_t cookie);
	void (*commit)(struct queue *queue);
	int (*read)(struct monitor *monitor, struct queue *queue, uint64_t *cookies);
	/* Sets monitor->poll_fd. */
	int (*open_poll_fd)(struct monitor *monitor);
};

struct monitor_ops {
	const char *name;
	const struct queue_ops *queue;
	/* All three are optional. open runs before the first queue opens, and includes a self-test.
	 */
	int (*open)(struct monitor *monitor, const struct pindown_options *options,
		    struct excuse *excuse);
	void (*close)(struct monitor *monitor);
	/* Gives the verdict on each request still WATCHED, whose watch is in the table by now. */
	void (*watch)(struct monitor *monitor, struct watch_request *requests, size_t count);
};

extern const struct monitor_ops monitor_kernel, monitor_uffd, monitor_announced, monitor_none;

/* The queue of the monitors that live in user space. */
extern const struct queue_ops queue_ring;

/* Writes the excuse, and returns err. */
int excuse_write(struct excuse *excuse, int err, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Each gives 0, or an excuse. */
int monitor_require_maps(const struct monitor *monitor, struct excuse *excuse);
int monitor_require_copy_on_fork(struct excuse *excuse);

size_t monitor_marks_size(const struct monitor *monitor);

/* watch.c: under monitor->lock, fires the watches in a range, and forgets it if it was unmapped. */
void watches_fire(struct monitor *monitor, struct range range, bool unmapped);

/* watch.c: empties a queue's table, and clears its marks if they are ours to write. */
void watches_clear(struct monitor *monitor, struct queue *queue);

#endif
