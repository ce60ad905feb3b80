/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Draining between the program's calls, and unpinning before a fork. */
#ifndef PINDOWN_CACHE_DRAIN_THREAD_H
#define PINDOWN_CACHE_DRAIN_THREAD_H

#include <pindown.h>

#include "os/descriptor.h"
#include "os/file.h"
#include "os/thread.h"

struct drain_thread {
	struct thread thread;
	struct descriptor *eventfd; /* wakes it */
	_Atomic uint32_t requests; /* it sleeps on these between its periods */
	_Atomic uint64_t drains; /* by any thread */
	atomic_bool is_running;
	atomic_bool is_polling; /* under drain=auto: each event would wake it */
};

/* Does nothing unless the option drain and the backend allow it. Logs a failure. */
int drain_thread_start(struct pindown_cache *cache);
void drain_thread_stop(struct pindown_cache *cache);

/* Under the cache's lock. If it went on polling, each unmap would wake it to find nothing. */
static inline void drain_thread_note_drain(struct drain_thread *thread)
{
	atomic_store_explicit(&thread->drains, thread->drains + 1, memory_order_relaxed);
	if (thread->is_polling && atomic_exchange(&thread->is_polling, false))
		eventfd_set(descriptor_fd(thread->eventfd));
}

#endif
