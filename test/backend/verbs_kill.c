/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A process that is killed at any moment dies, and the kernel gets back its pins and regions. */

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "verbs.h"

#define PIECES 16
#define LONGEST_LIFE_US 150000
#define PATIENCE_MS 60000

/* Misses, hits, unmaps under a hold, overflows, and takes owned memory, for ever. */
__attribute__((noreturn)) static void *churn(void *cache)
{
	const struct pindown_region *region, *held;
	void *owned;

	for (;;) {
		char *buffer = mmap(NULL, PIECES * PAGE, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		expect(buffer != MAP_FAILED);
		for (int i = 0; i < PIECES; i++) {
			expect(!pindown_acquire(cache, buffer + i * PAGE, 1, PINDOWN_REMOTE_WRITE,
						&region));
			pindown_release(cache, region);
		}
		expect(!pindown_acquire(cache, buffer, 1, PINDOWN_REMOTE_WRITE, &held));
		expect(!munmap(buffer, PIECES * PAGE));
		expect(!pindown_alloc(cache, PAGE, PINDOWN_REMOTE_READ, &owned));
		expect(!pindown_free(cache, owned));
		pindown_release(cache, held);
	}
}

static void be_victim(const struct pindown_options *options, int ready)
{
	static char kept[64 * KIB];
	const struct pindown_region *region;
	struct pindown_cache *cache;
	pthread_t thread;

	expect(!pindown_verbs_open(open_domain(), options, &cache));
	expect(!pindown_acquire(cache, kept, sizeof(kept), PINDOWN_REMOTE_WRITE, &region));
	expect(!pthread_create(&thread, NULL, churn, cache));
	expect(write(ready, "", 1) == 1);
	churn(cache);
}

/* The number after a word in a stream. */
static long number_after(FILE *stream, const char *wanted)
{
	char word[64];

	expect(stream);
	while (fscanf(stream, "%63s", word) == 1)
		if (!strcmp(word, wanted) && fscanf(stream, "%63s", word) == 1)
			return strtol(word, NULL, 10);
	fail_test("found no count of %s", wanted);
	return -1;
}

/* These two count for the whole system. */
static long pinned_pages(void)
{
	FILE *vmstat;
	long pages;

	write_file("/proc/sys/vm/stat_refresh", "1");
	vmstat = fopen("/proc/vmstat", "re");
	pages = number_after(vmstat, "nr_foll_pin_acquired");
	pages -= number_after(vmstat, "nr_foll_pin_released");
	fclose(vmstat);
	return pages;
}

static long memory_regions(void)
{
	FILE *summary = popen("PATH=$PATH:/usr/sbin:/sbin rdma resource show rxe0", "re");
	long regions = number_after(summary, "mr");

	pclose(summary);
	return regions;
}

/* The kernel may finish its clearing up after the process is gone. */
static long count_after_wait(long (*count)(void), long wanted)
{
	for (int waited = 0; count() != wanted && waited < PATIENCE_MS; waited += 100)
		poll(NULL, 0, 100);
	return count();
}

static void kill_and_reap(pid_t victim)
{
	struct pollfd death = { .fd = (int)syscall(SYS_pidfd_open, victim, 0), .events = POLLIN };
	int status;

	expect_ok(kill(victim, SIGKILL));
	expect_that(poll(&death, 1, PATIENCE_MS) == 1, "the killed process hangs");
	close(death.fd);
	expect_eq(waitpid(victim, &status, 0), victim);
	expect_that(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL,
		    "it ended by itself, with status %#x", status);
}

static struct pindown_options options_for(int round)
{
	struct pindown_options options = hoarding();

	options.log = NULL;
	options.monitor = round & 1 ? PINDOWN_MONITOR_UFFD : PINDOWN_MONITOR_KERNEL;
	options.drain = round & 2 ? PINDOWN_DRAIN_THREAD : PINDOWN_DRAIN_CALL;
	options.queue_depth = PIECES / 2;
	options.queue_depth_max = PIECES / 2;
	return options;
}

TEST(a_killed_process_gives_everything_back, ONCE | IN_GUEST)
{
	/* An earlier test's pins may still be on their way out. */
	const long pages = count_after_wait(pinned_pages, 0), regions = memory_regions();

	srandom(time(NULL));
	for (int round = 0; round < (int)rounds_of(6, 50); round++) {
		struct pindown_options options = options_for(round);
		int ready[2];
		pid_t victim;
		char byte;

		expect_ok(pipe(ready));
		victim = fork();
		expect_ge(victim, 0);
		if (!victim)
			be_victim(&options, ready[1]);
		close(ready[1]);

		/* Every third may die while it still opens. The rest prove that the counts move. */
		if (round % 3 != 2) {
			expect_eq(read(ready[0], &byte, 1), 1);
			expect_gt(pinned_pages(), pages);
		}
		if (round == 0)
			expect_gt(memory_regions(), regions);
		usleep(random() % LONGEST_LIFE_US);
		kill_and_reap(victim);
		close(ready[0]);
		expect_eq(count_after_wait(pinned_pages, pages), pages);
	}
	expect_eq(count_after_wait(memory_regions, regions), regions);
}
