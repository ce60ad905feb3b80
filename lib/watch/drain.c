/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "watch/drain.h"
#include "watch/watch.h"

/* A cookie may outlive its watch, or name one that is not yet kept and will see its own mark. */
static void retire_by_cookie(struct watcher *watcher, uint64_t cookie)
{
	struct lasting_watch *watch = monitor_owner(&watcher->monitor, cookie);

	if (watch && watch_cookie(watch) == cookie)
		watcher->client->retire(watcher, watch, true);
}

/* This ends, because under the lock only a rebuild arms watches, and each time fewer. */
void watcher_drain(struct watcher *watcher)
{
	uint64_t cookies[MONITOR_BATCH];
	int count;

	watcher_assert_locked(watcher);
	do {
		uint64_t waiting = monitor_take_events(&watcher->monitor);

		watcher->stats.queue_high_water = MAX(watcher->stats.queue_high_water, waiting);
		do {
			count = monitor_read(&watcher->monitor, cookies);
			for (int i = 0; i < count; i++)
				retire_by_cookie(watcher, cookies[i]);
		} while (count == MONITOR_BATCH);
		if (count == -EOVERFLOW)
			rebuild_after_overflow(watcher);
	} while (count == -EOVERFLOW);
	if (count == -EBADF)
		rebuild_give_up(watcher);
}
