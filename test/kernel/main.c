/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Prints one result line for each group of tests. CK_RUN_CASE=NAME picks a group. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

static const struct group {
	const char *name;
	void (*add)(TCase *tests);
	bool needs_root;
} groups[] = {
	{ .name = "arguments", .add = add_argument_tests },
	{ .name = "events", .add = add_event_tests },
	{ .name = "changes", .add = add_change_tests },
	{ .name = "races", .add = add_race_tests },
	{ .name = "arming", .add = add_arming_tests, .needs_root = true },
	{ .name = "resources", .add = add_resource_tests, .needs_root = true },
	{ .name = "departure", .add = add_departure_tests, .needs_root = true },
};

static bool run_group(const struct group *group)
{
	Suite *suite = suite_create(group->name);
	TCase *tests = tcase_create(group->name);
	SRunner *runner = srunner_create(suite);
	bool passed;

	/* The guest as a whole has a timeout. */
	tcase_set_timeout(tests, 0);
	if (!group->needs_root)
		tcase_add_checked_fixture(tests, become_nobody, NULL);
	group->add(tests);
	suite_add_tcase(suite, tests);

	srunner_run_all(runner, CK_SILENT);
	if (srunner_ntests_failed(runner))
		srunner_print(runner, CK_NORMAL);
	passed = srunner_ntests_run(runner) && !srunner_ntests_failed(runner);
	printf("%s - %s (%d tests)\n", passed ? "ok" : "not ok", group->name,
	       srunner_ntests_run(runner));
	srunner_free(runner);
	return passed;
}

int main(void)
{
	const char *module = getenv("GUEST_MODULE"), *only = getenv("CK_RUN_CASE");
	bool passed = true;

	if (!module || !*module) {
		puts("these tests unload the module and change its caps: run them with tools/guest");
		return 77;
	}
	setlinebuf(stdout);
	for (int i = 0; i < ARRAY_SIZE(groups); i++)
		if (!only || !strcmp(only, groups[i].name))
			passed &= run_group(&groups[i]);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
