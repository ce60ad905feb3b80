/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Stands for UCX, libibverbs and an MPI under any libc. Each result depends on every argument. */
#include "stacks.h"

long ucs_rcache_create(long a, long b, long c, long d)
{
	return a + 2 * b + 3 * c + 4 * d;
}

long ucs_rcache_get(long a, long b, long c, long d, long e, long f, long g)
{
	return ucs_rcache_create(a, b, c, d) + 5 * e + 6 * f + 7 * g;
}

long ibv_reg_mr(long a, long b, long c, long d)
{
	return a - b - c - d;
}

int MPI_Send(long a, long b, long c, long d, long e, long f)
{
	return (int)(a + b + c + d + e + f);
}

int MPI_Finalize(void)
{
	return 7;
}
