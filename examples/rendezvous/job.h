/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The MPI job: two ranks, small messages between them, and giving up. */
#ifndef JOB_H
#define JOB_H

#include <stdbool.h>
#include <stddef.h>

/* Rank 0 sends and reports; rank 1 receives and checks. */
bool is_sender(void);

void tell_peer(const void *message, size_t size);
void hear_peer(void *message, size_t size);
void swap_with_peer(const void *ours, void *theirs, size_t size);

/* Both ranks call these, and get the same answer. */
bool both(bool condition);
int sum_of_both(int count);

/* printf(), on the sender alone. */
__attribute__((format(printf, 1, 2))) void report(const char *format, ...);

/* Ends both ranks. */
__attribute__((format(printf, 1, 2), noreturn)) void die(const char *format, ...);

/* Dies of a negative errno; returns anything else. */
int must(int result, const char *what);

#endif
