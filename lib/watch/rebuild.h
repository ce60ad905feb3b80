/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The rebuild: after an overflow the queue no longer says what changed, so start a new one. Each
 * call needs the watcher's lock.
 */
#ifndef PINDOWN_WATCH_REBUILD_H
#define PINDOWN_WATCH_REBUILD_H

#include <stdatomic.h>

#include "util/backoff.h"

struct watcher;

struct rebuild {
	uint32_t depth; /* of the latest queue */
	atomic_bool lacks_queue; /* a rebuild failed; also read without the lock */
	struct backoff backoff; /* between attempts to repeat it */
	bool has_given_up; /* the monitor is broken */
};

/* If no new queue opens, it retires every watch and sets lacks_queue. */
void rebuild_after_overflow(struct watcher *watcher);

/* While it lacks a queue. */
void rebuild_again(struct watcher *watcher);

/* Retires every watch and takes no more, because the monitor is broken. */
void rebuild_give_up(struct watcher *watcher);

#endif
