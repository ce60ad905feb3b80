/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Draining the queue: each cookie has the client retire a watch. */
#ifndef PINDOWN_WATCH_DRAIN_H
#define PINDOWN_WATCH_DRAIN_H

#include "watch/watcher.h"

/* Needs the lock. */
void watcher_drain(struct watcher *watcher);

/* No lock. Whether there is something to drain, or a failed rebuild to repeat. */
static inline bool watcher_has_work(struct watcher *watcher)
{
	monitor_settle(&watcher->monitor);
	return monitor_has_events(&watcher->monitor) || watcher->rebuild.lacks_queue;
}

/*
 * No lock. Makes the client's next call drain, even a hit, at no cost to other hits: no counter
 * reaches this value.
 */
static inline void watcher_force_drain(struct watcher *watcher)
{
	atomic_store(&watcher->monitor.seen, UINT64_MAX);
}

#endif
