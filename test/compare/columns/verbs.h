/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A stand-in for libibverbs and librdmacm: one device, which can only register memory. */
#ifndef COMPARE_VERBS_H
#define COMPARE_VERBS_H

#include "peers/peer.h"

/* Its registrations go to the backend. */
void verbs_attach(const struct peer_backend *backend);

/* What the backend gave for the registration with this key. */
void *verbs_handle(uint64_t key);

#endif
