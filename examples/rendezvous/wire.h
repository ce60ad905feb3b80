/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * A wire moves bytes from one rank's registration into the other's. It reaches memory through the
 * pinned pages, never through the address, so a stale registration carries wrong data.
 */
#ifndef WIRE_H
#define WIRE_H

#include <stdbool.h>

#include <pindown.h>

/* The bytes of one message, and the held region that covers them. */
struct segment {
	char *addr;
	size_t length;
	const struct pindown_region *region;
};

/* What the receiver must know of the sender's segment. */
struct offer {
	uint64_t addr;
	uint64_t length;
	uint64_t key;
};

/* A connection to the peer, with the cache of its registrations. Each wire extends it. */
struct endpoint {
	const struct wire *wire;
	struct pindown_cache *cache;
};

struct wire {
	const char *name;
	const char *description;
	/* NULL if this rank can use the wire. */
	const char *(*why_not)(void);
	/* Both ranks call these together. */
	struct endpoint *(*connect)(const struct pindown_options *options);
	void (*disconnect)(struct endpoint *endpoint);
	/* The sender's part. A wire that leaves it all to the receiver needs no serve(). */
	uint64_t (*key)(const struct pindown_region *region);
	void (*serve)(struct endpoint *endpoint, const struct segment *from);
	/* The receiver's part: returns when the bytes have arrived. */
	void (*fetch)(struct endpoint *endpoint, const struct offer *from,
		      const struct segment *to);
};

extern const struct wire uring_wire, verbs_wire;

#endif
