/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * A wire for two ranks on one machine with no RDMA device: the sender writes its fixed buffer into
 * a Unix socket, and the receiver reads the socket into its own.
 */

#include <errno.h>
#include <liburing.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <pindown/uring.h>

#include "job.h"
#include "wire.h"

#define SLOTS 1024

struct uring_endpoint {
	struct endpoint base;
	struct io_uring ring;
	int socket;
};

struct socket_name {
	struct sockaddr_un address;
	socklen_t length;
};

static int must_call(int result, const char *what)
{
	if (result < 0)
		die("%s: %s", what, strerror(errno));
	return result;
}

static int new_socket(void)
{
	return must_call(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
}

static int accept_receiver(void)
{
	struct socket_name name = { .address.sun_family = AF_UNIX, .length = sizeof(name.address) };
	struct sockaddr *address = (struct sockaddr *)&name.address;
	int listener = new_socket(), connection;

	/* Binding to no name at all makes the kernel choose one, and leaves no file behind. */
	must_call(bind(listener, address, sizeof(sa_family_t)), "bind");
	must_call(getsockname(listener, address, &name.length), "getsockname");
	must_call(listen(listener, 1), "listen");
	tell_peer(&name, sizeof(name));
	connection = must_call(accept4(listener, NULL, NULL, SOCK_CLOEXEC), "accept");
	close(listener);
	return connection;
}

static int connect_to_sender(void)
{
	int connection = new_socket();
	struct socket_name name;

	hear_peer(&name, sizeof(name));
	must_call(connect(connection, (struct sockaddr *)&name.address, name.length),
		  "connecting to the sender, which must be on this machine");
	return connection;
}

static const char *uring_why_not(void)
{
	struct io_uring ring;
	int err = io_uring_queue_init(1, &ring, 0);

	if (err == -EPERM || err == -ENOSYS)
		return "io_uring is denied, by a container's seccomp profile or the sysctl kernel.io_uring_disabled";
	if (err)
		return strerror(-err);
	io_uring_queue_exit(&ring);
	return NULL;
}

static struct endpoint *uring_connect(const struct pindown_options *options)
{
	struct uring_endpoint *self = calloc(1, sizeof(*self));

	if (!self)
		die("out of memory");
	self->base.wire = &uring_wire;
	self->socket = is_sender() ? accept_receiver() : connect_to_sender();
	must(io_uring_queue_init(1, &self->ring, 0), "io_uring_queue_init");
	must(pindown_uring_open(&self->ring, SLOTS, options, &self->base.cache),
	     "opening the cache");
	return &self->base;
}

static void uring_disconnect(struct endpoint *endpoint)
{
	struct uring_endpoint *self = (struct uring_endpoint *)endpoint;

	must(pindown_close(endpoint->cache), "closing the cache");
	io_uring_queue_exit(&self->ring);
	close(self->socket);
	free(self);
}

/* Runs the one request that was prepared, and returns its result. */
static int run(struct io_uring *ring)
{
	struct io_uring_cqe *cqe;
	int result;

	must(io_uring_submit(ring), "io_uring_submit");
	do {
		result = io_uring_wait_cqe(ring, &cqe);
	} while (result == -EINTR);
	must(result, "io_uring_wait_cqe");
	result = cqe->res;
	io_uring_cqe_seen(ring, cqe);
	return result;
}

static void move(struct endpoint *endpoint, const struct segment *segment, bool outward)
{
	struct uring_endpoint *self = (struct uring_endpoint *)endpoint;
	int slot = pindown_uring_slot(segment->region);

	/* A socket takes and gives a large message piece by piece. */
	for (size_t done = 0; done < segment->length;) {
		struct io_uring_sqe *sqe = io_uring_get_sqe(&self->ring);
		unsigned int left = segment->length - done;
		char *next = segment->addr + done;
		int moved;

		if (outward)
			io_uring_prep_write_fixed(sqe, self->socket, next, left, 0, slot);
		else
			io_uring_prep_read_fixed(sqe, self->socket, next, left, 0, slot);
		moved = must(run(&self->ring), "fixed-buffer I/O");
		if (!moved)
			die("the peer hung up");
		done += moved;
	}
}

static uint64_t uring_key(const struct pindown_region *region)
{
	return pindown_uring_slot(region);
}

static void uring_serve(struct endpoint *endpoint, const struct segment *from)
{
	move(endpoint, from, true);
}

static void uring_fetch(struct endpoint *endpoint, const struct offer *from,
			const struct segment *to)
{
	(void)from;
	move(endpoint, to, false);
}

const struct wire uring_wire = {
	.name = "uring",
	.description = "io_uring's fixed buffers",
	.why_not = uring_why_not,
	.connect = uring_connect,
	.disconnect = uring_disconnect,
	.key = uring_key,
	.serve = uring_serve,
	.fetch = uring_fetch,
};
