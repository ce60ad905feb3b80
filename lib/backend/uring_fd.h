/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * A descriptor of our own for a ring, which keeps the ring there after io_uring_queue_exit(). A
 * forked child closes it. The program may close it too, by closefrom() or dup2(), and reuse the
 * number, so each use first compares the file's inode with the ring's.
 */
#ifndef URING_FD_H
#define URING_FD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

/* Start it zeroed. */
struct ring_fd {
	_Atomic int number; /* -1 once it was found closed */
	dev_t device;
	ino_t inode;
	struct ring_fd *_Atomic next;
};

/* False if the kernel has no descriptor to spare, or cannot tell one ring from another. */
bool ring_fd_open(struct ring_fd *own, int programs);

/* The number, or -1 if the program has closed it. */
int ring_fd_get(struct ring_fd *own);

/* Replaces one that ring_fd_get() has found closed. */
void ring_fd_renew(struct ring_fd *own, int programs);

void ring_fd_close(struct ring_fd *own);

#endif
