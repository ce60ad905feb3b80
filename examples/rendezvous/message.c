/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <errno.h>
#include <mpi.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "job.h"
#include "message.h"
#include "transport.h"

static char *raw_mmap(char *addr, size_t length, long flags)
{
	long mapped = syscall(SYS_mmap, addr, length, (long)(PROT_READ | PROT_WRITE),
			      MAP_PRIVATE | MAP_ANONYMOUS | flags, -1L, 0L);

	if (mapped == -1)
		die("mmap: %s", strerror(errno));
	return (char *)mapped;
}

char *buffer_map(size_t length)
{
	return raw_mmap(NULL, length, 0);
}

void buffer_map_at(char *addr, size_t length)
{
	raw_mmap(addr, length, MAP_FIXED_NOREPLACE);
}

void buffer_replace(char *addr, size_t length)
{
	raw_mmap(addr, length, MAP_FIXED);
}

void buffer_unmap(char *addr, size_t length)
{
	if (syscall(SYS_munmap, addr, length))
		die("munmap: %s", strerror(errno));
}

static uint64_t pattern(uint64_t serial, size_t word)
{
	return serial << 32 | word;
}

static void fill(uint64_t *words, size_t count, uint64_t serial)
{
	for (size_t i = 0; i < count; i++)
		words[i] = pattern(serial, i);
}

static bool matches(const uint64_t *words, size_t count, uint64_t serial)
{
	for (size_t i = 0; i < count; i++)
		if (words[i] != pattern(serial, i))
			return false;
	return true;
}

struct delivery deliver(struct endpoint *endpoint, char *buffer, size_t length)
{
	static uint64_t serial;
	struct delivery delivery = { 0 };
	uint64_t *words = (uint64_t *)buffer;
	size_t count = length / sizeof(*words);

	serial++;
	if (is_sender())
		fill(words, count, serial);
	/* Filling and checking stay out of the time. */
	MPI_Barrier(MPI_COMM_WORLD);

	if (is_sender()) {
		double start = MPI_Wtime();

		transport_send(endpoint, buffer, length);
		delivery.seconds = MPI_Wtime() - start;
	} else {
		delivery.corrupt = transport_receive(endpoint, buffer, length) != length ||
				   !matches(words, count, serial);
	}
	return delivery;
}
