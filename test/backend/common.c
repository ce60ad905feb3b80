/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "common.h"

#define UNUSED_UIDS 2000
#define FIRST_UNUSED_UID 62000

static char log_text[4096];

static void keep_message(void *context, enum pindown_log_level level, const char *message)
{
	size_t used = strlen(log_text);

	(void)context;
	(void)level;
	snprintf(log_text + used, sizeof(log_text) - used, "%s\n", message);
}

const char *logged(void)
{
	return log_text;
}

struct pindown_options hoarding(void)
{
	struct pindown_options options;

	assert_ok(pindown_options_init(&options, sizeof(options)));
	options.monitor = PINDOWN_MONITOR_ANNOUNCED;
	options.max_regions = PINDOWN_UNLIMITED;
	options.max_bytes = PINDOWN_UNLIMITED;
	options.log = keep_message;
	return options;
}

char *map(size_t length)
{
	char *addr = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(addr, MAP_FAILED);
	/* io_uring would charge a whole huge page for any part of one. */
	madvise(addr, length, MADV_NOHUGEPAGE);
	return addr;
}

const struct pindown_region *acquire(struct pindown_cache *cache, void *addr, size_t length,
				     unsigned int access)
{
	const struct pindown_region *region = NULL;

	assert_ok(pindown_acquire(cache, addr, length, access, &region));
	return region;
}

void use(struct pindown_cache *cache, void *addr, size_t length)
{
	pindown_release(cache, acquire(cache, addr, length, PINDOWN_LOCAL_WRITE));
}

struct pindown_stats stats_of(struct pindown_cache *cache)
{
	struct pindown_stats stats;

	assert_ok(pindown_get_stats(cache, &stats, sizeof(stats)));
	return stats;
}

void become_ordinary_user(rlim_t lock_limit)
{
	const struct rlimit limit = { lock_limit, lock_limit };
	/* io_uring adds up a user's pins across processes, dead ones too for a while. */
	uid_t uid = FIRST_UNUSED_UID + getpid() % UNUSED_UIDS;

	assert_ok(setrlimit(RLIMIT_MEMLOCK, &limit));
	if (geteuid())
		return;
	assert_ok(setgroups(0, NULL));
	assert_ok(setgid(uid));
	assert_ok(setuid(uid));
	assert_ok(prctl(PR_SET_DUMPABLE, 1));
}

TCase *new_case(Suite *suite, const char *name)
{
	TCase *tests = tcase_create(name);

	/* Only a hang should reach this, even under emulation. */
	tcase_set_timeout(tests, 600);
	suite_add_tcase(suite, tests);
	return tests;
}

int run_suite(Suite *suite)
{
	SRunner *runner = srunner_create(suite);
	int failed;

	srunner_set_fork_status(runner, CK_FORK);
	srunner_set_tap(runner, "-");
	srunner_run_all(runner, CK_SILENT);
	failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
