/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "monitor/uffd/solo.h"

static bool try_lock(struct solo *solo)
{
	return !atomic_flag_test_and_set_explicit(&solo->lock, memory_order_acquire);
}

static void unlock(struct solo *solo)
{
	atomic_flag_clear_explicit(&solo->lock, memory_order_release);
}

/* The rest of the static functions need the lock. */

static void show_rings(struct solo *solo, unsigned int count)
{
	solo->published = 0;
	solo->layout = (solo->layout | SOLO_RINGS_MASK) + 1 + count;
}

static void back_off(struct solo *solo, bool has_paid)
{
	if (has_paid)
		solo->backoff = (struct backoff){ 0 };
	else
		backoff_fail(&solo->backoff, SOLO_BACKOFF);
	solo->countdown = SOLO_COUNTDOWN;
}

static void start(struct solo *solo)
{
	solo->obstacle = switches_attach(&solo->switches);
	if (solo->obstacle) {
		solo->state = SOLO_OFF;
		back_off(solo, false);
		return;
	}
	solo->state = SOLO_ON;
	solo->unchecked = (struct new_mappings){ 1, { RANGE_ALL } };
	solo->credit = SOLO_CREDIT_AT_START;
	solo->spared_before = solo->spared;
	show_rings(solo, solo->switches.count);
	solo->countdown = 0;
}

static void stop(struct solo *solo)
{
	show_rings(solo, 0);
	switches_detach(&solo->switches);
	solo->state = SOLO_OFF;
}

/* Leaves the detaching to the helper. */
static void give_up(struct solo *solo)
{
	show_rings(solo, 0);
	solo->state = SOLO_STOPPING;
	back_off(solo, solo->credit > SOLO_CREDIT_AT_START);
}

/* Reads the rings and brings the credit up to date. False if they are to be detached. */
static bool review(struct solo *solo)
{
	struct switches_state state;
	bool is_complete = switches_read(&solo->switches, &state, &solo->unchecked);
	uint64_t spared = solo->spared;

	solo->credit += (int64_t)(spared - solo->spared_before) -
			(int64_t)state.records * SOLO_COST_OF_RECORD - SOLO_COST_OF_READING;
	solo->credit = MIN(solo->credit, SOLO_CREDIT_MAX);
	solo->spared_before = spared;
	/* A caller that has no ring was made by a fork, so here the running thread is the caller.
	 */
	solo->sum = state.running == 1 ? state.sum | SOLO_VALID : 0;
	if (is_complete && solo->credit > 0)
		return true;

	if (is_complete)
		solo->obstacle = "other threads run too often";
	give_up(solo);
	return false;
}

/* The kernel is seldom busy just after a quiet answer, and a long recheck must not be repeated. */
static bool recheck_new_mappings(struct solo *solo)
{
	struct new_mappings *unchecked = &solo->unchecked;

	while (unchecked->count && !solo->recheck(unchecked->ranges[unchecked->count - 1]))
		unchecked->count--;
	if (unchecked->count)
		give_up(solo);
	return !unchecked->count;
}

bool solo_begin(struct solo *solo)
{
	void (*wake_helper)(void) = solo->wake_helper;
	bool needs_helper;

	if (!try_lock(solo))
		return false;
	if (solo->state == SOLO_ON && review(solo))
		return true;

	/* The very first fence comes here too, before any countdown. */
	if (solo->state == SOLO_OFF && wake_helper && solo->has_counted &&
	    backoff_is_due(&solo->backoff))
		solo->state = SOLO_STARTING;
	solo->has_counted = true;
	needs_helper = solo->state != SOLO_OFF;
	solo->countdown = SOLO_COUNTDOWN;
	unlock(solo);
	if (needs_helper)
		wake_helper();
	return false;
}

void solo_end(struct solo *solo, bool was_quiet)
{
	bool is_alone = was_quiet && solo->sum && recheck_new_mappings(solo);

	atomic_store_explicit(&solo->published, is_alone ? solo->sum : 0, memory_order_release);
	unlock(solo);
}

void solo_serve(struct solo *solo)
{
	if (!try_lock(solo))
		return;
	if (solo->state == SOLO_STARTING)
		start(solo);
	else if (solo->state == SOLO_STOPPING || (solo->state == SOLO_ON && !review(solo)))
		stop(solo);
	unlock(solo);
}

bool solo_shut_down(struct solo *solo)
{
	if (!try_lock(solo))
		return false;
	if (solo->switches.count)
		stop(solo);
	solo->state = SOLO_OFF;
	solo->obstacle = NULL;
	solo->backoff = (struct backoff){ 0 };
	solo->has_counted = false;
	solo->countdown = 0;
	unlock(solo);
	return true;
}
