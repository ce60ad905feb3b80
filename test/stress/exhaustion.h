/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#ifndef STRESS_EXHAUSTION_H
#define STRESS_EXHAUSTION_H

#include <stddef.h>

/* Tries each resource with none left over, then with one, and so on up to this many. */
void run_exhaustion(size_t count);

#endif
