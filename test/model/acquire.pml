/* SPDX-License-Identifier: BSD-3-Clause */

/* lib/cache/acquire.c. It leaves a held region in mine, or NONE. */

inline read_mark()
{
	cookie_read = regions[mine].cookie;
	d_step {
		validity = (validity == CURRENT && has_fired(cookie_read) -> STALE : validity);
		cookie_read = 0
	}
}

inline region_check()
{
#ifdef FLAW_MARK_BEFORE_FENCE
	read_mark();
	fence()
#else
	fence();
	read_mark()
#endif
}

#ifdef FLAW_TRUST_THE_INDEX
#define still_serves(slot) true
#else
#define still_serves(slot) (regions[slot].address == wanted)
#endif

#define is_usable (was_cached && still_serves(mine))

/* Keeps the hold that add_hit() took, or else lets go. */
inline confirm()
{
	if
	:: d_step { was_being_released; was_being_released = 0; slow_releases++ }
	:: !was_being_released
	fi;
	if
	:: d_step { is_usable && regions[mine].owned; was_cached = 0 }
	:: d_step { is_usable && !regions[mine].owned; was_cached = 0 }; region_check()
	:: d_step { !is_usable; was_cached = 0; validity = STALE }
	fi;
	if
	:: validity == CURRENT
	:: else -> release(mine)
	fi
}

/* Racing with writers, the index may give no region, or one that left it long ago. */
inline index_guess()
{
	select (mine : 0 .. NONE);
	mine = (mine != NONE && regions[mine].was_indexed -> mine : NONE)
}

#define guess_serves (mine != NONE && regions[mine].address == wanted)
#define guess_cookie (mine != NONE -> regions[mine].cookie : 0)

inline index_match()
{
#ifdef FLAW_RANGE_BEFORE_COOKIE
	atomic { index_guess(); mine = (guess_serves -> mine : NONE) };
	cookie_read = guess_cookie
#else
	atomic { index_guess(); cookie_read = guess_cookie };
	d_step {
		mine = (guess_serves -> mine : NONE);
		cookie_read = (mine == NONE -> 0 : cookie_read)
	}
#endif
}

#define is_special(slot) (regions[slot].slow_release || regions[slot].owned)
#define may_be_plain (was_cached && cookie_read && !has_fired(cookie_read))

/*
 * Leaves validity CURRENT after a hit, and else STALE with or without a hold. It may fail at any
 * time, which stands for monitor_has_events() and for the solo check's countdown.
 */
inline hit()
{
	if
	:: !delivery_is_pending -> index_match()
	:: delivery_is_pending
	fi;
	if
	:: d_step { mine == NONE; validity = STALE }
	:: mine != NONE ->
		fence_pass_at_once();
		if
		:: d_step { validity == IN_DOUBT; cookie_read = 0; mine = NONE; validity = STALE }
		:: d_step {
				validity == CURRENT;
				add_hit(mine);
				cookie_read = (is_special(mine) -> 0 : cookie_read)
			};
			if
			:: d_step { may_be_plain; was_cached = 0; cookie_read = 0 }
			:: d_step {
				!may_be_plain || QUEUE(cookie_read) != current;
				cookie_read = 0;
				validity = STALE
			}
			fi
		fi
	fi
}

/* Under the lock the index is exact. Retires the fired regions that stand in the way. */
inline find_locked()
{
	do
	:: d_step { collect(todo, serves(i)); mine = (todo -> LOWEST(todo) : NONE); todo = 0 };
		if
		:: mine != NONE && !regions[mine].owned && region_has_fired(mine) -> retire(mine)
		:: else -> break
		fi
	od
}

inline acquire_slowly()
{
	if
	:: d_step { mine == NONE; validity = CURRENT };
		drain_if_free();
		atomic { index_guess(); mine = (guess_serves -> mine : NONE) };
		if
		:: d_step { mine != NONE; add_hit(mine) }
		:: mine == NONE
		fi
	:: d_step { mine != NONE; validity = CURRENT }
	fi;
	do
	:: if
		:: mine != NONE -> confirm()
		:: mine == NONE
		fi;
		if
		:: mine != NONE -> break
		:: mine == NONE -> cache_lock_drained()
		fi;
		find_locked();
		if
		:: d_step {
			mine != NONE && validity != IN_DOUBT;
			add_hit(mine);
			validity = CURRENT
		};
			cache_unlock_and_deregister()
		:: d_step {
				mine == NONE || validity == IN_DOUBT;
				forbid(owned_but_missed, wanted == OWNED_ADDRESS);
				refused = mine != NONE;
				mine = NONE;
				validity = CURRENT
			};
			miss();
			cache_unlock_and_deregister();
			break
		fi
	od
}

inline acquire()
{
	hit();
	if
	:: validity != CURRENT -> acquire_slowly()
	:: else
	fi
}
