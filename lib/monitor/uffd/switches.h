/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Which threads of the process have run, told in plain memory. Each thread gets a dummy perf event
 * that writes its context switches, its new mappings, its forks and its exit into a ring.
 */
#ifndef PINDOWN_MONITOR_UFFD_SWITCHES_H
#define PINDOWN_MONITOR_UFFD_SWITCHES_H

#include <linux/perf_event.h>

#include "util/tunables.h"

/* The owner locks it, but anyone may call switches_sum(). */
struct switches {
	char *rings; /* always readable: an unused ring reads as zero */
	size_t ring_size;
	unsigned int count;
	bool is_unusable; /* a failed mmap() has left a hole that is no longer ours */
	uint64_t local_ranks; /* asked early: the environment may change under our thread */
	struct {
		uint64_t head; /* as last read */
		bool is_running;
	} threads[SWITCH_RINGS_MAX];
};

/* What switches_read() found. */
struct switches_state {
	uint64_t sum; /* of the heads */
	unsigned int running; /* threads that were on a CPU */
	unsigned int records; /* new since the last read */
};

/* About as many as one ring holds. */
struct new_mappings {
	unsigned int count;
	struct range ranges[64];
};

/* Reserves the rings' addresses, unless that is done. */
int switches_reserve(struct switches *switches);

/* Once they are detached and nobody can read them. */
void switches_release(struct switches *switches);

/*
 * Attaches to every other thread. The caller must be a thread of the library's, because
 * PR_TASK_PERF_EVENTS_DISABLE stops the events that its caller opened. Gives NULL, or why it
 * failed.
 */
const char *switches_attach(struct switches *switches);
void switches_detach(struct switches *switches);

/*
 * Adds to the new mappings. False if some are missing, or if the rings may no longer cover every
 * task that can change our mappings.
 */
bool switches_read(struct switches *switches, struct switches_state *state,
		   struct new_mappings *mappings);

static inline struct perf_event_mmap_page *switches_ring(const struct switches *switches,
							 unsigned int index)
{
	return (struct perf_event_mmap_page *)(switches->rings + index * switches->ring_size);
}

/* Pairs with the kernel's store of a head, which follows the record. */
static inline uint64_t ring_head(const void *ring)
{
	return __atomic_load_n(&((const struct perf_event_mmap_page *)ring)->data_head,
			       __ATOMIC_ACQUIRE);
}

static inline uint64_t switches_head(const struct switches *switches, unsigned int index)
{
	return ring_head(switches_ring(switches, index));
}

/* Heads move one way, in steps of 8. So two sums are equal only if no head has moved. */
static inline uint64_t switches_sum(const struct switches *switches, unsigned int count)
{
	const char *ring = switches->rings;
	size_t ring_size = switches->ring_size;
	uint64_t sum = 0;

	for (; count; count--, ring += ring_size)
		sum += ring_head(ring);
	return sum;
}

#endif
