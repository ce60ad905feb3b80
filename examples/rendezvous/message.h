/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The application's side: buffers, and messages whose every byte the receiver can check. */
#ifndef MESSAGE_H
#define MESSAGE_H

#include "wire.h"

/* These are raw system calls, which no hook in the C library can see. */
char *buffer_map(size_t length);
void buffer_map_at(char *addr, size_t length); /* into a hole */
void buffer_replace(char *addr, size_t length); /* new pages in place of the old */
void buffer_unmap(char *addr, size_t length);

struct delivery {
	double seconds; /* for the sender: from its acquire to its release */
	bool corrupt; /* for the receiver */
};

/*
 * Both ranks call this together. The sender fills its buffer with a pattern that no earlier
 * message had, and the receiver checks what it gets. The length is a multiple of 8.
 */
struct delivery deliver(struct endpoint *endpoint, char *buffer, size_t length);

#endif
