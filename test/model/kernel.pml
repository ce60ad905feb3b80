/* SPDX-License-Identifier: BSD-3-Clause */

/* The kernel monitor: notifiers run before the change, and hits pass no fence. */

bit invalidating;

/* mmu_interval_read_begin() waits for the change that is under way. */
inline watch(slot, its_cookie)
{
	d_step {
		!invalidating;
		arm(slot, its_cookie)
	}
}

#define renew_watch watch

inline fence()
{
	skip
}

#define fence_at_once fence

active [CHANGES] proctype change()
{
	byte next;

	d_step {
		changes_begun == _pid - FIRST_CHANGE && !invalidating;
		changes_begun++;
		invalidating = 1
	};
	fire_watches();
	d_step {
		pages++;
		pages_promised = pages;
		invalidating = 0;
		changes_returned++
	}
}
