/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * libibverbs, for the rest of this library and its copy of the verbs backend. These definitions are
 * hidden, and call what lies behind the stub. Linking to libibverbs instead would bring our calls
 * back to us, and would load the system's copy ahead of one that the MPI brings.
 */
#include "real.h"

#include <errno.h>
#include <stdatomic.h>

#include "common/loader.h"

static void *find(void *_Atomic *found, const char *name)
{
	static char missing;
	void *real = *found;

	if (!real)
		*found = real = loader_next(name) ?: &missing;
	return real == &missing ? NULL : real;
}

#define FIND_AS(function, name)     \
	static void *_Atomic found; \
	__typeof__(function) *real = find(&found, name)
#define FIND(function) FIND_AS(function, #function)

static __typeof__(ibv_dereg_mr) *find_dereg(void)
{
	FIND(ibv_dereg_mr);

	return real;
}

void real_prepare_dereg(void)
{
	find_dereg();
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	return find_dereg()(mr);
}

/* These two serve a libibverbs older than 28. In a newer one they would come back to the stub. */

static struct ibv_mr *register_plainly(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	FIND(ibv_reg_mr);

	return real(pd, addr, length, access);
}

static struct ibv_mr *register_at(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				  int access)
{
	FIND(ibv_reg_mr_iova);

	return real(pd, addr, length, iova, access);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	FIND(ibv_reg_mr_iova2);

	if (real)
		return real(pd, addr, length, iova, access);
	return iova == (uintptr_t)addr ? register_plainly(pd, addr, length, (int)access) :
					 register_at(pd, addr, length, iova, (int)access);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}

int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access)
{
	FIND(ibv_rereg_mr);

	return real(mr, flags, pd, addr, length, access);
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	FIND(ibv_dealloc_pd);

	return real(pd);
}

void ibv_unimport_pd(struct ibv_pd *pd)
{
	FIND(ibv_unimport_pd);

	real(pd);
}

int ibv_close_device(struct ibv_context *context)
{
	FIND(ibv_close_device);

	return real(context);
}

/* The program has not called the rest, so its libibverbs may lack them. */

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	FIND(ibv_query_device);

	return real ? real(context, device_attr) : ENOSYS;
}

/* Under other names, since only some releases of the header declare them. */
int is_fork_initialized(void) __asm__("ibv_is_fork_initialized");
int dontfork_range(void *addr, size_t length) __asm__("ibv_dontfork_range");
int dofork_range(void *addr, size_t length) __asm__("ibv_dofork_range");

int is_fork_initialized(void)
{
	FIND_AS(is_fork_initialized, "ibv_is_fork_initialized");

	return real ? real() : 0;
}

int dontfork_range(void *addr, size_t length)
{
	FIND_AS(dontfork_range, "ibv_dontfork_range");

	return real ? real(addr, length) : -1;
}

int dofork_range(void *addr, size_t length)
{
	FIND_AS(dofork_range, "ibv_dofork_range");

	return real ? real(addr, length) : -1;
}
