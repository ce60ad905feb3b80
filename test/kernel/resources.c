/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* What queues cost, who pays, and the caps. Each test runs in a memory cgroup of its own. */

#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "device.h"

#define PARAMETERS "/sys/module/pindown/parameters/"

/* A cgroup's figures run ahead by a batch of pages on each processor. */
#define SLACK (1L << 20)

static void enter_new_cgroup(void)
{
	char path[64];

	write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	snprintf(path, sizeof(path), "/sys/fs/cgroup/pindown-%d", getpid());
	require(!mkdir(path, 0755) && !chdir(path));
	write_file("cgroup.procs", "0");
}

static long kernel_bytes(void)
{
	return read_field("memory.current", "") - read_field("memory.stat", "anon ");
}

static bool kernel_bytes_are_below(long limit)
{
	return kernel_bytes() < limit;
}

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int count = 0;

	require(maps);
	for (int c; (c = getc(maps)) != EOF;)
		count += c == '\n';
	fclose(maps);
	return count;
}

START_TEST(depth_and_slots_cost_nothing)
{
	enum { QUEUES = 100 };
	uint32_t size = _i ? MOST : 128 << 10;
	long before = kernel_bytes(), vmalloc_before = read_field("/proc/meminfo", "VmallocUsed:");
	char *page = map_pages(1);

	for (int i = 0; i < QUEUES; i++) {
		struct queue queue = queue_open(size, size);

		require(!watch(&queue, size - 1, page, PAGE) && !fire(&queue, size - 1));
		require(next_event(&queue) == (int64_t)COOKIE(size - 1));
	}
	printf("# a queue of %u with one watch: %ld bytes\n", size,
	       (kernel_bytes() - before) / QUEUES);
	ck_assert_int_lt(kernel_bytes() - before, QUEUES * 8 * PAGE + SLACK);
	ck_assert_int_lt(read_field("/proc/meminfo", "VmallocUsed:") - vmalloc_before, 1024);
}
END_TEST

START_TEST(reading_every_mark_costs_only_page_tables)
{
	struct queue queue = queue_open(MOST, MOST);
	long before = kernel_bytes();

	for (uint32_t slot = 0; slot < MOST; slot += PAGE / sizeof(uint64_t))
		require(!is_armed(&queue, slot));
	require(!is_armed(&queue, MOST - 1));
	ck_assert_int_lt(kernel_bytes() - before, SLACK);
}
END_TEST

START_TEST(watches_are_charged_to_the_caller_until_the_end)
{
	enum { WATCHES = 128 << 10 };
	struct queue queue = queue_open(WATCHES, WATCHES);
	uint64_t *cookies = (void *)map_pages(WATCHES * sizeof(uint64_t) / PAGE);
	char *pages = map_pages(WATCHES);
	long before = kernel_bytes(), each;
	uint64_t slot_sum = 0;

	watch_pages(&queue, pages, WATCHES);
	each = (kernel_bytes() - before) / WATCHES;
	printf("# a watch: %ld bytes\n", each);
	ck_assert(each > 100 && each < 300);

	require(!munmap(pages, WATCHES * PAGE));
	ck_assert_int_eq(read(queue.fd, cookies, WATCHES * sizeof(uint64_t)),
			 WATCHES * sizeof(uint64_t));
	for (uint32_t i = 0; i < WATCHES; i++)
		slot_sum += cookies[i] - COOKIE(0);
	ck_assert_uint_eq(slot_sum, (uint64_t)WATCHES * (WATCHES - 1) / 2);
	require(!call(queue.fd, PINDOWN_IOC_END, NULL));
	ck_assert(eventually(kernel_bytes_are_below, before + SLACK));
}
END_TEST

START_TEST(rebuilds_leave_mappings_and_memory_flat)
{
	enum { LIVE = 4 };
	struct queue old = queue_open(1, MOST), new;
	char *pages = map_pages(LIVE);
	long before = kernel_bytes();
	int mappings = count_mappings();

	watch_pages(&old, pages, LIVE);
	for (int i = 0; i < count_of(1000, 10000); i++) {
		require(!fire(&old, 0) && !fire(&old, 1) && next_event(&old) == -EOVERFLOW);
		new = queue_open(1, MOST);
		watch_pages(&new, pages, LIVE);
		require(!watch(&new, MOST - 1, pages, PAGE) && is_armed(&old, LIVE - 1));
		require(!call(old.fd, PINDOWN_IOC_END, NULL));
		queue_close(&old);
		old = new;
	}
	ck_assert_int_eq(count_mappings(), mappings);
	ck_assert(eventually(kernel_bytes_are_below, before + SLACK));
}
END_TEST

/* Runs a test as a user of its own under a lower cap, and restores the cap whatever happens. */
static void with_cap(const char *parameter, const char *cap, void (*test)(void))
{
	char saved[32];
	pid_t child;
	int status;

	snprintf(saved, sizeof(saved), "%ld", read_field(parameter, ""));
	write_file(parameter, cap);
	child = fork();
	if (!child) {
		become_nobody();
		test();
		_exit(0);
	}
	require(waitpid(child, &status, 0) == child);
	write_file(parameter, saved);
	ck_assert_int_eq(status, 0);
}

static void pass_a_cap_of_ten_watches(void)
{
	struct queue first = queue_open(1, 16), second = queue_open(1, 16);
	char *pages = map_pages(6);

	watch_pages(&first, pages, 6);
	require(watch(&first, 0, pages, PAGE) == -EEXIST &&
		watch(&first, 6, NULL, PAGE) == -EFAULT);
	watch_pages(&second, pages, 4);
	require(watch(&second, 4, pages, PAGE) == -ENOSPC);
	require(!fire(&first, 0) && watch(&second, 4, pages, PAGE) == -ENOSPC);
	require(!unwatch(&first, 0) && !watch(&second, 4, pages, PAGE));
}

START_TEST(watches_are_capped_for_each_user)
{
	struct queue others = queue_open(1, 16);

	watch_pages(&others, map_pages(16), 16);
	with_cap(PARAMETERS "max_watches", "10", pass_a_cap_of_ten_watches);
}
END_TEST

static void pass_a_cap_of_two_pages(void)
{
	struct queue queue = queue_open(1, MOST);
	int fd = open_device();
	char *page = map_pages(1);

	require(!watch(&queue, 1000, page, PAGE) && !watch(&queue, 1001, page, PAGE));
	require(watch(&queue, 2000, page, PAGE) == -ENOSPC && !is_armed(&queue, 2000));
	require(create(fd, 1, 1) == -ENOSPC);
	require(!call(queue.fd, PINDOWN_IOC_END, NULL) && !create(fd, 1, 1));
}

START_TEST(pages_of_marks_are_capped)
{
	with_cap(PARAMETERS "max_mark_pages", "2", pass_a_cap_of_two_pages);
}
END_TEST

void add_resource_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_new_cgroup, NULL);
	tcase_add_loop_test(tests, depth_and_slots_cost_nothing, 0, 2);
	tcase_add_test(tests, reading_every_mark_costs_only_page_tables);
	tcase_add_test(tests, watches_are_charged_to_the_caller_until_the_end);
	tcase_add_test(tests, rebuilds_leave_mappings_and_memory_flat);
	tcase_add_test(tests, watches_are_capped_for_each_user);
	tcase_add_test(tests, pages_of_marks_are_capped);
}
