/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A whole MPI. Rank 0 runs the program. Rank 1 stays in column_open(), and checks each message. */

#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>

#include "column.h"
#include "selfcheck/expect.h"
#include "selfcheck/memory.h"
#include "stacks/registrations.h"

/* Every stack sends this much from the program's own pages. */
#define UNCOPIED (256 * KIB)
#define LARGEST (8 * UNCOPIED)

/* A tag is an order to rank 1. From FIRST_STAMP on, it is the stamp on each page of the message. */
enum { CLOSE, OPEN_WINDOW, OPEN_SHARED_WINDOW, FIRST_STAMP };

static MPI_Win windows[2];
static int window_count;

static void *open_window(uint64_t length, bool shared)
{
	void *memory;

	expect(window_count < (int)ARRAY_SIZE(windows));
	(shared ? MPI_Win_allocate_shared : MPI_Win_allocate)((MPI_Aint)length, 1, MPI_INFO_NULL,
							      MPI_COMM_WORLD, &memory,
							      &windows[window_count++]);
	return memory;
}

static void finalize(void)
{
	while (window_count)
		MPI_Win_free(&windows[--window_count]);
	MPI_Finalize();
}

static int has_stamp(const char *message, const MPI_Status *status)
{
	int length;

	MPI_Get_count(status, MPI_BYTE, &length);
	for (int at = 0; at < length; at += getpagesize())
		if (memcmp(message + at, &status->MPI_TAG, sizeof(int)) != 0)
			return false;
	return true;
}

static void serve(void)
{
	char *message = map_buffer(LARGEST);
	MPI_Status status;
	int intact;

	for (;;) {
		MPI_Recv(message, LARGEST, MPI_BYTE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
		if (status.MPI_TAG == CLOSE)
			return;
		if (status.MPI_TAG < FIRST_STAMP) {
			open_window(*(uint64_t *)message, status.MPI_TAG == OPEN_SHARED_WINDOW);
			continue;
		}
		intact = has_stamp(message, &status);
		MPI_Send(&intact, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
	}
}

size_t column_open(void)
{
	int rank;

	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (!rank)
		return UNCOPIED;
	serve();
	finalize();
	exit(EXIT_SUCCESS);
}

void compare_close(void)
{
	if (getenv("COMPARE_NO_FINALIZE"))
		MPI_Abort(MPI_COMM_WORLD, 0);
	MPI_Send(NULL, 0, MPI_BYTE, 1, CLOSE, MPI_COMM_WORLD);
	finalize();
}

bool column_send(void *addr, size_t length, size_t *registrations)
{
	static int stamp = FIRST_STAMP;
	int intact;

	stamp++;
	for (size_t at = 0; at < length; at += (size_t)getpagesize())
		memcpy((char *)addr + at, &stamp, sizeof(stamp));
	registrations_start(addr, length);
	MPI_Send(addr, (int)length, MPI_BYTE, 1, stamp, MPI_COMM_WORLD);
	MPI_Recv(&intact, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	*registrations += registrations_count();
	return intact;
}

void *compare_window(size_t length, bool shared)
{
	uint64_t size = length;

	MPI_Send(&size, sizeof(size), MPI_BYTE, 1, shared ? OPEN_SHARED_WINDOW : OPEN_WINDOW,
		 MPI_COMM_WORLD);
	return open_window(size, shared);
}

void compare_hold(void *addr, size_t length)
{
	(void)addr, (void)length;
	fail_test("only the host's columns can hold a buffer");
}

void compare_only_count(void)
{
	fail_test("an MPI needs real pins");
}
