/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Acquire and release. A hit takes no lock, and writes to nothing but its own region. */
#include "config.h"

#include "cache.h"
#include "os/page.h"
#include "sized.h"

/* Regions to find fired, one after another, before registering per use. */
#define ATTEMPTS 4

#define REQUEST_FLAGS (PINDOWN_REQUEST_BYPASS | PINDOWN_REQUEST_LOOKUP)

enum finding { FOUND_CURRENT, FOUND_FIRED, FOUND_BUSY };

/* For a held region. The order matters: the hold, the fence, and only then the mark. */
static inline enum finding examine(struct pindown_cache *cache, struct region *region,
				   uint64_t state)
{
	if (unlikely(state & (REGION_OWNED | REGION_FENCED))) {
		if (state & REGION_OWNED)
			return FOUND_CURRENT;
		if (!monitor_fence(&cache->monitor))
			return FOUND_BUSY;
	}
	return unlikely(monitor_has_fired(&cache->monitor, region_cookie(region))) ? FOUND_FIRED :
										     FOUND_CURRENT;
}

static void undo_hit(struct pindown_cache *cache, struct region *region)
{
	atomic_fetch_add(&cache->false_hits, 1);
	pindown_release(cache, &region->public);
}

/* Whoever holds the lock will see the news soon enough, and the marks keep us right meanwhile. */
static __attribute__((noinline, cold)) void catch_up(struct pindown_cache *cache)
{
	monitor_settle(&cache->monitor);
	if (monitor_has_news(&cache->monitor) && !pthread_mutex_trylock(&cache->lock)) {
		drain(cache);
		cache_unlock(cache);
	}
}

static inline __attribute__((always_inline)) struct region *hit(struct pindown_cache *cache,
								struct need need)
{
	struct region *region;
	uint64_t state;

	if (unlikely(flight_is_up(cache->monitor.flight) || monitor_has_news(&cache->monitor)))
		catch_up(cache);

	region = index_find(&cache->index, need);
	if (unlikely(!region))
		return NULL;
	state = region_try_hit(region);
	if (unlikely(!state))
		return NULL;
	if (likely(region_serves(region, need) && examine(cache, region, state) == FOUND_CURRENT))
		return region;
	undo_hit(cache, region);
	return NULL;
}

int need_check(struct pindown_cache *cache, struct need *need, struct range *pages)
{
	const char *fault = NULL;

	*pages = range_widen(range_at((void *)need->addr, need->length), page_size());
	if (!need->length)
		fault = "the length is 0";
	else if (need->length > PTRDIFF_MAX / 2 || pages->end <= need->addr)
		fault = "the range runs past the end of the address space";
	else if (need->access & ~(ACCESS_RIGHTS | PINDOWN_BACKEND_BITS))
		fault = "the access has unknown bits";
	if (fault) {
		cache_log(cache, INFO, "refusing %zu bytes at %#" PRIxPTR " with access %#x: %s",
			  need->length, need->addr, need->access, fault);
		return -EINVAL;
	}
	if (need->access & (PINDOWN_REMOTE_WRITE | PINDOWN_REMOTE_ATOMIC))
		need->access |= PINDOWN_LOCAL_WRITE;
	return 0;
}

/* Under the lock the index is exact. Retires the fired regions that stand in the way. */
static struct region *look_again(struct pindown_cache *cache, struct need need)
{
	struct region *region;

	while ((region = index_find(&cache->index, need))) {
		if (region_state(region) & REGION_OWNED ||
		    !monitor_has_fired(&cache->monitor, region_cookie(region)))
			break;
		region_retire_fired(cache, region);
	}
	return region;
}

/* Returns a held region, or NULL with the lock taken and what a miss should know in *verdict. */
static struct region *hit_slowly(struct pindown_cache *cache, struct need need,
				 enum verdict *verdict)
{
	enum finding finding = FOUND_FIRED;

	for (int attempt = 0;; attempt++) {
		struct region *region;
		uint64_t state;

		cache_lock_drained(cache);
		region = look_again(cache, need);
		if (!region)
			return NULL;
		if (region_state(region) & REGION_HITS_FULL)
			region_collect_hits(cache, region);
		state = finding == FOUND_BUSY || attempt == ATTEMPTS ? 0 : region_try_hit(region);
		if (!state) {
			*verdict = VERDICT_RACED;
			return NULL;
		}
		cache_unlock(cache);

		finding = examine(cache, region, state);
		if (finding == FOUND_CURRENT)
			return region;
		undo_hit(cache, region);
	}
}

static __attribute__((noinline)) int acquire_slowly(struct pindown_cache *cache,
						    struct pindown_request request,
						    const struct pindown_region **out)
{
	struct need need = { (uintptr_t)request.addr, request.length, request.access };
	enum verdict verdict = VERDICT_WATCHED;
	struct region *region;
	struct range pages;
	int err = need_check(cache, &need, &pages);

	if (err)
		return err;
	request.access = need.access;
	if (request.flags & PINDOWN_REQUEST_BYPASS) {
		cache_lock_drained(cache);
		return miss(cache, &request, pages, VERDICT_BYPASS, out);
	}

	region = hit_slowly(cache, need, &verdict);
	if (region) {
		*out = &region->public;
		return 0;
	}
	if (!(request.flags & PINDOWN_REQUEST_LOOKUP))
		return miss(cache, &request, pages, verdict, out);
	cache_unlock(cache);
	return -ENOENT;
}

int pindown_acquire(struct pindown_cache *cache, const void *addr, size_t length,
		    unsigned int access, const struct pindown_region **out)
{
	int err = likely(out) ? cache_check(cache) : -EINVAL;
	struct region *region;

	if (unlikely(err))
		return err;
	region = hit(cache, (struct need){ (uintptr_t)addr, length, access });
	if (unlikely(!region))
		return acquire_slowly(cache,
				      (struct pindown_request){
					      .addr = addr, .length = length, .access = access },
				      out);
	*out = &region->public;
	return 0;
}

int pindown_acquire_request(struct pindown_cache *cache, const struct pindown_request *request,
			    const struct pindown_region **out)
{
	int err = request && out ? cache_check(cache) : -EINVAL;
	struct region *region = NULL;

	if (!err && unlikely(request->size != sizeof(*request)))
		err = sized_check(request, sizeof(*request), sizeof(*request));
	if (unlikely(err))
		return err;
	if (unlikely(request->flags & ~REQUEST_FLAGS || request->flags == REQUEST_FLAGS))
		return -EINVAL;

	if (likely(!(request->flags & PINDOWN_REQUEST_BYPASS)))
		region = hit(cache, (struct need){ (uintptr_t)request->addr, request->length,
						   request->access });
	if (unlikely(!region))
		return acquire_slowly(cache, *request, out);
	*out = &region->public;
	return 0;
}

void pindown_release(struct pindown_cache *cache, const struct pindown_region *region)
{
	if (unlikely(cache_check(cache) || !region))
		return;
	/* The slow way also checks that the region is this cache's. */
	if (ENABLE_DEBUG || unlikely(!region_try_release(region_of(region))))
		region_release(cache, region_of(region));
}

static int check_held(struct pindown_cache *cache, const struct pindown_region *region)
{
	int err = region ? cache_check(cache) : -EINVAL;

	if (!err && ENABLE_DEBUG) {
		cache_lock(cache);
		err = pool_owns(&cache->regions, region) ? 0 : -EINVAL;
		cache_unlock(cache);
	}
	return !err && !(region_state(region_of(region)) & REGION_HOLDS) ? -EINVAL : err;
}

int pindown_hold(struct pindown_cache *cache, const struct pindown_region *held)
{
	struct region *region = region_of(held);
	int err = check_held(cache, held);

	if (err)
		return err;
	if (region_state(region) & REGION_HOLDS_FULL)
		return -EOVERFLOW;
	/* Relaxed: the caller's own hold already keeps the region alive. */
	atomic_fetch_add_explicit(&region->state, REGION_HOLD, memory_order_relaxed);
	return 0;
}

int pindown_validate(struct pindown_cache *cache, const struct pindown_region *held)
{
	struct region *region = region_of(held);
	int err = check_held(cache, held);

	if (err)
		return err;
	monitor_settle(&cache->monitor);
	for (;;) {
		uint64_t state = region_state(region), cookie = region_cookie(region);

		if (!(state & REGION_CACHED))
			return -ESTALE;
		switch (examine(cache, region, state)) {
		case FOUND_CURRENT:
			return 0;
		case FOUND_BUSY:
			return -ESTALE;
		case FOUND_FIRED:
			/* Unless a rebuild has just moved its watch. */
			if (region_cookie(region) == cookie)
				return -ESTALE;
		}
	}
}

void pindown_invalidate(struct pindown_cache *cache, const void *addr, size_t length)
{
	int saved_errno = errno;

	if (cache_check(cache) || !length)
		return;
	monitor_announce(&cache->monitor, range_at(addr, MIN(length, ~(uintptr_t)addr)));
	errno = saved_errno;
}
