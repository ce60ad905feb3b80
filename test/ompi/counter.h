/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#ifndef PINDOWN_TEST_OMPI_COUNTER_H
#define PINDOWN_TEST_OMPI_COUNTER_H

#include <mpi.h>

/* One of the component's performance variables. Call MPI_T_init_thread() first. */
struct counter {
	MPI_T_pvar_session session;
	MPI_T_pvar_handle handle;
};

struct counter counter_open(const char *statistic);

/* -1 if the component is not there. */
long long counter_read(struct counter counter);

#endif
