/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The list of open modules. Memory hooks walk it from inside free() and munmap(), on any thread, in
 * the middle of another walk, or in a forked child. So a walk takes no lock: it is only counted,
 * and a module that leaves the list waits for the count to reach zero.
 */
#include "modules.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include <opal/runtime/opal_progress.h>

#include "accelerator.h"

static pthread_mutex_t writer = PTHREAD_MUTEX_INITIALIZER;

/* Sequentially consistent: a walk is counted before an unlink, or does not see the module. */
static struct module *_Atomic first;
static atomic_uint walks;

bool modules_walk(bool (*callback)(struct module *module, void *argument), void *argument)
{
	bool ended = false;

	walks++;
	for (struct module *module = first; module && !ended; module = module->next)
		ended = callback(module, argument);
	walks--;
	return ended;
}

/* With device memory, progress calls the driver. A polling loop affords that once in each tick. */
static bool is_due(struct module *module)
{
	struct timespec now;

	if (!accelerator_is_in_use())
		return true;
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return module->swept_at != now.tv_nsec &&
	       atomic_exchange(&module->swept_at, now.tv_nsec) != now.tv_nsec;
}

static bool drain(struct module *module, void *unused)
{
	(void)unused;
	if (is_due(module))
		pindown_progress(module->cache);
	return false;
}

/* Unpins freed buffers during any MPI call that waits, not only at the next registration. */
static int progress(void)
{
	modules_walk(drain, NULL);
	return 0;
}

void modules_add(struct module *module)
{
	pthread_mutex_lock(&writer);
	if (!first)
		opal_progress_register_lp(progress);
	module->next = first;
	first = module;
	pthread_mutex_unlock(&writer);
}

void modules_remove(struct module *module)
{
	struct module *_Atomic *link = &first;

	pthread_mutex_lock(&writer);
	while (*link != module)
		link = &(*link)->next;
	*link = module->next;
	if (!first)
		opal_progress_unregister(progress);
	/* Yielding would not let a walker of lower priority run. */
	while (walks)
		usleep(50);
	pthread_mutex_unlock(&writer);
}
