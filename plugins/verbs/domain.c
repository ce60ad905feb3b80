/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * libpindown-verbs would serve as the backend, but for two things: its calls would come back to us,
 * and linking it would load the system's libibverbs ahead of one that the MPI brings.
 */
#include "domain.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

#include "../../lib/backend/verbs_fork.h"
#include "common/loader.h"
#include "common/route.h"

struct domain {
	struct ibv_pd *pd;
	struct ibv_context *device;
	struct pindown_cache *cache;
	struct route_cache route;
	struct domain *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct domain *domains;
static struct route route = { ROUTE_TEXTS("verbs") };
static struct verbs_fork_calls fork_calls;

void *domain_real(void *_Atomic *found, const char *name)
{
	static char missing;
	void *real = *found;

	if (!real)
		*found = real = loader_next(name) ?: &missing;
	return real == &missing ? NULL : real;
}

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

/* For a libibverbs older than 28. */
static struct ibv_mr *register_plainly(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	FIND_REAL(ibv_reg_mr);

	return real(pd, addr, length, access);
}

static struct ibv_mr *register_at(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				  int access)
{
	FIND_REAL(ibv_reg_mr_iova);

	return real(pd, addr, length, iova, access);
}

/* Where this form exists, the older ones only call it, and would come back to us. */
static struct ibv_mr *register_once(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				    unsigned int access)
{
	FIND_REAL(ibv_reg_mr_iova2);

	if (real)
		return real(pd, addr, length, iova, access);
	return iova == (uintptr_t)addr ? register_plainly(pd, addr, length, (int)access) :
					 register_at(pd, addr, length, iova, (int)access);
}

static __typeof__(ibv_dereg_mr) *find_dereg(void)
{
	FIND_REAL(ibv_dereg_mr);

	return real;
}

int domain_deregister(struct ibv_mr *mr)
{
	return find_dereg()(mr);
}

static bool means_no_room(int error)
{
	return error == ENOMEM || error == EAGAIN || error == ENOSPC;
}

struct ibv_mr *domain_register(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			       unsigned int access)
{
	struct ibv_mr *mr = register_once(pd, addr, length, iova, access);

	if (mr || !means_no_room(errno))
		return mr;
	pthread_mutex_lock(&lock);
	for (struct domain *domain = domains; domain; domain = domain->next)
		if (domain->cache)
			pindown_flush(domain->cache);
	pthread_mutex_unlock(&lock);
	return register_once(pd, addr, length, iova, access);
}

static int register_region(void *pd, struct pindown_region *region)
{
	region->handle = register_once(pd, region->addr, region->length, (uintptr_t)region->addr,
				       region->access);
	if (!region->handle)
		return means_no_room(errno) ? -ENOMEM : -(errno ?: EIO);
	verbs_let_children_inherit(&fork_calls, region->addr, region->length);
	return 0;
}

static void deregister_region(void *pd, struct pindown_region *region)
{
	(void)pd;
	domain_deregister(region->handle);
}

static struct domain *open_domain(struct ibv_pd *pd)
{
	const struct pindown_backend backend = { .size = sizeof(backend),
						 .context = pd,
						 .reg = register_region,
						 .dereg = deregister_region,
						 .dereg_on_any_thread = deregister_region,
						 .flags = PINDOWN_VAGUE_ERRORS,
						 .data_size = sizeof(struct region_data) };
	struct domain *domain = calloc(1, sizeof(*domain));
	struct pindown_options options;

	if (!domain)
		return NULL;
	route_read_options(&options);
	/* A region serves one caller at a time, so a union would leave the others uncached. */
	options.merge = PINDOWN_MERGE_OFF;
	/* Nothing announces changes here. */
	if (options.monitor == PINDOWN_MONITOR_ANNOUNCED)
		options.monitor = PINDOWN_MONITOR_NONE;
	domain->pd = pd;
	domain->device = pd->context;
	domain->route = (struct route_cache){ &route, .must_stay = true };
	snprintf(domain->route.label, sizeof(domain->route.label), "verbs.%s",
		 pd->context->device->name);
	if (!route_open_cache(&domain->route, &backend, &options, &domain->cache))
		route_decline(&route, "%s", domain->route.warning);
	LL_PREPEND(domains, domain);
	return domain;
}

static void find_calls(void)
{
	find_dereg();
	fork_calls = (struct verbs_fork_calls){ loader_next("ibv_is_fork_initialized"),
						loader_next("ibv_dontfork_range"),
						loader_next("ibv_dofork_range") };
}

struct pindown_cache *domain_cache(struct ibv_pd *pd)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct domain *domain;

	/* Not on the drain thread: dlsym() would wait for a dlclose() that is joining it. */
	pthread_once(&once, find_calls);
	pthread_mutex_lock(&lock);
	LL_SEARCH_SCALAR(domains, domain, pd, pd);
	if (!domain)
		domain = open_domain(pd);
	pthread_mutex_unlock(&lock);
	return domain ? domain->cache : NULL;
}

/* False while regions are held. */
static bool close_cache(struct domain *domain)
{
	source_remove(&domain->route.source);
	return !domain->cache || pindown_close(domain->cache) != -EBUSY;
}

void domain_close(const struct ibv_context *device, const struct ibv_pd *pd)
{
	pthread_mutex_lock(&lock);
	for (struct domain **link = &domains, *domain; (domain = *link);) {
		if (domain->device != device || (pd && domain->pd != pd) || !close_cache(domain)) {
			link = &domain->next;
		} else {
			*link = domain->next;
			free(domain);
		}
	}
	pthread_mutex_unlock(&lock);
}

/* The caches are the parent's, so a child starts afresh, whoever held the lock. */
static void forget_parent(void)
{
	pthread_mutex_init(&lock, NULL);
	domains = NULL;
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
	pthread_atfork(NULL, NULL, forget_parent);
}
