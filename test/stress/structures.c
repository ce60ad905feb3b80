/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The index and the interval tree against a search through an array. They fill and empty in tides,
 * far beyond the sizes that the random sequences reach, so tables grow and long runs are erased.
 */
#include "groups.h"
#include "random.h"

#include "index.h"
#include "monitor/interval.h"

#define ITEMS 3000
#define TIDE (8 * ITEMS)
#define UNIT 4096

static bool is_in[ITEMS];
static size_t steps;

/* Lengths of many orders of magnitude, crowded enough to overlap and to repeat. */
static struct range any_range(size_t unit)
{
	uintptr_t start = GIB + below(one_in(8) ? 64 : 1 << 16) * unit;

	return (struct range){ start, start + between(1, (size_t)1 << below(9)) * unit };
}

static void run_tides(void (*add)(size_t), void (*remove)(size_t), void (*look_up)(void))
{
	random_seed(1);
	for (size_t step = 0; step < steps; step++) {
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

static bool plainly_serves(size_t item, struct need need)
{
	const struct pindown_region *region = &regions[item].public;

	return is_in[item] && (uintptr_t)region->addr <= need.addr &&
	       need.addr + need.length <= (uintptr_t)region->addr + region->length &&
	       !(need.access & ~region->access) && need.access >> 16 == region->access >> 16;
}

/* Mostly part of a region that is or was there, and sometimes a byte too much. */
static void look_up_region(void)
{
	const struct pindown_region *near = &regions[below(ITEMS)].public;
	size_t offset = one_in(2) ? below(near->length) : 0;
	struct need need = {
		.addr = (uintptr_t)near->addr + offset,
		.length = one_in(2) ? between(1, near->length - offset) :
				      near->length - offset + one_in(4),
		.access = one_in(4) ? any_access() : near->access,
	};
	const struct region *found = index_find(&region_index, need);

	if (found)
		expect(plainly_serves((size_t)(found - regions), need));
	for (size_t item = 0; item < ITEMS && !found; item++)
		expect(!plainly_serves(item, need));
}

static void test_index(void)
{
	expect_ok(index_open(&region_index));
	run_tides(add_region, remove_region, look_up_region);
	index_destroy(&region_index);
}

static struct interval *tree, nodes[ITEMS];

static void add_node(size_t item)
{
	nodes[item].range = any_range(1);
	interval_insert(&tree, &nodes[item]);
}

static void remove_node(size_t item)
{
	interval_remove(&tree, &nodes[item]);
}

static bool plainly_overlaps(size_t item, struct range range)
{
	return is_in[item] && nodes[item].range.start < range.end &&
	       range.start < nodes[item].range.end;
}

static size_t count_by_walking(struct range range)
{
	const struct interval *node = NULL;
	uintptr_t start = range.start;
	size_t count = 0;

	for (; (node = interval_next(tree, start, node)) && node->range.start < range.end;
	     count++) {
		expect(is_in[node - nodes] && node->range.start >= start);
		start = node->range.start;
	}
	return count;
}

static void look_up_node(void)
{
	struct range range = any_range(1);
	const struct interval *found = interval_overlapping(tree, range);
	size_t starting_inside = 0;

	if (found)
		expect(plainly_overlaps((size_t)(found - nodes), range));
	for (size_t item = 0; item < ITEMS; item++) {
		expect(found || !plainly_overlaps(item, range));
		starting_inside += is_in[item] && range_has(range, nodes[item].range.start);
	}
	expect_eq(count_by_walking(range), starting_inside);
}

static void test_tree(void)
{
	run_tides(add_node, remove_node, look_up_node);
}

void run_structures(size_t count)
{
	steps = count;
	run_case(test_index, "the index");
	run_case(test_tree, "the interval tree");
}
