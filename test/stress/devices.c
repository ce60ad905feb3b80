/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Random sequences on device memory beside host memory, over real pins. */
#include "random.h"
#include "suite.h"
#include "support/allocations.h"

enum { SLOTS = 12, SLOT_PAGES = 4, HOST_PAGES = 8, HOLDS = 4, LIMIT_PAGES = 16 };

/* Each is one allocation, so a range may run from one into the next. */
static struct slot {
	enum pindown_device_memory kind;
	size_t generation;
} slots[SLOTS];

static struct {
	const struct pindown_region *region;
	const struct slot *slot;
	size_t generation;
} holds[HOLDS];

static char *host;

static char *address_of(size_t slot)
{
	return device_area + slot * SLOT_PAGES * page;
}

static void allocate(size_t slot)
{
	slots[slot].kind = one_in(6) ? between(PINDOWN_DEVICE_MANAGED, PINDOWN_DEVICE_IMPORTED) : 0;
	slots[slot].generation++;
	device_allocate(address_of(slot) - device_area, SLOT_PAGES * page, slots[slot].kind);
}

static void reallocate(void)
{
	size_t slot = below(SLOTS);

	device_free(address_of(slot));
	allocate(slot);
}

static void use_device(void)
{
	size_t slot = below(SLOTS - 1), offset = below(SLOT_PAGES * page);
	size_t length = between(1, 2 * page), uncached = stats().uncached;
	bool is_cacheable = !slots[slot].kind && offset + length <= SLOT_PAGES * page;
	bool hit = use(address_of(slot) + offset, length);

	expect(is_cacheable || (!hit && stats().uncached == uncached + 1));
	if (stats().uncached == uncached)
		expect(is_cached(address_of(slot) + offset, length));
}

static void use_host(void)
{
	char *addr = host + below(HOST_PAGES) * page;
	size_t calls = identify_calls;

	if (one_in(4))
		replace(addr, page);
	if (use(addr, page))
		expect_eq(identify_calls, calls);
}

static void swap_hold(void)
{
	size_t i = below(HOLDS), slot = below(SLOTS);

	if (holds[i].region) {
		if (holds[i].slot->generation != holds[i].generation)
			expect_eq(pindown_validate(cache, holds[i].region), -ESTALE);
		release(holds[i].region);
	}
	holds[i].region = acquire(address_of(slot), page);
	holds[i].slot = &slots[slot];
	holds[i].generation = slots[slot].generation;
}

static void tidy(void)
{
	if (one_in(20))
		expect_ok(pindown_flush(cache));
	else if (one_in(3))
		pindown_evict(cache);
	else
		expect_ok(pindown_progress(cache));
}

/*
 * The limit can take away only idle regions, so what is held may come on top of it. That is more
 * than the page that each hold asked for: it may have hit a larger region, which stays whole until
 * the release, even once it is retired.
 */
static size_t bytes_held(void)
{
	size_t bytes = 0;

	for (size_t i = 0; i < HOLDS; i++)
		bytes += holds[i].region ? holds[i].region->length : 0;
	return bytes;
}

TEST_EACH(random_sequences, CACHING, 2)
{
	static const struct step steps[] = {
		{ 10, use_device }, { 4, use_host }, { 3, reallocate },
		{ 2, swap_hold },   { 2, tidy },
	};

	random_seed(index + 1);
	options.max_device_bytes = LIMIT_PAGES * page;
	open_device_cache(REAL_PINS);
	pins->max_regions = index ? 2 * HOLDS + 4 : 0;
	host = map_buffer(HOST_PAGES * page);
	for (size_t slot = 0; slot < SLOTS; slot++)
		allocate(slot);

	for (size_t left = rounds(50000) + 1000; left; left--) {
		struct pindown_stats now;

		take_random_step(steps, ARRAY_SIZE(steps));
		now = stats();
		expect_eq(now.regions + now.device_regions, pins_live(pins));
		expect_eq(now.bytes + now.device_bytes, pins->bytes);
		expect_le(now.device_bytes, LIMIT_PAGES * page + bytes_held());
	}
	expect(stats().device_hits && stats().device_invalidations && stats().device_evictions);
	for (size_t i = 0; i < HOLDS; i++)
		release(holds[i].region);
}
