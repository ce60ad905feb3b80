/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The cache of each protection domain. */
#ifndef PINDOWN_VERBS_DOMAIN_H
#define PINDOWN_VERBS_DOMAIN_H

#include <pindown.h>

#include "real.h"

struct domain;

/*
 * Holds a region for one caller alone, and opens the domain's cache on first use. NULL if the
 * caller must register for itself.
 */
const struct pindown_region *domain_acquire(struct ibv_pd *pd, void *addr, size_t length,
					    unsigned int access, struct domain **found);
void domain_release(struct domain *domain, const struct pindown_region *region);

/* Registers with no cache. Idle regions make way if the device or the lock limit is full. */
struct ibv_mr *domain_register(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			       unsigned int access);

/* Closes the cache of one domain, or with pd == NULL those of a device. Busy ones stay. */
void domain_close(const struct ibv_context *device, const struct ibv_pd *pd);

#endif
