/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Watches and steers the solo check of the fixture's cache, through hits on a buffer of its own. */
#ifndef STRESS_SOLO_CONTROL_H
#define STRESS_SOLO_CONTROL_H

#include <sched.h>

#include "monitor/uffd/solo.h"

/* A shorter sleep may end before the thread has left its CPU. */
#define NAP_MICROSECONDS 30

/* The least with which one rank gets the check. */
#define SOLO_LOCK_LIMIT (256 * page)

/* A dummy event on this thread, or -1. */
int open_perf_event(void);

/* Skips the test if the kernel gives this process no perf events. */
void need_perf(void);

/* Binds this thread and gives the other CPUs, where a thread can run while this one stays on. */
cpu_set_t keep_to_own_cpu(void);

/* open_cache() on real pins, with messages of level info logged. */
void open_solo_cache(void);

/* One hit. True if the statistics show that it skipped the fence. */
bool hit_skips_fence(void);

enum solo_state solo_state(void);

/* Cancels the back-off and refills the credit, so that the policy keeps the check on. */
void solo_encourage(void);

/* These encourage the check and hit: until it is on, holds, or is refused with this text. */
void await_solo_on(void);
void await_solo_holds(void);
void await_solo_refusal(const char *text);

#endif
