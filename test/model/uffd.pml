/* SPDX-License-Identifier: BSD-3-Clause */

/* The uffd monitor: lib/monitor/uffd, and the kernel as they see it. */

/* The kernel's. */
bit is_registered; /* the mapping at address 0 */
byte changing; /* mmap_changing, which the fence asks about */
byte unread; /* a bit for each change whose event waits */

/* That mapping in our cache of registered ones. */
#define FORGOTTEN 0
#define UNCONFIRMED 1
#define CONFIRMED 2
byte remembered;

bit register_locked;

/* The mark is set before the watch enters the table, so that whoever fires it can clear it. */
inline watch(slot, its_address, its_cookie)
{
#ifdef FLAW_ENTER_BEFORE_ARM
	d_step {
		!monitor_locked;
		take_slot(slot, its_address, its_cookie);
		watch_of(its_cookie).entry = its_cookie
	};
	watch_of(its_cookie).mark = its_cookie
#else
	d_step { take_slot(slot, its_address, its_cookie); watch_of(its_cookie).mark = its_cookie };
	d_step { !monitor_locked; watch_of(its_cookie).entry = its_cookie }
#endif
}

/* The mark first: a hit may be under way, and outside the table no event would clear it. */
inline unwatch(slot, its_cookie)
{
	if
#ifdef FLAW_LEAVE_BEFORE_DISARM
	:: d_step {
		may_unwatch(slot, its_cookie) && !monitor_locked;
		watch_of(its_cookie).entry = 0
	};
		d_step { watch_of(its_cookie).mark = 0; watch_of(its_cookie).owner = 0 }
#else
	:: d_step { may_unwatch(slot, its_cookie); watch_of(its_cookie).mark = 0 };
		d_step {
			!monitor_locked || !watch_of(its_cookie).entry;
			watch_of(its_cookie).entry = 0;
			watch_of(its_cookie).owner = 0
		}
#endif
	:: !may_unwatch(slot, its_cookie)
	fi
}

#define is_in_table(cookie) watch_of(cookie).entry

/* The reader's lock and the monitor's count as one. */
inline announce()
{
	d_step { !monitor_locked; monitor_locked = 1 };
	fire_watches();
	d_step { remembered = FORGOTTEN; monitor_locked = 0 }
}

inline cover_new()
{
	d_step {
		!register_locked && !monitor_locked;
		register_locked = 1;
		remembered = UNCONFIRMED
	};
	is_registered = 1;
	if
	:: !changing && is_registered ->
		d_step {
			!monitor_locked;
			remembered = (remembered -> CONFIRMED : FORGOTTEN);
			register_locked = 0
		}
	:: d_step { changing || !is_registered; refused = 1; register_locked = 0 }
	fi
}

inline cover_remembered()
{
	if
	:: !changing && is_registered
	:: d_step { changing; refused = 1 }
	:: d_step { !changing && !is_registered; refused = 1 }; announce()
	fi
}

/* Without the cache's lock. */
inline cover()
{
	if
	:: wanted
	:: !wanted && !monitor_locked && remembered == CONFIRMED -> cover_remembered()
	:: !wanted && !monitor_locked && remembered != CONFIRMED -> cover_new()
	fi
}

/* Asking again after a busy answer is the same as having asked later. solo.pml has the rest. */
inline fence()
{
	if
	:: !changing -> settle()
	:: atomic { changing -> validity = IN_DOUBT }
	fi
}

inline fence_pass_at_once()
{
	validity = (changing -> IN_DOUBT : validity);
#ifndef FLAW_FENCE_IGNORES_DELIVERY
	validity = (delivery_is_pending -> IN_DOUBT : validity)
#endif
}

/*
 * An unmap, and a new mapping in its place at once. The address is in use again before the event
 * is queued, and the call returns as soon as that has been read.
 */
active [CHANGES] proctype change()
{
	bit has_event;

#if UNDER_LOCK
	d_step { !cache_locked; cache_locked = 1 };
#endif
	d_step {
		changes_begun == _pid - FIRST_CHANGE;
		pages_promised++;
		changes_begun++;
		pages++;
		has_event = is_registered;
		changing = changing + has_event;
		is_registered = 0
	};
	if
	:: atomic { has_event -> unread = unread | BIT(_pid) }
	:: else
	fi;
	d_step {
		!(unread & BIT(_pid));
		changing = changing - has_event;
		has_event = 0;
		changes_returned++;
		cache_locked = cache_locked && !UNDER_LOCK
	}
}

active proctype reader()
{
	byte next;

end:	do
#ifdef FLAW_READ_BEFORE_DELIVERY
	:: atomic { unread -> unread = 0 };
		delivery++;
#else
	:: atomic { unread -> delivery++ };
#ifdef FLAW_READER_TAKES_CACHE_LOCK
		!cache_locked;
#endif
		unread = 0;
#endif
		announce();
		delivery++
	od
}
