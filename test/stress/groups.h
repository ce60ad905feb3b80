/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The groups of the stress program, each in the file of its name. */
#ifndef STRESS_GROUPS_H
#define STRESS_GROUPS_H

#include "runner.h"

void run_races(size_t count);
void run_duels(size_t count);
void run_fenceless(size_t count);
void run_properties(size_t count);
void run_one_seed(size_t number);
void run_structures(size_t count);
void run_misuse(size_t unused);
void run_names(size_t unused);

#endif
