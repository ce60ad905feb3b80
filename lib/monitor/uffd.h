/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The parts of the userfaultfd monitor. */
#ifndef PINDOWN_MONITOR_UFFD_H
#define PINDOWN_MONITOR_UFFD_H

#include "monitor/fence.h"
#include "monitor/ops.h"

/* uffd_calls.c: the system calls. Each returns -errno when it fails. */

int uffd_create(void);

/* In write-protect mode. Nothing is ever protected, so no fault is ever delivered. */
int uffd_register(int fd, struct range range);
int uffd_unregister(int fd, struct range range);

/* Unregisters every mapping that is ours, as far as /proc lets us find them. */
void uffd_unregister_all(int fd);

static inline struct uffdio_range uffd_range(struct range range)
{
	return (struct uffdio_range){ .start = range.start, .len = range_length(range) };
}

/*
 * 0 if the range lies in one registered mapping, else -ENOENT; or -EAGAIN as the fence.
 *
 * The kernel looks for the mapping before it finds that there is nothing to continue: the wrong
 * kind of memory (EINVAL), no page in the file (EFAULT), or a page already mapped (EEXIST).
 */
static inline int uffd_ask_registered(int fd, struct range range)
{
	struct uffdio_continue request = { .range = uffd_range(range) };
	long err = ioctl_inline(fd, UFFDIO_CONTINUE, &request);

	if (!err || err == -EINVAL || err == -EFAULT || err == -EEXIST)
		return 0;
	return err == -EAGAIN ? -EAGAIN : -ENOENT;
}

/* uffd_self_test.c: proves both questions on a descriptor that has no reader yet. */
int uffd_self_test(int fd, struct excuse *excuse);

/* uffd_reader.c: one descriptor and one thread for the process, while any monitor needs them. */

/* Sets monitor->flight, and returns the descriptor. */
int uffd_reader_join(struct monitor *monitor, struct excuse *excuse);
void uffd_reader_leave(struct monitor *monitor);

#endif
