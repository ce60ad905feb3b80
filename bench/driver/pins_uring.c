/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Real pins on any machine: fixed buffers of an io_uring, which send by writing to a memfd. */

#include <errno.h>
#include <liburing.h>
#include <string.h>
#include <sys/mman.h>

#include <pindown/uring.h>

#include "driver.h"
#include "pins_backend.h"

static struct pindown_backend backend;
static struct io_uring ring;
static int sink;

static void uring_send(void *handle, char *addr, size_t length)
{
	struct io_uring_cqe *cqe;
	int written;

	io_uring_prep_write_fixed(io_uring_get_sqe(&ring), sink, addr, length, 0,
				  pindown_uring_slot(&(struct pindown_region){ .handle = handle }));
	must(io_uring_submit(&ring), "io_uring_submit");
	must(io_uring_wait_cqe(&ring, &cqe), "io_uring_wait_cqe");
	written = cqe->res;
	io_uring_cqe_seen(&ring, cqe);
	must(written, "writing from a fixed buffer");
	if ((size_t)written != length)
		fail("wrote %d bytes of %zu", written, length);
}

void open_uring_pins(struct pins *pins)
{
	int err = io_uring_queue_init(4, &ring, 0);

	if (!err)
		err = pindown_uring_backend(&ring, positive_parameter("slots", 512), &backend,
					    sizeof(backend));
	if (err)
		skip("io_uring is not available: %s", strerror(-err));
	sink = memfd_create("sink", MFD_CLOEXEC);
	if (sink < 0)
		must(-errno, "memfd_create");
	*pins = (struct pins){ wrap_backend(&backend), uring_send };
}
