/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The index and the interval tree against a search through an array. They fill and empty in tides,
 * far beyond the sizes that the random sequences reach, so tables grow and long runs are erased.
 */
#include "suite.h"
#include "random.h"

#include "cache/index.h"
#include "util/interval.h"

#define ITEMS 3000
#define TIDE (8 * ITEMS)
#define UNIT 4096

static bool is_in[ITEMS];
#define STEPS rounds(1000000)

/* Lengths of many orders of magnitude, crowded enough to overlap and to repeat. */
static struct range any_range(size_t unit)
{
	uintptr_t start = GIB + below(one_in(8) ? 64 : 1 << 16) * unit;

	return (struct range){ start, start + between(1, (size_t)1 << below(9)) * unit };
}

static void run_tides(void (*add)(size_t), void (*remove)(size_t), void (*look_up)(void))
{
	random_seed(1);
	for (size_t step = 0; step < STEPS; step++) {
		bool is_rising = step / TIDE % 2 == 0;
		size_t item = below(ITEMS);

		if (is_in[item] != is_rising || one_in(16)) {
			(is_in[item] ? remove : add)(item);
			is_in[item] = !is_in[item];
		}
		if (step % 8 == 0)
			look_up();
		if (step % TIDE == 0)
			still_alive();
	}
}

static struct index region_index;
static struct region regions[ITEMS];

static unsigned int any_access(void)
{
	return below(16) | (one_in(8) ? 0x10000 : 0);
}

static void add_region(size_t item)
{
	region_describe(&regions[item], any_range(UNIT), any_access());
	expect_ok(index_add(&region_index, &regions[item], one_in(2)));
}

static void remove_region(size_t item)
{
	index_remove(&region_index, &regions[item]);
}

static bool plainly_serves(size_t item, struct lookup lookup)
{
	const struct pindown_region *region = &regions[item].public;

	return is_in[item] && (uintptr_t)region->addr <= lookup.addr &&
	       lookup.addr + lookup.length <= (uintptr_t)region->addr + region->length &&
	       !(lookup.access & ~region->access) && lookup.access >> 16 == region->access >> 16;
}

/* Mostly part of a region that is or was there, and sometimes a byte too much. */
static void look_up_region(void)
{
	const struct pindown_region *near = &regions[below(ITEMS)].public;
	size_t offset = one_in(2) ? below(near->length) : 0;
	struct lookup lookup = {
		.addr = (uintptr_t)near->addr + offset,
		.length = one_in(2) ? between(1, near->length - offset) :
				      near->length - offset + one_in(4),
		.access = one_in(4) ? any_access() : near->access,
	};
	const struct region *found = index_find(&region_index, lookup);

	if (found)
		expect(plainly_serves((size_t)(found - regions), lookup));
	for (size_t item = 0; item < ITEMS && !found; item++)
		expect(!plainly_serves(item, lookup));
}

TEST(the_index, ONCE)
{
	expect_ok(index_open(&region_index));
	run_tides(add_region, remove_region, look_up_region);
	index_destroy(&region_index);
}

static struct interval_tree tree;
static struct range ranges[ITEMS];

static void add_interval(size_t item)
{
	ranges[item] = any_range(1);
	interval_reserve(&tree);
	expect(interval_insert(&tree, ranges[item], item));
}

static void remove_interval(size_t item)
{
	expect(interval_remove(&tree, ranges[item].start, item));
	expect(!interval_remove(&tree, ranges[item].start, item));
}

static bool plainly_overlaps(size_t item, struct range range)
{
	return is_in[item] && ranges[item].start < range.end && range.start < ranges[item].end;
}

static void check_overlapping(struct range range)
{
	const struct interval *found = interval_overlapping(&tree, range);

	expect(!found || plainly_overlaps(found->value, range));
	for (size_t item = 0; item < ITEMS; item++)
		if (plainly_overlaps(item, range))
			expect(found && found->range.start <= ranges[item].start);
}

static bool is_odd_and_inside(struct interval *interval, void *range)
{
	return interval->value % 2 && range_contains(*(struct range *)range, interval->range);
}

static bool is_odd_inside(size_t item, struct range range)
{
	return is_in[item] && item % 2 && range_contains(range, ranges[item]);
}

static void check_inside(struct range range)
{
	const struct interval *found = interval_find(&tree, range, is_odd_and_inside, &range);

	expect(!found || is_odd_inside(found->value, range));
	for (size_t item = 0; item < ITEMS; item++)
		if (is_odd_inside(item, range))
			expect(found && found->range.start <= ranges[item].start);
}

static void note_swept(const struct interval *interval, void *range)
{
	expect(plainly_overlaps(interval->value, *(struct range *)range));
	is_in[interval->value] = false;
}

static void check_sweep(struct range range)
{
	interval_sweep(&tree, range, note_swept, &range);
	for (size_t item = 0; item < ITEMS; item++)
		expect(!plainly_overlaps(item, range));
}

static void look_up_interval(void)
{
	struct range range = any_range(1);

	check_overlapping(range);
	check_inside(range);
	/* Seldom, or the tide would never rise. */
	if (one_in(16))
		check_sweep(range);
	if (one_in(1024))
		check_sweep((struct range){ range.start, range.end + below(1 << 16) });
}

static void ignore_swept(const struct interval *interval, void *context)
{
	(void)interval, (void)context;
}

/* With no more reserves the tree must refuse in the end. */
static size_t fill_until_refused(void)
{
	size_t count = 0;

	while (interval_insert(&tree, (struct range){ count, count + 1 }, count))
		count++;
	interval_sweep(&tree, (struct range){ 0, count }, ignore_swept, NULL);
	return count;
}

TEST(the_interval_tree, ONCE)
{
	size_t room;

	run_tides(add_interval, remove_interval, look_up_interval);
	check_sweep((struct range){ 0, UINTPTR_MAX });
	expect(!tree.root);
	room = fill_until_refused();
	expect(room > 0);
	expect_eq(fill_until_refused(), room);
	interval_destroy(&tree);
}

static bool is_out_of_order(struct interval *interval, void *next)
{
	return interval->value != (*(uint64_t *)next)++;
}

/* That order is what lets a removal go straight to its interval. */
TEST(equal_intervals_are_ordered_by_value, ONCE)
{
	const struct range range = { UNIT, 2 * UNIT };
	const uint64_t count = 1 << 14, stride = 10007;
	uint64_t next = 0;

	for (uint64_t i = 0; i < count; i++) {
		interval_reserve(&tree);
		expect(interval_insert(&tree, range, i * stride % count));
	}
	expect(!interval_find(&tree, range, is_out_of_order, &next));
	expect_eq(next, count);
	expect(!interval_remove(&tree, range.start, count));
	for (uint64_t i = 0; i < count; i++)
		expect(interval_remove(&tree, range.start, i));
	expect(!tree.root);
	interval_destroy(&tree);
}
