/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Puts one of pindown's backends behind any peer. Those backends need a region's handle alone. */
#ifndef PINS_BACKEND_H
#define PINS_BACKEND_H

#include "../peers/pindown_peer.h"

static inline int backend_reg(void *context, void *addr, size_t length, void **handle)
{
	const struct pindown_backend *backend = context;
	struct pindown_region region = { addr, length, PEER_ACCESS, NULL };
	int err = backend->reg(backend->context, &region);

	*handle = region.handle;
	return err;
}

static inline void backend_dereg(void *context, void *handle)
{
	const struct pindown_backend *backend = context;

	backend->dereg(backend->context, &(struct pindown_region){ .handle = handle });
}

static inline struct peer_backend wrap_backend(struct pindown_backend *backend)
{
	return (struct peer_backend){ backend, backend_reg, backend_dereg };
}

#endif
