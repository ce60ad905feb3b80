/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Open MPI's daemons start spawned processes, which so do not inherit LD_PRELOAD. Forcing it on
 * them could stop a child that has another MPI, or runs on a node without pindown. So we only say
 * so.
 */
#include <stdatomic.h>
#include <string.h>

#include "job.h"
#include "loader.h"

typedef int spawn_function(int count, const char *commands[], char **arguments[],
			   const int processes[], const void *infos, const char *port);

PINDOWN_EXPORT spawn_function WRAPPER(ompi_dpm_spawn);

/* Every binding of MPI_Comm_spawn and MPI_Comm_spawn_multiple calls this, on the root alone. */
int WRAPPER(ompi_dpm_spawn)(int count, const char *commands[], char **arguments[],
			    const int processes[], const void *infos, const char *port)
{
	spawn_function *next = loader_next("ompi_dpm_spawn");
	static atomic_bool told;

	for (int i = 0; i < count; i++)
		if (strcmp(basename(commands[i]), "pindown-run") != 0 &&
		    !atomic_exchange(&told, true))
			job_say("MPI_Comm_spawn does not pass pindown on to %s: spawn pindown-run, with that program as its argument",
				commands[i]);
	return next(count, commands, arguments, processes, infos, port);
}
