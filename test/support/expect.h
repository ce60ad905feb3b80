/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Assertions for code that runs with or without Check. Unlike Check's own, one that holds neither
 * allocates nor makes a system call, so they also suit threads, children and long loops.
 */
#ifndef TEST_EXPECT_H
#define TEST_EXPECT_H

#include <errno.h>
#include <string.h>
#include <unistd.h>

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

/* The exit status of a process that called skip_test(). */
#define EXIT_SKIP 77

/* Prints the message and ends the process. */
_Noreturn void fail_at(const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Ends the process: this machine lacks something that the test needs. */
_Noreturn void skip_test(const char *why);

#define fail_test(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)

#define expect(condition) ((condition) ? (void)0 : fail_test("%s is false", #condition))

/* For a call that gives a negative number and sets errno. */
#define expect_sys(call) ((call) >= 0 ? (void)0 : fail_test("%s: %s", #call, strerror(errno)))

#define expect_compare(left, op, right, text)                                         \
	do {                                                                          \
		long long left_ = (long long)(left), right_ = (long long)(right);     \
		if (!(left_ op right_))                                               \
			fail_test("%s is false: %lld and %lld", text, left_, right_); \
	} while (0)

#define expect_eq(left, right) expect_compare(left, ==, right, #left " == " #right)
#define expect_le(left, right) expect_compare(left, <=, right, #left " <= " #right)
#define expect_ok(call) expect_compare(call, ==, 0, #call " == 0")

/* For what happens on another thread: polls for half a minute, without a call to the cache. */
#define await(condition)                                \
	for (int tries_ = 0; !(condition); usleep(500)) \
		if (++tries_ > 60000)                   \
	fail_test("%s never came true", #condition)

#endif
