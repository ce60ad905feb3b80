/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Fails the n-th allocation, system call or reg of a cache's life, for every n. */
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "exhaustion.h"
#include "inject.h"
#include "leaks.h"
#include "life.h"
#include "os/compat.h"

/* What the child that took the fault leaves for its parent. */
static struct outcome {
	bool has_struck;
	size_t setbacks;
} * outcome;

static bool has_query;

static void switch_on(void)
{
	injection.is_on = true;
}

static void switch_on_at(enum stage stage)
{
	(void)stage;
	switch_on();
}

static void switch_off(void)
{
	injection.is_on = false;
	outcome->has_struck = injection.has_struck;
}

static void take_fault(void)
{
	struct possessions before;

	still_alive();
	life_prepare();
	pins->before_reg = inject_into_reg;
	before = count_possessions();
	outcome->setbacks = life_live(&(struct hardship){ switch_on_at, switch_off, switch_on });
	life_live_in_peace();
	expect_no_leak(&before);
}

static void take_each_fault(void)
{
	size_t noticed = 0;

	/* It skips the case if there are no real pins. */
	pins_close(pins_open(REAL_PINS));
	if (!has_query)
		deny_ioctl(MAPS_QUERY, ENOTTY);
	outcome = mmap(NULL, page, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	expect(outcome != MAP_FAILED);
	do {
		/* Only the last child's output is of interest. */
		expect_sys(ftruncate(STDOUT_FILENO, lseek(STDOUT_FILENO, 0, SEEK_SET)));
		*outcome = (struct outcome){ 0 };
		injection.first++;
		if (wait_for(start_child(take_fault)))
			fail_test("it went wrong when call %zu failed", injection.first);
		noticed += outcome->setbacks != 0;
		still_alive();
	} while (outcome->has_struck);
	printf("# %zu calls failed in turn, %zu of them with a visible setback\n",
	       injection.first - 1, noticed);
	expect(noticed);
}

static void run_injection(size_t variants)
{
	static const struct {
		const char *name;
		bool persists, has_query;
		enum pindown_drain drain;
	} table[] = {
		{ "the n-th call fails", false, true, PINDOWN_DRAIN_CALL },
		{ "all calls fail from the n-th on", true, true, PINDOWN_DRAIN_CALL },
		{ "the n-th call fails, without PROCMAP_QUERY", false, false, PINDOWN_DRAIN_CALL },
		{ "the n-th call fails, with drain=thread", false, true, PINDOWN_DRAIN_THREAD },
	};

	for (size_t i = 0; i < ARRAY_SIZE(table) && i < variants; i++) {
		injection.persists = table[i].persists;
		has_query = table[i].has_query;
		options.drain = table[i].drain;
		run_case(take_each_fault, "%s", table[i].name);
	}
	options.drain = PINDOWN_DRAIN_CALL;
}

int main(int argc, char **argv)
{
	static const struct group groups[] = {
		{ "injection", run_injection, 4, "every call fails in turn: how many variants" },
		{ "exhaustion", run_exhaustion, 16,
		  "resources really run out: the most left over" },
	};

	return run_groups(argc, argv, groups, ARRAY_SIZE(groups));
}
