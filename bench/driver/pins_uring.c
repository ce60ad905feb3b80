/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Real pins on any machine: fixed buffers of an io_uring. The transfer is a read from /dev/zero,
 * which the kernel does at once. It hands a file's I/O to a worker, whose wake-up dwarfs a pin.
 */

#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <string.h>

#include <pindown/uring.h>

#include "driver.h"
#include "pins_backend.h"

static struct pindown_backend backend;
static struct io_uring ring;
static int source;

/* A read ends early when the scheduler wants the CPU. */
static void uring_transfer(void *handle, char *addr, size_t length)
{
	int slot = pindown_uring_slot(&(struct pindown_region){ .handle = handle });

	for (size_t done = 0; done < length;) {
		struct io_uring_cqe *cqe;

		io_uring_prep_read_fixed(io_uring_get_sqe(&ring), source, addr + done,
					 length - done, 0, slot);
		must(io_uring_submit(&ring), "io_uring_submit");
		must(io_uring_wait_cqe(&ring, &cqe), "io_uring_wait_cqe");
		must(cqe->res ? cqe->res : -ENODATA, "reading into a fixed buffer");
		done += (size_t)cqe->res;
		io_uring_cqe_seen(&ring, cqe);
	}
}

void open_uring_pins(struct pins *pins)
{
	int err = io_uring_queue_init(4, &ring, 0);

	if (!err)
		err = pindown_uring_backend(&ring, positive_parameter("slots", 512), &backend,
					    sizeof(backend));
	if (err)
		skip("io_uring is not available: %s", strerror(-err));
	source = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	if (source < 0)
		must(-errno, "/dev/zero");
	*pins = (struct pins){ wrap_backend(&backend), uring_transfer };
}
