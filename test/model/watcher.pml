/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * lib/watch/public.c. To the watcher its watch is as a region that is held until it is removed, so
 * the model uses one.
 */

/* For the checks: the watches that the program has, and those of them that it has collected. */
byte added, collected;

/* Needs the lock. Nothing else holds a watcher's region, so it dies. Only inside a d_step. */
inline region_discard()
{
	regions[mine].holds--;
	regions[mine].slow_release = 0;
	slow_releases--;
	dead = dead | BIT(mine);
	mine = NONE
}

/* It does not drain. */
inline watch_add()
{
	settle();
	cache_lock();
	miss();
	d_step {
		if
		:: mine == NONE
		:: mine != NONE && regions[mine].cached -> added = added | BIT(mine)
		:: else -> region_discard()
		fi
	};
	cache_unlock_and_deregister()
}

/* The second look of watch_has_fired(). */
#ifdef FLAW_VALIDATE_ONCE
#define has_moved false
#else
#define has_moved (regions[mine].cookie != my_cookie)
#endif

inline check_slowly()
{
	settle();
	do
	:: validity = (regions[mine].cached -> CURRENT : STALE);
		my_cookie = regions[mine].cookie;
		if
		:: validity == CURRENT -> region_check()
		:: else
		fi;
		if
		:: validity == STALE && has_moved
		:: else -> break
		fi
	od;
	my_cookie = 0
}

inline watch_check()
{
	if
	:: !delivery_is_pending -> fence_pass_at_once(); read_mark()
	:: d_step { delivery_is_pending; validity = IN_DOUBT }
	fi;
	/* monitor_is_surely_armed() may deny an armed mark. */
	if
	:: validity == CURRENT
	:: true -> check_slowly()
	fi;
	atomic {
		forbid(stale, validity == CURRENT && regions[mine].pinned < promised);
		forbid(falsely_stale, validity == STALE && !changes_begun && !FAILURES);
		validity = CURRENT;
		promised = 0
	}
}

/* It must give every watch whose change had returned when it began. */
inline watcher_collect()
{
	settle();
	if
	:: has_events -> cache_lock(); drain(); cache_unlock_and_deregister()
	:: else
	fi;
	d_step {
		!cache_locked;
		forbid(wrongly_collected, fired & (collected | ~added));
		collected = collected | fired;
		fired = 0;
		collect(todo, regions[i].pinned < promised);
		forbid(not_collected, todo & added & ~collected);
		promised = 0;
		todo = 0
	}
}

inline watch_remove()
{
	settle();
	cache_lock();
	if
	:: regions[mine].cached -> retire(mine)
	:: else
	fi;
	d_step {
#ifndef FLAW_REMOVE_LEAVES_LISTED
		fired = fired & ~BIT(mine);
#endif
		added = added & ~BIT(mine);
		collected = collected & ~BIT(mine);
		region_discard()
	};
	cache_unlock_and_deregister()
}
