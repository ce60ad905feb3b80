/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The memory that workloads register. */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

void *allocate(size_t count, size_t size)
{
	void *array = calloc(count, size);

	if (!array)
		fail("no memory for %zu items of %zu bytes", count, size);
	return array;
}

char *map_memory(size_t length, int flags)
{
	char *addr = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags,
			  -1, 0);

	if (addr == MAP_FAILED)
		fail("mmap of %zu bytes: %s", length, strerror(errno));
	return addr;
}

/* The page between large neighbours walks them through every alignment, as malloc does. */
struct buffers map_buffers(size_t count, size_t size)
{
	size_t page = (size_t)getpagesize();
	size_t stride = (size + page - 1) / page * page + page;
	size_t spacing = parameter("spacing", 64 * KIB);

	if (stride < spacing)
		stride = spacing;
	return (struct buffers){ map_memory(count * stride, MAP_NORESERVE), count, size, stride };
}

char *buffer_at(const struct buffers *buffers, size_t index)
{
	return buffers->base + index * buffers->stride;
}

size_t random_below(size_t limit)
{
	static unsigned short state[3] = { 1, 2, 3 };

	return (size_t)(erand48(state) * (double)limit);
}

void use(struct peer *peer, char *addr, size_t length)
{
	must(peer_use_each(peer, &addr, 1, length), "acquire");
}

void unmap_buffer(struct peer *peer, char *addr, size_t length)
{
	peer_announce(peer, addr, length);
	if (munmap(addr, length))
		must(-errno, "munmap");
}

size_t memory_in_use(const char *field)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "re");
	char line[128];

	if (!file)
		skip("/proc/self/smaps_rollup: %s", strerror(errno));
	while (fgets(line, sizeof(line), file)) {
		if (!strncmp(line, field, strlen(field))) {
			fclose(file);
			return strtoul(line + strlen(field), NULL, 10) * KIB;
		}
	}
	skip("/proc/self/smaps_rollup has no %s", field);
}
