/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The timed loop. Each adapter includes it, so that the compiler inlines the adapter and every
 * cache is called in the same shape: straight from the loop into its shared library.
 */
#ifndef PEER_USE_EACH_H
#define PEER_USE_EACH_H

#include "peer.h"

__attribute__((flatten, aligned(64))) int peer_use_each(struct peer *peer, char *const *buffers,
							size_t count, size_t length)
{
	for (size_t i = 0; i < count; i++) {
		struct peer_region *region;
		int err = peer_acquire(peer, buffers[i], length, &region);

		if (err)
			return err;
		peer_release(peer, region);
	}
	return 0;
}

#endif
