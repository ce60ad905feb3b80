/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * A watch's life: admitted, armed, covered by monitor_cover(), kept, and removed. Each call needs
 * the watcher's lock.
 */
#ifndef PINDOWN_WATCH_WATCH_H
#define PINDOWN_WATCH_WATCH_H

#include "watch/watcher.h"

/* Pairs with the store below: the watch is armed and its range described before it shows. */
static inline uint64_t watch_cookie(const struct lasting_watch *watch)
{
	return atomic_load_explicit(&watch->cookie, memory_order_acquire);
}

static inline void watch_set_cookie(struct lasting_watch *watch, uint64_t cookie)
{
	atomic_store_explicit(&watch->cookie, cookie, memory_order_release);
}

/* Whether the range is worth watching. Sets its uses. */
enum uncached_reason watcher_admit(struct watcher *watcher, struct watch *armed);

/* Until it is kept, a drain and a rebuild leave it alone, but it fires as any other. */
static inline enum uncached_reason watcher_arm(struct watcher *watcher, struct lasting_watch *watch,
					       struct watch *armed)
{
	watcher_assert_locked(watcher);
	invariant(watch_cookie(watch) == COOKIE_NEVER_ARMED);
	armed->owner = watch;
	monitor_watch(&watcher->monitor, armed, 1);
	return armed->refusal;
}

/* For one that is not to be kept after all, or was never armed. */
static inline void watcher_disarm(struct watcher *watcher, struct watch *armed)
{
	if (!armed->cookie)
		return;
	monitor_unwatch(&watcher->monitor, armed->cookie, armed->owner);
	watch_set_cookie(armed->owner, COOKIE_NEVER_ARMED);
	armed->cookie = 0;
}

/* From now on the client is told when it fires. Refuses one that has fired already. */
static inline enum uncached_reason watcher_keep(struct watcher *watcher, const struct watch *armed)
{
	watcher_assert_locked(watcher);
	if (monitor_has_fired(&watcher->monitor, armed->cookie))
		return UNCACHED_RACED;
	watch_set_cookie(armed->owner, armed->cookie);
	return CACHEABLE;
}

/* It may be checked for ever, and generations come round, so it loses its cookie too. */
static inline void watcher_remove(struct watcher *watcher, struct lasting_watch *watch)
{
	watcher_assert_locked(watcher);
	monitor_unwatch(&watcher->monitor, watch_cookie(watch), watch);
	watch_set_cookie(watch, COOKIE_NEVER_ARMED);
}

/* Counts a watch that has fired, and lets admission learn from it. */
void watcher_note_fired(struct watcher *watcher, struct range pages, bool was_useful);

/* Counts a miss, and why its range was not kept. */
void watcher_note_miss(struct watcher *watcher, struct range pages, enum uncached_reason reason);

#endif
