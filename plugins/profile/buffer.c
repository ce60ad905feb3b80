/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "buffer.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

/* A message that fills less of its span is packed into another buffer, and never registered. */
#define SPARSEST 16

enum {
	ACCESS_SEND = PINDOWN_REMOTE_READ,
	ACCESS_RECEIVE = PINDOWN_LOCAL_WRITE | PINDOWN_REMOTE_WRITE,
};

/* A call whose buffers are being listed, and the side whose turn it is. */
struct walk {
	const struct layout *layout;
	const struct arguments *arguments;
	struct communicator comm;
	const struct side *side;
	unsigned int access;
	struct buffer *list;
};

#define ARGUMENT(walk, name) ((walk)->arguments->at[(walk)->side->name])

static void add_range(struct walk *walk, raw_value addr, size_t length, bool has_gaps)
{
	struct buffer *buffer = malloc(sizeof(*buffer));

	if (!buffer) {
		meter_skip(SKIPPED_ERROR);
		return;
	}
	*buffer = (struct buffer){ .addr = (const void *)addr,
				   .length = length,
				   .access = walk->access,
				   .origin = has_gaps ? WITH_GAPS : POINT_TO_POINT };
	if (walk->layout->comm)
		buffer->origin = COLLECTIVE;
	if (walk->layout->is_one_sided)
		buffer->origin = ONE_SIDED;
	LL_PREPEND(walk->list, buffer);
}

/* Adds so many elements, in as many of these pieces as would each be registered. */
static void add_elements(struct walk *walk, raw_value addr, int64_t count,
			 const struct datatype *type, uint64_t pieces)
{
	int64_t size, stride, span;

	if (count < 0 || __builtin_mul_overflow(type->size, count, &size) ||
	    __builtin_mul_overflow(type->extent, count - 1, &stride) ||
	    __builtin_add_overflow(type->span, llabs(stride), &span)) {
		meter_skip(SKIPPED_ERROR);
		return;
	}
	if (size <= 0 || (uint64_t)size < meter_min_size()) {
		meter_skip(SKIPPED_SMALL);
		return;
	}
	if (span / SPARSEST > size) {
		meter_skip(SKIPPED_SPARSE);
		return;
	}

	/* As integers, since MPI_BOTTOM is a null pointer. */
	addr += type->first + MIN(stride, 0);
	pieces = MIN(pieces, size / (meter_min_size() ?: 1)) ?: 1;
	for (uint64_t i = 0, step = span / pieces; i < pieces; i++)
		add_range(walk, addr + i * step, i + 1 < pieces ? step : span - i * step,
			  span > size);
}

/* The datatype of an empty block may be anything. */
static void add_block(struct walk *walk, raw_value addr, int64_t count, raw_value handle,
		      uint64_t pieces)
{
	struct datatype type;

	if (!count)
		meter_skip(SKIPPED_SMALL);
	else if (abi_datatype(handle, &type))
		add_elements(walk, addr, count, &type, pieces);
	else
		meter_skip(SKIPPED_ERROR);
}

static void add_varied_blocks(struct walk *walk, int peers)
{
	const int *counts = (const int *)ARGUMENT(walk, count);
	const int *offsets = (const int *)ARGUMENT(walk, offsets);
	struct datatype type;
	raw_value next = 0;

	if (!counts || !abi_datatype(abi_handle(ARGUMENT(walk, type)), &type)) {
		meter_skip(SKIPPED_ERROR);
		return;
	}
	for (int i = 0; i < peers; next += counts[i++])
		add_elements(walk,
			     ARGUMENT(walk, buffer) +
				     (offsets ? (raw_value)offsets[i] : next) * type.extent,
			     counts[i], &type, 1);
}

/* Between neighbours the offsets are MPI_Aint. */
static void add_typed_blocks(struct walk *walk, int peers)
{
	const int *counts = (const int *)ARGUMENT(walk, count);
	raw_value offsets = ARGUMENT(walk, offsets), types = ARGUMENT(walk, type);

	for (int i = 0; i < peers && counts && offsets && types; i++) {
		raw_value offset = walk->side->peers == NEIGHBOURS ?
					   ((const raw_value *)offsets)[i] :
					   (raw_value)((const int *)offsets)[i];

		add_block(walk, ARGUMENT(walk, buffer) + offset, counts[i], abi_handle_at(types, i),
			  1);
	}
}

static int count_peers(const struct walk *walk)
{
	if (walk->side->peers == NEIGHBOURS)
		return abi_neighbours(abi_handle(walk->arguments->at[walk->layout->comm]),
				      walk->comm.rank, walk->access == ACCESS_SEND);
	return walk->side->peers == OWN_GROUP ? walk->comm.size : walk->comm.peers;
}

static void add_side(struct walk *walk)
{
	static const struct datatype byte = { .size = 1, .extent = 1, .span = 1 };
	raw_value addr = ARGUMENT(walk, buffer), type = abi_handle(ARGUMENT(walk, type));
	raw_value given = ARGUMENT(walk, count);
	int64_t count = walk->arguments->are_large ? (int64_t)given : (int)given;
	int peers = count_peers(walk);

	switch (walk->side->shape) {
	case WHOLE:
		add_block(walk, addr, count, type, 1);
		break;
	case SHARED_OUT:
		add_block(walk, addr, count, type, peers);
		break;
	case EACH:
		add_block(walk, addr, __builtin_mul_overflow(count, peers, &count) ? -1 : count,
			  type, peers);
		break;
	case VARIED:
		add_varied_blocks(walk, peers);
		break;
	case TYPED:
		add_typed_blocks(walk, peers);
		break;
	case OWN:
		add_block(walk, addr, given ? ((const int *)given)[walk->comm.rank] : -1, type, 1);
		break;
	case BYTES:
		add_elements(walk, addr, (intptr_t)given, &byte, 1);
	}
}

/* 0 for the other ranks of a remote root's group. */
static unsigned int own_role(const struct walk *walk)
{
	int root = (int)walk->arguments->at[walk->layout->root];

	if (!walk->comm.has_two_groups)
		return root == walk->comm.rank ? ROOT : LEAF;
	return root == abi.root ? REMOTE_ROOT : root == abi.proc_null ? 0 : LEAF;
}

/* The arguments of a side that does not count on this rank may hold anything. */
static void describe_side(struct walk *walk, const struct side *side, unsigned int access)
{
	raw_value message;

	walk->side = side;
	walk->access = access;
	if (!side->buffer || ARGUMENT(walk, buffer) == abi.in_place ||
	    (side->roles && !(side->roles & own_role(walk))) ||
	    (side->op && abi_handle(ARGUMENT(walk, op)) == abi.no_op))
		return;
	message = ARGUMENT(walk, message);
	if ((side->peer && (int)ARGUMENT(walk, peer) == abi.proc_null) ||
	    (message && abi_handle_at(message, 0) == abi.message_no_proc))
		meter_skip(SKIPPED_NO_PEER);
	else
		add_side(walk);
}

struct buffer *buffers_describe(const struct layout *layout, const struct arguments *arguments)
{
	struct walk walk = { .layout = layout, .arguments = arguments };

	if (layout->comm &&
	    !abi_communicator(abi_handle(arguments->at[layout->comm]), &walk.comm)) {
		meter_skip(SKIPPED_ERROR);
		return NULL;
	}
	/* The list grows at its head, and the send is to come first. */
	describe_side(&walk, &layout->receive, ACCESS_RECEIVE);
	describe_side(&walk, &layout->send, ACCESS_SEND);
	return walk.list;
}

void buffers_acquire(struct buffer *buffers)
{
	for (struct buffer *buffer = buffers; buffer; buffer = buffer->next)
		meter_acquire(&buffer->hold, buffer->addr, buffer->length, buffer->access,
			      buffer->origin);
}

void buffers_release(struct buffer *buffers)
{
	for (struct buffer *buffer = buffers; buffer; buffer = buffer->next)
		meter_release(&buffer->hold);
}

void buffers_free(struct buffer *buffers)
{
	struct buffer *buffer, *next;

	buffers_release(buffers);
	LL_FOREACH_SAFE(buffers, buffer, next)
		free(buffer);
}
