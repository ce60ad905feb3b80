/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The library's descriptors, which a forked child closes. */
#ifndef PINDOWN_OS_DESCRIPTOR_H
#define PINDOWN_OS_DESCRIPTOR_H

#include <errno.h>
#include <stdbool.h>

/* Runs a call that makes a descriptor, with no fork in between. Gives the descriptor or -errno. */
#define descriptor_open(call) (descriptors_lock() ? descriptors_add_and_unlock(call) : -ENOMEM)

bool descriptors_lock(void);
int descriptors_add_and_unlock(int fd);

/* Closes *fd unless it is negative, and leaves it so. */
void descriptor_close(int *fd);

/* A bell is a descriptor that polls readable from when it is rung until it is silenced. */
int bell_open(void);
void bell_ring(int bell);
void bell_silence(int bell);

/* Sleeps until fd is readable (true) or the bell rings (false). */
bool descriptor_wait(int fd, int bell);

#endif
