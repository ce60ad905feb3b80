/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner.h"

#define PATIENCE_SECONDS 180

static const char *monitor, *group_name;
static void (*current_case)(void);
static FILE *output;
static bool has_failed;

void still_alive(void)
{
	/* A child that outlived a hung parent would hold up whoever reads our output. */
	expect_sys(prctl(PR_SET_PDEATHSIG, SIGKILL));
	alarm(PATIENCE_SECONDS);
}

static void enter_case(void)
{
	expect_sys(dup2(fileno(output), STDOUT_FILENO));
	expect_sys(dup2(fileno(output), STDERR_FILENO));
	still_alive();
	if (monitor_is(PINDOWN_MONITOR_UFFD) && !have_userfaultfd())
		skip_test("userfaultfd is not available");
	current_case();
}

static void report(const char *name, int status)
{
	bool is_skipped = WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIP;
	bool is_failed = status && !is_skipped;
	char line[1024] = "";

	rewind(output);
	while (is_skipped && fgets(line, sizeof(line), output))
		line[strcspn(line, "\n")] = '\0';
	printf("%sok - %s: %s: %s%s%s\n", is_failed ? "not " : "", monitor, group_name, name,
	       is_skipped ? " # SKIP " : "", line);
	while (fgets(line, sizeof(line), output))
		if (is_failed || line[0] == '#')
			printf("%s%s", line[0] == '#' ? "" : "# ", line);
	if (WIFSIGNALED(status))
		printf("# %s\n",
		       WTERMSIG(status) == SIGALRM ? "it hung" : strsignal(WTERMSIG(status)));
	has_failed |= is_failed;
}

void run_case(void (*function)(void), const char *format, ...)
{
	va_list arguments;
	char name[256];

	va_start(arguments, format);
	vsnprintf(name, sizeof(name), format, arguments);
	va_end(arguments);
	output = fdopen(memfd_create("output", MFD_CLOEXEC), "w+");
	expect(output);
	current_case = function;
	report(name, wait_for(start_child(enter_case)));
	fclose(output);
}

/* NULL if the word names no group, or gives it a count that is none. */
static const struct group *parse(const char *word, const struct group *group, size_t groups,
				 size_t *count)
{
	size_t length = strcspn(word, "=");
	const char *digits = word + length + 1;

	for (; groups; groups--, group++) {
		if (strlen(group->name) != length || strncmp(group->name, word, length) != 0)
			continue;
		*count = group->count;
		if (!word[length])
			return group;
		*count = strtoul(digits, NULL, 10);
		return group->count && *count && !digits[strspn(digits, "0123456789")] ? group :
											 NULL;
	}
	return NULL;
}

static int usage(const char *program, const struct group *groups, size_t count)
{
	fprintf(stderr, "Usage: %s kernel|uffd|announced|none GROUP[=COUNT]...\n\n", program);
	for (const struct group *group = groups; group < groups + count; group++) {
		fprintf(stderr, "  %-12s %s", group->name, group->help);
		fprintf(stderr, group->count ? " (%zu)\n" : "\n", group->count);
	}
	return 2;
}

int run_groups(int argc, char **argv, const struct group *groups, size_t count)
{
	size_t number;

	setlinebuf(stdout);
	fixture_init("auto");
	if (argc < 3 || pindown_options_set(&options, "monitor", argv[1]) ||
	    monitor_is(PINDOWN_MONITOR_AUTO))
		return usage(argv[0], groups, count);
	for (int i = 2; i < argc; i++) {
		if (!parse(argv[i], groups, count, &number)) {
			fprintf(stderr, "'%s' is no group, or has a bad count\n", argv[i]);
			return usage(argv[0], groups, count);
		}
	}
	monitor = argv[1];
	for (int i = 2; i < argc; i++) {
		const struct group *group = parse(argv[i], groups, count, &number);

		group_name = group->name;
		group->run(number);
	}
	return has_failed;
}
