/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "stand-in.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>

#undef ibv_reg_mr

struct stand_in stand_in = { .max_keys = 1 << 20,
			     .max_bytes = SIZE_MAX,
			     .errno_when_full = ENOMEM };

static struct ibv_device device = { .name = "stand-in" };
static struct ibv_context only_context = { .device = &device };

struct domain {
	struct ibv_pd pd;
	atomic_int regions;
};

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct domain *domain = calloc(1, sizeof(*domain));

	if (!only_context.cmd_fd)
		only_context.cmd_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	domain->pd.context = context ?: &only_context;
	return &domain->pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	if (((struct domain *)pd)->regions)
		return EBUSY;
	free(pd);
	return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	(void)context;
	*device_attr = (struct ibv_device_attr){ .max_mr = stand_in.max_keys };
	return 0;
}

/* It has only the oldest form, as a release before 28 does for this call. */
struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	struct ibv_mr *mr;

	if (access >> 8 || stand_in.keys == stand_in.max_keys ||
	    stand_in.bytes + length > stand_in.max_bytes) {
		errno = stand_in.errno_when_full;
		return NULL;
	}
	stand_in.keys++;
	stand_in.bytes += length;
	((struct domain *)pd)->regions++;
	mr = malloc(sizeof(*mr));
	*mr = (struct ibv_mr){ pd->context, pd, addr, length, .lkey = ++stand_in.registrations };
	return mr;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	stand_in.keys--;
	stand_in.bytes -= mr->length;
	((struct domain *)mr->pd)->regions--;
	free(mr);
	return 0;
}
