/* SPDX-License-Identifier: BSD-3-Clause */

/* A region's life: lib/cache/table.c, region.c, deregister.c, hold.c, register.c and evict.c. */

inline cache_lock()
{
	d_step { !cache_locked; forbid(used_after_close, is_closed); cache_locked = 1 }
}

/*
 * Takes a free slot into mine, with one hold. Only inside a d_step, like the next. The code forgets
 * the last cookie earlier, when it removes the watch.
 */
inline table_take()
{
	mine = LOWEST(free_slots);
	free_slots = free_slots & ~BIT(mine);
#ifndef FLAW_KEEP_LAST_COOKIE
	regions[mine].cookie = NEVER_ARMED;
#endif
	regions[mine].holds++
}

inline table_give_back(set)
{
	for (i : 0 .. SLOTS - 1) {
		regions[i].owned = regions[i].owned && !((set) & BIT(i))
	};
	free_slots = free_slots | (set)
}

/* Also deregisters the regions that died under the lock. */
inline cache_unlock_and_deregister()
{
	if
	:: d_step { !dead; flush(); cache_locked = 0 }
	:: d_step {
		dead;
		flush();
		my_dead = dead;
		dying = dying | dead;
		dead = 0;
		cache_locked = 0
	};
		d_step {
			for (i : 0 .. SLOTS - 1) {
				if
				:: my_dead & BIT(i) ->
					forbid(held_but_deregistered, regions[i].users);
					forbid(owned_but_deregistered, i == chunk);
					forbid(deregistered_twice, !regions[i].registered);
					regions[i].registered = 0;
					regions[i].pinned = 0
				:: else
				fi
			};
			skip
		};
		d_step {
			!cache_locked;
			forbid(used_after_close, is_closed);
			table_give_back(my_dead);
			dying = dying & ~my_dead;
			my_dead = 0
		}
	fi
}

/* With region_describe(), which comes just before it. */
inline reg(slot, its_address)
{
	d_step {
		forbid(never_deregistered, regions[slot].registered);
		regions[slot].address = its_address;
		regions[slot].registered = 1;
		regions[slot].pinned = (regions[slot].address -> 0 : pages)
	}
}

#ifdef FLAW_REBUILD_LISTS_NOTHING
#define lists_retired (WATCHER && !queues[!current].is_open)
#else
#define lists_retired WATCHER
#endif

/* One compare-and-swap on the state word. */
inline withdraw(slot)
{
	slow_releases = slow_releases + (regions[slot].holds && !regions[slot].slow_release);
	regions[slot].cached = 0;
	fired = fired | lists_retired << slot;
	regions[slot].slow_release = regions[slot].holds > 0;
	dead = dead | (regions[slot].holds -> 0 : BIT(slot))
}

inline retire(slot)
{
	d_step { withdraw(slot) };
	unwatch(slot, regions[slot].cookie)
}

inline retire_all(set)
{
	do
	:: d_step { set; other = LOWEST(set); set = set & ~BIT(other); withdraw(other) };
		unwatch(other, regions[other].cookie)
	:: !set -> break
	od;
	other = 0
}

/* Owned regions are in the index, but on no list. */
#define is_on_a_list(slot) (regions[slot].cached && !regions[slot].owned)
#define is_on_clock(slot) (is_on_a_list(slot) && !regions[slot].slow_release)

/* The clock's hand may stand anywhere. It parks a held region, and evicts an idle one. */
inline evict()
{
	atomic { select (other : 0 .. SLOTS - 1) };
	if
	:: d_step {
		is_on_clock(other) && regions[other].holds;
		regions[other].slow_release = 1;
		slow_releases++
	}
#ifdef FLAW_EVICT_IN_TWO_STEPS
	:: is_on_clock(other) && !regions[other].holds ->
		d_step { regions[other].cached = 0; dead = dead | BIT(other) };
#else
	:: d_step { is_on_clock(other) && !regions[other].holds; withdraw(other) };
#endif
		unwatch(other, regions[other].cookie)
	:: !is_on_clock(other)
	fi;
	other = 0
}

#define is_full (LIMIT && (is_on_a_list(0) || is_on_a_list(1) || is_on_a_list(SLOTS - 1)))

inline evict_to_fit()
{
	do
	:: is_full && (is_on_clock(0) || is_on_clock(1) || is_on_clock(SLOTS - 1)) -> evict()
	:: else -> break
	od;
	skip
}

/* Blindly, so also on a region that is retired, dead or free. Only inside a d_step. */
inline add_hit(slot)
{
	was_cached = regions[slot].cached;
	was_being_released = regions[slot].slow_release && !regions[slot].holds;
	regions[slot].holds++
}

/* The hold is gone, so the region may be held again, or dealt with, or even reused. */
inline release_slowly(slot)
{
	cache_lock();
	d_step {
		if
#ifdef FLAW_RELEASE_IGNORES_FLAG
		:: !regions[slot].holds ->
#else
		:: !regions[slot].holds && regions[slot].slow_release ->
#endif
			regions[slot].slow_release = 0;
			dead = dead | (regions[slot].cached -> 0 : BIT(slot))
		:: else
		fi;
		slow_releases--;
		slot = NONE
	};
	cache_unlock_and_deregister()
}

#define must_release_slowly(slot) (regions[slot].slow_release && regions[slot].holds == 1)

inline release(slot)
{
	if
	:: d_step { !must_release_slowly(slot); regions[slot].holds--; slot = NONE }
	:: d_step { must_release_slowly(slot); regions[slot].holds-- }; release_slowly(slot)
	fi
}
