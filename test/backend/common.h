/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* What the backends' tests share. Check runs each test in a process of its own. */
#ifndef COMMON_H
#define COMMON_H

#include <check.h>
#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include <pindown.h>

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define PAGE ((size_t)sysconf(_SC_PAGESIZE))
#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define SKIP 77

#define assert_ok(call) ck_assert_int_eq(call, 0)

/* Each program defines this for its backend. */
struct pindown_cache *open_cache(const struct pindown_options *options);

/* A cache that keeps all it can, needs nothing of the kernel, and logs into logged(). */
struct pindown_options hoarding(void);
const char *logged(void);

char *map(size_t length);
const struct pindown_region *acquire(struct pindown_cache *cache, void *addr, size_t length,
				     unsigned int access);
void use(struct pindown_cache *cache, void *addr, size_t length); /* acquire and release */
struct pindown_stats stats_of(struct pindown_cache *cache);

/* Gives up root, to whom no lock limit applies. */
void become_ordinary_user(rlim_t lock_limit);

/* The tests of a real lock limit, which every backend must pass. */
void add_lock_limit_tests(TCase *tests);

TCase *new_case(Suite *suite, const char *name);

/* Prints the results as TAP, and returns an exit status. */
int run_suite(Suite *suite);

#endif
