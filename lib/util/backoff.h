/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The library's one back-off: after a failure, let 2^n - 1 tries pass, where n grows each time. */
#ifndef PINDOWN_UTIL_BACKOFF_H
#define PINDOWN_UTIL_BACKOFF_H

#include "util/base.h"

/* Values of n. tunables.h has the rules. */
struct backoff_rule {
	uint8_t first, step, last; /* the last is at most 16 */
};

/* Zero has not failed, and a success makes it so again. */
struct backoff {
	uint16_t skips;
	uint8_t order;
};

static inline uint16_t backoff_length(unsigned int order)
{
	return (uint16_t)((1U << order) - 1);
}

static inline void backoff_fail(struct backoff *backoff, struct backoff_rule rule)
{
	backoff->order = backoff->order ? MIN(backoff->order + rule.step, rule.last) : rule.first;
	backoff->skips = backoff_length(backoff->order);
}

/* Counts a try, and says whether to make it. */
static inline bool backoff_is_due(struct backoff *backoff)
{
	if (!backoff->skips)
		return true;
	backoff->skips--;
	return false;
}

#endif
