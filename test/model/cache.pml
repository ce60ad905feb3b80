/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A model of the cache for spin: threads call it while others replace a page under them.
 * docs/internals/models.md says what it covers. Each FLAW_ macro breaks one rule on purpose.
 */
#include "state.pml"

#define CURRENT 0
#define STALE 1
#define IN_DOUBT 2

#define CALLS (ACQUIRES + EVICTS + OWNED + COLLECTS)
byte calls_unfinished = CALLS; /* a free is counted once it begins, and a release never */

#include "monitor.pml"

/* Processes are numbered in the order of their declarations. */
#define FIRST_CHANGE (OVERFLOWS > 0)
#ifdef KERNEL
#include "kernel.pml"
#else
#include "uffd.pml"
#endif

#include "region.pml"
#include "drain.pml"
#include "miss.pml"
#include "acquire.pml"
#include "owned.pml"
#include "watcher.pml"

#define THREAD_VARIABLES \
	byte mine = NONE, my_cookie, my_dead, other, todo, validity, cookie_read; \
	byte seen_delivery, wanted, next; \
	bit was_cached, was_being_released, refused

/* Threads are alike, so one of them may as well make the first call. */
#define may_call (is_first || acquires_left + evicts_left + allocs_left + collects_left < CALLS)

/* It holds one region at a time, and may call the cache meanwhile. */
proctype thread(bit is_first)
{
	THREAD_VARIABLES;
	byte promised;

end:	do
#if WATCHER
	:: d_step { acquires_left && mine == NONE && may_call; acquires_left-- };
		watch_add();
		calls_unfinished--
	:: d_step { checks_left && mine != NONE; checks_left--; promised = pages_promised };
		watch_check()
	:: d_step { collects_left && may_call; collects_left--; promised = changes_returned };
		watcher_collect();
		calls_unfinished--
	:: mine != NONE -> watch_remove()
#else
	:: atomic {
		acquires_left && mine == NONE && may_call;
		acquires_left--;
		if
		:: promised = pages_promised
		:: ADDRESSES > 1 -> wanted = 1
#if OWNED
		:: has_buffer -> wanted = OWNED_ADDRESS; buffer_acquires++
#endif
		fi
	};
		acquire();
		atomic {
			if
			:: mine != NONE ->
				forbid(wrong_range, regions[mine].address != wanted);
				forbid(held_but_deregistered, !regions[mine].registered);
				forbid(stale, regions[mine].pinned < promised);
				regions[mine].users++
			:: else
			fi;
			buffer_acquires = buffer_acquires - (wanted == OWNED_ADDRESS);
			promised = 0;
			wanted = 0;
			calls_unfinished--
		}
	:: d_step { mine != NONE; regions[mine].users-- };
		release(mine)
#endif
#if EVICTS
	:: d_step { evicts_left && may_call; evicts_left-- };
		cache_lock_drained();
		evict();
		cache_unlock_and_deregister();
		calls_unfinished--
#endif
#if OWNED
	:: d_step { allocs_left && mine == NONE && may_call; allocs_left-- };
		alloc();
		d_step { has_buffer = chunk != NONE; calls_unfinished-- }
	:: d_step { has_buffer && !buffer_acquires; has_buffer = 0; calls_unfinished++ };
		cache_lock();
		give_back();
		cache_unlock_and_deregister();
		calls_unfinished--
#endif
	od
}

#define is_nothing_held (!regions[0].holds && !regions[1].holds && !regions[SLOTS - 1].holds)

init
{
	THREAD_VARIABLES;

	atomic {
		queues[0].is_open = 1;
		for (other : 1 .. THREADS) {
			run thread(other == 1)
		};
		other = 0
	};

	/* pindown_close(), tried until it is not busy. The last releases may still be running. */
	d_step { !calls_unfinished && changes_returned == CHANGES; has_buffer = 0 };
	cache_lock_drained();
	d_step {
		collect(todo, is_on_a_list(i) && region_has_fired(i));
		forbid(event_lost, todo && !has_events);
		todo = 0
	};
	cache_unlock_and_deregister();
#ifdef FLAW_CLOSE_IGNORES_RELEASES
	d_step { !cache_locked && is_nothing_held && !dying; cache_locked = 1 };
#else
	d_step {
		!cache_locked && is_nothing_held && !dying && !slow_releases;
		cache_locked = 1
	};
#endif
	d_step { collect(todo, is_on_clock(i)) };
	retire_all(todo);
#if OWNED
	give_back();
#endif
	cache_unlock_and_deregister();
	is_closed = 1;
	timeout;
	d_step { collect(todo, regions[i].registered) };
	forbid(never_deregistered, todo || free_slots != BIT(SLOTS) - 1)
}
