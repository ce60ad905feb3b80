/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Regions as the fixed buffers of an io_uring: one slot of a sparse table for each. */

#include <errno.h>
#include <liburing.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

#include <pindown/uring.h>

#include "backend.h"
#include "uring_fd.h"

#define MAX_BUFFER_BYTES ((size_t)1 << 30)

/*
 * Kernels that lack this feature, such as 6.1, unpin a cleared slot about a second later. Until
 * then its pages count against the lock limit, so an eviction alone makes no room.
 */
#ifndef IORING_FEAT_REG_REG_RING
#define IORING_FEAT_REG_REG_RING (1U << 13)
#endif
#define LATE_UNPIN_MS 2000
#define RETRY_MS 10

#ifndef IORING_SETUP_SINGLE_ISSUER
#define IORING_SETUP_SINGLE_ISSUER (1U << 12)
#endif

/* A region's handle. */
struct slot {
	struct slot *next;
	unsigned int index;
};

struct table {
	struct io_uring *ring; /* the program's: only a call on the cache shows that it is there */
	bool has_own_fd; /* then dereg() goes by that alone */
	struct ring_fd own_fd;
	bool unpins_late;
	pthread_mutex_t lock; /* guards the rest; never held across a system call */
	struct slot *free_slots;
	unsigned int used_slots;
	pthread_t last_user; /* of reg() */
	struct slot *_Atomic deferred_slots; /* for the next reg() to clear */
	size_t late_bytes; /* at most this much is cleared but still pinned, */
	int64_t late_until; /* and none of it after this time */
	struct slot slots[];
};

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static struct slot *take_slot(struct table *table)
{
	struct slot *slot;

	pthread_mutex_lock(&table->lock);
	table->last_user = pthread_self();
	slot = table->free_slots;
	if (slot) {
		table->free_slots = slot->next;
		table->used_slots++;
	}
	pthread_mutex_unlock(&table->lock);
	return slot;
}

static void return_slot(struct table *table, struct slot *slot)
{
	pthread_mutex_lock(&table->lock);
	LL_PREPEND(table->free_slots, slot);
	table->used_slots--;
	pthread_mutex_unlock(&table->lock);
}

/*
 * liburing would name the ring by its registered descriptor, if the program has made one. On
 * another thread that number means nothing, or another ring. So it serves only if fd is -1.
 */
static int update_slot(struct io_uring *ring, int fd, unsigned int index, const struct iovec *range)
{
	struct io_uring_rsrc_update2 update = { .offset = index,
						.data = (uintptr_t)range,
						.nr = 1 };

	if (fd < 0)
		return io_uring_register_buffers_update_tag(ring, index, range, NULL, 1);
	if (syscall(SYS_io_uring_register, fd, IORING_REGISTER_BUFFERS_UPDATE, &update,
		    sizeof(update)) < 0)
		return -errno;
	return 0;
}

/* Pins a range in a slot and lets go of what was there. An empty range clears the slot. */
static int set_slot(struct table *table, int fd, const struct slot *slot, void *addr, size_t length)
{
	const struct iovec range = { addr, length };
	int updated;

	do {
		updated = update_slot(table->ring, fd, slot->index, &range);
	} while (updated == -EINTR);
	return updated < 0 ? updated : 0;
}

static void expect_late_unpin(struct table *table, size_t length)
{
	int64_t now = now_ms();

	pthread_mutex_lock(&table->lock);
	if (now >= table->late_until)
		table->late_bytes = 0;
	table->late_bytes += length;
	table->late_until = now + LATE_UNPIN_MS;
	pthread_mutex_unlock(&table->lock);
}

/*
 * Retries while late unpins may yet make room. While too few are on their way and the cache has
 * more to evict, it fails at once: many evictions then share one wait.
 */
static int set_slot_patiently(struct table *table, const struct slot *slot,
			      const struct pindown_region *region)
{
	const struct timespec pause = { .tv_nsec = RETRY_MS * 1000000L };
	int64_t deadline = 0;
	int err = -ENOMEM, cancel = backend_forbid_cancel();

	pthread_mutex_lock(&table->lock);
	if (table->late_bytes >= region->length || table->used_slots == 1)
		deadline = table->late_until;
	pthread_mutex_unlock(&table->lock);

	while (err == -ENOMEM && now_ms() < deadline) {
		nanosleep(&pause, NULL);
		err = set_slot(table, table->ring->ring_fd, slot, region->addr, region->length);
	}
	backend_restore_cancel(cancel);
	return err;
}

/* With no plain descriptor, only the ring's own thread reaches it, and only while it is there. */
static bool defer_slot(struct table *table, struct slot *slot)
{
	bool is_deferred;

	pthread_mutex_lock(&table->lock);
	is_deferred = table->has_own_fd || !pthread_equal(table->last_user, pthread_self());
	if (is_deferred)
		LL_PREPEND(table->deferred_slots, slot);
	pthread_mutex_unlock(&table->lock);
	return is_deferred;
}

static void clear_deferred_slots(struct table *table)
{
	struct slot *slots, *slot, *next;

	pthread_mutex_lock(&table->lock);
	slots = table->deferred_slots;
	table->deferred_slots = NULL;
	pthread_mutex_unlock(&table->lock);
	LL_FOREACH_SAFE(slots, slot, next) {
		set_slot(table, table->ring->ring_fd, slot, NULL, 0);
		return_slot(table, slot);
	}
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

	if (table->has_own_fd)
		ring_fd_renew(&table->own_fd, table->ring->ring_fd);
	if (table->deferred_slots)
		clear_deferred_slots(table);
	slot = take_slot(table);
	if (!slot)
		return -ENOMEM;
	err = set_slot(table, table->ring->ring_fd, slot, region->addr, region->length);
	if (err == -ENOMEM && table->unpins_late)
		err = set_slot_patiently(table, slot, region);
	if (err) {
		return_slot(table, slot);
		return err;
	}
	region->handle = slot;
	return 0;
}

static void uring_dereg(void *context, struct pindown_region *region)
{
	struct table *table = context;
	int fd = table->has_own_fd ? ring_fd_get(&table->own_fd) : table->ring->ring_fd;

	if (fd < 0 && defer_slot(table, region->handle))
		return;
	/* Should the kernel refuse, the slot's next user unpins these pages. */
	set_slot(table, fd, region->handle, NULL, 0);
	if (table->unpins_late)
		expect_late_unpin(table, region->length);
	return_slot(table, region->handle);
}

static int remove_table(struct table *table)
{
	int fd = table->has_own_fd ? ring_fd_get(&table->own_fd) : -1;

	if (fd < 0)
		return io_uring_unregister_buffers(table->ring);
	return syscall(SYS_io_uring_register, fd, IORING_UNREGISTER_BUFFERS, NULL, 0) ? -errno : 0;
}

static void uring_close(void *context)
{
	struct table *table = context;
	sigset_t all, saved;

	/* Linux 6.1 starts its wait anew at each signal, so under a profiler it may never end. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	while (remove_table(table) == -EINTR)
		continue;
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (table->has_own_fd)
		ring_fd_close(&table->own_fd);
	pthread_mutex_destroy(&table->lock);
	free(table);
}

/* io_uring_register_buffers_sparse() would need Linux 5.19 and liburing 2.2. */
static int register_empty_slots(struct io_uring *ring, unsigned int slots)
{
	struct iovec *empty = calloc(slots, sizeof(*empty));
	int err = empty ? io_uring_register_buffers_tags(ring, empty, NULL, slots) : -ENOMEM;

	free(empty);
	return err;
}

int pindown_uring_backend(struct io_uring *ring, unsigned int slots,
			  struct pindown_backend *backend, size_t size)
{
	struct pindown_backend ours = {
		.reg = uring_reg,
		.dereg = uring_dereg,
		.close = uring_close,
		.flags = PINDOWN_PINS_COUNT_BY_USER | PINDOWN_PINS_COUNT_HUGE_PAGES,
		.max_length = MAX_BUFFER_BYTES,
		.slots = slots,
	};
	struct table *table;
	int err;

	if (!ring || !slots || slots > PINDOWN_URING_MAX_SLOTS || !backend_fits(backend, size))
		return -EINVAL;

	table = calloc(1, sizeof(*table) + slots * sizeof(struct slot));
	if (!table)
		return -ENOMEM;
	err = register_empty_slots(ring, slots);
	if (err) {
		free(table);
		return err;
	}

	table->ring = ring;
	table->unpins_late = !(ring->features & IORING_FEAT_REG_REG_RING);
	pthread_mutex_init(&table->lock, NULL);
	while (slots--) {
		table->slots[slots].index = slots;
		LL_PREPEND(table->free_slots, &table->slots[slots]);
	}
	ours.context = table;
	table->has_own_fd = !(ring->flags & IORING_SETUP_SINGLE_ISSUER) &&
			    ring_fd_open(&table->own_fd, ring->ring_fd);
	if (table->has_own_fd)
		ours.dereg_on_any_thread = uring_dereg;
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
