/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Device memory: identify() and register_device() in lib/cache/miss.c, check_id() in check.c, and
 * device.c. Two allocations lie side by side. A request is for the first, or runs on into the second.
 * What the code does under the cache's lock is one step here, and each identify() is another.
 */

#define SLOTS 3
#define NONE SLOTS

/* An allocation's id also names its pages, since a new one has new pages. */
byte ids[2] = 1;
byte frees_left = 2;

typedef region {
	bit registered, cached, spans;
	byte holds, id;
	byte pinned[2]
};
region regions[SLOTS];

#define r regions[mine]

inline bury_if_idle()
{
	if
	:: !r.cached && !r.holds -> r.registered = 0; r.spans = 0; r.id = 0; r.pinned[0] = 0; r.pinned[1] = 0
	:: else
	fi
}

inline release()
{
	d_step { r.holds--; bury_if_idle(); mine = NONE }
}

inline retire()
{
	r.cached = 0;
	bury_if_idle()
}

#define serves(slot) (regions[slot].cached && regions[slot].spans >= wants_both)
#define is_free(slot) (!regions[slot].registered && !regions[slot].holds)

inline hit()
{
	atomic {
		if
		:: serves(0) -> mine = 0
		:: serves(1) -> mine = 1
		:: serves(2) -> mine = 2
		:: else -> goto looked
		fi;
		r.holds++
	};
#ifndef FLAW_NO_ID_CHECK
	if
	:: ids[0] != r.id -> d_step { retire() }; release()
	:: else
	fi;
#endif
looked:	skip
}

inline miss()
{
	id = ids[0];
	atomic {
		if
		:: is_free(0) -> mine = 0
		:: !is_free(0) && is_free(1) -> mine = 1
		:: !is_free(0) && !is_free(1) && is_free(2) -> mine = 2
		:: else -> goto given_up
		fi;
		r.holds = 1; r.id = id; r.spans = wants_both; id = 0
	};
	d_step { r.registered = 1; r.pinned[0] = ids[0]; r.pinned[1] = ids[1] * wants_both };
#ifdef FLAW_ID_AFTER_REG
	r.id = ids[0];
#endif
	if
#ifdef FLAW_FIRST_BYTE_ONLY
	:: ids[0] == r.id -> r.cached = 1
#else
	:: ids[0] == r.id && !r.spans -> r.cached = 1
#endif
	:: else
	fi;
given_up: skip
}

active [2] proctype user()
{
	byte mine = NONE, id, began[2], acquires = 1 + (_pid == 0);
	bit wants_both, stale, held_but_deregistered;

	do
	:: atomic {
			acquires; acquires--;
			if :: wants_both = 0 :: wants_both = 1 fi;
			began[0] = ids[0]; began[1] = ids[1] * wants_both
		};
		hit();
		if
		:: mine == NONE -> miss()
		:: else
		fi;
		if
		:: mine != NONE ->
			d_step {
				held_but_deregistered = !r.registered;
				assert(!held_but_deregistered);
				stale = r.pinned[0] < began[0] || r.pinned[1] < began[1];
				assert(!stale)
			};
			release()
		:: else
		fi
	:: !acquires -> break
	od
}

/* Frees an allocation, and gets the same address again. */
active proctype program()
{
end:	do
	:: d_step { frees_left; frees_left--; ids[0]++ }
	:: d_step { frees_left; frees_left--; ids[1]++ }
	od
}

/* It takes no hold, so the slot may be reused while it asks the driver. */
active proctype sweep()
{
	byte mine = 0, id;
	bit falsely_stale;

end:	d_step { r.cached; id = r.id };
	if
	:: ids[0] != id ->
		d_step {
			if
#ifdef FLAW_SWEEP_TRUSTS_SLOT
			:: r.cached ->
#else
			:: r.cached && r.id == id ->
#endif
				falsely_stale = r.id == ids[0];
				assert(!falsely_stale);
				retire()
			:: else
			fi
		}
	:: else
	fi
}
