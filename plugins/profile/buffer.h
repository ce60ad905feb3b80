/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The ranges of memory that a transport would register for one MPI call. */
#ifndef PROFILE_BUFFER_H
#define PROFILE_BUFFER_H

#include "abi.h"
#include "calls.h"
#include "meter.h"

struct arguments {
	raw_value at[1 + MAX_ARGUMENTS]; /* from 1 */
	bool are_large; /* the counts are MPI_Count, and not int */
};

/* One of a list. */
struct buffer {
	const void *addr;
	size_t length;
	unsigned int access;
	enum origin origin;
	struct hold hold;
	struct buffer *next;
};

/*
 * Lists them, and counts those that it skips. Keeps no reference to a datatype, which may be freed
 * before a persistent request starts.
 */
struct buffer *buffers_describe(const struct layout *layout, const struct arguments *arguments);

/* Each call counts one use of each buffer. */
void buffers_acquire(struct buffer *buffers);

/* Harmless on buffers that are not held. */
void buffers_release(struct buffer *buffers);

/* Releases them too. */
void buffers_free(struct buffer *buffers);

#endif
