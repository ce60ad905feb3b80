/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The queue, the counter and the marks. */
#include <pthread.h>
#include <sys/epoll.h>

#include "device.h"

START_TEST(a_watch_fires_once_and_keeps_its_slot)
{
	struct queue queue = queue_open(8, 8);
	char *page = map_pages(1);

	require(!watch(&queue, 3, page, PAGE));
	ck_assert(is_armed(&queue, 3) && !is_readable(queue.fd));
	ck_assert_int_eq(next_event(&queue), -EAGAIN);

	require(!fire(&queue, 3) && !fire(&queue, 3) && !madvise(page, PAGE, MADV_DONTNEED));
	ck_assert(!is_armed(&queue, 3) && is_readable(queue.fd));
	ck_assert_uint_eq(queue.shared->counter, 1);
	ck_assert_int_eq(next_event(&queue), COOKIE(3));
	ck_assert_int_eq(next_event(&queue), -EAGAIN);
	ck_assert(!is_readable(queue.fd));

	ck_assert_int_eq(watch(&queue, 3, page, PAGE), -EEXIST);
	require(!unwatch(&queue, 3) && !watch(&queue, 3, page, PAGE));
	ck_assert(is_armed(&queue, 3));
}
END_TEST

static const uint32_t depths[] = { 1, 8, 1000 };

START_TEST(a_full_queue_has_not_overflowed)
{
	uint32_t depth = depths[_i];
	struct queue queue = queue_open(depth, depth);
	uint64_t *cookies = (void *)map_pages(2);
	char *pages = map_pages(depth);

	for (int round = 0; round < 2; round++) {
		watch_pages(&queue, pages, depth);
		for (uint32_t i = 0; i < depth; i++)
			require(!madvise(pages + i * PAGE, PAGE, MADV_DONTNEED));
		ck_assert_int_eq(read(queue.fd, cookies, 2 * PAGE), depth * sizeof(*cookies));
		for (uint32_t i = 0; i < depth; i++)
			require(cookies[i] == COOKIE(i));
		unwatch_pages(&queue, depth);
	}
	ck_assert_int_eq(next_event(&queue), -EAGAIN);
}
END_TEST

START_TEST(one_more_overflows_for_good_while_the_marks_stay_right)
{
	uint32_t depth = depths[_i], spared = depth + 1;
	struct queue queue = queue_open(depth, spared + 1);
	char *pages = map_pages(spared + 1);

	watch_pages(&queue, pages, spared + 1);
	require(!munmap(pages, spared * PAGE));
	ck_assert_int_eq(next_event(&queue), -EOVERFLOW);
	ck_assert_uint_eq(queue.shared->counter, depth + 1);
	for (uint32_t i = 0; i <= spared; i++)
		require(is_armed(&queue, i) == (i == spared));

	unwatch_pages(&queue, spared);
	ck_assert_int_eq(next_event(&queue), -EOVERFLOW);
	ck_assert(is_readable(queue.fd));
	require(!munmap(pages + spared * PAGE, PAGE));
	ck_assert(!is_armed(&queue, spared));
}
END_TEST

START_TEST(unrelated_changes_take_no_room)
{
	struct queue queue = queue_open(1, 1);
	char *pages = map_pages(3);

	require(!watch(&queue, 0, pages + PAGE, PAGE));
	require(!munmap(pages, PAGE) && !munmap(pages + 2 * PAGE, PAGE));
	for (int i = 0; i < 1000; i++)
		require(!munmap(map_pages(1), PAGE));
	ck_assert(is_armed(&queue, 0));
	ck_assert_uint_eq(queue.shared->counter, 0);
}
END_TEST

START_TEST(unwatching_clears_the_mark_and_drops_the_event)
{
	struct queue queue = queue_open(1, 3);
	char *pages = map_pages(3);

	watch_pages(&queue, pages, 3);
	require(!unwatch(&queue, 0) && !fire(&queue, 1) && !unwatch(&queue, 1));
	ck_assert(!is_armed(&queue, 0) && !is_readable(queue.fd));
	ck_assert_int_eq(unwatch(&queue, 0), -ENOENT);
	require(!munmap(pages, 3 * PAGE));
	ck_assert_int_eq(next_event(&queue), COOKIE(2));
	ck_assert_int_eq(next_event(&queue), -EAGAIN);
}
END_TEST

START_TEST(each_open_has_its_own_queue)
{
	struct queue shallow = queue_open(1, 2), deep = queue_open(2, 2);
	char *pages = map_pages(2);

	watch_pages(&shallow, pages, 2);
	watch_pages(&deep, pages, 2);
	require(!fire(&shallow, 0));
	ck_assert(is_armed(&deep, 0));
	require(!munmap(pages, 2 * PAGE));
	ck_assert_int_eq(next_event(&shallow), -EOVERFLOW);
	ck_assert_int_eq(next_event(&deep), COOKIE(0));
	ck_assert_int_eq(next_event(&deep), COOKIE(1));
}
END_TEST

START_TEST(a_mark_that_was_read_before_its_first_watch_shows_it)
{
	struct queue queue = queue_open(1, MOST);

	ck_assert(!is_armed(&queue, MOST - 1));
	require(!watch(&queue, MOST - 1, map_pages(1), PAGE));
	ck_assert(is_armed(&queue, MOST - 1));
}
END_TEST

static int epoll_set_of(int fd)
{
	int set = epoll_create1(0);

	require(!epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }));
	return set;
}

static void *unmap_soon(void *page)
{
	usleep(100000);
	require(!munmap(page, PAGE));
	return NULL;
}

START_TEST(an_event_wakes_a_sleeper)
{
	struct queue queue = queue_open(1, 1);
	int set = epoll_set_of(queue.fd);
	struct epoll_event event;
	pthread_t thread;

	for (int round = 0; round < 2; round++) {
		char *page = map_pages(1);

		require(!watch(&queue, 0, page, PAGE));
		require(!pthread_create(&thread, NULL, unmap_soon, page));
		ck_assert_int_eq(epoll_wait(set, &event, 1, 60000), 1);
		ck_assert_int_eq(next_event(&queue), COOKIE(0));
		require(!pthread_join(thread, NULL) && !unwatch(&queue, 0));
		ck_assert_int_eq(epoll_wait(set, &event, 1, 0), 0);
	}
}
END_TEST

START_TEST(an_ended_queue_is_silent_and_its_marks_read_zero)
{
	enum { WATCHES = 2000 };
	struct queue queue = queue_open(1, 4 * WATCHES), other;
	char *pages = map_pages(WATCHES);
	int set = epoll_set_of(queue.fd);

	/* The kernel keeps freed pages for the processor that freed them. */
	stay_on_this_cpu();
	watch_pages(&queue, pages, WATCHES);
	require(!fire(&queue, 0) && !fire(&queue, 1));
	ck_assert(is_armed(&queue, 2) && is_armed(&queue, WATCHES - 1) && is_readable(set));

	require(!call(queue.fd, PINDOWN_IOC_END, NULL) && !call(queue.fd, PINDOWN_IOC_END, NULL));
	ck_assert_int_eq(watch(&queue, 0, pages, PAGE), -ESHUTDOWN);
	ck_assert_int_eq(fire(&queue, 2), -ENOENT);
	ck_assert_int_eq(next_event(&queue), -EAGAIN);
	require(!close(queue.fd) && !munmap(pages, WATCHES * PAGE));
	ck_assert(!is_readable(set));

	/* Puts the freed pages of marks to another use, which a stale mapping would show. */
	other = queue_open(1, MOST);
	pages = map_pages(1);
	for (uint32_t i = 0; i < 256; i++)
		require(!watch(&other, i * PAGE, pages, PAGE));
	for (uint32_t slot = 0; slot < 4 * WATCHES; slot++)
		require(!queue.shared->marks[slot]);
	ck_assert_uint_eq(queue.shared->counter, 2);
}
END_TEST

void add_event_tests(TCase *tests)
{
	tcase_add_test(tests, a_watch_fires_once_and_keeps_its_slot);
	tcase_add_loop_test(tests, a_full_queue_has_not_overflowed, 0, ARRAY_SIZE(depths));
	tcase_add_loop_test(tests, one_more_overflows_for_good_while_the_marks_stay_right, 0,
			    ARRAY_SIZE(depths));
	tcase_add_test(tests, unrelated_changes_take_no_room);
	tcase_add_test(tests, unwatching_clears_the_mark_and_drops_the_event);
	tcase_add_test(tests, each_open_has_its_own_queue);
	tcase_add_test(tests, a_mark_that_was_read_before_its_first_watch_shows_it);
	tcase_add_test(tests, an_event_wakes_a_sleeper);
	tcase_add_test(tests, an_ended_queue_is_silent_and_its_marks_read_zero);
}
