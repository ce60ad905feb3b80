/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * A tree of ranges, which may overlap or repeat, each with a value. Start it zeroed.
 *
 * The owner locks it. Only interval_reserve() allocates, and that needs no lock, so hooks and the
 * reader can use all the rest.
 */
#ifndef PINDOWN_UTIL_INTERVAL_H
#define PINDOWN_UTIL_INTERVAL_H

#include <stdatomic.h>

#include "util/pool.h"

struct interval {
	struct range range;
	uint64_t value;
};

struct interval_tree {
	struct interval_node *root;
	struct interval_node *spare;
	uint32_t spare_count;
	struct pool nodes;
	_Atomic uint32_t nodes_made;
	_Atomic uint32_t nodes_reached; /* so far the pool may be read under the lock */
};

/* Makes room for the next insertion, whoever makes it, if there is memory. One caller at a time. */
void interval_reserve(struct interval_tree *tree);

/* False for lack of room. */
bool interval_insert(struct interval_tree *tree, struct range range, uint64_t value);

/* False if there is none with this start and value. */
bool interval_remove(struct interval_tree *tree, uintptr_t start, uint64_t value);

/* Removes all that overlap the range, and shows each to a function that leaves the tree alone. */
void interval_sweep(struct interval_tree *tree, struct range range,
		    void (*removed)(const struct interval *interval, void *context), void *context);

/* The next two give NULL, or what is good until the tree changes. */

/* The first that overlaps the range. */
const struct interval *interval_overlapping(const struct interval_tree *tree, struct range range);

/* It may change the value of an interval whose start no other has, but nothing else in the tree. */
typedef bool interval_filter(struct interval *interval, void *context);

/* The first that overlaps the range and is wanted. */
const struct interval *interval_find(struct interval_tree *tree, struct range range,
				     interval_filter *is_wanted, void *context);

/* Leaves it zeroed. */
void interval_destroy(struct interval_tree *tree);

#endif
