/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "counter.h"

#include <stdio.h>

struct counter counter_open(const char *statistic)
{
	struct counter counter = { .handle = MPI_T_PVAR_HANDLE_NULL };
	char name[128];
	int index, count;

	snprintf(name, sizeof(name), "rcache_pindown_%s", statistic);
	if (MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index) != MPI_SUCCESS &&
	    MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_LEVEL, &index) != MPI_SUCCESS)
		return counter;
	MPI_T_pvar_session_create(&counter.session);
	MPI_T_pvar_handle_alloc(counter.session, index, NULL, &counter.handle, &count);
	return counter;
}

long long counter_read(struct counter counter)
{
	unsigned long long value;

	if (counter.handle == MPI_T_PVAR_HANDLE_NULL ||
	    MPI_T_pvar_read(counter.session, counter.handle, &value) != MPI_SUCCESS)
		return -1;
	return (long long)value;
}
