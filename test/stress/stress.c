/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "groups.h"

static const struct group groups[] = {
	{ "races", run_races, 30000, "threads pass addresses to one another: rounds in all" },
	{ "duels", run_duels, 100, "the same in lock step, with the reader held up: rounds" },
	{ "fenceless", run_fenceless, 2000, "memory whose hits pass no fence: rounds" },
	{ "properties", run_properties, 50, "random sequences against a reference: seeds" },
	{ "seed", run_one_seed, 1, "one such sequence, step by step: its seed" },
	{ "structures", run_structures, 100000, "the index and the interval tree: steps" },
	{ "misuse", run_misuse, 0, "calls that a correct program never makes" },
	{ "names", run_names, 0, "mapped files with misleading names" },
};

int main(int argc, char **argv)
{
	return run_groups(argc, argv, groups, ARRAY_SIZE(groups));
}
