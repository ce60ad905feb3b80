/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Seeded random numbers, one sequence for each thread. They allocate nothing and take no lock. */
#ifndef STRESS_RANDOM_H
#define STRESS_RANDOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void random_seed(uint64_t seed);

/* From 0 to limit - 1. */
size_t below(size_t limit);

/* From low to high, both included. */
size_t between(size_t low, size_t high);

bool one_in(size_t count);

/* A step of a random sequence, and how often it comes beside the others. */
struct step {
	size_t weight;
	void (*take)(void);
};

void take_random_step(const struct step *steps, size_t count);

#endif
