/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The calls of libibverbs that pindown-run --under-verbs hides. A registration becomes a hold on a
 * region, and the caller gets a copy of the region's ibv_mr with its own address and length.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "common/entry.h"
#include "common/usage.h"
#include "domain.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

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

struct loan {
	struct ibv_mr mr;
	/* libibverbs and its providers keep more behind an ibv_mr. Zeros mean a plain one. */
	char padding[128];
	struct ibv_mr *key; /* &mr */
	unsigned int access;
	struct pindown_cache *cache;
	const struct pindown_region *region; /* NULL after ibv_rereg_mr() */
	/* The region's, or else its own. A leak checker does not look into regions. */
	struct ibv_mr *own;
	UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct loan *loans;

static atomic_bool *is_lent(const struct pindown_region *region)
{
	return &((struct region_data *)pindown_region_data(region))->is_lent;
}

static int give_back(struct loan *loan)
{
	if (!loan->region)
		return domain_deregister(loan->own);
	*is_lent(loan->region) = false;
	pindown_release(loan->cache, loan->region);
	return 0;
}

static bool list(struct loan *loan)
{
	bool is_listed;

	loan->key = &loan->mr;
	pthread_mutex_lock(&lock);
	HASH_ADD_PTR(loans, key, loan);
	is_listed = loan->hh.tbl;
	pthread_mutex_unlock(&lock);
	return is_listed;
}

static void unlist(struct loan *loan)
{
	pthread_mutex_lock(&lock);
	HASH_DEL(loans, loan);
	pthread_mutex_unlock(&lock);
}

static struct loan *loan_of(struct ibv_mr *mr)
{
	struct loan *loan;

	pthread_mutex_lock(&lock);
	HASH_FIND_PTR(loans, &mr, loan);
	pthread_mutex_unlock(&lock);
	return loan;
}

static struct ibv_mr *lend(struct ibv_pd *pd, void *addr, size_t length, unsigned int access)
{
	struct pindown_cache *cache = domain_cache(pd);
	const struct pindown_region *region;
	struct loan *loan = NULL;

	if (!cache || pindown_acquire(cache, addr, length, access, &region))
		return NULL;
	/* Two live ones must not share a key: libfabric's rxm, for one, indexes them by it. */
	if (atomic_exchange(is_lent(region), true))
		goto release;
	loan = malloc(sizeof(*loan));
	if (!loan)
		goto unmark;
	*loan = (struct loan){ .mr = *(struct ibv_mr *)region->handle,
			       .access = access,
			       .cache = cache,
			       .region = region,
			       .own = region->handle };
	loan->mr.addr = addr;
	loan->mr.length = length;
	if (list(loan)) {
		usage_note(USAGE_SERVED);
		return &loan->mr;
	}
	free(loan);
unmark:
	*is_lent(region) = false;
release:
	pindown_release(cache, region);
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
		mr = lend(pd, addr, length, access);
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
	struct loan *loan = loan_of(mr);
	int err = loan ? give_back(loan) : domain_deregister(mr);

	if (loan && !err) {
		unlist(loan);
		free(loan);
	}
	return err;
}

/* The region must stay as the cache knows it, so the caller gets a registration of its own. */
static int replace(struct loan *loan, int flags, struct ibv_pd *pd, void *addr, size_t length,
		   unsigned int access)
{
	bool moves = flags & IBV_REREG_MR_CHANGE_TRANSLATION;
	struct ibv_mr *own;

	if (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED || (moves && (!addr || !length)) ||
	    (access && !(flags & IBV_REREG_MR_CHANGE_ACCESS))) {
		errno = EINVAL;
		return IBV_REREG_MR_ERR_INPUT;
	}
	pd = flags & IBV_REREG_MR_CHANGE_PD ? pd : loan->mr.pd;
	access = flags & IBV_REREG_MR_CHANGE_ACCESS ? access : loan->access;
	addr = moves ? addr : loan->mr.addr;
	length = moves ? length : loan->mr.length;
	own = domain_register(pd, addr, length, (uintptr_t)addr, access);
	if (!own)
		return IBV_REREG_MR_ERR_INPUT;

	give_back(loan);
	loan->region = NULL;
	loan->own = own;
	loan->mr = *own;
	loan->access = access;
	return 0;
}

int WRAPPER(ibv_rereg_mr)(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr,
			  size_t length, int access)
{
	FIND_REAL(ibv_rereg_mr);
	struct loan *loan = loan_of(mr);

	return loan ? replace(loan, flags, pd, addr, length, access) :
		      real(mr, flags, pd, addr, length, access);
}

/* Verbs lets a program close a device, or unimport a domain, with regions still registered. */
static void abandon(const struct ibv_context *device, const struct ibv_pd *pd)
{
	struct loan *loan, *next;

	pthread_mutex_lock(&lock);
	HASH_ITER(hh, loans, loan, next) {
		if (loan->mr.context != device || (pd && loan->mr.pd != pd))
			continue;
		/* The copy is not freed, any more than libibverbs would free its own. */
		give_back(loan);
		HASH_DEL(loans, loan);
	}
	pthread_mutex_unlock(&lock);
	domain_close(device, pd);
}

int WRAPPER(ibv_dealloc_pd)(struct ibv_pd *pd)
{
	FIND_REAL(ibv_dealloc_pd);

	domain_close(pd->context, pd);
	return real(pd);
}

void WRAPPER(ibv_unimport_pd)(struct ibv_pd *pd)
{
	FIND_REAL(ibv_unimport_pd);

	abandon(pd->context, pd);
	real(pd);
}

int WRAPPER(ibv_close_device)(struct ibv_context *context)
{
	FIND_REAL(ibv_close_device);

	abandon(context, NULL);
	return real(context);
}

static void lock_loans(void)
{
	pthread_mutex_lock(&lock);
}

static void unlock_loans(void)
{
	pthread_mutex_unlock(&lock);
}

/* A child may still deregister what it has inherited. */
__attribute__((constructor)) static void prepare_for_fork(void)
{
	pthread_atfork(lock_loans, unlock_loans, unlock_loans);
}
