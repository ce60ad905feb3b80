/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* What the routes have to say when the process ends. */
#include "checker.h"
#include "usage.h"

/* The stub calls it. After false it gives its own reason why nothing was protected. */
PINDOWN_EXPORT bool pindown_route_exit(bool speaks_for_job);

bool pindown_route_exit(bool speaks_for_job)
{
	checker_log_totals();
	return !speaks_for_job || usage_report();
}
