/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Wyckoff's abusive loop: many small sends from one mapping leave many regions, and one munmap
 * then fires all their watches at once, far more than the queue holds.
 */

#include <inttypes.h>

#include "experiments.h"
#include "job.h"
#include "message.h"

#define SENDS 1000
#define LENGTH ((size_t)1024)
#define MAPPING (SENDS * LENGTH)

struct outcome {
	struct pindown_stats before, after; /* the munmap */
	int corrupt;
};

static int send_each_piece(struct endpoint *endpoint, char *mapping)
{
	int corrupt = 0;

	for (int i = 0; i < SENDS; i++)
		corrupt += deliver(endpoint, mapping + i * LENGTH, LENGTH).corrupt;
	return sum_of_both(corrupt);
}

static struct pindown_stats stats_of(struct endpoint *endpoint)
{
	struct pindown_stats stats;

	must(pindown_get_stats(endpoint->cache, &stats, sizeof(stats)), "pindown_get_stats");
	return stats;
}

static struct outcome abuse(const struct wire *wire, const struct pindown_options *options)
{
	struct endpoint *endpoint = wire->connect(options);
	char *mapping = buffer_map(MAPPING);
	struct outcome outcome;

	outcome.corrupt = send_each_piece(endpoint, mapping);
	outcome.before = stats_of(endpoint);
	if (is_sender()) {
		buffer_unmap(mapping, MAPPING);
		buffer_map_at(mapping, MAPPING);
	}
	outcome.corrupt += send_each_piece(endpoint, mapping);
	outcome.after = stats_of(endpoint);

	wire->disconnect(endpoint);
	buffer_unmap(mapping, MAPPING);
	return outcome;
}

static void report_row(const char *name, uint64_t told, uint64_t untold)
{
	report("  %-24s %9" PRIu64 " %20" PRIu64 "\n", name, told, untold);
}

bool overflow_queue(const struct wire *wire, const struct pindown_options *options)
{
	const struct pindown_options control = never_told(*options);
	struct outcome told = abuse(wire, options), untold = abuse(wire, &control);
	bool must_overflow = is_sender() && told.before.regions > told.before.queue_depth;

	report("%d sends of 1 KiB from one mapping, one munmap, and %d more from the same address\n\n",
	       SENDS, SENDS);
	report("  %-24s %9s %20s\n", "", "pindown", "a cache never told");
	report_row("regions unmapped at once", told.before.regions, untold.before.regions);
	report_row("queue depth before", told.before.queue_depth, untold.before.queue_depth);
	report_row("overflows", told.after.overflows, untold.after.overflows);
	report_row("rebuilds", told.after.rebuilds, untold.after.rebuilds);
	report_row("queue depth after", told.after.queue_depth, untold.after.queue_depth);
	report_row("corrupt messages", told.corrupt, untold.corrupt);

	if (must_overflow && told.after.rebuilds == told.before.rebuilds)
		return false;
	return told.corrupt == 0 && untold.corrupt == SENDS;
}
