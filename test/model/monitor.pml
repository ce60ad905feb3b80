/* SPDX-License-Identifier: BSD-3-Clause */

/* Queues and watches: lib/monitor/monitor.c, watch.c, ring.c and flight.c. */

/* One event deep. */
typedef Queue {
	bit is_open;
	bit moved; /* its counter, since that was last seen */
	bit overflowed;
	unsigned event_slot : 2;
	byte event_cookie; /* 0: empty */
	byte generation;
}

Queue queues[2];
bit current;

#define QUEUE(cookie) ((cookie) & 1)
#define WATCH(slot, cookie) (QUEUE(cookie) * SLOTS + (slot))

byte table[2 * SLOTS]; /* the cookies that a change can still find */
byte marks[2 * SLOTS];

/* Set while a change fires its watches one by one. All other work under that lock is one step. */
bit monitor_locked;

byte batch; /* odd while an event is in flight */

#define has_news queues[current].moved
#define has_fired(slot, cookie) (marks[WATCH(slot, cookie)] != (cookie))

/* Waits for the present batch alone. */
inline settle()
{
#ifdef UFFD
	atomic {
		if
		:: batch & 1 -> seen_batch = batch; batch != seen_batch; seen_batch = 0
		:: else
		fi
	}
#else
	skip
#endif
}

inline fire(q, slot)
{
	if
	:: queues[q].event_cookie -> queues[q].overflowed = 1
	:: else -> queues[q].event_slot = slot; queues[q].event_cookie = table[q * SLOTS + slot]
	fi;
	table[q * SLOTS + slot] = 0;
	marks[q * SLOTS + slot] = 0;
	queues[q].moved = 1
}

/* Fires the watches of address 0 in both queues. Readers of marks can come between any two. */
inline fire_watches()
{
	do
	:: d_step {
		next < 2 * SLOTS;
		do
		:: next < 2 * SLOTS && (!table[next] || regions[next % SLOTS].address) -> next++
		:: else -> break
		od;
		if
		:: next < 2 * SLOTS -> fire((next / SLOTS), (next % SLOTS))
		:: else
		fi
	}
	:: next == 2 * SLOTS -> break
	od;
	next = 0
}

/* Only inside a d_step. */
inline arm(slot, its_cookie)
{
	queues[current].generation = queues[current].generation + 2;
	its_cookie = queues[current].generation + current;
	table[WATCH(slot, its_cookie)] = its_cookie;
	marks[WATCH(slot, its_cookie)] = its_cookie
}

#define clear(cookies, slot, cookie) \
	cookies[WATCH(slot, cookie)] = \
		(cookies[WATCH(slot, cookie)] == cookie -> 0 : cookies[WATCH(slot, cookie)])

/* The mark first: an armed mark is always in the table, where an event will find it. */
inline unwatch(slot, its_cookie)
{
#ifdef FLAW_TABLE_BEFORE_MARK
	d_step { !monitor_locked; clear(table, slot, its_cookie) };
	clear(marks, slot, its_cookie)
#else
	clear(marks, slot, its_cookie);
	d_step {
		!monitor_locked || !table[WATCH(slot, its_cookie)];
		clear(table, slot, its_cookie)
	}
#endif
}

/* Closing a queue fires its remaining watches. */
inline end_queue(q)
{
	d_step {
		!monitor_locked;
		for (i : 0 .. SLOTS - 1) {
#ifndef FLAW_END_FIRES_NOTHING
			marks[q * SLOTS + i] = 0;
#endif
			table[q * SLOTS + i] = 0
		};
		queues[q].is_open = 0;
		queues[q].moved = 0;
		queues[q].overflowed = 0;
		queues[q].event_slot = 0;
		queues[q].event_cookie = 0
	}
}

#if OVERFLOWS
/* The rest of a real cache, whose watches can overflow the queue at any moment. */
active proctype crowd()
{
	byte left = OVERFLOWS;

end:	do
	:: d_step {
		left && queues[current].is_open && !queues[current].overflowed;
		left--;
		queues[current].overflowed = 1;
		has_news = 1
	}
	od
}
#endif
