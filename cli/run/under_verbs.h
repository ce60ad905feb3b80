/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The mode --under-verbs. */
#ifndef PINDOWN_RUN_UNDER_VERBS_H
#define PINDOWN_RUN_UNDER_VERBS_H

/* Preloads its stub and switches the stacks' caches off, unless the node has no monitor. */
void under_verbs_prepare(void);

#endif
