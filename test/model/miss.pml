/* SPDX-License-Identifier: BSD-3-Clause */

/* lib/cache/miss.c, without merging. Each part is entered and left under the lock. */

#define serves(slot) (regions[slot].cached && regions[slot].address == wanted)

/* Leaves my_cookie 0 if the region is refused. */
inline arm()
{
#if FAILURES
	if
	:: !refused && lacks_queue -> rebuild()
	:: true
	fi;
#endif
	if
	:: !refused && !lacks_queue -> watch(mine, wanted, my_cookie)
	:: d_step { refused || lacks_queue; refused = 1 }
	fi
}

inline disarm()
{
	if
	:: my_cookie -> unwatch(mine, my_cookie)
	:: else
	fi
}

#ifdef FLAW_PUBLISH_FIRED
#define may_publish (!refused)
#else
#define may_publish (!refused && !has_fired(my_cookie))
#endif

/* Sets refused unless the region is cached. */
inline keep_host()
{
	if
	:: may_publish ->
		d_step {
			forbid(unwatched, !has_fired(my_cookie) && !watch_of(my_cookie).entry);
			regions[mine].cookie = my_cookie;
			regions[mine].was_indexed = 1
		};
		/* Supersedes what the table still has inside the range. */
		d_step {
			!monitor_locked;
			collect(todo, !WATCHER && serves(i) && is_in_table(regions[i].cookie))
		};
		retire_all(todo);
#if LIMIT
		evict_to_fit();
#endif
		d_step { refused = is_full; regions[mine].cached = !refused }
	:: d_step { !may_publish; refused = 1 }
	fi
}

inline commit()
{
	keep_host();
	if
	:: d_step { !refused; my_cookie = 0 }
	:: refused ->
		disarm();
		d_step {
			slow_releases++;
			regions[mine].slow_release = 1;
			my_cookie = 0;
			refused = 0
		}
	fi
}

inline abandon()
{
	disarm();
	d_step {
		regions[mine].holds--;
		table_give_back(BIT(mine));
		mine = NONE;
		my_cookie = 0;
		refused = 0
	}
}

inline cover_unless_refused()
{
	if
	:: !refused -> cover()
	:: else
	fi
}

inline miss()
{
	if
	:: d_step { !free_slots; refused = 0 }
	:: d_step { free_slots; table_take() };
#if defined(FLAW_REGISTER_BEFORE_WATCH)
		reg(mine, wanted);
		arm();
		cover_unless_refused();
		commit()
#elif defined(FLAW_COVER_BEFORE_WATCH)
		cover_unless_refused();
		arm();
		reg(mine, wanted);
		commit()
#else
		arm();
		cache_unlock_and_deregister();
		cover_unless_refused();
		if
		:: reg(mine, wanted); cache_lock(); commit()
#if FAILURES
		:: d_step { failures_left; failures_left-- }; cache_lock(); abandon()
#endif
		fi
#endif
	fi
}
