/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"
#include "mix.h"
#include "random.h"

#define BUFFERS 12
#define HOLDS 3
#define MAX_PAGES 40
#define STORM_PAGES 48
#define QUEUE_DEPTH_MAX 16

enum origin { NOWHERE, MAPPED, MALLOCED, SHARED, OWNED };

struct buffer {
	enum origin origin;
	char *addr;
	size_t length;
};

struct hold {
	const struct pindown_region *region;
	const void *handle;
};

struct mix_counts mix_counts;

static __thread struct buffer buffers[BUFFERS];
static __thread struct hold holds[HOLDS];
static __thread struct pindown_region last_asked;
static const struct pindown_region *_Atomic handed_over;
static char program_data[512 * KIB];
static char *common;

static int refuse_sometimes(struct pindown_region *region)
{
	last_asked = *region;
	if (!one_in(200))
		return 0;
	return one_in(4) ? -EIO : -ENOMEM;
}

/* Says enough to tell a wrong range from lost memory, and both from a whim of the kernel. */
static void fail_unexpectedly(int err, const void *addr, size_t length)
{
	bool is_mapped = !msync(last_asked.addr, last_asked.length, MS_ASYNC);
	void *handle;

	fail_test("error %d for %zu bytes at %p; reg was last asked for %zu at %p, which are %s, "
		  "and a second try gives %d",
		  err, length, addr, last_asked.length, last_asked.addr,
		  is_mapped ? "mapped" : "not mapped",
		  pin_create(pins, last_asked.addr, last_asked.length, 0, &handle));
}

static bool is_refusal(int err, const void *addr, size_t length)
{
	if (err && err != -EIO && err != -ENOMEM)
		fail_unexpectedly(err, addr, length);
	mix_counts.refused += err != 0;
	return err;
}

/* Gives a held region whose pages have been checked, or NULL if the backend refused. */
static const struct pindown_region *check_in(struct pindown_cache *from, char *addr, size_t length)
{
	const struct pindown_request request = {
		.size = sizeof(request),
		.addr = addr,
		.length = length,
		.access = one_in(4) ? below(16) : PINDOWN_LOCAL_WRITE,
		.flags = one_in(100) ? PINDOWN_REQUEST_BYPASS : 0,
	};
	const struct pindown_region *region;

	if (is_refusal(pindown_acquire_request(from, &request, &region), addr, length))
		return NULL;
	expect(pin_covers(pins, region->handle, addr, length, request.access));
	mix_counts.stale += pin_is_stale(pins, region->handle, addr, length);
	mix_counts.checked++;
	return region;
}

static void check(char *addr, size_t length)
{
	pindown_release(cache, check_in(cache, addr, length));
}

static const struct pindown_region *check_part(char *addr, size_t length)
{
	size_t offset = below(length), most = length - offset;

	return check_in(cache, addr + offset, between(1, most < 4 * page ? most : 4 * page));
}

static char *map_anywhere(size_t length, int flags)
{
	char *addr = mmap(NULL, length, READ_WRITE, flags | MAP_ANONYMOUS, -1, 0);

	expect(addr != MAP_FAILED);
	return addr;
}

static void obtain(struct buffer *buffer)
{
	static const enum origin origins[] = { MAPPED,	 MAPPED,   MAPPED, MALLOCED,
					       MALLOCED, MALLOCED, SHARED, OWNED };
	enum origin origin = origins[below(ARRAY_SIZE(origins))];
	size_t length = between(1, MAX_PAGES) * page;
	void *addr;

	if (origin == MALLOCED) {
		length -= below(page);
		expect((addr = malloc(length)));
	} else if (origin != OWNED) {
		addr = map_anywhere(length, origin == SHARED ? MAP_SHARED : MAP_PRIVATE);
	} else if (is_refusal(pindown_alloc(cache, length, PINDOWN_LOCAL_WRITE, &addr), NULL,
			      length)) {
		return;
	}
	*buffer = (struct buffer){ origin, addr, length };
	check(addr, length);
}

static void give_up(struct buffer *buffer)
{
	if (buffer->origin == OWNED) {
		expect_ok(pindown_free(cache, buffer->addr));
	} else if (buffer->origin == MALLOCED) {
		announce(buffer->addr, buffer->length);
		free(buffer->addr);
	} else if (buffer->origin != NOWHERE) {
		unmap(buffer->addr, buffer->length);
	}
	buffer->origin = NOWHERE;
}

static struct buffer *any_buffer(void)
{
	struct buffer *buffer = &buffers[below(BUFFERS)];

	while (buffer->origin == NOWHERE)
		obtain(buffer);
	return buffer;
}

static const struct pindown_region *check_any(void)
{
	struct buffer *buffer = any_buffer();

	return check_part(buffer->addr, buffer->length);
}

static void let_go(struct hold *hold)
{
	if (!hold->region)
		return;
	expect(hold->region->handle == hold->handle);
	release(hold->region);
	hold->region = NULL;
}

static void send_and_forget(void)
{
	pindown_release(cache, check_any());
}

static void send_from_lasting_memory(void)
{
	char stack[16 * KIB];

	pindown_release(cache, check_part(common, MAX_PAGES * page));
	/* Its ends may share a page with the executable's file, which io_uring can refuse. */
	pindown_release(cache, check_part(program_data + 128 * KIB, 256 * KIB));
	check(stack, sizeof(stack));
}

static void send_and_hold(void)
{
	struct hold *hold = &holds[below(HOLDS)];

	let_go(hold);
	hold->region = check_any();
	hold->handle = hold->region ? hold->region->handle : NULL;
}

static void hand_over(void)
{
	const struct pindown_region *region = atomic_exchange(&handed_over, check_any());

	if (region)
		release(region);
}

static void renew_buffer(void)
{
	give_up(&buffers[below(BUFFERS)]);
}

static void replace_pages(void)
{
	struct buffer *buffer = any_buffer();
	char *addr = buffer->addr + below(buffer->length / page) * page;

	if (buffer->origin != MAPPED)
		return;
	if (one_in(2)) {
		replace(addr, page);
	} else {
		announce(addr, page);
		expect_sys(madvise(addr, page, MADV_DONTNEED));
	}
	check(buffer->addr, buffer->length);
}

/* It can fail with no cache at all, once a page of the buffer has been mapped over. */
static void remap_buffer(void)
{
	struct buffer *buffer = any_buffer();
	size_t length = between(1, MAX_PAGES) * page;
	char *addr;

	if (buffer->origin != MAPPED)
		return;
	announce(buffer->addr, buffer->length);
	addr = mremap(buffer->addr, buffer->length, length, MREMAP_MAYMOVE);
	mix_counts.remaps++;
	if (addr == MAP_FAILED) {
		expect_eq(errno, EFAULT);
		mix_counts.failed_remaps++;
	} else {
		*buffer = (struct buffer){ MAPPED, addr, length };
	}
	check(buffer->addr, buffer->length);
}

static void overflow_queue(void)
{
	char *addr = map_anywhere(STORM_PAGES * page, MAP_PRIVATE);

	for (size_t i = 0; i < STORM_PAGES; i++)
		check(addr + i * page, 1);
	unmap(addr, STORM_PAGES * page);
}

static void invalidate_needlessly(void)
{
	struct buffer *buffer = any_buffer();

	pindown_invalidate(cache, buffer->addr, buffer->length);
}

static void tidy_up(void)
{
	int err = pindown_evict(cache);

	expect(!err || err == -ENOENT);
	expect_ok(one_in(20) ? pindown_flush(cache) : pindown_progress(cache));
	expect_le(stats().queue_depth, QUEUE_DEPTH_MAX);
	if (one_in(4))
		malloc_trim(0);
}

static void use_other_cache(void)
{
	struct pindown_options other_options = options;
	char *addr = map_anywhere(page, MAP_PRIVATE);
	struct pindown_cache *other;

	other_options.drain = one_in(2) ? PINDOWN_DRAIN_THREAD : PINDOWN_DRAIN_CALL;
	expect_ok(pindown_open(&pins->backend, &other_options, &other));
	for (int i = 0; i < 4; i++) {
		pindown_release(other, check_in(other, addr, page));
		check(addr, page);
		if (monitor_is(PINDOWN_MONITOR_ANNOUNCED))
			pindown_invalidate(other, addr, page);
		replace(addr, page);
	}
	expect_ok(pindown_close(other));
	unmap(addr, page);
	mix_counts.other_caches++;
}

static void find_cache_dead(void)
{
	const struct pindown_region *region;

	expect_eq(pindown_acquire(cache, common, page, 0, &region), -ECHILD);
}

static void fork_child(void)
{
	in_child(find_cache_dead);
	mix_counts.forks++;
}

void mix_step(void)
{
	static const struct step steps[] = {
		{ 2000, send_and_forget },     { 200, send_from_lasting_memory },
		{ 300, send_and_hold },	       { 100, hand_over },
		{ 600, renew_buffer },	       { 300, replace_pages },
		{ 300, remap_buffer },	       { 10, overflow_queue },
		{ 30, invalidate_needlessly }, { 40, tidy_up },
		{ 3, use_other_cache },	       { 1, fork_child },
	};

	take_random_step(steps, ARRAY_SIZE(steps));
}

/* malloc_trim() leaves the top of a thread's arena alone, but freeing a large block trims it. */
static void trim_own_arena(void)
{
	void *volatile block = malloc(100 * KIB);

	free(block);
}

void mix_let_go(void)
{
	pindown_release(cache, atomic_exchange(&handed_over, NULL));
	for (size_t i = 0; i < HOLDS; i++)
		let_go(&holds[i]);
	for (size_t i = 0; i < BUFFERS; i++)
		give_up(&buffers[i]);
	trim_own_arena();
}

void mix_open(void)
{
	/* Fixed and low, so that free() keeps giving memory back, from heaps and mappings alike. */
	mallopt(M_MMAP_THRESHOLD, 128 * KIB);
	mallopt(M_TRIM_THRESHOLD, 16 * KIB);
	mallopt(M_TOP_PAD, 0);

	options.queue_depth = 2;
	options.queue_depth_max = QUEUE_DEPTH_MAX;
	options.max_regions = 128;
	options.max_bytes = 1024 * page;
	open_cache(REAL_PINS);
	pins->max_bytes = 1536 * page;
	pins->before_reg = refuse_sometimes;
	common = map_buffer(MAX_PAGES * page);
}

void mix_close(void)
{
	close_cache();
}
