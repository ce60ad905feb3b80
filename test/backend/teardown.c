/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A program that tears its ring down, or closes descriptors, and leaves the cache open. */

#include <fcntl.h>
#include <liburing.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include <pindown/uring.h>

#include "common.h"

#define NUMBERS 1024

static struct io_uring *ring;
static struct pindown_cache *cache;
static char *buffer;

static bool is_a_ring(int fd)
{
	char path[32], target[32] = "";

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return readlink(path, target, sizeof(target) - 1) > 0 && strstr(target, "io_uring");
}

/* The backend's, or -1. */
static int other_descriptor(void)
{
	for (int fd = 0; fd < NUMBERS; fd++)
		if (fd != ring->ring_fd && is_a_ring(fd))
			return fd;
	return -1;
}

/* The ring's struct has a page to itself, so that any use after tear_down() is fatal. */
static void set_up(enum pindown_drain drain)
{
	struct pindown_options options = hoarding();

	/* The kernel may not count the pins of one who has no limit. */
	if (!geteuid())
		become_ordinary_user(2 * MIB);
	ring = (struct io_uring *)map(PAGE);
	if (io_uring_queue_init(1, ring, 0))
		skip_test("io_uring is denied");
	if (!(ring->features & 1U << 13))
		skip_test("this kernel unpins late");
	options.drain = drain;
	expect_ok(pindown_uring_open(ring, 4, &options, &cache));
	buffer = map(MIB);
	memset(buffer, 1, MIB);
	use(cache, buffer, MIB);
	expect_eq(pinned_bytes(), MIB);
}

static void tear_down(void)
{
	io_uring_queue_exit(ring);
	expect_sys(mprotect(ring, PAGE, PROT_NONE));
}

/* A ring that has this number, and one page pinned in the slot that the cache has used. */
static void open_stranger_at(int fd)
{
	static struct io_uring stranger;

	expect_ok(io_uring_queue_init(1, &stranger, 0));
	expect_ok(io_uring_register_buffers(&stranger, &(struct iovec){ map(PAGE), PAGE }, 1));
	expect_sys(dup2(stranger.ring_fd, fd));
}

TEST(the_drain_thread_unpins_in_the_old_ring_alone, ONCE)
{
	int fd;

	set_up(PINDOWN_DRAIN_AUTO);
	fd = ring->ring_fd;
	tear_down();
	open_stranger_at(fd);
	pindown_invalidate(cache, buffer, MIB);
	await(pinned_bytes() < MIB);
	expect_ok(pindown_close(cache));
	expect_eq(pinned_bytes(), PAGE);
}

TEST(a_sibling_gets_the_room_of_a_ring_that_is_gone, ONCE)
{
	struct pindown_options options = hoarding();
	struct pindown_cache *sibling;

	set_up(PINDOWN_DRAIN_CALL);
	sibling = open_cache(&options);
	tear_down();
	use(sibling, map(3 * MIB / 2), 3 * MIB / 2);
	expect_eq(stats_of(cache).evictions, 1);
}

static void do_nothing(void)
{
}

TEST(a_fork_unpins_in_a_ring_that_is_gone, ONCE)
{
	set_up(PINDOWN_DRAIN_AUTO);
	tear_down();
	in_child(do_nothing);
	expect_eq(pinned_bytes(), 0);
}

static void expect_no_other_descriptor(void)
{
	expect_eq(other_descriptor(), -1);
}

TEST(the_backends_descriptor_goes_at_a_fork_an_exec_and_the_close, ONCE)
{
	set_up(PINDOWN_DRAIN_AUTO);
	expect_eq(fcntl(other_descriptor(), F_GETFD), FD_CLOEXEC);
	in_child(expect_no_other_descriptor);
	expect_ok(pindown_close(cache));
	expect_no_other_descriptor();
}

static int taken;

static void expect_number_still_open(void)
{
	expect(is_a_ring(taken));
}

TEST(the_program_may_give_that_descriptors_number_to_another_ring, ONCE)
{
	set_up(PINDOWN_DRAIN_CALL);
	taken = other_descriptor();
	open_stranger_at(taken);
	in_child(expect_number_still_open);
	expect_ok(pindown_flush(cache));
	expect_eq(pinned_bytes(), MIB + PAGE);

	/* A miss shows that the ring is there. */
	use(cache, buffer, 2 * PAGE);
	expect_eq(pinned_bytes(), 3 * PAGE);
	expect_ok(pindown_flush(cache));
	expect_eq(pinned_bytes(), PAGE);
	expect_ok(pindown_close(cache));
	expect_number_still_open();
}
