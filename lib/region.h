/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * A region and its life: registered by a miss, cached, retired, dead once the last hold is gone,
 * deregistered, and reused. Its memory stays mapped until close, so a late reader is harmless.
 */
#ifndef PINDOWN_REGION_H
#define PINDOWN_REGION_H

#include <pindown.h>
#include <stdatomic.h>

#include "os/base.h"

/*
 * The state word. A hit adds REGION_HOLD and REGION_HIT in one compare-and-swap, and a release
 * takes the hold away in another. Every other change is made under the cache's lock.
 */
#define REGION_HOLD UINT64_C(1)
#define REGION_HOLDS ((UINT64_C(1) << 24) - 1)
#define REGION_HOLDS_FULL (UINT64_C(1) << 23)
#define REGION_CACHED (UINT64_C(1) << 24) /* in the index; only then can a first hold be taken */
#define REGION_PARKED (UINT64_C(1) << 25) /* off the clock, until its next release */
#define REGION_OWNED (UINT64_C(1) << 26)
#define REGION_FENCED (UINT64_C(1) << 27)
#define REGION_HIT (UINT64_C(1) << 28) /* counts the hits since the clock last came by */
#define REGION_HITS (~(REGION_HIT - 1))
#define REGION_HITS_FULL (UINT64_C(1) << 63)

#define ACCESS_RIGHTS \
	(PINDOWN_LOCAL_WRITE | PINDOWN_REMOTE_WRITE | PINDOWN_REMOTE_READ | PINDOWN_REMOTE_ATOMIC)

/* One cache line, followed by the backend's room. */
struct region {
	struct pindown_region public; /* fixed from the first hold until deregistration */
	_Atomic uint64_t state;
	_Atomic uint64_t cookie; /* of its watch; its slot is the region's place in the pool */
	struct region *prev, *next; /* on the clock, or parked, dead or free */
} __attribute__((aligned(CACHE_LINE)));

/* What an acquire asks for. */
struct need {
	uintptr_t addr;
	size_t length;
	unsigned int access;
};

static inline struct region *region_of(const struct pindown_region *public)
{
	return (struct region *)public;
}

static inline struct range region_range(const struct region *region)
{
	return range_at(region->public.addr, region->public.length);
}

static inline uint64_t region_state(const struct region *region)
{
	return atomic_load_explicit(&region->state, memory_order_acquire);
}

/* Pairs with the store in region_set_cookie(): the watch is armed before its cookie shows. */
static inline uint64_t region_cookie(const struct region *region)
{
	return atomic_load_explicit(&region->cookie, memory_order_acquire);
}

static inline void region_set_cookie(struct region *region, uint64_t cookie)
{
	atomic_store_explicit(&region->cookie, cookie, memory_order_release);
}

/* Whether a registration with the first access serves a request for the second. */
static inline bool access_grants(unsigned int has, unsigned int wanted)
{
	return !((has ^ wanted) & (wanted | PINDOWN_BACKEND_BITS));
}

/*
 * Never true for an empty or wrapping range or for unknown bits, so a hit need not check for them.
 * Without a hold or the lock it is only a guess, since the region may be reused meanwhile.
 */
static inline bool region_serves(const struct region *region, struct need need)
{
	uintptr_t start = (uintptr_t)__atomic_load_n(&region->public.addr, __ATOMIC_RELAXED);
	size_t length = __atomic_load_n(&region->public.length, __ATOMIC_RELAXED);

	return need.length - 1 < length && need.addr - start <= length - need.length &&
	       access_grants(__atomic_load_n(&region->public.access, __ATOMIC_RELAXED),
			     need.access);
}

/* Atomic stores, for the sake of those guesses. */
static inline void region_describe(struct region *region, struct range range, unsigned int access)
{
	__atomic_store_n(&region->public.addr, (void *)range.start, __ATOMIC_RELAXED);
	__atomic_store_n(&region->public.length, range_length(range), __ATOMIC_RELAXED);
	__atomic_store_n(&region->public.access, access, __ATOMIC_RELAXED);
}

/* Takes a hold and counts a hit. Returns the state before that, or 0 if it cannot be held. */
static inline uint64_t region_try_hit(struct region *region)
{
	uint64_t state = atomic_load_explicit(&region->state, memory_order_relaxed);

	do {
		if (unlikely((state & (REGION_CACHED | REGION_HOLDS_FULL | REGION_HITS_FULL)) !=
			     REGION_CACHED))
			return 0;
		/* Acquire pairs with the setting of REGION_CACHED, which follows reg(). */
	} while (unlikely(!atomic_compare_exchange_weak_explicit(
		&region->state, &state, state + REGION_HOLD + REGION_HIT, memory_order_acquire,
		memory_order_relaxed)));
	return state;
}

/* Drops a hold, unless the region is one whose release has work to do under the lock. */
static inline bool region_try_release(struct region *region)
{
	uint64_t state = atomic_load_explicit(&region->state, memory_order_relaxed);

	do {
		if (unlikely((state & (REGION_CACHED | REGION_PARKED)) != REGION_CACHED ||
			     !(state & REGION_HOLDS)))
			return false;
		/* Release pairs with whoever next finds it idle, and may deregister it. */
	} while (unlikely(!atomic_compare_exchange_weak_explicit(
		&region->state, &state, state - REGION_HOLD, memory_order_release,
		memory_order_relaxed)));
	return true;
}

#endif
