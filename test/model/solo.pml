/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A model of the solo check: solo.[ch], fence.[ch] and switches.[ch] in lib/monitor/uffd. One region
 * is cached. Any thread may hit it, unmap it, or create a third thread, and may lose its CPU
 * between any two steps. Each FLAW_ macro breaks one rule of the code on purpose.
 */
#include "common.pml"

#ifndef HITS
#define HITS 2 /* by all threads together */
#endif
#ifndef SWITCHES
#define SWITCHES 1 /* off a CPU; a thread that is off may always come back */
#endif
#ifndef CLONES
#define CLONES 0 /* or 1 */
#endif
#ifndef RESTARTS
#define RESTARTS 0 /* the reader detaches the rings, and attaches them again */
#endif

#define THREADS (2 + CLONES)

hidden byte stale;

byte hits_left = HITS, switches_left = SWITCHES;

/* The kernel's. */
byte threads = 2;
byte on_cpu; /* a bit for each thread, like the next two */
byte attached = 3;
byte has_forked; /* its ring has a record that is no context switch */
byte heads[THREADS];
bit is_unmapped, changing, unread;

bit is_armed = 1; /* the region's mark */

/* struct solo */
byte layout = 2;
byte published;
bit solo_locked;

#define RINGS(layout) ((layout) & 3)
#define VALID 1
#define RECORD 2

/* A step of the calling thread, which needs a CPU. */
#define runs (on_cpu & BIT(me))

/* Only inside a d_step, like the next. */
inline record(thread)
{
	heads[thread] = heads[thread] + (attached & BIT(thread) -> RECORD : 0)
}

inline show_rings(count)
{
	published = 0;
	layout = (layout | 3) + 1 + count
}

#ifdef FLAW_IGNORE_LAYOUT
#define has_same_layout true
#else
#define has_same_layout (layout == my_layout)
#endif

inline solo_holds()
{
	d_step { runs; my_layout = layout };
	d_step { runs; my_published = published };
	do
	:: d_step {
		runs && my_published && ring < RINGS(my_layout);
		sum = sum + heads[ring];
		ring++
	}
	:: d_step {
			runs && (!my_published || ring == RINGS(my_layout));
			is_quiet = (sum | VALID) == my_published && has_same_layout;
			sum = 0; ring = 0; my_layout = 0; my_published = 0
		};
		break
	od
}

#ifdef FLAW_IGNORE_RUNNING_THREAD
#define is_alone true
#else
#define is_alone (running == 1)
#endif

#ifdef FLAW_IGNORE_NEW_THREAD
#define is_complete true
#else
#define is_complete (!(has_forked & BIT(ring)))
#endif

/* Leaves what may be published in sum. The newest record says whether a thread is on a CPU. */
inline review()
{
	do
	:: d_step {
		runs && ring < RINGS(layout) && is_complete;
		sum = sum + heads[ring];
		running = running + (on_cpu >> ring & 1);
		ring++
	}
	:: d_step { runs && ring < RINGS(layout) && !is_complete; show_rings(0) }
	:: d_step {
			runs && ring >= RINGS(layout);
			sum = (RINGS(layout) && is_alone -> sum | VALID : 0);
			ring = 0;
			running = 0
		};
		break
	od;
	skip
}

inline fence_ask()
{
	d_step { runs; is_quiet = !changing }
}

/* The countdown may spare any fence the review. A busy answer ends the hit. */
inline fence_pass()
{
	if
	:: fence_ask()
	:: d_step { runs && !solo_locked && RINGS(layout); solo_locked = 1 };
#ifdef FLAW_FENCE_BEFORE_HEADS
		fence_ask();
		review();
#else
		review();
		fence_ask();
#endif
		d_step { runs; published = (is_quiet -> sum : 0); sum = 0; solo_locked = 0 }
	fi;
	settle()
}

/* As hit() and monitor_fence() alike: the one gives up on a delivery, and the other waits. */
inline hit()
{
#ifndef FLAW_SOLO_IGNORES_DELIVERY
	settle();
#endif
	solo_holds();
	if
	:: is_quiet
	:: else -> fence_pass()
	fi;
	d_step {
		runs;
		forbid(stale, is_quiet && is_armed && was_unmapped);
		is_quiet = 0;
		was_unmapped = 0
	}
}

/* The address is free from the first step. The call returns once its event has been read. */
inline unmap()
{
	d_step { runs && !is_unmapped; is_unmapped = 1; changing = 1 };
	d_step { runs; unread = 1 };
	d_step { runs && !unread; changing = 0 }
}

proctype thread(byte me)
{
	byte my_layout, my_published, sum, ring, running, seen_delivery;
	bit is_quiet, was_unmapped;

end:	do
	:: d_step { runs && hits_left; hits_left--; was_unmapped = is_unmapped }; hit()
	:: unmap()
	:: d_step {
		runs && threads < THREADS;
		threads++;
		record(me);
		has_forked = attached & BIT(me)
	}
	od
}

proctype scheduler(byte me)
{
end:	do
	:: d_step { me < threads && !runs; on_cpu = on_cpu | BIT(me); record(me) }
	:: d_step { runs && switches_left; switches_left--; on_cpu = on_cpu & ~BIT(me); record(me) }
	od
}

/* It has no ring. */
active proctype reader()
{
	byte restarts_left = RESTARTS;

end:	do
	:: d_step { unread; delivery++ };
		unread = 0;
		is_armed = 0;
		delivery++
	:: d_step {
		restarts_left && !solo_locked;
		restarts_left--;
		solo_locked = 1;
		show_rings(0)
	};
		d_step {
			for (i : 0 .. THREADS - 1) {
				heads[i] = 0
			};
			attached = 0;
			has_forked = 0
		};
		d_step { attached = BIT(threads) - 1 };
		d_step { show_rings((attached == 7 -> 3 : 2)); solo_locked = 0 }
	od
}

init
{
	byte me;

	atomic {
		select (on_cpu : 0 .. 3);
		for (me : 0 .. THREADS - 1) {
			run thread(me);
			run scheduler(me)
		}
	}
}
