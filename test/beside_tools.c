/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A program that stands in for the tools that a job may run under. */

#include <dlfcn.h>

#include "suite.h"

/* As likwid-pin, which gives each new thread the next of the job's cores. */
static _Atomic int cores_taken;

__typeof__(pthread_create) take_a_core __asm__("pthread_create");

int take_a_core(pthread_t *id, const pthread_attr_t *attr, void *(*run)(void *), void *argument)
{
	__typeof__(pthread_create) *next = dlsym(RTLD_NEXT, "pthread_create");

	cores_taken++;
	return next(id, attr, run, argument);
}

static void *do_nothing(void *unused)
{
	return unused;
}

TEST(the_librarys_threads_take_no_core_from_a_pinning_tool, CACHING | UNINSTRUMENTED)
{
	options.drain = PINDOWN_DRAIN_THREAD;
	open_cache(REAL_PINS);
	warm(map_buffer(page), page);
	expect_ge(count_threads(), 2);
	expect_eq(cores_taken, 0);
	finish_thread(start_thread(do_nothing, NULL));
	expect_eq(cores_taken, 1);
}

/* As LeakSanitizer. */
void __lsan_do_leak_check(void);

void __lsan_do_leak_check(void)
{
}

TEST(beside_leak_sanitizer_uffd_must_be_named, UFFD | UNINSTRUMENTED)
{
	open_cache(REAL_PINS);
	warm(map_buffer(page), page);
	close_cache();

	deny_module();
	options.monitor = PINDOWN_MONITOR_AUTO;
	open_cache(REAL_PINS);
	expect_str_eq(pindown_monitor_name(cache), "none");
	expect_eq(count_logged(PINDOWN_LOG_WARNING, "LeakSanitizer"), 1);
}
