/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The fence of the uffd monitor, inline because it is most of a hit.
 *
 * The kernel queues an unmap's event only after the address is free again, so another thread can
 * map it and find the old region first. A quiet answer means that every such event has been read;
 * once its batch has landed, the marks show it.
 */
#ifndef PINDOWN_MONITOR_FENCE_H
#define PINDOWN_MONITOR_FENCE_H

#include "monitor/monitor.h"
#include "os/compat.h"
#include "os/ioctl.h"

/*
 * 0, or -EAGAIN from before an address is freed until after its event has been read: the kernel
 * looks for such a change before it refuses the empty range.
 */
static inline int uffd_ask_quiet(int fd)
{
	static const struct uffdio_writeprotect nothing;

	return ioctl_inline(fd, UFFDIO_WRITEPROTECT, &nothing) == -EINVAL ? 0 : -EAGAIN;
}

/* After a busy answer: true once a quiet one has come. */
bool uffd_await_quiet(struct monitor *monitor);

/* The kernel's plain load of its answer must come before ours of the flight. */
static inline void order_after_answer(void)
{
#ifndef __SANITIZE_THREAD__ /* which knows neither fences nor the kernel */
	atomic_thread_fence(memory_order_acquire);
#endif
}

/*
 * For watches that need it; takes no lock. After true, the marks show every change that freed an
 * address before the call. False means that the address space kept changing.
 */
static inline bool monitor_fence(struct monitor *monitor)
{
	if (unlikely(uffd_ask_quiet(monitor->uffd)) && !uffd_await_quiet(monitor))
		return false;
	order_after_answer();
	monitor_settle(monitor);
	return true;
}

/* The same, but false wherever that would wait. */
static inline bool monitor_fence_at_once(struct monitor *monitor)
{
	if (unlikely(uffd_ask_quiet(monitor->uffd)))
		return false;
	order_after_answer();
	return !flight_is_up(monitor->flight);
}

#endif
