/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The summary at close. */
#include <string.h>

#include "options/options.h"
#include "options/text.h"
#include "watch/stats.h"

#define say(watcher, ...) log_write(&(watcher)->options, PINDOWN_LOG_INFO, __VA_ARGS__)

struct number_text stats_as_text(uint64_t number)
{
	struct number_text result;

	text_from_number(result.text, sizeof(result.text), number);
	return result;
}

static void name_the_limit(const struct watcher *watcher, const struct pindown_stats *stats,
			   const char *advice)
{
	if (advice)
		say(watcher, "at least %" PRIu64 " misses were due to %s", stats->limit_misses,
		    advice);
	else
		say(watcher,
		    "at least %" PRIu64
		    " misses were due to max_regions=%s; %s would have been enough",
		    stats->limit_misses, stats_as_text(watcher->options.max_regions).text,
		    stats_as_text(stats->suggested_max_regions).text);
}

void stats_log_summary(const struct watcher *watcher, const struct pindown_stats *stats,
		       const char *advice)
{
	const struct pindown_stat_info *info;

	say(watcher,
	    "monitor %s: %" PRIu64 " hits, %" PRIu64 " misses, %" PRIu64 " uncached, %" PRIu64
	    " evictions, at most %" PRIu64 " KiB pinned, %" PRIu64 " fences",
	    monitor_name(&watcher->monitor), stats->hits, stats->misses, stats->uncached,
	    stats->evictions, stats->peak_bytes / 1024, stats->fences);
	for (size_t i = 0; (info = pindown_stat_at(i)); i++) {
		uint64_t count = *(const uint64_t *)((const char *)stats + info->offset);

		if (count && strstr(info->name, "uncached_"))
			say(watcher, "%" PRIu64 " uncached: %s", count, info->help);
		else if (count && strstr(info->name, "device_") == info->name && !info->is_level)
			say(watcher, "%" PRIu64 " %s", count, info->help);
	}
	/* Fewer than one in a hundred do not hurt. */
	if (stats->limit_misses > (stats->hits + stats->misses) / 100)
		name_the_limit(watcher, stats, advice);
	say(watcher,
	    "%" PRIu64 " invalidations, %" PRIu64 " overflows, %" PRIu64
	    " rebuilds; longest queue %" PRIu64 ", depth %" PRIu64
	    "; suggested queue_depth=%" PRIu64,
	    stats->invalidations, stats->overflows, stats->rebuilds, stats->queue_high_water,
	    stats->queue_depth, MAX(stats->suggested_queue_depth, DEFAULT_QUEUE_DEPTH));
}
