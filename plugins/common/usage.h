/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The one line that tells the user when no route protected anything, and why. */
#ifndef PINDOWN_USAGE_H
#define PINDOWN_USAGE_H

#include <pindown.h>
#include <stdbool.h>

/* A route has watched or cached a buffer. */
void usage_note_served(void);

/* This stack has opened a cache, or might have. */
void usage_note_opened(const char *stack_name);

/* The job has been told what is not protected. */
void usage_note_explained(void);

/* Open MPI has started. Its component knows the reason best, and will give it to usage_report(). */
void usage_leave_to_open_mpi(void);

/* Its component cannot be used after all. The text must last. */
void usage_note_btl_obstacle(const char *obstacle);

/* Prints the line on rank 0, unless a route has served or the job has been told already. */
void usage_report(const char *reason);

/* The stub calls this at exit. False if no route has anything to say of the job. */
PINDOWN_EXPORT bool pindown_route_exit(bool speaks_for_job);

#endif
