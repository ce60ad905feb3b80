/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#ifndef COMPARE_ROWS_H
#define COMPARE_ROWS_H

#include "compare.h"
#include "selfcheck/steps.h"

/* Enough for a buffer that is not cached to show in the registrations. */
#define SENDS 3

/* Like the scenarios' tables, each ends with an empty row. */
extern const struct scenario kind_rows[], habit_rows[];

/* Loads plug-in.c, and gives its arrays: one of this length, and one of twice as much. */
#define PLUG_IN_LENGTH (256 * KIB)
void *load_plug_in(char **data, char **bss);

#endif
