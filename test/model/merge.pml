/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A model of merging: plan_union() and register_union() in lib/cache/miss.c, and merge.c. One
 * thread misses on pages 0 and 1 while a neighbour is cached for pages 1 and 2, and then looks for
 * a hit on what it kept. Others replace any of the pages. Define KERNEL or UFFD. Each FLAW_ macro
 * breaks one rule of the code on purpose.
 */
#include "common.pml"

#define CHANGES 2

/* A range has a bit for each page. */
#define REQUEST 3
#define NEIGHBOUR 6
#define UNION 7

hidden byte stale, pinned_given_up;

/* The truth, which only the kernel and the checks may read. */
byte given_up; /* the pages that have ever been replaced */
byte outdated; /* those replaced since the last reg() */

/* The range of each watch until it fires, and then 0. */
byte neighbour = NEIGHBOUR, watch;

/* The kernel's. Under the module, changing counts the invalidations under way. */
byte changing;
byte registered = UNION;
byte unread; /* a bit for each change whose event waits */
byte unread_pages;

byte remembered = UNION; /* as registered */

/* Only inside a d_step, like the next. */
inline fire(pages)
{
	neighbour = (neighbour & pages -> 0 : neighbour);
	watch = (watch & pages -> 0 : watch)
}

inline replace(page)
{
	given_up = given_up | page;
	outdated = outdated | page
}

active [CHANGES] proctype change()
{
	byte page;

	atomic { select (page : 0 .. 2); page = BIT(page) };
#ifdef KERNEL
	d_step { changing++; fire(page) };
	d_step { changing--; replace(page) }
#else
	if
	:: d_step { !(registered & page); replace(page) }
	:: d_step { registered & page; replace(page); registered = registered & ~page; changing++ };
		d_step { unread = unread | BIT(_pid); unread_pages = unread_pages | page };
		d_step { !(unread & BIT(_pid)); changing-- }
	fi
#endif
}

active proctype reader()
{
	byte pages;

end:	do
	:: d_step { unread; delivery++ };
		d_step { pages = unread_pages; unread_pages = 0; unread = 0 };
		d_step { fire(pages); remembered = remembered & ~pages; pages = 0 };
		delivery++
	od
}

inline arm(its_range)
{
	d_step {
#ifdef KERNEL
		!changing;
#endif
		range = its_range;
#ifdef FLAW_WATCH_REQUEST_ONLY
		watch = REQUEST;
#else
		watch = range;
#endif
		given_up_before = given_up;
		refused = 0
	}
}

/* Each page may have become a mapping of its own. uffd.pml has this in more detail. */
inline cover()
{
#ifdef UFFD
	for (page : 0 .. 2) {
		if
		:: !(range & BIT(page))
		:: range & BIT(page) & remembered ->
			refused = refused || changing || !(registered & BIT(page))
		:: range & BIT(page) & ~remembered ->
			registered = registered | BIT(page);
			refused = refused || changing || !(registered & BIT(page))
		fi
	};
#endif
	page = 0
}

inline reg()
{
	d_step {
		forbid(pinned_given_up, range & ~REQUEST & given_up_before);
		outdated = 0;
		is_pinned = 1
	}
}

inline register_union()
{
	arm(UNION);
#ifndef FLAW_ASK_BEFORE_UNION
	refused = !neighbour;
#endif
	if
	:: !refused -> cover()
	:: else
	fi;
#ifndef FLAW_PIN_FIRED_UNION /* the look at the mark before reg() */
	settle();
	refused = refused || !watch;
#endif
	if
	:: !refused -> reg()
	:: watch = 0 /* also if reg() fails */
	fi
}

inline fence()
{
#ifdef UFFD
	!changing;
#endif
	settle()
}

active proctype thread()
{
	byte range, page, given_up_before, promised, seen_delivery;
	bit refused, is_pinned;

	settle();
	if
	:: neighbour -> register_union()
	:: true /* also if merging would not pay */
	fi;
	if
	:: !is_pinned -> arm(REQUEST); cover(); reg()
	:: else
	fi;

	/* A later hit, on any of the region's pages. */
	promised = outdated & range;
	fence();
	forbid(stale, !refused && watch && promised)
}
