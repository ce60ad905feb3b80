/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Children, however they are made, and exec. */

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "suite.h"

static char *buffer;
static const struct pindown_region *held;
static size_t descriptors;
static atomic_bool stop;

/* The pins fail the test if a callback runs in a child. */
static void find_the_cache_dead(void)
{
	const struct pindown_region *region;
	void *addr;
	int fd;

	expect_eq(pindown_acquire(cache, buffer, page, 0, &region), -ECHILD);
	expect_eq(pindown_alloc(cache, page, 0, &addr), -ECHILD);
	expect_eq(pindown_hold(cache, held), -ECHILD);
	expect_eq(pindown_validate(cache, held), -ECHILD);
	expect_eq(pindown_progress(cache), -ECHILD);
	expect_eq(pindown_flush(cache), -ECHILD);
	expect_eq(pindown_evict(cache), -ECHILD);
	expect_eq(pindown_get_fd(cache, &fd), -ECHILD);
	pindown_invalidate(cache, buffer, page);
	pindown_release(cache, held);
	expect_sys(munmap(buffer, page));
	expect_ok(pindown_close(cache));
}

static void open_a_cache_of_its_own(void)
{
	char *own = map_buffer(page);

	find_the_cache_dead();
	open_cache(COUNTED_PINS);
	warm(own, page);
	replace(own, page);
	expect(!use(own, page));
	close_cache();
}

static void open_and_hold(void)
{
	buffer = map_buffer(page);
	open_cache(REAL_PINS);
	warm(buffer, page);
	held = acquire(buffer, page);
}

static void expect_parent_unharmed(void)
{
	expect(!pin_is_stale(pins, held->handle, buffer, page));
	if (protection_may_fire())
		use(buffer, page);
	expect_watched(buffer);
	release(held);
}

TEST(child_finds_the_cache_dead_and_opens_its_own, ALL_MONITORS)
{
	options.drain = PINDOWN_DRAIN_THREAD;
	open_and_hold();
	in_child(open_a_cache_of_its_own);
	expect_parent_unharmed();
}

static void *keep_replacing(void *addr)
{
	while (!stop) {
		/* A fork may cost one more miss. */
		for (size_t tries = 0; !use(addr, page) && caching(); tries++)
			expect_le(tries, 100);
		replace(addr, page);
		expect(!use(addr, page));
	}
	return NULL;
}

TEST(many_forks_while_a_thread_acquires, ALL_MONITORS | UNINSTRUMENTED)
{
	pthread_t thread;

	open_and_hold();
	thread = start_thread(keep_replacing, map_buffer(page));
	for (size_t i = 0; i < rounds(1000); i++)
		in_child(open_a_cache_of_its_own);
	stop = true;
	finish_thread(thread);
	expect_parent_unharmed();
}

static void count_inherited_descriptors(void)
{
	expect_eq(count_descriptors(), descriptors);
}

TEST(child_closes_our_descriptors, ALL_MONITORS)
{
	int fd;

	descriptors = count_descriptors();
	options.drain = PINDOWN_DRAIN_THREAD;
	open_cache(COUNTED_PINS);
	expect_ok(pindown_get_fd(cache, &fd));
	in_child(count_inherited_descriptors);
}

/* No fork handler runs. */
static pid_t start_raw_child(void (*function)(void))
{
	pid_t child = (pid_t)syscall(SYS_clone, (long)SIGCHLD, 0L, 0L, 0L, 0L);

	expect_sys(child);
	if (!child) {
		function();
		_exit(EXIT_SUCCESS);
	}
	return child;
}

TEST(raw_child_finds_the_cache_dead_and_opens_its_own, ALL_MONITORS | UNINSTRUMENTED)
{
	open_and_hold();
	finish_child(start_raw_child(open_a_cache_of_its_own));
	expect_parent_unharmed();
}

static void sleep_for_ever(void)
{
	for (;;)
		pause();
}

TEST(raw_child_with_our_descriptors_cannot_block_the_parent, ALL_MONITORS | UNINSTRUMENTED)
{
	char *moved = map_buffer(page), *elsewhere = reserve(page, page);
	pid_t child;

	open_and_hold();
	warm(moved, page);
	child = start_raw_child(sleep_for_ever);
	announce(moved, page);
	expect(mremap(moved, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
	release(held);
	close_cache();
	expect_eq(munmap(buffer, page), 0);
	expect_eq(munmap(elsewhere, page), 0);
	kill(child, SIGKILL);
	wait_for(child);
}

TEST(system_posix_spawn_and_vfork_harm_nothing, ALL_MONITORS)
{
	char *const arguments[] = { "/bin/true", NULL };
	pid_t child;

	open_and_hold();
	expect_eq(system("exit 0"), 0);
	expect_eq(posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ), 0);
	finish_child(child);
	child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
	if (!child) {
		execv(arguments[0], arguments);
		_exit(EXIT_FAILURE);
	}
	finish_child(child);
	expect_parent_unharmed();
}

/* popen() runs no fork handler, so only close-on-exec can remove a descriptor. */
static size_t descriptors_after_exec(void)
{
	FILE *listing = popen("exec ls /proc/self/fd", "r");
	size_t count = 0;
	char line[32];

	expect(listing);
	while (fgets(line, sizeof(line), listing))
		count++;
	expect_ok(pclose(listing));
	return count;
}

TEST(no_descriptor_survives_exec, ALL_MONITORS)
{
	size_t before = descriptors_after_exec();
	int fd;

	options.drain = PINDOWN_DRAIN_THREAD;
	open_and_hold();
	expect_ok(pindown_get_fd(cache, &fd));
	expect_eq(descriptors_after_exec(), before);
	expect_parent_unharmed();
}

#define DATA_SET (2 * MIB)

static void do_nothing(void)
{
}

static void expect_data_set_shared(void)
{
	expect_lt(read_number("/proc/self/smaps_rollup", "Private_Dirty:"), DATA_SET / KIB / 2);
}

/* Linux 6.1 unpins an io_uring's buffer a second late. */
static bool unpins_at_once(void)
{
	char *probe = map_buffer(page);
	size_t before = pinned_bytes();
	void *handle;

	expect_ok(pin_create(pins, probe, page, 0, &handle));
	pin_destroy(pins, handle);
	return pinned_bytes() == before;
}

static void open_for_any_thread(void)
{
	pins = pins_open(REAL_PINS);
	pins->backend.dereg_on_any_thread = pins->backend.dereg;
	expect_ok(pindown_open(&pins->backend, &options, &cache));
}

TEST(child_shares_the_pages_of_idle_regions, CACHING | UNINSTRUMENTED)
{
	char *data = map_buffer(DATA_SET);
	bool is_prompt;

	options.max_bytes = PINDOWN_UNLIMITED;
	buffer = map_buffer(page);
	open_for_any_thread();
	is_prompt = unpins_at_once();
	warm(buffer, page);
	held = acquire(buffer, page);
	for (int i = 0; i < (is_prompt ? 3 : 1); i++) {
		warm(data, DATA_SET);
		in_child(is_prompt ? expect_data_set_shared : do_nothing);
		expect_eq(pins_live(pins), 1);
	}
	expect_parent_unharmed();
}

TEST(fork_leaves_a_backend_that_declares_nothing_alone, CACHING)
{
	buffer = map_buffer(page);
	open_cache(REAL_PINS);
	warm(buffer, page);
	in_child(do_nothing);
	expect_eq(pins_live(pins), 1);
}

static pthread_mutex_t program_lock = PTHREAD_MUTEX_INITIALIZER;

static void take_the_programs_lock(struct pindown_region *region)
{
	(void)region;
	pthread_mutex_lock(&program_lock);
	pthread_mutex_unlock(&program_lock);
}

TEST(fork_may_hold_a_lock_that_dereg_needs, ONCE | UNINSTRUMENTED)
{
	buffer = map_buffer(page);
	open_for_any_thread();
	warm(buffer, page);
	pins->before_dereg = take_the_programs_lock;
	pthread_mutex_lock(&program_lock);
	in_child(do_nothing);
	pthread_mutex_unlock(&program_lock);
	await(!pins_live(pins));
}
