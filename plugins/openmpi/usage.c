/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Finds out why no BTL used the cache, which Open MPI itself never mentions. */
#include "component.h"

#include <string.h>
#include <unistd.h>

static _Atomic enum usage reached;
static pid_t loaded_in;
static bool reported;

/* Its name is empty until MPI_Init has chosen, and is kept past MPI_Finalize. */
static const mca_base_component_t *selected_pml;

/* libpindown-route's, which knows whether another route has served. */
static void (*report)(const char *reason);

void usage_follow(const mca_base_component_t *pml, void (*report_unused)(const char *reason))
{
	report = report_unused;
	selected_pml = pml;
}

void usage_note(enum usage stage)
{
	enum usage seen = atomic_load_explicit(&reached, memory_order_relaxed);

	while (seen < stage && !atomic_compare_exchange_weak(&reached, &seen, stage))
		;
}

static const char *likely_reason(const char *pml)
{
	if (!strcmp(pml, "ucx"))
		return "UCX carries the traffic (pml ucx) and cached no registration that pindown could see; shared memory and TCP need none, and a UCX that is linked statically needs --under-verbs";
	if (!strcmp(pml, "cm"))
		return "an MTL carries the traffic (pml cm) and cached no registration that pindown could see; TCP needs none, PSM2 and PSM3 are out of reach, and a libfabric that is linked statically needs --under-verbs";
	if (reached == USAGE_NONE)
		return "Open MPI did not open the component; the MCA parameter rcache must not leave out pindown";
	if (reached == USAGE_LOADED)
		return "shared memory or TCP carries the traffic; check that the MCA parameter btl admits ofi, openib or uct, and that it finds a device";
	if (!leaves_pinned())
		return "the MCA parameter mpi_leave_pinned is 0, so each buffer is registered anew";
	return "a BTL opened it but cached no buffer; Open MPI copies a message that is not contiguous, is below the eager limit, or goes through shared memory";
}

void usage_report(void)
{
	const char *pml = selected_pml ? selected_pml->mca_component_name : "";

	/* With no PML this was a tool such as ompi_info, or MPI_Init failed and said why. */
	if (reached >= USAGE_SERVED || !*pml || reported || loaded_in != getpid())
		return;
	reported = true;
	report(likely_reason(pml));
}

__attribute__((constructor)) static void note_process(void)
{
	loaded_in = getpid();
}

/* For a component that was never opened, and a program that never finalized. */
__attribute__((destructor)) static void report_at_exit(void)
{
	usage_report();
}
