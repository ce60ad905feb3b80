/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A libibverbs with one device, whose keys and locked bytes run out. It pins nothing. */
#ifndef TEST_UNDER_VERBS_STAND_IN_H
#define TEST_UNDER_VERBS_STAND_IN_H

#include <infiniband/verbs.h>

extern struct stand_in {
	int max_keys; /* set these before the first registration */
	size_t max_bytes;
	int errno_when_full;

	_Atomic int keys, registrations;
	_Atomic size_t bytes;
} stand_in;

#endif
