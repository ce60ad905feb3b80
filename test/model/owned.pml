/* SPDX-License-Identifier: BSD-3-Clause */

/* Owned memory: lib/cache/owned.c and chunk.c, for one buffer that has a chunk to itself. */

/* The caller's side: it frees the buffer once, and not while it is acquiring it. */
bit has_buffer;
byte buffer_acquires;

/* Needs the lock. If the index has no room, the region dies with the release that follows. */
inline publish_chunk()
{
	if
	:: regions[mine].was_indexed = 1;
		d_step { regions[mine].cached = 1; chunk = mine }
#if FAILURES
	:: d_step {
		failures_left;
		failures_left--;
		slow_releases++;
		regions[mine].slow_release = 1
	}
#endif
	fi
}

/* It arms no watch, and does not drain. */
inline alloc()
{
	cache_lock();
	if
	:: !free_slots
	:: d_step { free_slots; table_take(); regions[mine].owned = 1 };
		cache_unlock_and_deregister();
		if
		:: reg(mine, OWNED_ADDRESS); cache_lock(); publish_chunk()
#if FAILURES
		:: d_step { failures_left; failures_left-- }; cache_lock(); abandon()
#endif
		fi
	fi;
	cache_unlock_and_deregister();
	if
	:: mine != NONE -> release(mine)
	:: else
	fi
}

/* Needs the lock. A region that is still held goes with its last release. */
inline give_back()
{
	d_step {
		if
		:: chunk != NONE -> withdraw(chunk); chunk = NONE
		:: else
		fi
	}
}
