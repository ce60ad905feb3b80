/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* What makes caching hard: the same address, with other pages behind it. */

#include "experiments.h"
#include "job.h"
#include "message.h"

#define MESSAGES 20
#define LENGTH ((size_t)64 * 1024)

static int count_corrupt(const struct wire *wire, const struct pindown_options *options,
			 bool we_remap)
{
	struct endpoint *endpoint = wire->connect(options);
	char *buffer = buffer_map(LENGTH);
	int corrupt = 0;

	for (int i = 0; i < MESSAGES; i++) {
		corrupt += deliver(endpoint, buffer, LENGTH).corrupt;
		if (we_remap)
			buffer_replace(buffer, LENGTH);
	}
	wire->disconnect(endpoint);
	buffer_unmap(buffer, LENGTH);
	return sum_of_both(corrupt);
}

static bool remap_one_side(const struct wire *wire, const struct pindown_options *options,
			   const char *name, bool we_remap)
{
	const struct pindown_options control = never_told(*options);
	int told = count_corrupt(wire, options, we_remap);
	int untold = count_corrupt(wire, &control, we_remap);

	report("  %-24s %9d %20d\n", name, told, untold);
	/* The control proves that the payload takes this side's pins: only its first is fresh. */
	return told == 0 && untold == MESSAGES - 1;
}

bool remap_buffers(const struct wire *wire, const struct pindown_options *options)
{
	bool sending, receiving;

	report("A raw system call remaps a buffer between each of %d messages\n\n", MESSAGES);
	report("  %-24s %9s %20s\n", "corrupt messages", "pindown", "a cache never told");
	sending = remap_one_side(wire, options, "send buffer remapped", is_sender());
	receiving = remap_one_side(wire, options, "receive buffer remapped", !is_sender());
	return sending && receiving;
}
