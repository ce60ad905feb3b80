/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * Runs scenarios against one cache, each in a process of its own, for bench/staleness. Prints the
 * cache's name, and then for each scenario a line of four fields between tabs: its name, its kind,
 * the verdict, and what the process said.
 */

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "peers/peer.h"
#include "subject.h"
#include "support/process.h"

#define PATIENCE_MS 30000

static const struct scenario *scenario;
static const char *options;
static int answer[2];

static void run_scenario(void)
{
	expect_sys(dup2(answer[1], STDOUT_FILENO));
	dprintf(STDOUT_FILENO, "%s\n", judge_peer(scenario, options));
}

/* Leaves the first line that the child wrote in said, which the verdict may point to. */
static const char *judge_in_child(char *said, size_t size)
{
	struct pollfd end = { 0 };
	ssize_t length;
	pid_t child;
	int status;
	bool hung;

	expect_sys(pipe2(answer, O_CLOEXEC | O_NONBLOCK));
	child = start_child(run_scenario);
	close(answer[1]);
	/* With no event asked for, only the writer's end wakes this. */
	end.fd = answer[0];
	hung = poll(&end, 1, PATIENCE_MS) == 0;
	if (hung)
		kill(child, SIGKILL);
	status = wait_for(child);
	length = read(answer[0], said, size - 1);
	close(answer[0]);
	said[length > 0 ? length : 0] = '\0';
	said[strcspn(said, "\t\n")] = '\0';

	if (hung)
		return "hang";
	/* An assertion always says something, so a silent exit is the cache's doing. */
	if (!WIFEXITED(status) || !*said)
		return "crash";
	if (WEXITSTATUS(status))
		return WEXITSTATUS(status) == EXIT_SKIP ? "skipped" : "broken";
	return said;
}

static const char *kind(void)
{
	if (scenario->flags & SCENARIO_KEEPS_PAGES)
		return "keeps";
	return scenario->flags & SCENARIO_NO_UFFD_EVENT ? "replaces unseen" : "replaces";
}

int main(int argc, char **argv)
{
	const struct rlimit no_core = { 0, 0 };

	if (argc != 3) {
		fprintf(stderr, "usage: %s PINDOWN-OPTIONS PART-OF-A-NAME\n", argv[0]);
		return 2;
	}
	options = argv[1];
	expect_sys(setrlimit(RLIMIT_CORE, &no_core));
	dprintf(STDOUT_FILENO, "%s\n", peer_name());
	for (size_t i = 0; (scenario = scenario_at(i)); i++) {
		const char *verdict;
		char said[256];

		if (!strcasestr(scenario->name, argv[2]))
			continue;
		verdict = judge_in_child(said, sizeof(said));
		dprintf(STDOUT_FILENO, "%s\t%s\t%s\t%s\n", scenario->name, kind(), verdict, said);
	}
	return 0;
}
