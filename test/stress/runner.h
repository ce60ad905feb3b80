/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Runs groups of cases under one monitor, each case in a process of its own with the fixture's
 * options set, and prints a result line for each. A case's output is shown if it fails; its lines
 * that begin with "# " are always shown.
 */
#ifndef STRESS_RUNNER_H
#define STRESS_RUNNER_H

#include "fixture.h"

struct group {
	const char *name;
	void (*run)(size_t count);
	size_t count; /* unless the command line says otherwise; 0 if the group takes none */
	const char *help;
};

/* The command line is MONITOR GROUP[=COUNT]... Returns the exit status. */
int run_groups(int argc, char **argv, const struct group *groups, size_t count);

/* The case inherits the caller's variables, which is how it gets its parameters. */
void run_case(void (*function)(void), const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* A case that goes for minutes without calling this has hung. */
void still_alive(void);

#endif
