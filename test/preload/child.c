/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * A child of a job, which test/lanes/preload.sh builds for each libc. It makes the calls of libc
 * that the stub wraps, and prints its mappings and threads. With an argument it calls the stacks
 * too.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "stacks.h"

#define LENGTH (1 << 16)
#define expect(condition) ((condition) ? (void)0 : (puts("wrong: " #condition), exit(1)))

static void call_libc(void)
{
	char *buffer = mmap(NULL, LENGTH, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int id = shmget(IPC_PRIVATE, LENGTH, 0600);

	*buffer = 1;
	expect(!madvise(buffer, LENGTH, MADV_DONTNEED) && !*buffer);
	expect(madvise(buffer + 1, LENGTH, MADV_NORMAL) && errno == EINVAL);
	expect(shmat(id, buffer, SHM_REMAP) == buffer && !shmctl(id, IPC_RMID, NULL));
	expect(!shmdt(buffer));
	expect(shmdt(buffer) && errno == EINVAL);
}

static void call_stacks(void)
{
	for (int i = 0; i < 2; i++) {
		errno = EDOM;
		expect(ucs_rcache_create(1, 2, 3, 4) == 30);
		expect(ucs_rcache_get(1, 2, 3, 4, 5, 6, 7) == 140);
		expect(ibv_reg_mr(10, 1, 2, 3) == 4);
		expect(MPI_Send(1, 2, 3, 4, 5, 6) == 21);
		expect(MPI_Finalize() == 7);
		expect(errno == EDOM && !dlerror());
	}
}

static void print(const char *path)
{
	FILE *file = fopen(path, "r");

	expect(file);
	for (int c; (c = getc(file)) != EOF;)
		putchar(c);
	fclose(file);
}

int main(int argc, char **argv)
{
	(void)argv;
	call_libc();
	if (argc > 1)
		call_stacks();
	print("/proc/self/maps");
	print("/proc/self/status");
	return 0;
}
