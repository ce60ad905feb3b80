/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The calls of libibverbs that pindown-run --under-verbs hides. A registration becomes a hold on a
 * region, and the caller gets a copy of the region's ibv_mr with its own address and length.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pindown/verbs.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "common/entry.h"
#include "common/usage.h"
#include "domain.h"

DECLARE_WRAPPER(ibv_reg_mr);
DECLARE_WRAPPER(ibv_reg_mr_iova);
DECLARE_WRAPPER(ibv_reg_mr_iova2);
DECLARE_WRAPPER(ibv_dereg_mr);
DECLARE_WRAPPER(ibv_rereg_mr);
DECLARE_WRAPPER(ibv_dealloc_pd);
DECLARE_WRAPPER(ibv_unimport_pd);
DECLARE_WRAPPER(ibv_close_device);

#define REMOTE_WRITES (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define CACHEABLE_ACCESS                                                   \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | REMOTE_WRITES | \
	 IBV_ACCESS_RELAXED_ORDERING)

/* What the caller gets. */
struct cached_mr {
	struct ibv_mr mr;
	/* libibverbs and its providers keep more behind an ibv_mr. Zeros mean a plain one. */
	char padding[128];
	struct ibv_mr *key; /* &mr */
	unsigned int access;
	struct domain *domain;
	const struct pindown_region *region; /* NULL after ibv_rereg_mr() */
	/* The region's, or else its own. A leak checker does not look into regions. */
	struct ibv_mr *own;
	UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cached_mr *table;

static int let_go(struct cached_mr *cached)
{
	if (!cached->region)
		return ibv_dereg_mr(cached->own);
	domain_release(cached->domain, cached->region);
	return 0;
}

static bool list(struct cached_mr *cached)
{
	bool is_listed;

	cached->key = &cached->mr;
	pthread_mutex_lock(&lock);
	HASH_ADD_PTR(table, key, cached);
	is_listed = cached->hh.tbl;
	pthread_mutex_unlock(&lock);
	return is_listed;
}

static void unlist(struct cached_mr *cached)
{
	pthread_mutex_lock(&lock);
	HASH_DEL(table, cached);
	pthread_mutex_unlock(&lock);
}

static struct cached_mr *find_cached(struct ibv_mr *mr)
{
	struct cached_mr *cached;

	pthread_mutex_lock(&lock);
	HASH_FIND_PTR(table, &mr, cached);
	pthread_mutex_unlock(&lock);
	return cached;
}

static struct ibv_mr *serve(struct ibv_pd *pd, void *addr, size_t length, unsigned int access)
{
	struct domain *domain;
	const struct pindown_region *region = domain_acquire(pd, addr, length, access, &domain);
	struct cached_mr *cached;

	if (!region)
		return NULL;
	cached = malloc(sizeof(*cached));
	if (!cached)
		goto release;
	*cached = (struct cached_mr){ .mr = *pindown_verbs_mr(region),
				      .access = access,
				      .domain = domain,
				      .region = region,
				      .own = pindown_verbs_mr(region) };
	cached->mr.addr = addr;
	cached->mr.length = length;
	if (list(cached)) {
		usage_note(USAGE_SERVED);
		return &cached->mr;
	}
	free(cached);
release:
	domain_release(domain, region);
	return NULL;
}

/* A program's own pindown cache relies on its evictions unpinning, and needs no second one. */
static bool is_our_backend(const void *caller)
{
	static _Thread_local const void *last_caller;
	static _Thread_local bool last_answer;
	Dl_info info;

	if (caller != last_caller) {
		last_answer =
			dladdr(caller, &info) && strstr(info.dli_fname, "libpindown-verbs.so");
		last_caller = caller;
	}
	return last_answer;
}

/* Verbs refuses remote writes without local ones, where the cache would add the right. */
static bool is_cacheable(unsigned int access)
{
	return !(access & ~CACHEABLE_ACCESS) &&
	       (access & IBV_ACCESS_LOCAL_WRITE || !(access & REMOTE_WRITES));
}

/* Whatever the cache does not serve goes to libibverbs, so that the errors are its own. */
static struct ibv_mr *register_cached(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				      unsigned int access)
{
	struct ibv_mr *mr = NULL;

	if (iova == (uintptr_t)addr && is_cacheable(access) && !is_our_backend(pindown_stub_caller))
		mr = serve(pd, addr, length, access);
	return mr ?: domain_register(pd, addr, length, iova, access);
}

struct ibv_mr *WRAPPER(ibv_reg_mr)(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return register_cached(pd, addr, length, (uintptr_t)addr, access);
}

struct ibv_mr *WRAPPER(ibv_reg_mr_iova)(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
					int access)
{
	return register_cached(pd, addr, length, iova, access);
}

struct ibv_mr *WRAPPER(ibv_reg_mr_iova2)(struct ibv_pd *pd, void *addr, size_t length,
					 uint64_t iova, unsigned int access)
{
	return register_cached(pd, addr, length, iova, access);
}

int WRAPPER(ibv_dereg_mr)(struct ibv_mr *mr)
{
	struct cached_mr *cached = find_cached(mr);
	int err = cached ? let_go(cached) : ibv_dereg_mr(mr);

	if (cached && !err) {
		unlist(cached);
		free(cached);
	}
	return err;
}

/* The region must stay as the cache knows it, so the caller gets a registration of its own. */
static int replace(struct cached_mr *cached, int flags, struct ibv_pd *pd, void *addr,
		   size_t length, unsigned int access)
{
	bool moves = flags & IBV_REREG_MR_CHANGE_TRANSLATION;
	struct ibv_mr *own;

	if (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED || (moves && (!addr || !length)) ||
	    (access && !(flags & IBV_REREG_MR_CHANGE_ACCESS))) {
		errno = EINVAL;
		return IBV_REREG_MR_ERR_INPUT;
	}
	pd = flags & IBV_REREG_MR_CHANGE_PD ? pd : cached->mr.pd;
	access = flags & IBV_REREG_MR_CHANGE_ACCESS ? access : cached->access;
	addr = moves ? addr : cached->mr.addr;
	length = moves ? length : cached->mr.length;
	own = domain_register(pd, addr, length, (uintptr_t)addr, access);
	if (!own)
		return IBV_REREG_MR_ERR_INPUT;

	let_go(cached);
	cached->region = NULL;
	cached->own = own;
	cached->mr = *own;
	cached->access = access;
	return 0;
}

int WRAPPER(ibv_rereg_mr)(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr,
			  size_t length, int access)
{
	struct cached_mr *cached = find_cached(mr);

	return cached ? replace(cached, flags, pd, addr, length, access) :
			ibv_rereg_mr(mr, flags, pd, addr, length, access);
}

/* Verbs lets a program close a device, or unimport a domain, with regions still registered. */
static void abandon(const struct ibv_context *device, const struct ibv_pd *pd)
{
	struct cached_mr *cached, *next;

	pthread_mutex_lock(&lock);
	HASH_ITER(hh, table, cached, next) {
		if (cached->mr.context != device || (pd && cached->mr.pd != pd))
			continue;
		/* The copy is not freed, any more than libibverbs would free its own. */
		let_go(cached);
		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is listed
		HASH_DEL(table, cached);
	}
	pthread_mutex_unlock(&lock);
	domain_close(device, pd);
}

int WRAPPER(ibv_dealloc_pd)(struct ibv_pd *pd)
{
	domain_close(pd->context, pd);
	return ibv_dealloc_pd(pd);
}

void WRAPPER(ibv_unimport_pd)(struct ibv_pd *pd)
{
	abandon(pd->context, pd);
	ibv_unimport_pd(pd);
}

int WRAPPER(ibv_close_device)(struct ibv_context *context)
{
	abandon(context, NULL);
	return ibv_close_device(context);
}

static void lock_table(void)
{
	pthread_mutex_lock(&lock);
}

static void unlock_table(void)
{
	pthread_mutex_unlock(&lock);
}

/* A child may still deregister what it has inherited. */
__attribute__((constructor)) static void prepare_for_fork(void)
{
	pthread_atfork(lock_table, unlock_table, unlock_table);
}
