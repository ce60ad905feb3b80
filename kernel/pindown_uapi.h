/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only */
/* Copyright the pindown authors */

/*
 * The interface of /dev/pindown. Each open descriptor becomes one queue.
 *
 * Every ioctl argument starts with its size. A later version may append fields; the module refuses
 * a size below the first version's with EINVAL, and unknown fields that are not zero with E2BIG.
 *
 * A descriptor serves the address space that opened it, and gives EPERM in any other. Until its
 * queue is created, all but PINDOWN_IOC_INFO and PINDOWN_IOC_CREATE give EBADFD.
 */
#ifndef PINDOWN_UAPI_H
#define PINDOWN_UAPI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define PINDOWN_DEVICE "/dev/pindown"

/*
 * Rises when something is added. Nothing is ever changed or removed.
 *   2  write protection fires a watch on kernels where it can cost a pinned page its place
 *   3  a split of a mapping fires no watch on writable pages of anonymous memory or tmpfs
 */
#define PINDOWN_DEVICE_VERSION 3

/* A cookie is never 0. Its low half is the watch's slot; its high half is the caller's. */
#define PINDOWN_COOKIE_SLOT(cookie) ((__u32)(cookie))

/* What mmap() shows, read-only, from offset 0. All of it is readable, also after the end. */
struct pindown_marks {
	__u64 counter; /* moves once for each watch that fires, after its mark and its event */
	__u64 reserved[15];
	__u64 marks[]; /* by slot: the cookie while its watch is armed, 0 once it has fired */
};

struct pindown_ioc_info {
	__u32 size;
	__u32 version; /* out, like the rest */
	__u32 max_depth;
	__u32 max_slots;
	__u32 max_batch; /* at least 256 */
	__u32 reserved;
};

struct pindown_ioc_create {
	__u32 size;
	__u32 flags; /* 0 */
	__u32 depth; /* events that the queue holds */
	__u32 slots; /* watches may use the slots below this */
};

/*
 * A watch's status is 0, or a negative errno:
 *   EINVAL  an empty, unaligned or wrapping range, a slot out of range, unknown flags
 *   EEXIST  the slot has a watch, fired or not
 *   EFAULT  part of the range is not mapped
 *   ENODEV  part of it is a device mapping or PROT_NONE
 *   ENOSPC  a cap was reached
 *   ENOMEM
 *   ESHUTDOWN  the queue has ended
 * A watch whose range changes while it is being added may start out fired.
 */
struct pindown_ioc_watch {
	__u64 start; /* in and out: widened to whole pages of a hugetlb mapping */
	__u64 length;
	__u64 cookie;
	__u32 flags; /* 0 */
	__s32 status; /* out */
};

/*
 * Every item is tried. The ioctl fails with the errno of the first item that failed, which is
 * ENOENT for a cookie that has no watch.
 */
struct pindown_ioc_batch {
	__u32 size;
	__u32 flags; /* 0 */
	__u64 items; /* the address of an array */
	__u32 count;
	__u32 reserved; /* 0 */
};

/* The numbers carry no size, so that the structs can grow. */
#define PINDOWN_IOC_TYPE 0xD9
#define PINDOWN_IOC_INFO _IO(PINDOWN_IOC_TYPE, 0) /* struct pindown_ioc_info */
#define PINDOWN_IOC_CREATE _IO(PINDOWN_IOC_TYPE, 1) /* struct pindown_ioc_create; once */
#define PINDOWN_IOC_WATCH _IO(PINDOWN_IOC_TYPE, 2) /* a batch of struct pindown_ioc_watch */
#define PINDOWN_IOC_UNWATCH _IO(PINDOWN_IOC_TYPE, 3) /* a batch of cookies; clears their marks */
#define PINDOWN_IOC_FIRE _IO(PINDOWN_IOC_TYPE, 4) /* a batch of cookies, as if changed */
#define PINDOWN_IOC_END _IO(PINDOWN_IOC_TYPE, 5) /* clears every mark, removes every watch */

/*
 * read() takes whole cookies and never blocks: EAGAIN when the queue is empty, and EOVERFLOW from
 * the moment that a watch fired into a full queue. poll() shows POLLIN for events and for overflow.
 * Removing a watch drops its unread event, so a queue that has ended is empty and never readable.
 */

#endif
