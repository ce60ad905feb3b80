/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The library's threads: deaf to signals, each on a stack that shares a mapping with nothing. */
#ifndef PINDOWN_OS_THREAD_H
#define PINDOWN_OS_THREAD_H

#include <pthread.h>

struct thread {
	const char *name;
	void *(*run)(void *argument);
	void *argument;
	pthread_t id;
	char *mapping; /* NULL unless the thread has yet to be joined */
	size_t size;
};

int thread_start(struct thread *thread, const char *name, void *(*run)(void *), void *argument);

/* Does nothing for a thread that never started or was joined. */
void thread_join(struct thread *thread);

/* Sleeps for about 0.1 ms. Neither this nor thread_join() is a cancellation point. */
void thread_nap(void);

#endif
