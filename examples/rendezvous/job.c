/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "job.h"

bool is_sender(void)
{
	int rank;

	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	return rank == 0;
}

static int peer(void)
{
	return is_sender() ? 1 : 0;
}

void tell_peer(const void *message, size_t size)
{
	MPI_Send(message, (int)size, MPI_BYTE, peer(), 0, MPI_COMM_WORLD);
}

void hear_peer(void *message, size_t size)
{
	MPI_Recv(message, (int)size, MPI_BYTE, peer(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void swap_with_peer(const void *ours, void *theirs, size_t size)
{
	MPI_Sendrecv(ours, (int)size, MPI_BYTE, peer(), 0, theirs, (int)size, MPI_BYTE, peer(), 0,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int sum_of_both(int count)
{
	int theirs;

	swap_with_peer(&count, &theirs, sizeof(count));
	return count + theirs;
}

bool both(bool condition)
{
	return sum_of_both(condition) == 2;
}

void report(const char *format, ...)
{
	va_list arguments;

	if (!is_sender())
		return;
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	fflush(stdout);
}

void die(const char *format, ...)
{
	char message[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	fprintf(stderr, "rendezvous: %s: %s\n", is_sender() ? "sender" : "receiver", message);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	exit(EXIT_FAILURE);
}

int must(int result, const char *what)
{
	if (result < 0)
		die("%s: %s", what, strerror(-result));
	return result;
}
