/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "rows.h"

char plug_in_data[PLUG_IN_LENGTH] = { 1 }, plug_in_bss[2 * PLUG_IN_LENGTH];
