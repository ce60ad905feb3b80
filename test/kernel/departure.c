/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * A process goes away with its watches in place. Each round ends by unloading the module, when the
 * kernel itself warns of any watch left in the slab cache, and the module of any page of marks.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "device.h"

enum { WATCHES = 100000, KFENCE_OBJECTS = 255 };
enum way { EXITS, EXECS, IS_KILLED, WAYS };

static int unload(void)
{
	return syscall(SYS_delete_module, "pindown", O_NONBLOCK) ? -errno : 0;
}

static void load(void)
{
	const char *path = getenv("GUEST_MODULE");

	require(path && !syscall(SYS_finit_module, open(path, O_RDONLY), "", 0));
}

/* Exact only under slub_debug, which also keeps the cache from being merged with another. */
static long watches_in_slabs(void)
{
	return read_field("/proc/slabinfo", "pindown_watch ");
}

static bool watches_number(long count)
{
	return watches_in_slabs() == count;
}

/* Stops with its watches made: some armed, some queued, and some fired past the depth. */
static _Noreturn void watch_and_leave(enum way way)
{
	struct queue queue;
	char *pages = map_pages(WATCHES);

	become_nobody();
	require(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	queue = queue_open(1000, WATCHES);
	watch_pages(&queue, pages, WATCHES);
	require(!madvise(pages, 2000 * PAGE, MADV_DONTNEED));
	raise(SIGSTOP);

	if (way == EXECS)
		execl("/bin/sleep", "sleep", "infinity", NULL);
	if (way != IS_KILLED)
		_exit(way != EXITS);

	/* So that the signal is likely to find it inside the module. */
	for (;;) {
		unwatch_pages(&queue, 1000);
		watch_pages(&queue, pages, 1000);
	}
}

START_TEST(a_process_leaves_nothing_behind)
{
	enum way way = _i % WAYS;
	pid_t child = fork();
	int status;

	if (!child)
		watch_and_leave(way);
	require(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
	ck_assert_int_ge(watches_in_slabs(), WATCHES - KFENCE_OBJECTS);
	ck_assert_int_eq(unload(), -EWOULDBLOCK);
	require(!kill(child, SIGCONT));

	if (way == EXECS) {
		/* The new program still has the descriptor, but none of the watches. */
		ck_assert(eventually(watches_number, 0));
		ck_assert_int_eq(unload(), -EWOULDBLOCK);
	}
	if (way != EXITS) {
		usleep(20000 + 1000 * _i);
		require(!kill(child, SIGKILL));
	}
	require(waitpid(child, &status, 0) == child);
	ck_assert_int_eq(status, way == EXITS ? 0 : SIGKILL);

	ck_assert(watches_number(0));
	ck_assert_int_eq(unload(), 0);
	require_errno(access(PINDOWN_DEVICE, F_OK), ENOENT);
	load();
}
END_TEST

START_TEST(a_mapping_alone_keeps_the_module)
{
	struct queue queue = queue_open(1, 1);

	require(!close(queue.fd));
	ck_assert_int_eq(unload(), -EWOULDBLOCK);
	require(!munmap((void *)queue.shared, queue.shared_size));
	ck_assert_int_eq(unload(), 0);
	load();
}
END_TEST

void add_departure_tests(TCase *tests)
{
	tcase_add_test(tests, a_mapping_alone_keeps_the_module);
	tcase_add_loop_test(tests, a_process_leaves_nothing_behind, 0, count_of(WAYS, 100));
}
