/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* pindown as the subject of a scenario, and what its outcome must be. */
#ifndef TEST_VERDICT_H
#define TEST_VERDICT_H

#include "scenario.h"

/* Opens the fixture's cache, runs the scenario and closes. If told, it announces each change. */
struct outcome run_on_pindown(const struct scenario *scenario, bool told);

/* Asserts the right outcome for the fixture's monitor. */
void expect_right(const struct scenario *scenario);

/* Asserts that a cache which is never told goes stale: the scenario really replaces pages. */
void expect_control_stale(const struct scenario *scenario);

/*
 * The main function of the programs that are linked in special ways. Its arguments are a monitor
 * and a part of a name; it asserts both of the above for each scenario whose name has that part.
 */
int wrong_data_main(int argc, char **argv);

#endif
