/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Assertions for a build with --enable-debug. Any other build never aborts. */
#ifndef PINDOWN_UTIL_INVARIANT_H
#define PINDOWN_UTIL_INVARIANT_H

#include "config.h"

#include <assert.h>

#define invariant(condition)               \
	do {                               \
		if (ENABLE_DEBUG)          \
			assert(condition); \
	} while (0)

#endif
