/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The library's descriptors, which a forked child closes. These calls pass libc by: there they are
 * cancellation points, and preloaded tracers wrap them with code that locks and allocates.
 */
#ifndef PINDOWN_OS_DESCRIPTOR_H
#define PINDOWN_OS_DESCRIPTOR_H

#include <errno.h>
#include <stdbool.h>
#include <sys/types.h>

/* Runs a call that makes a descriptor, with no fork in between. Gives the descriptor or -errno. */
#define descriptor_open(call) (descriptors_lock() ? descriptors_add_and_unlock(call) : -ENOMEM)

bool descriptors_lock(void);
int descriptors_add_and_unlock(int fd);

/* Opens for reading. Gives the descriptor or -errno. */
int descriptor_open_path(const char *path);

/* Both give the number of bytes or -errno. */
ssize_t descriptor_read(int fd, void *buffer, size_t size);
ssize_t descriptor_read_at(int fd, void *buffer, size_t size, off_t offset);

/* Closes *fd unless it is negative, and leaves it so. */
void descriptor_close(int *fd);

/* A bell is a descriptor that polls readable from when it is rung until it is silenced. */
int bell_open(void);
void bell_ring(int bell);
bool bell_silence(int bell); /* whether it was ringing */

/* Sleeps until fd may be readable (true) or the bell rings (false). */
bool descriptor_wait(int fd, int bell);

#endif
