/* SPDX-License-Identifier: BSD-3-Clause */

/* Drain and rebuild: lib/watch/drain.c and rebuild.c, for the cache. All of it needs the lock. */

byte live; /* the regions to carry over */
byte new_cookies[SLOTS];

#define region_has_fired(slot) has_fired(regions[slot].cookie)

inline choose_those_in_use()
{
	d_step { collect(todo, is_on_a_list(i)) };
	do
	:: d_step { todo; other = LOWEST(todo); todo = todo & ~BIT(other) };
		if
		:: d_step {
			regions[other].holds && !region_has_fired(other);
			live = live | BIT(other)
		}
		:: !regions[other].holds || region_has_fired(other) -> retire(other)
		fi
	:: !todo -> break
	od;
	other = 0
}

/* They need no monitor_cover(): the old watch tells if the mapping is gone. */
inline arm_new_watches()
{
	todo = live;
	do
	:: d_step { todo; other = LOWEST(todo); todo = todo & ~BIT(other) };
		watch(other, regions[other].address, new_cookies[other])
	:: !todo -> break
	od;
	other = 0
}

/*
 * Closing a queue fires its watches. So a rebuild that closes the old one first either trusts what
 * the old marks said before that, or asks them afterwards and finds them all fired.
 */
#if defined(FLAW_ASK_CLOSE_ARM) || defined(FLAW_ASK_ARM_CLOSE)
#define may_be_carried(slot) true
#else
#define may_be_carried(slot) (!region_has_fired(slot))
#endif

inline ask_old_watches()
{
	do
	:: d_step { live; other = LOWEST(live); live = live & ~BIT(other) };
		if
		:: may_be_carried(other) ->
			d_step {
				regions[other].cookie = new_cookies[other];
				new_cookies[other] = 0
			}
		:: !may_be_carried(other) ->
			forbid(not_carried, !changes_begun);
			unwatch(other, new_cookies[other]);
			new_cookies[other] = 0;
			retire(other)
		fi
	:: !live -> break
	od;
	other = 0
}

inline rebuild()
{
	d_step { current = !current; queues[current].is_open = 1; lacks_queue = 0 };
	choose_those_in_use();
#if defined(FLAW_ASK_CLOSE_ARM) || defined(FLAW_CLOSE_ARM_ASK)
	end_queue((1 - current));
	arm_new_watches();
	ask_old_watches()
#else
	arm_new_watches();
	ask_old_watches();
	end_queue((1 - current))
#endif
}

inline go_uncached()
{
	d_step { collect(todo, is_on_a_list(i)) };
	retire_all(todo);
	end_queue(current);
	lacks_queue = 1
}

#define queue queues[current]

/* This and the fresh cookie of table_take() would each be enough, so the flaw removes both. */
#ifdef FLAW_KEEP_LAST_COOKIE
#define owns_event(slot) true
#else
#define owns_event(slot) is_owner(slot, queue.event)
#endif

inline drain()
{
	do
	:: has_events = 0;
		if
		:: !monitor_locked && queue.overflowed ->
			if
			:: rebuild()
#if FAILURES
			:: d_step { failures_left; failures_left-- }; go_uncached()
#endif
			fi
		:: d_step {
			!monitor_locked && !queue.overflowed;
			/* A cookie may outlive its region, or name one that is not yet cached. */
			collect(todo, queue.event && owns_event(i) &&
				      regions[i].cached && regions[i].cookie == queue.event);
			queue.event = 0
		};
			break
		fi
	od;
	retire_all(todo)
}

inline cache_lock_drained()
{
	settle();
	cache_lock();
	if
	:: has_events -> drain()
	:: else
	fi
}

inline drain_if_free()
{
	settle();
	if
	:: d_step { has_events && !cache_locked; cache_locked = 1 };
		drain();
		cache_unlock_and_deregister()
	:: !has_events || cache_locked
	fi
}
