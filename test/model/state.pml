/* SPDX-License-Identifier: BSD-3-Clause */

/* The bounds of a search, the state that threads share, and the faults to look for. */
#include "common.pml"

#if defined(KERNEL) == defined(UFFD)
#error "define either KERNEL or UFFD"
#endif

#ifndef THREADS
#define THREADS 2 /* that call the cache */
#endif
#ifndef ACQUIRES
#define ACQUIRES 2 /* by all of them together, like the next two */
#endif
#ifndef EVICTS
#define EVICTS 0 /* calls of pindown_evict(), which drains first */
#endif
#ifndef FAILURES
#define FAILURES 0 /* of reg(), of opening a queue, and of publishing owned memory */
#endif
#ifndef OWNED
#define OWNED 0 /* or 1: a buffer from pindown_alloc(), which any thread may acquire and free */
#endif
#ifndef CHANGES
#define CHANGES 1 /* of the page at address 0, each on a thread of its own */
#endif
#ifndef UNDER_LOCK
#define UNDER_LOCK 0 /* or 1, with UFFD: the change is made under the cache's lock, as by free() */
#endif
#ifndef WATCHER
#define WATCHER 0 /* or 1: the cache is a watcher, and each acquire adds a watch */
#endif
#ifndef CHECKS
#define CHECKS WATCHER /* of a watch, by all threads together, like the next */
#endif
#ifndef COLLECTS
#define COLLECTS WATCHER
#endif
#ifndef OVERFLOWS
#define OVERFLOWS 0 /* caused by watches that the model leaves out */
#endif
#ifndef ADDRESSES
#define ADDRESSES 1 /* or 2: then the page at address 1 never changes */
#endif
#ifndef LIMIT
#define LIMIT 0 /* or 1: the cache keeps one dynamic region at most */
#endif
#ifndef SLOTS
#define SLOTS 2 /* for regions, and in each queue for watches */
#endif

#define OWNED_ADDRESS 2

/* A cookie is a generation above a watch's slot. No watch has generation 0 or 1. */
#define COOKIE(generation, slot) ((generation) << 2 | (slot))
#define NEVER_ARMED 4

#define NONE SLOTS
#define LOWEST(set) ((set) & 1 -> 0 : ((set) & 2 -> 1 : 2))
#if SLOTS < 2 || SLOTS > 3
#error "SLOTS must be 2 or 3"
#endif
#if OWNED > 1
#error "OWNED must be 0 or 1"
#endif

hidden byte stale, wrong_range, held_but_deregistered, deregistered_twice, never_deregistered;
hidden byte event_lost, unwatched, not_carried, used_after_close;
hidden byte owned_but_deregistered, owned_but_missed;
hidden byte falsely_stale, not_collected, wrongly_collected;

byte acquires_left = ACQUIRES, evicts_left = EVICTS, allocs_left = OWNED, failures_left = FAILURES;
byte checks_left = CHECKS, collects_left = COLLECTS;

/* The truth, which only the kernel and the checks may read. */
byte changes_begun, changes_returned;
byte pages; /* the generation of the page at address 0 */
byte pages_promised; /* the oldest that an acquire starting now may return */

typedef Region {
	/* The state word. */
	unsigned holds : 3;
	bit cached;
	bit slow_release;
	bit owned;

	unsigned address : 2;
	bit was_indexed; /* in any of the slot's lives */
	byte cookie = NEVER_ARMED;

	/* For the checks. */
	bit registered;
	unsigned pinned : 3; /* the generation that reg() found */
	unsigned users : 3; /* between the return of acquire and the call of release */
}

Region regions[SLOTS];

/* Under the cache's lock. */
bit cache_locked;
bit lacks_queue;
byte free_slots = BIT(SLOTS) - 1;
byte dead;
byte dying; /* dead regions that are not yet free */
byte fired; /* a watcher's retired regions, until they are collected */
byte chunk = NONE; /* the owned region, until its buffer is freed */

byte slow_releases;
bit is_closed;

/* Sets a variable to the slots i that meet a condition. Only inside a d_step. */
#define collect(set, condition) \
	set = 0; \
	for (i : 0 .. SLOTS - 1) { \
		set = set | ((condition) -> BIT(i) : 0) \
	}; \
	skip
