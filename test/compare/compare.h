/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * What a program of the comparison calls. Each column builds these into a libcolumn.so of its own,
 * and the library path chooses one. A call succeeds or ends the process.
 */
#ifndef COMPARE_H
#define COMPARE_H

#include <stdbool.h>
#include <stddef.h>

/* Opens the stack and runs the canary. Gives the smallest message that the stack does not copy. */
size_t compare_open(void);
void compare_close(void);

/* One use of a buffer: sends it so many times, with new contents for each. */
void compare_use(void *addr, size_t length, int sends);

/* Prints the figures of the uses since the last row's end. */
void compare_end_row(const char *name);

/* On the host only: registers the buffer for good. */
void compare_hold(void *addr, size_t length);

/* On the host only: from now on nothing is pinned or read, so any address and amount will do. */
void compare_only_count(void);

/* Under an MPI only: the memory of a new window. */
void *compare_window(size_t length, bool shared);

#endif
