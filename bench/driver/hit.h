/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Timing hits, for the workloads that differ only in the memory that they hit. */
#ifndef HIT_H
#define HIT_H

#include "driver.h"

/* Registers one buffer, then times hits on it in each sample. */
void sample_hits_on(struct peer *peer, char *addr, size_t length);

#endif
