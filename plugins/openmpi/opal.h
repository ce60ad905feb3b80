/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The parts of Open MPI that the whole component uses. */
#ifndef PINDOWN_RCACHE_OPAL_H
#define PINDOWN_RCACHE_OPAL_H

#include <opal_config.h>

#include <stdbool.h>

#include <opal/constants.h>
#include <opal/mca/rcache/base/base.h>
#include <opal/runtime/opal_params.h>

/* False if the user asked that nothing stay registered between uses. */
static inline bool leaves_pinned(void)
{
	return opal_leave_pinned || opal_leave_pinned_pipeline;
}

#endif
