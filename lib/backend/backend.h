/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* What the backends share. */
#ifndef BACKEND_H
#define BACKEND_H

#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include <pindown.h>

/* A thread that was cancelled inside a callback would leave its region held for ever. */
static inline int backend_forbid_cancel(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void backend_restore_cancel(int state)
{
	pthread_setcancelstate(state, &state);
}

/* Whether a caller's struct reaches as far as the last field that the backends set. */
static inline bool backend_fits(const struct pindown_backend *backend, size_t size)
{
	return backend && size >= offsetof(struct pindown_backend, close) + sizeof(backend->close);
}

/* The caller's header may be older or newer than ours. */
static inline void backend_copy_out(struct pindown_backend *to, size_t size,
				    const struct pindown_backend *from)
{
	memset(to, 0, size);
	memcpy(to, from, size < sizeof(*from) ? size : sizeof(*from));
	to->size = size;
}

/* Takes the backend over, also on failure. */
static inline int backend_open_cache(const struct pindown_backend *backend,
				     const struct pindown_options *options,
				     struct pindown_cache **cache)
{
	int err = pindown_open(backend, options, cache);

	if (err)
		backend->close(backend->context);
	return err;
}

#endif
