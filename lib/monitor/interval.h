/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * An interval tree over nodes that the caller provides. It never allocates, which hooks and the
 * reader require. The owner locks it.
 */
#ifndef PINDOWN_MONITOR_INTERVAL_H
#define PINDOWN_MONITOR_INTERVAL_H

#include "os/base.h"

struct interval {
	struct range range; /* fixed while the node is in a tree */
	uintptr_t last_end; /* the highest end in this subtree */
	struct interval *left, *right;
};

/* A tree is a pointer to its root, NULL when empty. Ranges may overlap or repeat. */
void interval_insert(struct interval **root, struct interval *node);
void interval_remove(struct interval **root, struct interval *node);

/* Some node that overlaps the range, or NULL. */
struct interval *interval_overlapping(struct interval *root, struct range range);

/* The next node in the tree's order that starts at or above start; after may be NULL. */
struct interval *interval_next(struct interval *root, uintptr_t start,
			       const struct interval *after);

#endif
