/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* LD_PRELOAD. */
#ifndef PINDOWN_RUN_PRELOAD_H
#define PINDOWN_RUN_PRELOAD_H

enum preload_place { PRELOAD_FIRST, PRELOAD_LAST };

/* Adds one of pindown's stubs. */
void preload(const char *library, enum preload_place place);

/* Why it will not reach this program, or NULL. */
const char *preload_obstacle(const char *program);

#endif
