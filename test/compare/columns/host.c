/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A stack's own cache, with io_uring's pins for a device. A send reads through the pin. */

#include "column.h"
#include "peers/peer.h"
#include "selfcheck/expect.h"
#include "selfcheck/memory.h"
#include "selfcheck/pins.h"

static struct peer *peer;
static struct pins *pins;
static size_t driver_calls;
static bool only_counts;

static int reg(void *context, void *addr, size_t length, void **handle)
{
	int err;

	driver_calls++;
	*handle = NULL;
	if (only_counts)
		return 0;
	err = pin_create(context, addr, length, PINDOWN_LOCAL_WRITE, handle);
	if (err == -EOPNOTSUPP)
		skip_test("this kernel's io_uring cannot pin such memory");
	return err;
}

static void dereg(void *context, void *handle)
{
	if (handle)
		pin_destroy(context, handle);
}

size_t column_open(void)
{
	pins = pins_open(REAL_PINS);
	expect_ok(peer_open(&(struct peer_backend){ pins, reg, dereg }, "", &peer));
	return page;
}

/* The cache stays open, as many programs leave it. */
void compare_close(void)
{
}

bool column_send(void *addr, size_t length, size_t *registrations)
{
	size_t before = driver_calls;
	struct peer_region *region;
	bool intact;

	expect_ok(peer_acquire(peer, addr, length, &region));
	intact = only_counts || !pin_is_stale(pins, peer_handle(region), addr, length);
	peer_release(peer, region);
	*registrations += driver_calls - before;
	return intact;
}

void compare_hold(void *addr, size_t length)
{
	struct peer_region *region;

	expect_ok(peer_acquire(peer, addr, length, &region));
}

void compare_only_count(void)
{
	only_counts = true;
}

void *compare_window(size_t length, bool shared)
{
	(void)length, (void)shared;
	fail_test("a window needs an MPI");
}
