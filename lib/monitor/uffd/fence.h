/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The fence. userfaultfd tells of an unmap only after the address is free again, so another thread
 * can map that address and find the old region first. Of some changes it never tells: of
 * shmat(SHM_REMAP), or of an unmap whose task is killed before the event is read.
 *
 * So a hit asks the kernel about its range. A good answer means that the range still lies in
 * registered memory and that every event has been read. The marks show those events once their
 * delivery has ended.
 */
#ifndef PINDOWN_MONITOR_UFFD_FENCE_H
#define PINDOWN_MONITOR_UFFD_FENCE_H

#include "monitor/uffd/delivery.h"
#include "monitor/uffd/solo.h"
#include "os/compat.h"
#include "os/ioctl.h"
#include "os/wait.h"

/* Fixed at open. */
struct fence {
	struct delivery *delivery;
	struct solo *solo;
	int fd;
};

/*
 * 0 if the pages lie in one registered mapping, else -ENOENT. -EAGAIN while any event is unread,
 * and -EBADF if the descriptor is no userfaultfd.
 *
 * The kernel looks for the mapping before it finds that there is nothing to continue: the wrong
 * kind of memory (EINVAL), no page in the file (EFAULT), or a page already mapped (EEXIST). It also
 * writes the result into the request, which no other kind of file would.
 */
static ALWAYS_INLINE int fence_ask(int fd, struct range pages)
{
	struct uffdio_continue request = { .range = { pages.start, range_length(pages) },
					   .mode = UFFDIO_CONTINUE_MODE_DONTWAKE };
	long err = ioctl_inline(fd, UFFDIO_CONTINUE, &request);

	/* The kernel's plain load of its answer must come before ours of the delivery. */
#ifndef __SANITIZE_THREAD__ /* which knows neither fences nor the kernel */
	atomic_thread_fence(memory_order_acquire);
#endif
	if (unlikely(err == -EAGAIN))
		return -EAGAIN;
	if (unlikely(!request.mapped))
		return -EBADF;
	return likely(err == -EINVAL) || err == -EFAULT || err == -EEXIST || !err ? 0 : -ENOENT;
}

/* The same for pages that may lie in several mappings. */
int fence_ask_piecewise(int fd, struct range pages);

/* Whether a hit that began with no delivery pending may skip the fence. */
static ALWAYS_INLINE bool fence_is_needless(const struct fence *fence)
{
	return solo_holds(fence->solo);
}

/* As fence_pass(), but false wherever that would wait or has more to do. */
static ALWAYS_INLINE bool fence_pass_at_once(const struct fence *fence, struct range pages)
{
	return solo_count_down(fence->solo) && !fence_ask(fence->fd, pages) &&
	       !delivery_is_pending(fence->delivery);
}

/*
 * After 0, the marks show every change that freed one of these addresses before the call. -ENOENT:
 * some were replaced with no event. -EAGAIN: the address space kept changing. -EBADF: the program
 * has closed the descriptor.
 */
int fence_pass(const struct fence *fence, struct range pages);

/* How long to wait for a busy kernel before registering so many bytes would be quicker. */
struct wait fence_wait_for(size_t length);

/* Follows a busy answer. False once the wait is over. */
bool fence_pause(const struct fence *fence, struct wait *wait);

#endif
