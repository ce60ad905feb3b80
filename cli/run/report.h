/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A rank's part in the job's report. */
#ifndef PINDOWN_RUN_REPORT_H
#define PINDOWN_RUN_REPORT_H

#include <stdbool.h>

/* Adds the stub that reports on the job. The path may be NULL. */
void report_prepare(const char *path, bool wants_table);

#endif
