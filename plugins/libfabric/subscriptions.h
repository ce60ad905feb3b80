/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The ranges that libfabric's caches hold, each with its watch. */
#ifndef PINDOWN_LIBFABRIC_SUBSCRIPTIONS_H
#define PINDOWN_LIBFABRIC_SUBSCRIPTIONS_H

#include "common/checker.h"

extern struct checker libfabric;

/* Makes every cache of libfabric drop what overlaps the range. It takes libfabric's lock. */
typedef void notify_function(const void *addr, size_t length);

/* Starts the thread that passes changes on. Once, after checker_open(). */
int subscriptions_start(notify_function *notify);

/*
 * Between these two, the thread notifies of nothing, any other caller waits, and this one cannot be
 * cancelled. The second takes what the first returns.
 */
int subscriptions_pause(void);
void subscriptions_resume(int cancel_state);

/* From now on, keeps track of which changes subscriptions_announce() has covered. */
void subscriptions_expect_announcements(void);

/* libfabric calls these two under its lock. It caches no range that the first refuses. */
int subscriptions_add(const void *addr, size_t length);
bool subscriptions_check(const void *addr, size_t length);

/* Ends the subscriptions that overlap the range. Safe inside memory hooks. */
void subscriptions_announce(const void *addr, size_t length);

#endif
