/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "request.h"

#include <pthread.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

struct request {
	raw_value handle;
	struct buffer *buffers;
	bool is_persistent;
	int index; /* while taken: its place in the caller's array */
	struct request *next; /* while taken */
	UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct request *table; /* guarded by the lock */

static void destroy(struct request *request)
{
	buffers_free(request->buffers);
	free(request);
}

/* Expects the lock. */
static struct request *take(raw_value handle)
{
	struct request *request;

	HASH_FIND(hh, table, &handle, sizeof(raw_value), request);
	if (request)
		HASH_DEL(table, request);
	return request;
}

/* An entry with this handle is complete: an MPI gives one to all sends that finish at once. */
static void insert(struct request *request)
{
	struct request *complete;
	bool added;

	pthread_mutex_lock(&lock);
	complete = take(request->handle);
	HASH_ADD(hh, table, handle, sizeof(raw_value), request);
	added = request->hh.tbl;
	pthread_mutex_unlock(&lock);

	if (complete)
		destroy(complete);
	if (!added) {
		meter_skip(SKIPPED_ERROR);
		destroy(request);
	}
}

void request_add(raw_value handle, struct buffer *buffers, bool is_persistent)
{
	struct request *request;

	if (!buffers)
		return;
	request = malloc(sizeof(*request));
	if (!request) {
		meter_skip(SKIPPED_ERROR);
		buffers_free(buffers);
		return;
	}
	*request = (struct request){ handle, buffers, .is_persistent = is_persistent };
	insert(request);
}

struct buffer *request_remove(raw_value handle)
{
	struct request *request;
	struct buffer *buffers;

	pthread_mutex_lock(&lock);
	request = take(handle);
	pthread_mutex_unlock(&lock);
	buffers = request ? request->buffers : NULL;
	free(request);
	return buffers;
}

struct request *requests_take(int count, raw_value handles)
{
	struct request *taken = NULL;

	if (!handles || count <= 0)
		return NULL;
	pthread_mutex_lock(&lock);
	for (int i = count - 1; i >= 0 && table; i--) {
		struct request *request = take(abi_handle_at(handles, i));

		if (request) {
			request->index = i;
			LL_PREPEND(taken, request);
		}
	}
	pthread_mutex_unlock(&lock);
	return taken;
}

void requests_start(struct request *taken)
{
	struct request *request;

	LL_FOREACH(taken, request) {
		if (!request->is_persistent)
			continue;
		/* A wait that failed did not say whether it had completed this one. */
		buffers_release(request->buffers);
		buffers_acquire(request->buffers);
	}
}

void requests_complete_all(struct request *taken)
{
	struct request *request;

	LL_FOREACH(taken, request)
		buffers_release(request->buffers);
}

void requests_complete_some(struct request *taken, int count, const int indices[])
{
	struct request *request = taken;

	/* The list is in order of index. So are indices[] as a rule, which makes this one pass. */
	for (int i = 0; i < count; i++) {
		if (i && indices[i] < indices[i - 1])
			request = taken;
		while (request && request->index < indices[i])
			request = request->next;
		if (request && request->index == indices[i])
			buffers_release(request->buffers);
	}
}

void requests_put_back(struct request *taken, raw_value handles)
{
	struct request *request, *next;

	LL_FOREACH_SAFE(taken, request, next) {
		request->handle = abi_handle_at(handles, request->index);
		if (request->handle == abi.request_null)
			destroy(request);
		else
			insert(request);
	}
}
