/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* What differs between the columns, besides the last three calls of compare.h and its close. */
#ifndef COMPARE_COLUMN_H
#define COMPARE_COLUMN_H

#include "compare.h"

/* Gives what compare_open() gives. */
size_t column_open(void);

/* False if the wrong bytes arrived. Adds the buffer's registrations that reached the driver. */
bool column_send(void *addr, size_t length, size_t *registrations);

#endif
