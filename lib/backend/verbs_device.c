/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <utlist.h>

#include "verbs_device.h"

/*
 * The descriptor of a context that we have seen is tagged, by the signal that O_ASYNC would send. A
 * verbs device sends none, and the C library reserves this one.
 */
#define TAG 33

struct verbs_device_id {
	const struct ibv_context *context;
	unsigned int users;
	struct verbs_device_id *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct verbs_device_id *ids; /* the newest first */

struct verbs_device_id *verbs_device_get(const struct ibv_context *context)
{
	struct verbs_device_id *id;
	bool is_known;

	pthread_mutex_lock(&lock);
	is_known = fcntl(context->cmd_fd, F_GETSIG) == TAG;
	LL_SEARCH_SCALAR(ids, id, context, context);
	if (id && !is_known)
		id->context = NULL;
	if (id && is_known) {
		id->users++;
	} else if (fcntl(context->cmd_fd, F_SETSIG, TAG)) {
		id = NULL;
	} else if ((id = malloc(sizeof(*id)))) {
		*id = (struct verbs_device_id){ .context = context, .users = 1 };
		LL_PREPEND(ids, id);
	}
	pthread_mutex_unlock(&lock);
	return id;
}

void verbs_device_put(struct verbs_device_id *id)
{
	pthread_mutex_lock(&lock);
	if (id && !--id->users) {
		LL_DELETE(ids, id);
		free(id);
	}
	pthread_mutex_unlock(&lock);
}

/* Each change to the list is one store, so it is whole whoever held the lock. */
static void unlock_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
	pthread_atfork(NULL, NULL, unlock_in_child);
}
