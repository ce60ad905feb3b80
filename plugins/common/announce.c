/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* What the stub's wrappers of libc call. Neither changes errno. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "entry.h"

PINDOWN_EXPORT void WRAPPER(invalidate_all)(const void *addr, size_t length);
PINDOWN_EXPORT void WRAPPER(invalidate_segment)(const void *addr);

void WRAPPER(invalidate_all)(const void *addr, size_t length)
{
	pindown_invalidate_all(addr, length);
}

/* shmdt() takes no length. It detaches each piece that lies at its own offset from the address. */
static void invalidate_pieces(FILE *maps, uintptr_t addr)
{
	char *line = NULL;
	size_t size;

	while (getline(&line, &size, maps) > 0) {
		char *field;
		uintptr_t start = strtoul(line, &field, 16), end = strtoul(field + 1, &field, 16);
		uintptr_t offset = strtoul(field + strlen(" rw-s "), &field, 16);

		if (start - offset == addr && strstr(field, " /SYSV"))
			pindown_invalidate_all((void *)start, end - start);
	}
	free(line);
}

/* For the SysV segment that is attached at this address. */
void WRAPPER(invalidate_segment)(const void *addr)
{
	int saved_errno = errno, cancel_state;
	FILE *maps;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	maps = fopen("/proc/thread-self/maps", "re");
	if (maps) {
		invalidate_pieces(maps, (uintptr_t)addr);
		fclose(maps);
	} else {
		pindown_invalidate_all(addr, SIZE_MAX);
	}
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}
