/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The clock and the CPUs. */

#include <errno.h>
#include <sched.h>
#include <time.h>

#include "driver.h"

static cpu_set_t allowed;

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t sample_ns(void)
{
	return positive_parameter("ms", 20) * 1000000;
}

/* Batches double until the clock's own cost vanishes in them, and then stop growing. */
static double time_for(uint64_t duration, void (*run)(void *state, size_t count), void *state)
{
	uint64_t start = now_ns(), elapsed;
	size_t batch = 1, done = 0;

	do {
		run(state, batch);
		done += batch;
		elapsed = now_ns() - start;
		if (elapsed < duration / 8)
			batch *= 2;
	} while (elapsed < duration);
	return (double)elapsed / (double)done;
}

double time_operations(void (*run)(void *state, size_t count), void *state)
{
	uint64_t duration = sample_ns();

	/* The other drivers have had the CPU's caches since the last turn. */
	time_for(duration / 4, run, state);
	return time_for(duration, run, state);
}

void find_cpus(void)
{
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		must(-errno, "sched_getaffinity");
}

void bind_to_cpus(unsigned int first, unsigned int count)
{
	unsigned int seen = 0;
	cpu_set_t chosen;

	if (first + count > (unsigned int)CPU_COUNT(&allowed))
		skip("needs %u CPUs", first + count);
	CPU_ZERO(&chosen);
	for (int cpu = 0; seen < first + count; cpu++)
		if (CPU_ISSET(cpu, &allowed) && seen++ >= first)
			CPU_SET(cpu, &chosen);
	if (sched_setaffinity(0, sizeof(chosen), &chosen))
		must(-errno, "sched_setaffinity");
}
