/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The library's threads. Nothing here is a cancellation point. */
#ifndef PINDOWN_OS_THREAD_H
#define PINDOWN_OS_THREAD_H

#include <pthread.h>
#include <sched.h>

#include "os/wait.h"
#include "util/tunables.h"

/* Linux supports up to 8,192 CPUs. */
struct cpus {
	cpu_set_t sets[8192 / CPU_SETSIZE];
};

/* Set the first four fields. */
struct thread {
	const char *name;
	void *(*run)(void *argument);
	void *argument;
	size_t stack_size; /* beyond the program's thread-local data; 0 for the default size */
	pthread_t id;
	char *mapping; /* NULL unless the thread has yet to be joined */
	size_t mapping_size;
};

/* The thread takes no signal, has no real-time priority, and shares no mapping with the program. */
int thread_start(struct thread *thread);

/* Lets it run on those of the CPUs that its cgroup allows. -EINVAL if that is none. */
int thread_set_cpus(const struct thread *thread, const struct cpus *cpus);

/* Lets it run on all of them. */
void thread_set_all_cpus(pthread_t id);

/* 0 is the caller. */
bool thread_is_real_time(int tid);

/*
 * Whether a thread with the caller's CPUs could be kept waiting by the process itself: some thread
 * has a real-time priority, or may run on other CPUs. It does not allocate.
 */
bool thread_needs_more_cpus(void);

/* Does nothing for a thread that never started or was joined. */
void thread_join(struct thread *thread);

#endif
