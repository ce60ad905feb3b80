/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The buffers of requests in progress and of windows, by handle. No window has a request's handle.
 *
 * MPI may give a handle to another thread the moment that it frees it. So a call that can free or
 * replace handles first takes their entries out of the table, and afterwards puts back those that
 * live on. MPI lets only one thread at a time make such a call on a request.
 */
#ifndef PROFILE_REQUEST_H
#define PROFILE_REQUEST_H

#include "buffer.h"

struct request;

/* Takes over the buffers. Those of a persistent request are not held until it starts. */
void request_add(raw_value handle, struct buffer *buffers, bool is_persistent);

/* Ends the entry of a handle, and gives its buffers to the caller. */
struct buffer *request_remove(raw_value handle);

/* Gives a list of the entries that the handles in this array have. */
struct request *requests_take(int count, raw_value handles);

/* Acquires the buffers of the persistent requests in the list. */
void requests_start(struct request *taken);

/* Releases the buffers of every request in the list, or of those at these places in the array. */
void requests_complete_all(struct request *taken);
void requests_complete_some(struct request *taken, int count, const int indices[]);

/* Files each entry under the handle now in its place, or ends it if that is MPI_REQUEST_NULL. */
void requests_put_back(struct request *taken, raw_value handles);

#endif
