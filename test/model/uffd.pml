/* SPDX-License-Identifier: BSD-3-Clause */

/* The uffd monitor: lib/monitor/uffd.c and uffd_reader.c, and the kernel as they see it. */

/* The kernel's. */
bit is_registered; /* the mapping at address 0 */
byte changing; /* mmap_changing, which the fence asks about */
byte unread; /* a bit for each change whose event waits */

bit is_known; /* we remember that mapping as registered */

inline learn()
{
	atomic { !monitor_locked -> is_known = 1 };
	is_registered = 1;
	if
	:: !changing && is_registered
	:: else -> settle(); atomic { !monitor_locked -> is_known = 0; raced = 1 }
	fi
}

/* Leaves the cookie 0 unless the verdict is WATCHED. */
inline finish_watch(slot, its_cookie)
{
	if
	:: !raced && table[WATCH(slot, its_cookie)]
	:: else ->
		unwatch(slot, its_cookie);
		d_step { its_cookie = 0; raced = 0 }
	fi
}

inline watch(slot, its_cookie)
{
	d_step { !monitor_locked; arm(slot, its_cookie) };
	if
	:: regions[slot].address
	:: else ->
		atomic { !monitor_locked -> remembered = is_known };
		if
		:: atomic { remembered && changing -> remembered = 0; raced = 1 }; settle()
		:: atomic { remembered && !changing && is_registered -> remembered = 0 }
		:: atomic { !remembered || (!changing && !is_registered) -> remembered = 0 };
			learn()
		fi
	fi;
	finish_watch(slot, its_cookie)
}

/* In a rebuild the mapping is not looked at: the old watch tells if it is gone. */
inline renew_watch(slot, its_cookie)
{
	d_step { !monitor_locked; arm(slot, its_cookie) };
	finish_watch(slot, its_cookie)
}

/* Asking again after a busy answer is the same as having asked later. */
inline fence()
{
#ifdef UNFENCED
	skip
#else
	if
	:: !changing -> settle()
	:: atomic { changing -> finding = BUSY }
	fi
#endif
}

inline fence_at_once()
{
#ifdef UNFENCED
	skip
#else
	finding = (changing -> BUSY : finding);
#ifndef FLAW_FENCE_IGNORES_FLIGHT
	finding = (batch & 1 -> BUSY : finding)
#endif
#endif
}

/*
 * An unmap, and a new mapping in its place at once. The address is in use again before the event
 * is queued, and the call returns as soon as that has been read.
 */
active [CHANGES] proctype change()
{
	bit has_event;

	d_step {
#ifdef UNFENCED
		changes_begun == _pid - FIRST_CHANGE && changes_returned == changes_begun;
#else
		changes_begun == _pid - FIRST_CHANGE;
		pages_promised++;
#endif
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
#ifdef UNFENCED
		pages_promised++
#endif
	}
}

active proctype reader()
{
	byte next;

end:	do
#ifdef FLAW_READ_BEFORE_FLIGHT
	:: atomic { unread -> unread = 0 };
		batch++;
#else
	:: atomic { unread -> batch++ };
		unread = 0;
#endif
#ifdef FLAW_READER_TAKES_CACHE_LOCK
		!cache_locked;
#endif
		monitor_locked = 1;
		fire_watches();
		d_step { is_known = 0; monitor_locked = 0 };
		batch++
	od
}
