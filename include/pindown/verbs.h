/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The verbs backend: each region is one memory region of a protection domain, addressed by its
 * virtual address. Link with `pkg-config --libs pindown-verbs`.
 *
 * Acquire gives -ENOMEM when held regions use up the lock limit or the device, and otherwise what
 * ibv_reg_mr() gave.
 *
 * To bind a memory window, acquire with PINDOWN_MW_BIND and hold the region until it is unbound.
 */
#ifndef PINDOWN_VERBS_H
#define PINDOWN_VERBS_H

#include <pindown.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ibv_mr;
struct ibv_pd;

/* The backend's own access bits, with the values of verbs. Any other of its bits is -EINVAL. */
enum { PINDOWN_VERBS_RELAXED_ORDERING = 1 << 20 };

/*
 * Opens a cache over a protection domain, which stays the caller's. It must be there at each call
 * on the cache, and under drain=thread until the cache is closed.
 */
PINDOWN_EXPORT int pindown_verbs_open(struct ibv_pd *pd, const struct pindown_options *options,
				      struct pindown_cache **cache);

/*
 * Fills in the backend alone, for a caller that wraps it; size is sizeof(*backend).
 * backend->close(backend->context) undoes this: pindown_close() calls it, but a pindown_open()
 * that fails does not.
 */
PINDOWN_EXPORT int pindown_verbs_backend(struct ibv_pd *pd, struct pindown_backend *backend,
					 size_t size);

/* These are valid while the region is held. The memory region is the cache's to deregister. */
PINDOWN_EXPORT struct ibv_mr *pindown_verbs_mr(const struct pindown_region *region);
PINDOWN_EXPORT uint32_t pindown_verbs_lkey(const struct pindown_region *region);
PINDOWN_EXPORT uint32_t pindown_verbs_rkey(const struct pindown_region *region);

#ifdef __cplusplus
}
#endif

#endif
