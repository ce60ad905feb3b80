/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The command line. */
#ifndef PINDOWN_RUN_FLAGS_H
#define PINDOWN_RUN_FLAGS_H

#include <stdbool.h>

enum mode { MODE_USUAL, MODE_UNDER_VERBS, MODE_PROFILE };

struct launch {
	char **command;
	enum mode mode;
	bool stats; /* by its flag, its MCA parameter or its variable */
	const char *report; /* or NULL */
};

/* Passes the options on in the environment, and gives the rest. */
struct launch flags_apply(int argc, char **argv);

#endif
