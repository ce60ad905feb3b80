/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A treap: ordered by start and then by the node's address, with priorities hashed from that. */
#include "monitor/interval.h"

static uint64_t priority(const struct interval *node)
{
	uint64_t hash = (uintptr_t)node * 0x9e3779b97f4a7c15;

	return (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93;
}

static bool precedes(uintptr_t start, const struct interval *node, const struct interval *other)
{
	if (start != other->range.start)
		return start < other->range.start;
	return (uintptr_t)node < (uintptr_t)other;
}

static struct interval **side_for(struct interval *parent, const struct interval *node)
{
	return precedes(node->range.start, node, parent) ? &parent->left : &parent->right;
}

static struct interval *refresh(struct interval *node)
{
	node->last_end = node->range.end;
	if (node->left)
		node->last_end = MAX(node->last_end, node->left->last_end);
	if (node->right)
		node->last_end = MAX(node->last_end, node->right->last_end);
	return node;
}

static void split(struct interval *tree, const struct interval *pivot, struct interval **below,
		  struct interval **above)
{
	if (!tree) {
		*below = *above = NULL;
	} else if (side_for(tree, pivot) == &tree->left) {
		split(tree->left, pivot, below, &tree->left);
		*above = refresh(tree);
	} else {
		split(tree->right, pivot, &tree->right, above);
		*below = refresh(tree);
	}
}

static struct interval *join(struct interval *below, struct interval *above)
{
	if (!below || !above)
		return below ? below : above;
	if (priority(below) > priority(above)) {
		below->right = join(below->right, above);
		return refresh(below);
	}
	above->left = join(below, above->left);
	return refresh(above);
}

void interval_insert(struct interval **root, struct interval *node)
{
	uint64_t rank = priority(node);

	for (; *root && priority(*root) > rank; root = side_for(*root, node))
		(*root)->last_end = MAX((*root)->last_end, node->range.end);
	split(*root, node, &node->left, &node->right);
	*root = refresh(node);
}

void interval_remove(struct interval **root, struct interval *node)
{
	struct interval *top = *root;

	if (top == node) {
		*root = join(node->left, node->right);
		return;
	}
	interval_remove(side_for(top, node), node);
	if (top->last_end == node->range.end)
		refresh(top);
}

struct interval *interval_overlapping(struct interval *root, struct range range)
{
	while (root && !range_overlaps(root->range, range))
		root = root->left && root->left->last_end > range.start ? root->left : root->right;
	return root;
}

struct interval *interval_next(struct interval *root, uintptr_t start, const struct interval *after)
{
	struct interval *next = NULL;

	while (root) {
		if (precedes(start, after, root)) {
			next = root;
			root = root->left;
		} else {
			root = root->right;
		}
	}
	return next;
}
