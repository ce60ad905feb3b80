/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* What the cache is for: the time that a message takes, with and without it. */

#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

#include "experiments.h"
#include "job.h"
#include "message.h"

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define MIN_ROUNDS 5
#define MAX_ROUNDS 2000
#define SECONDS_PER_SIZE 0.5

struct contender {
	struct endpoint *endpoint;
	double seconds[MAX_ROUNDS];
	int rounds;
	int corrupt;
};

static void take_turn(struct contender *contender, char *buffer, size_t length)
{
	struct delivery delivery = deliver(contender->endpoint, buffer, length);

	contender->seconds[contender->rounds++] = delivery.seconds;
	contender->corrupt += delivery.corrupt;
}

static int compare(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double median_microseconds(struct contender *contender)
{
	qsort(contender->seconds, contender->rounds, sizeof(double), compare);
	return contender->seconds[contender->rounds / 2] * 1e6;
}

/* The two take turns, so that a busy machine slows both alike. Returns the corrupt messages. */
static int time_one_size(struct endpoint *without, struct endpoint *with, size_t length)
{
	struct contender plain = { .endpoint = without }, cached = { .endpoint = with };
	double deadline = MPI_Wtime() + SECONDS_PER_SIZE, slow, fast;
	char *buffer = buffer_map(length);
	int corrupt;

	do {
		take_turn(&plain, buffer, length);
		take_turn(&cached, buffer, length);
	} while (plain.rounds < MIN_ROUNDS ||
		 both(plain.rounds < MAX_ROUNDS && MPI_Wtime() < deadline));
	buffer_unmap(buffer, length);

	slow = median_microseconds(&plain);
	fast = median_microseconds(&cached);
	corrupt = sum_of_both(plain.corrupt + cached.corrupt);
	report("  %4zu %s %12.1f us %12.1f us %10.2fx %9d\n",
	       length < MIB ? length / KIB : length / MIB, length < MIB ? "KiB" : "MiB", slow, fast,
	       slow / fast, corrupt);
	return corrupt;
}

/* Two caches on each of two ranks pin a message, and io_uring adds all four up. */
static size_t largest_message(void)
{
	struct pindown_options defaults;

	/* The default max_bytes knows which lock limit applies. */
	must(pindown_options_init(&defaults, sizeof(defaults)), "reading the options");
	return defaults.max_bytes / 4 < 16 * MIB ? defaults.max_bytes / 4 : 16 * MIB;
}

static bool machine_is_busy(void)
{
	double load;

	/* Our own two ranks, and the build just before, are no reason to say so. */
	return getloadavg(&load, 1) == 1 && load > (double)sysconf(_SC_NPROCESSORS_ONLN) + 2;
}

bool time_messages(const struct wire *wire, const struct pindown_options *options)
{
	const struct pindown_options control = no_cache(*options);
	struct endpoint *without = wire->connect(&control), *with = wire->connect(options);
	size_t largest = largest_message(), length = 4 * KIB;
	int corrupt = 0;

	report("Time per message (median)\n\n");
	report("  %8s %15s %15s %11s %9s\n", "size", "no cache", "pindown", "speed-up", "corrupt");
	do {
		corrupt += time_one_size(without, with, length);
		length *= 4;
	} while (both(length <= largest));
	if (machine_is_busy())
		report("\n  This machine is overloaded, so these times say little.\n");

	wire->disconnect(with);
	wire->disconnect(without);
	return corrupt == 0;
}
