/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Runs the tests that the other files add, and prints one line for each. */

#include <getopt.h>
#include <stdio.h>

#include "os/page.h"
#include "suite.h"

#define TIMEOUT_SECONDS 300

static struct test {
	char name[128]; /* TOPIC/NAME */
	TTest check;
	int index;
	unsigned int where;
} tests[512];
static size_t test_count;

static const char *const monitor_names[] = {
	[PINDOWN_MONITOR_KERNEL] = "kernel",
	[PINDOWN_MONITOR_UFFD] = "uffd",
	[PINDOWN_MONITOR_ANNOUNCED] = "announced",
	[PINDOWN_MONITOR_NONE] = "none",
};

static const char *monitor;
static size_t percent = 10;
static bool in_guest;
static int output; /* holds what the running test prints */

void add_test(const char *file, const char *name, TFun function, int index, unsigned int where)
{
	struct test *test = &tests[test_count++];
	const char *topic = basename(file);

	expect(test_count < ARRAY_SIZE(tests));
	snprintf(test->name, sizeof(test->name), "%.*s/%s", (int)strcspn(topic, "."), topic, name);
	test->check = (TTest){ test->name, function, file, 0 };
	test->index = index;
	test->where = where;
}

size_t rounds(size_t full)
{
	return (full * percent + 99) / 100;
}

static void set_up(void)
{
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	fixture_init(monitor);
}

static void tear_down(void)
{
	if (!cache)
		return;
	if (!caching() && !stats().owned_regions)
		ck_assert_uint_eq(stats().uncached, stats().misses);
	close_cache();
}

static bool report(const struct test *test, TestResult *result)
{
	static char text[64 * KIB];
	ssize_t length = pread(output, text, sizeof(text) - 1, 0);
	char *last;

	text[length > 0 ? length - 1 : 0] = '\0';
	last = strrchr(text, '\n');
	if (tr_rtype(result) == CK_PASS) {
		printf("ok - %s %s\n", monitor, test->name);
		return true;
	}
	if (strstr(tr_msg(result), "Early exit with return value 77")) {
		printf("ok - %s %s # SKIP %s\n", monitor, test->name, last ? last + 1 : text);
		return true;
	}
	printf("not ok - %s %s\n", monitor, test->name);
	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
		printf("# %s\n", line);
	if (tr_lfile(result))
		printf("# at or after %s:%d\n", basename(tr_lfile(result)), tr_lno(result));
	printf("# %s\n", tr_msg(result));
	return false;
}

static bool run(const struct test *test)
{
	Suite *suite = suite_create(monitor);
	TCase *tcase = tcase_create(test->name);
	SRunner *runner;
	TestResult **results;
	bool passed;

	tcase_add_checked_fixture(tcase, set_up, tear_down);
	tcase_add_loop_test(tcase, &test->check, test->index, test->index + 1);
	tcase_set_timeout(tcase, TIMEOUT_SECONDS);
	suite_add_tcase(suite, tcase);
	runner = srunner_create(suite);
	expect_sys(output = memfd_create("output", MFD_CLOEXEC));
	srunner_run_all(runner, CK_SILENT);

	expect_eq(srunner_ntests_run(runner), 1);
	results = srunner_results(runner);
	passed = report(test, results[0]);
	free(results);
	srunner_free(runner);
	close(output);
	return passed;
}

static bool applies(const struct test *test, char **prefixes)
{
	if ((test->where & IN_GUEST && !in_guest) ||
	    (test->where & UNINSTRUMENTED && instrumented()))
		return false;
	for (char **prefix = prefixes; *prefix; prefix++)
		if (!strncmp(test->name, *prefix, strlen(*prefix)))
			return true;
	return !*prefixes;
}

_Noreturn static void usage(void)
{
	fputs("Usage: suite [OPTION...] [TOPIC[/TEST]...]\n\n"
	      "  --monitor NAME    run under this one; may be repeated. The default is every\n"
	      "                    monitor that the machine has\n"
	      "  --percent N       do this share of the long counts; 10 by default\n"
	      "  --page-size SIZE  simulate larger pages, in bytes\n"
	      "  --guest           add the tests that change the machine's settings\n",
	      stderr);
	exit(2);
}

static size_t parse_number(const char *text)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (*end || number <= 0)
		usage();
	return (size_t)number;
}

static unsigned int parse_monitor(const char *text)
{
	for (size_t i = PINDOWN_MONITOR_KERNEL; i < ARRAY_SIZE(monitor_names); i++)
		if (!strcmp(text, monitor_names[i]))
			return 1U << i;
	usage();
}

/* Gives the monitors to run under. */
static unsigned int parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "monitor", required_argument, NULL, 'm' },
		{ "percent", required_argument, NULL, 'p' },
		{ "page-size", required_argument, NULL, 's' },
		{ "guest", no_argument, NULL, 'g' },
		{ 0 },
	};
	unsigned int monitors = 0;
	int option;

	while ((option = getopt_long(argc, argv, "", known, NULL)) != -1) {
		switch (option) {
		case 'm':
			monitors |= parse_monitor(optarg);
			break;
		case 'p':
			percent = parse_number(optarg);
			break;
		case 's':
			page = parse_number(optarg);
			page_size_simulate(page);
			break;
		case 'g':
			in_guest = true;
			break;
		default:
			usage();
		}
	}
	if (monitors)
		return monitors;
	if (!have_userfaultfd())
		puts("ok - uffd # SKIP there is no userfaultfd with write-protect mode");
	return (access("/dev/pindown", R_OK) ? 0 : KERNEL) | (have_userfaultfd() ? UFFD : 0) |
	       ANNOUNCED | NONE;
}

int main(int argc, char **argv)
{
	size_t ran = 0, failed = 0;
	unsigned int monitors;

	setlinebuf(stdout);
	monitors = parse_options(argc, argv);
	for (size_t m = PINDOWN_MONITOR_KERNEL; m < ARRAY_SIZE(monitor_names); m++) {
		monitor = monitor_names[m];
		for (const struct test *test = tests; test < tests + test_count; test++) {
			if (test->where & monitors & 1U << m && applies(test, argv + optind)) {
				failed += !run(test);
				ran++;
			}
		}
	}
	if (!ran)
		fputs("suite: no test has such a name\n", stderr);
	return ran && !failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
