/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "os/file.h"
#include "os/memory.h"
#include "os/page.h"
#include "os/thread.h"
#include "util/base.h"

/* Weak, so that a static program goes without them and no program needs libdl for our sake. */
#pragma weak dladdr
#pragma weak dlsym

/* Every sanitizer's run-time library defines it. */
extern void __sanitizer_set_report_path(const char *path) __attribute__((weak));

static __typeof__(pthread_create) *create_thread = pthread_create;
static size_t (*get_least_stack)(const pthread_attr_t *attr);

/*
 * Tools such as likwid-pin wrap pthread_create() to give each new thread the next core, and ours
 * must not take one. So we call the C library's own, unless a sanitizer has to know our threads.
 */
static __attribute__((constructor(101))) void find_thread_calls(void)
{
	__typeof__(dlopen) *open_library;
	void *library, *own_create;
	Dl_info info;

	if (!dladdr || !dlsym || !dladdr(pthread_attr_setstack, &info))
		return;
	/* By name, or each static link would warn of it. */
	open_library = dlsym(RTLD_DEFAULT, "dlopen");
	library = open_library(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	if (!library)
		return;
	get_least_stack = dlsym(library, "__pthread_get_minstack");
	own_create = dlsym(library, "pthread_create");
	if (own_create && !__sanitizer_set_report_path)
		create_thread = own_create;
}

static void unmap_stack(struct thread *thread)
{
	memory_unmap(thread->mapping, thread->mapping_size);
	thread->mapping = NULL;
}

/*
 * glibc discards the pages of its own stacks when a thread ends. Were the reader's stack watched,
 * it would then wait for itself.
 */
static int map_stack(struct thread *thread, pthread_attr_t *attr)
{
	size_t guard = page_size_native(), usual, size;

	/* The C library takes thread-local data from the stack. Its usual size has room for that.
	 */
	pthread_attr_getstacksize(attr, &usual);
	size = (thread->stack_size ?: usual) + (get_least_stack ? get_least_stack(attr) : usual);
	size = align_up(size, guard);
	thread->mapping_size = size + 2 * guard;
	thread->mapping = memory_map(thread->mapping_size);
	if (!thread->mapping)
		return errno;
	if (mprotect(thread->mapping, guard, PROT_NONE) ||
	    mprotect(thread->mapping + guard + size, guard, PROT_NONE))
		return errno;
	return pthread_attr_setstack(attr, thread->mapping + guard, size);
}

static void *run_named(void *argument)
{
	const struct thread *thread = argument;

	prctl(PR_SET_NAME, thread->name);
	return thread->run(thread->argument);
}

int thread_start(struct thread *thread)
{
	pthread_attr_t attr;
	sigset_t all, before;
	int err;

	pthread_attr_init(&attr);
	err = map_stack(thread, &attr);
	if (!err) {
		sigfillset(&all);
		pthread_sigmask(SIG_SETMASK, &all, &before);
		err = create_thread(&thread->id, &attr, run_named, thread);
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	}
	pthread_attr_destroy(&attr);
	if (err)
		unmap_stack(thread);
	else /* Behind a real-time poller of its own priority, the thread would never run. */
		pthread_setschedparam(thread->id, SCHED_OTHER, &(struct sched_param){ 0 });
	return -err;
}

int thread_set_cpus(const struct thread *thread, const struct cpus *cpus)
{
	return -pthread_setaffinity_np(thread->id, sizeof(*cpus), cpus->sets);
}

void thread_set_all_cpus(pthread_t id)
{
	struct cpus all;

	memset(&all, 0xff, sizeof(all));
	pthread_setaffinity_np(id, sizeof(all), all.sets);
}

bool thread_is_real_time(int tid)
{
	int policy = sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;

	return policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
}

static int refuse_rival(int tid, void *context)
{
	const struct cpus *own = context;
	struct cpus both;

	if (thread_is_real_time(tid))
		return -EBUSY;
	if (sched_getaffinity(tid, sizeof(both), both.sets))
		return 0;
	CPU_OR_S(sizeof(both), both.sets, both.sets, own->sets);
	return CPU_EQUAL_S(sizeof(both), both.sets, own->sets) ? 0 : -EBUSY;
}

bool thread_needs_more_cpus(void)
{
	struct cpus own;

	return sched_getaffinity(0, sizeof(own), own.sets) ||
	       file_list_numbers("/proc/self/task", refuse_rival, &own);
}

void thread_join(struct thread *thread)
{
	int before;

	if (!thread->mapping)
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
	pthread_join(thread->id, NULL);
	pthread_setcancelstate(before, NULL);
	unmap_stack(thread);
}
