/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Regions as the fixed buffers of an io_uring: one slot of a sparse table for each. */

#include <errno.h>
#include <liburing.h>
#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

#include <pindown/uring.h>

#include "backend.h"

#define MAX_BUFFER_BYTES ((size_t)1 << 30)

/* A region's handle. */
struct slot {
	struct slot *next;
	unsigned int index;
};

struct table {
	struct io_uring *ring;
	pthread_mutex_t lock; /* guards free_slots; never held across a system call */
	struct slot *free_slots;
	struct slot slots[];
};

static struct slot *take_slot(struct table *table)
{
	struct slot *slot;

	pthread_mutex_lock(&table->lock);
	slot = table->free_slots;
	if (slot)
		table->free_slots = slot->next;
	pthread_mutex_unlock(&table->lock);
	return slot;
}

static void return_slot(struct table *table, struct slot *slot)
{
	pthread_mutex_lock(&table->lock);
	LL_PREPEND(table->free_slots, slot);
	pthread_mutex_unlock(&table->lock);
}

/* Pins a range in a slot and lets go of what was there. An empty range clears the slot. */
static int set_slot(struct table *table, const struct slot *slot, void *addr, size_t length)
{
	const struct iovec range = { addr, length };
	int updated;

	do {
		updated = io_uring_register_buffers_update_tag(table->ring, slot->index, &range,
							       NULL, 1);
	} while (updated == -EINTR);
	return updated < 0 ? updated : 0;
}

static int uring_reg(void *context, struct pindown_region *region)
{
	struct table *table = context;
	struct slot *slot;
	int err;

	if (region->access & PINDOWN_BACKEND_BITS)
		return -EINVAL;
	/* The kernel's answer would be EFAULT, as if the address were bad. */
	if (region->length > MAX_BUFFER_BYTES)
		return -EMSGSIZE;

	slot = take_slot(table);
	if (!slot)
		return -ENOMEM;
	err = set_slot(table, slot, region->addr, region->length);
	if (err) {
		return_slot(table, slot);
		return err;
	}
	region->handle = slot;
	return 0;
}

static void uring_dereg(void *context, struct pindown_region *region)
{
	/* Should the kernel refuse, the slot's next user unpins these pages. */
	set_slot(context, region->handle, NULL, 0);
	return_slot(context, region->handle);
}

static void uring_close(void *context)
{
	struct table *table = context;

	while (io_uring_unregister_buffers(table->ring) == -EINTR)
		continue;
	pthread_mutex_destroy(&table->lock);
	free(table);
}

int pindown_uring_backend(struct io_uring *ring, unsigned int slots,
			  struct pindown_backend *backend, size_t size)
{
	struct pindown_backend ours = {
		.reg = uring_reg,
		.dereg = uring_dereg,
		.close = uring_close,
	};
	struct table *table;
	int err;

	if (!ring || !slots || slots > PINDOWN_URING_MAX_SLOTS || !backend_fits(backend, size))
		return -EINVAL;

	table = calloc(1, sizeof(*table) + slots * sizeof(struct slot));
	if (!table)
		return -ENOMEM;
	err = io_uring_register_buffers_sparse(ring, slots);
	if (err) {
		free(table);
		return err;
	}

	table->ring = ring;
	pthread_mutex_init(&table->lock, NULL);
	while (slots--) {
		table->slots[slots].index = slots;
		LL_PREPEND(table->free_slots, &table->slots[slots]);
	}
	ours.context = table;
	backend_copy_out(backend, size, &ours);
	return 0;
}

int pindown_uring_open(struct io_uring *ring, unsigned int slots,
		       const struct pindown_options *options, struct pindown_cache **cache)
{
	struct pindown_backend backend;
	int err = pindown_uring_backend(ring, slots, &backend, sizeof(backend));

	return err ? err : backend_open_cache(&backend, options, cache);
}

int pindown_uring_slot(const struct pindown_region *region)
{
	const struct slot *slot = region->handle;

	return (int)slot->index;
}
