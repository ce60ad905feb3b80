/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A model of a change that sends no event: lib/monitor/uffd/recheck.c and its callers. One region is
 * cached. Its mapping is replaced, a miss registers the new one, and the solo check starts and
 * stops, while two threads hit. Each FLAW_ macro breaks one rule of the code on purpose.
 */
#include "common.pml"

hidden byte stale;

/* The kernel's. */
bit is_registered = 1, is_replaced;
bit is_attached; /* the rings */
byte head;

bit is_armed = 1; /* the region's mark */

/* struct solo */
bit solo_locked, is_unchecked;
byte published, last_head;

#define VALID 1
#define RECORD 2

inline recheck()
{
	is_armed = is_armed && is_registered
}

active proctype replacer()
{
	d_step { is_replaced = 1; is_registered = 0; head = head + (is_attached -> RECORD : 0) }
}

/* On another buffer in the new mapping. */
active proctype miss()
{
end:	is_replaced;
#ifdef FLAW_REGISTER_BEFORE_RECHECK
	is_registered = 1;
	recheck()
#else
	recheck();
	is_registered = 1
#endif
}

active proctype reader()
{
end:	do
	:: d_step {
		!solo_locked && !is_attached;
		is_attached = 1;
		head = 0;
		last_head = 0;
#ifndef FLAW_START_TRUSTS_WATCHES
		is_unchecked = 1
#endif
	}
	:: d_step { !solo_locked && is_attached; is_attached = 0; published = 0 }
	od
}

/* A hit on any buffer may publish. Whether other threads run is for solo.pml. */
active proctype publisher()
{
	byte sum;

end:	do
	:: d_step { is_attached; solo_locked = 1 };
		d_step {
			sum = head | VALID;
#ifndef FLAW_IGNORE_NEW_MAPPING
			is_unchecked = is_unchecked || head != last_head;
#endif
			last_head = head
		};
		if
		:: is_unchecked -> recheck()
		:: else
		fi;
		d_step { is_unchecked = 0; published = sum; solo_locked = 0 }
	od
}

active [2] proctype hit()
{
	bit was_replaced;

	was_replaced = is_replaced;
	if
	:: published == (head | VALID)
#ifdef FLAW_FENCE_IGNORES_RANGE
	:: else
#else
	:: else -> recheck()
#endif
	fi;
	d_step { forbid(stale, is_armed && was_replaced) }
}
