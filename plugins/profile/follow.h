/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Makes one MPI call, and holds its buffers for as long as a transport would. */
#ifndef PROFILE_FOLLOW_H
#define PROFILE_FOLLOW_H

#include "buffer.h"
#include "common/entry.h"

/* The caller clears the stack, so arguments that a function does not take do no harm. */
typedef int mpi_function(raw_value, raw_value, raw_value, raw_value, raw_value, raw_value,
			 raw_value, raw_value, raw_value, raw_value, raw_value, raw_value,
			 raw_value);

static inline int invoke(mpi_function *function, const struct arguments *arguments)
{
	const raw_value *at = arguments->at;

	return function(at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8], at[9], at[10],
			at[11], at[12], at[13]);
}

int follow(const struct call *call, mpi_function *function, const struct arguments *arguments);

/* What the stub calls: follow(), for the call of this number, once the profiler has started. */
PINDOWN_EXPORT int pindown_profile_enter(int call, mpi_function *next,
					 const struct arguments *arguments);

#endif
