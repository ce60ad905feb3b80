/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The driver runs one workload against the cache that it was linked with:
 *
 *	bench-PEER WORKLOAD [NAME=VALUE...]
 *
 * It sets the workload up and prints an empty line. Then it takes one sample for each line of
 *input, and answers with one line of METRIC=NUMBER. A line of input may set parameters too. So
 *bench/run can keep every cache's driver alive and let them take turns a few milliseconds apart.
 *
 * Besides its own parameters, every workload takes:
 *
 *	options=TEXT	pindown's options, such as monitor=uffd,fence=off
 *	pins=KIND	count (the default), uring or verbs
 *	ms=20		the length of a sample
 *	cpus=1		the CPUs that the cache's own threads may use
 *	query=0		to run as on a kernel without PROCMAP_QUERY
 */
#ifndef DRIVER_H
#define DRIVER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "../peers/peer.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* main.c */

struct workload {
	const char *name;
	void (*run)(struct peer *peer);
	struct workload *next;
};

void add_workload(struct workload *workload);

/* Defines a workload's function, and enters it in the list of each driver that links it. */
#define WORKLOAD(name)                                                              \
	static void name##_workload(struct peer *peer);                             \
	__attribute__((constructor)) static void add_##name(void)                   \
	{                                                                           \
		static struct workload workload = { #name, name##_workload, NULL }; \
		add_workload(&workload);                                            \
	}                                                                           \
	static void name##_workload(struct peer *peer)

/* False in the driver that has no cache. */
bool is_caching(void);

/* old_kernel.c */

void withhold_mapping_query(void);

/* protocol.c */

void set_parameter(const char *assignment);
const char *text_parameter(const char *name, const char *fallback);
size_t parameter(const char *name, size_t fallback);
size_t positive_parameter(const char *name, size_t fallback);

/* Ends the line of results and waits for the next turn. False at the end of the input. */
bool next_sample(void);
void report(const char *metric, double value);

/* These end the driver: the workload went wrong, or this machine cannot run it (status 77). */
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);
__attribute__((noreturn, format(printf, 1, 2))) void skip(const char *format, ...);

/* Fails on a negative errno. */
void must(int err, const char *what);

/* timing.c */

uint64_t now_ns(void);

/* How long a sample should take: the parameter ms. */
uint64_t sample_ns(void);

/* Warms up, then gives the nanoseconds that one operation takes over one sample. */
double time_operations(void (*run)(void *state, size_t count), void *state);

/* Notes the CPUs that the driver may use, before anything binds. */
void find_cpus(void);

/* Confines the calling thread, and those that it starts, to some of these CPUs. */
void bind_to_cpus(unsigned int first, unsigned int count);

/* buffers.c */

/* Buffers in one mapping that nothing touches: spacing bytes apart, and never adjacent. */
struct buffers {
	char *base;
	size_t count;
	size_t size;
	size_t stride;
};

void *allocate(size_t count, size_t size);
char *map_memory(size_t length, int flags);
struct buffers map_buffers(size_t count, size_t size);
char *buffer_at(const struct buffers *buffers, size_t index);

/* The same sequence in every driver. */
size_t random_below(size_t limit);

/* Acquires and releases. */
void use(struct peer *peer, char *addr, size_t length);

/* Announces and unmaps. */
void unmap_buffer(struct peer *peer, char *addr, size_t length);

/* A field of /proc/self/smaps_rollup, such as "Rss:", in bytes. */
size_t memory_in_use(const char *field);

/* pins.c */

/* What stands behind the cache: callbacks that only count, or real pins that can also move data. */
struct pins {
	struct peer_backend backend;
	/* Moves the bytes through the registration, and waits until they have arrived. */
	void (*transfer)(void *handle, char *addr, size_t length);
};

#define LARGEST_MESSAGE (4 * MIB)

struct counts {
	atomic_size_t regs;
	atomic_size_t deregs;
	atomic_size_t bytes;
};

extern struct counts counts;

/* kind is "count", "uring" or "verbs". Gives the backend for the peer, which keeps the counts. */
const struct peer_backend *open_pins(const char *kind);

/* Acquires, transfers and releases. */
void send_message(struct peer *peer, char *addr, size_t length);

/* Fails unless there have been exactly so many registrations since counts.regs was before. */
void expect_regs(size_t before, size_t expected, const char *what);

/* pins_uring.c and pins_verbs.c */

void open_uring_pins(struct pins *pins);
void open_verbs_pins(struct pins *pins);

#endif
