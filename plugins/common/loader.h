/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * What the plug-ins share. They link to no MPI and include none of its headers, so they are safe
 * beside any MPI, or none.
 */
#ifndef PINDOWN_LOADER_H
#define PINDOWN_LOADER_H

#include <pthread.h>

#include "entry.h"

/* The stub's lookup, for the code that has called it or for any. */
extern next_function *loader_next_for;

static inline void *loader_next(const char *name)
{
	return loader_next_for(name, NULL);
}

/* The same, but the program and the libraries before this one come first. */
void *loader_find(const char *name);

/* The directory of this library and of the plug-ins. */
const char *loader_directory(void);

/* Loads a plug-in, which takes its undefined symbols from the library that holds this symbol. */
void *loader_open(const char *path, void *symbol);

/* Starts a thread with every signal blocked, and not through a tool's pthread_create(). */
int loader_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

struct mpi_version {
	char text[128]; /* "Open MPI v4.1.4"; empty if the process has no MPI */
	int major, minor; /* of Open MPI; 0 for any other MPI */
};

struct mpi_version loader_mpi_version(void);

#endif
