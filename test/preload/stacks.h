/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#ifndef TEST_PRELOAD_STACKS_H
#define TEST_PRELOAD_STACKS_H

long ucs_rcache_create(long a, long b, long c, long d);
long ucs_rcache_get(long a, long b, long c, long d, long e, long f, long g);
long ibv_reg_mr(long a, long b, long c, long d);
int MPI_Send(long a, long b, long c, long d, long e, long f);
int MPI_Finalize(void);

#endif
