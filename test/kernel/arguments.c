/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Every misuse gets its errno, and leaves the queue as it was. */
#include <fcntl.h>
#include <string.h>

#include "device.h"

static const unsigned long batch_commands[] = { PINDOWN_IOC_WATCH, PINDOWN_IOC_UNWATCH,
						PINDOWN_IOC_FIRE };

START_TEST(info_gives_the_limits)
{
	struct pindown_ioc_info info = { .size = sizeof(info) };
	int fd = open_device();

	ck_assert_int_eq(call(fd, PINDOWN_IOC_INFO, &info), 0);
	ck_assert_uint_eq(info.version, PINDOWN_DEVICE_VERSION);
	ck_assert_uint_eq(info.max_depth, MOST);
	ck_assert_uint_eq(info.max_slots, MOST);
	ck_assert_uint_ge(info.max_batch, 256);
	ck_assert_int_eq(call(fd, _IO(PINDOWN_IOC_TYPE, 99), &info), -ENOTTY);

	ck_assert_int_eq(create(fd, 1, 1), 0);
	ck_assert_int_eq(call_batch(fd, PINDOWN_IOC_FIRE, map_pages(64), info.max_batch), -ENOENT);
	ck_assert_int_eq(call_batch(fd, PINDOWN_IOC_FIRE, map_pages(64), info.max_batch + 1),
			 -EINVAL);
}
END_TEST

static void check_sizes(int fd, unsigned long command, const void *valid, uint32_t size)
{
	uint32_t *copy = memcpy(map_pages(2), valid, size);

	ck_assert_int_eq(call(fd, command, NULL), -EFAULT);
	copy[0] = 0;
	ck_assert_int_eq(call(fd, command, copy), -EINVAL);
	copy[0] = size - 1;
	ck_assert_int_eq(call(fd, command, copy), -EINVAL);
	copy[0] = UINT32_MAX;
	ck_assert_int_eq(call(fd, command, copy), -E2BIG);

	/* A caller with a later header, who does and then does not use the new field. */
	copy[0] = size + 8;
	copy[size / 4 + 1] = 1;
	ck_assert_int_eq(call(fd, command, copy), -E2BIG);
	copy[size / 4 + 1] = 0;
	ck_assert_int_eq(call(fd, command, copy), 0);
}

START_TEST(structs_can_grow_but_not_shrink)
{
	struct pindown_ioc_create request = { .depth = 1, .slots = 1 };
	struct pindown_ioc_batch batch = { 0 };
	struct pindown_ioc_info info = { 0 };
	int fd = open_device();

	check_sizes(fd, PINDOWN_IOC_INFO, &info, sizeof(info));
	check_sizes(fd, PINDOWN_IOC_CREATE, &request, sizeof(request));
	for (int i = 0; i < ARRAY_SIZE(batch_commands); i++)
		check_sizes(fd, batch_commands[i], &batch, sizeof(batch));
}
END_TEST

START_TEST(a_queue_is_created_first_and_once)
{
	struct pindown_ioc_create flagged = { sizeof(flagged), .flags = 1, .depth = 1, .slots = 1 };
	int fd = open_device();
	uint64_t cookie;

	ck_assert_int_eq(call(fd, PINDOWN_IOC_CREATE, &flagged), -EINVAL);
	ck_assert_int_eq(create(fd, 0, 1), -EINVAL);
	ck_assert_int_eq(create(fd, 1, 0), -EINVAL);
	ck_assert_int_eq(create(fd, MOST + 1, 1), -EINVAL);
	ck_assert_int_eq(create(fd, 1, MOST + 1), -EINVAL);

	for (int i = 0; i < ARRAY_SIZE(batch_commands); i++)
		ck_assert_int_eq(call_batch(fd, batch_commands[i], NULL, 0), -EBADFD);
	ck_assert_int_eq(call(fd, PINDOWN_IOC_END, NULL), -EBADFD);
	require_errno(read(fd, &cookie, sizeof(cookie)), EBADFD);
	require_errno(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0), EBADFD);
	ck_assert(!is_readable(fd));

	ck_assert_int_eq(create(fd, MOST, MOST), 0);
	ck_assert_int_eq(create(fd, 1, 1), -EBUSY);
}
END_TEST

START_TEST(bad_batches_are_refused)
{
	struct pindown_ioc_batch flagged = { sizeof(flagged), .flags = 1 };
	struct pindown_ioc_batch reserved = { sizeof(reserved), .reserved = 1 };
	unsigned long command = batch_commands[_i];
	int fd = queue_open(1, 1).fd;

	ck_assert_int_eq(call(fd, command, &flagged), -EINVAL);
	ck_assert_int_eq(call(fd, command, &reserved), -EINVAL);
	ck_assert_int_eq(call_batch(fd, command, NULL, 1), -EFAULT);
	ck_assert_int_eq(call_batch(fd, command, (void *)-8L, 2), -EFAULT);
}
END_TEST

START_TEST(each_watch_of_a_batch_gets_its_own_status)
{
	struct queue queue = queue_open(8, 8);
	uint64_t page = (uintptr_t)map_pages(2);
	/* Each holds the status that it expects. */
	const struct pindown_ioc_watch cases[] = {
		{ page, PAGE, COOKIE(0), 0, 0 },
		{ page, PAGE, COOKIE(0) + (1ULL << 32), 0, -EEXIST },
		{ page, 0, COOKIE(1), 0, -EINVAL },
		{ page + 1, PAGE, COOKIE(1), 0, -EINVAL },
		{ page, PAGE + 1, COOKIE(1), 0, -EINVAL },
		{ page, -PAGE, COOKIE(1), 0, -EINVAL },
		{ -PAGE, PAGE, COOKIE(1), 0, -EINVAL },
		{ page, PAGE, COOKIE(1), 1, -EINVAL },
		{ page, PAGE, COOKIE(8), 0, -EINVAL },
		{ page, PAGE, 0, 0, -EINVAL },
		{ 0, -PAGE, COOKIE(1), 0, -EFAULT },
		{ 0xffff888000000000, PAGE, COOKIE(1), 0, -EFAULT },
		{ page, 2 * PAGE, COOKIE(7), 0, 0 },
	};
	struct pindown_ioc_watch items[ARRAY_SIZE(cases)];

	for (int i = 0; i < ARRAY_SIZE(cases); i++) {
		items[i] = cases[i];
		items[i].status = 1;
	}
	ck_assert_int_eq(call_batch(queue.fd, PINDOWN_IOC_WATCH, items, ARRAY_SIZE(items)),
			 -EEXIST);
	for (int i = 0; i < ARRAY_SIZE(cases); i++)
		ck_assert_mem_eq(&items[i], &cases[i], sizeof(items[i]));
	ck_assert(is_armed(&queue, 0) && !is_armed(&queue, 1) && is_armed(&queue, 7));
	ck_assert_int_eq(unwatch(&queue, 1), -ENOENT);
}
END_TEST

START_TEST(a_watch_that_cannot_be_reported_is_not_kept)
{
	struct queue queue = queue_open(8, 8);
	struct pindown_ioc_watch *item = (void *)map_pages(1);

	*item = (struct pindown_ioc_watch){ (uintptr_t)item, PAGE, .cookie = COOKIE(0) };
	require(!mprotect(item, PAGE, PROT_READ));
	ck_assert_int_eq(call_batch(queue.fd, PINDOWN_IOC_WATCH, item, 1), -EFAULT);
	ck_assert_int_eq(unwatch(&queue, 0), -ENOENT);
}
END_TEST

START_TEST(unknown_cookies_do_not_stop_a_batch)
{
	uint64_t cookies[] = { 0, COOKIE(0) + (1ULL << 32), COOKIE(2), UINT64_MAX, COOKIE(1) };
	struct queue queue = queue_open(8, 8);

	watch_pages(&queue, map_pages(2), 2);
	ck_assert_int_eq(call_batch(queue.fd, batch_commands[_i], cookies, ARRAY_SIZE(cookies)),
			 -ENOENT);
	ck_assert(is_armed(&queue, 0) && !is_armed(&queue, 1));
}
END_TEST

START_TEST(a_bad_read_never_loses_an_event_silently)
{
	struct queue queue = queue_open(8, 8);
	char *buffer = map_pages(2);

	watch_pages(&queue, buffer, 2);
	require(!fire(&queue, 0) && !fire(&queue, 1));
	require_errno(read(queue.fd, buffer, 7), EINVAL);
	require_errno(read(queue.fd, buffer, 12), EINVAL);
	ck_assert_int_eq(next_event(&queue), COOKIE(0));

	require(!mprotect(buffer, PAGE, PROT_READ));
	require_errno(read(queue.fd, buffer, 8), EFAULT);
	ck_assert_int_eq(next_event(&queue), -EOVERFLOW);
}
END_TEST

START_TEST(the_marks_cannot_be_written_or_outgrown)
{
	int fd = open(PINDOWN_DEVICE, O_RDWR), zero = open("/dev/zero", O_RDONLY);
	void *shared;

	require(!create(fd, 8, 8));
	shared = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0);
	require(shared != MAP_FAILED);
	require_errno(write(fd, shared, 8), EINVAL);
	require_errno(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), EACCES);
	require_errno(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0), EINVAL);
	require_errno(mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, fd, 0), EINVAL);
	require_errno(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, PAGE), EINVAL);
	require_errno(mprotect(shared, PAGE, PROT_READ | PROT_WRITE), EACCES);
	require_errno(mremap(shared, PAGE, 2 * PAGE, MREMAP_MAYMOVE), EFAULT);
	require_errno(madvise(shared, PAGE, MADV_DOFORK), EINVAL);
	require_errno(read(zero, shared, 8), EFAULT);
}
END_TEST

START_TEST(a_child_can_use_nothing_of_its_parent)
{
	struct queue queue = queue_open(8, 8);
	char *pages = map_pages(2);
	pid_t child;

	watch_pages(&queue, pages, 2);
	require(!fire(&queue, 1));
	child = fork();
	if (!child) {
		require_errno(msync((void *)queue.shared, PAGE, MS_ASYNC), ENOMEM);
		require_errno(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, queue.fd, 0), EPERM);
		require(next_event(&queue) == -EPERM);
		for (unsigned int number = 0; number <= _IOC_NR(PINDOWN_IOC_END); number++)
			require(call(queue.fd, _IO(PINDOWN_IOC_TYPE, number), pages) == -EPERM);

		queue = queue_open(8, 8);
		require(!watch(&queue, 0, pages, PAGE) && !munmap(pages, PAGE));
		require(next_event(&queue) == COOKIE(0));
		_exit(0);
	}
	expect_clean_exit(child);
	ck_assert(is_armed(&queue, 0));
	ck_assert_int_eq(next_event(&queue), COOKIE(1));
}
END_TEST

void add_argument_tests(TCase *tests)
{
	tcase_add_test(tests, info_gives_the_limits);
	tcase_add_test(tests, structs_can_grow_but_not_shrink);
	tcase_add_test(tests, a_queue_is_created_first_and_once);
	tcase_add_loop_test(tests, bad_batches_are_refused, 0, ARRAY_SIZE(batch_commands));
	tcase_add_test(tests, each_watch_of_a_batch_gets_its_own_status);
	tcase_add_test(tests, a_watch_that_cannot_be_reported_is_not_kept);
	tcase_add_loop_test(tests, unknown_cookies_do_not_stop_a_batch, 1,
			    ARRAY_SIZE(batch_commands));
	tcase_add_test(tests, a_bad_read_never_loses_an_event_silently);
	tcase_add_test(tests, the_marks_cannot_be_written_or_outgrown);
	tcase_add_test(tests, a_child_can_use_nothing_of_its_parent);
}
