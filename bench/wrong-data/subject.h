/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The program's peer as the subject of a scenario. */
#ifndef BENCH_SUBJECT_H
#define BENCH_SUBJECT_H

#include "wrong-data/scenario.h"

/* Opens the peer, so once in each process. Gives "fresh", "uncached", "stale" or "broken". */
const char *judge_peer(const struct scenario *scenario, const char *options);

#endif
