/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "usage.h"

#include <stdio.h>

#include "job.h"
#include "route.h"

static atomic_bool needs_no_line, open_mpi_reports;
static const char *_Atomic opened_stack;
static const char *btl_obstacle;

void usage_note_served(void)
{
	if (!needs_no_line)
		needs_no_line = true;
}

void usage_note_opened(const char *stack_name)
{
	opened_stack = stack_name;
}

void usage_note_explained(void)
{
	needs_no_line = true;
}

void usage_leave_to_open_mpi(void)
{
	open_mpi_reports = true;
}

void usage_note_btl_obstacle(const char *obstacle)
{
	btl_obstacle = obstacle;
	open_mpi_reports = false;
}

void usage_report(const char *reason)
{
	if (!atomic_exchange(&needs_no_line, true))
		job_say_unused(reason);
}

bool pindown_route_exit(bool speaks_for_job)
{
	char reason[1024];

	route_report_all();
	if (open_mpi_reports || !speaks_for_job)
		return true;
	if (btl_obstacle) {
		snprintf(reason, sizeof(reason),
			 "neither UCX nor libfabric cached a registration; as for the BTLs, %s",
			 btl_obstacle);
		usage_report(reason);
	} else if (opened_stack) {
		snprintf(
			reason, sizeof(reason),
			"%s cached no registration; shared memory, TCP and small messages need none",
			opened_stack);
		usage_report(reason);
	}
	return needs_no_line;
}
