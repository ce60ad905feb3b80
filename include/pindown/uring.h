/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The io_uring backend: each region is one fixed buffer of a ring. These are long-term page pins,
 * as a NIC's are, on any Linux machine. Link with `pkg-config --libs pindown-uring`.
 *
 * Acquire gives -ENOMEM when held regions fill the table or the lock limit, -EFAULT for memory
 * that is not writable, and -EMSGSIZE above 1 GiB. Rights play no part.
 */
#ifndef PINDOWN_URING_H
#define PINDOWN_URING_H

#include <pindown.h>

#ifdef __cplusplus
extern "C" {
#endif

struct io_uring;

/* The kernel's limit on a ring's table of buffers. */
#define PINDOWN_URING_MAX_SLOTS 16384

/*
 * Opens a cache over a new table of 1 to PINDOWN_URING_MAX_SLOTS buffers; -EBUSY if the ring has a
 * table already. The ring stays the caller's and must be there at each call on the cache;
 * pindown_close() removes the table. The backend never touches the ring's queues, so it does not
 * take their lock. It may keep a descriptor of the ring until the close.
 */
PINDOWN_EXPORT int pindown_uring_open(struct io_uring *ring, unsigned int slots,
				      const struct pindown_options *options,
				      struct pindown_cache **cache);

/*
 * Makes the table and fills in the backend alone, for a caller that wraps it; size is
 * sizeof(*backend). backend->close(backend->context) undoes this: pindown_close() calls it, but a
 * pindown_open() that fails does not.
 */
PINDOWN_EXPORT int pindown_uring_backend(struct io_uring *ring, unsigned int slots,
					 struct pindown_backend *backend, size_t size);

/* A held region's buf_index, for io_uring_prep_read_fixed() and its kin. */
PINDOWN_EXPORT int pindown_uring_slot(const struct pindown_region *region);

#ifdef __cplusplus
}
#endif

#endif
