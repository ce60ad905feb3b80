/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* What can be watched, what fires a watch, and what does not. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "device.h"

#define SIZE (3 * PAGE)
#define READ_WRITE (PROT_READ | PROT_WRITE)

static int file;

static char *private_memory(void)
{
	return memset(map_pages(3), 1, SIZE);
}

static char *untouched_memory(void)
{
	return map_pages(3);
}

static char *map_file(int flags)
{
	char *memory;

	file = memfd_create("watched", 0);
	require(!ftruncate(file, SIZE));
	memory = mmap(NULL, SIZE, READ_WRITE, flags | MAP_POPULATE, file, 0);
	require(memory != MAP_FAILED);
	return memory;
}

static char *shared_file(void)
{
	return map_file(MAP_SHARED);
}

static char *private_file(void)
{
	return map_file(MAP_PRIVATE);
}

static char *private_dev_zero(void)
{
	return mmap(NULL, SIZE, READ_WRITE, MAP_PRIVATE, open("/dev/zero", O_RDONLY), 0);
}

static char *zero_pages(void)
{
	char *memory = map_pages(3);

	require(!*(volatile char *)memory);
	return memory;
}

static char *attach_segment(void *address, int flags)
{
	int id = shmget(IPC_PRIVATE, SIZE, 0600);
	char *memory = shmat(id, address, flags);

	require(memory != MAP_FAILED && !shmctl(id, IPC_RMID, NULL));
	return memory;
}

static char *segment(void)
{
	return attach_segment(NULL, 0);
}

static char *heap_top(void)
{
	sbrk((intptr_t)(PAGE - (uintptr_t)sbrk(0) % PAGE));
	return sbrk(SIZE);
}

static void unmap_first(char *memory)
{
	require(!munmap(memory, PAGE));
}

static void unmap_last(char *memory)
{
	require(!munmap(memory + 2 * PAGE, PAGE));
}

static void map_over_middle(char *memory)
{
	require(mmap(memory + PAGE, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		     0) != MAP_FAILED);
}

static void move_away(char *memory)
{
	require(mremap(memory, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, map_pages(3)) !=
		MAP_FAILED);
}

static void move_onto(char *memory)
{
	require(mremap(map_pages(1), PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, memory) == memory);
}

static void discard(char *memory)
{
	require(!madvise(memory + PAGE, PAGE, MADV_DONTNEED));
}

static void write_first(char *memory)
{
	*(volatile char *)memory = 2;
}

static void lower_break(char *memory)
{
	require(!brk(memory + PAGE));
}

static void detach(char *memory)
{
	require(!shmdt(memory));
}

static void attach_over(char *memory)
{
	attach_segment(memory, SHM_REMAP);
}

static void truncate_file(char *memory __attribute__((unused)))
{
	require(!ftruncate(file, PAGE));
}

static void punch_from_child(char *memory __attribute__((unused)))
{
	pid_t child = fork();

	if (!child)
		_exit(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, PAGE, PAGE));
	expect_clean_exit(child);
}

static void protect(char *memory)
{
	require(!mprotect(memory, SIZE, PROT_READ) && !mprotect(memory, SIZE, READ_WRITE));
	write_first(memory);
}

static void run_child(char *memory)
{
	pid_t child = fork();

	if (!child)
		_exit(munmap(memory, SIZE));
	expect_clean_exit(child);
}

static void clear_soft_dirty(char *memory)
{
	/* Giving up root had made this process's files in /proc root's. */
	require(!prctl(PR_SET_DUMPABLE, 1));
	write_file("/proc/self/clear_refs", "4");
	write_first(memory);
}

static void will_need(char *memory)
{
	require(!madvise(memory, SIZE, MADV_WILLNEED));
}

static const struct scenario {
	char *(*map)(void);
	void (*change)(char *memory);
	bool fires;
} scenarios[] = {
	{ private_memory, unmap_first, true },	   { private_memory, unmap_last, true },
	{ private_memory, map_over_middle, true }, { private_memory, move_away, true },
	{ private_memory, move_onto, true },	   { private_memory, discard, true },
	{ private_memory, attach_over, true },	   { untouched_memory, unmap_last, true },
	{ private_dev_zero, discard, true },	   { zero_pages, write_first, true },
	{ heap_top, lower_break, true },	   { segment, detach, true },
	{ shared_file, truncate_file, true },	   { shared_file, punch_from_child, true },
	{ private_file, truncate_file, true },	   { private_memory, protect, false },
	{ private_memory, run_child, false },	   { private_memory, clear_soft_dirty, false },
	{ private_memory, will_need, false },	   { untouched_memory, write_first, false },
	{ shared_file, write_first, false },
};

START_TEST(only_a_change_of_pages_fires)
{
	const struct scenario *scenario = &scenarios[_i];
	struct queue queue = queue_open(1, 1);
	char *memory = scenario->map();

	require(!watch(&queue, 0, memory, SIZE) && is_armed(&queue, 0));
	scenario->change(memory);
	ck_assert_int_eq(is_armed(&queue, 0), !scenario->fires);
	ck_assert_int_eq(next_event(&queue), scenario->fires ? (int64_t)COOKIE(0) : -EAGAIN);
}
END_TEST

START_TEST(every_page_must_be_ordinary_memory)
{
	struct queue queue = queue_open(1, 1);
	char *memory = map_pages(3), *odd = memory + _i * PAGE;

	require(!mprotect(odd, PAGE, PROT_NONE));
	ck_assert_int_eq(watch(&queue, 0, memory, SIZE), -ENODEV);
	require(mmap(odd, PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, queue.fd, 0) == odd);
	ck_assert_int_eq(watch(&queue, 0, memory, SIZE), -ENODEV);
	require(!munmap(odd, PAGE));
	ck_assert_int_eq(watch(&queue, 0, memory, SIZE), -EFAULT);
	ck_assert(!is_armed(&queue, 0) && !queue.shared->counter);

	require(mmap(odd, PAGE, PROT_READ, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == odd);
	ck_assert_int_eq(watch(&queue, 0, memory, SIZE), 0);
}
END_TEST

START_TEST(memory_that_the_kernel_lends_is_refused)
{
	int ring = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 });
	void *entries = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
	struct queue queue = queue_open(1, 1);

	require(entries != MAP_FAILED);
	ck_assert_int_eq(watch(&queue, 0, entries, PAGE), -ENODEV);
}
END_TEST

START_TEST(a_hugetlb_range_is_widened)
{
	char *huge = mmap(NULL, 3 * HUGE_PAGE, READ_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_POPULATE, -1, 0);
	uint64_t start = (uintptr_t)huge;
	struct pindown_ioc_watch items[] = {
		{ start + PAGE, PAGE, .cookie = COOKIE(0) },
		{ start + 2 * HUGE_PAGE - PAGE, 2 * PAGE, .cookie = COOKIE(1) },
	};
	struct queue queue = queue_open(2, 2);

	require(huge != MAP_FAILED && !call_batch(queue.fd, PINDOWN_IOC_WATCH, items, 2));
	ck_assert(items[0].start == start && items[0].length == HUGE_PAGE);
	ck_assert(items[1].start == start + HUGE_PAGE && items[1].length == 2 * HUGE_PAGE);
	require(!munmap(huge + 2 * HUGE_PAGE, HUGE_PAGE));
	ck_assert(is_armed(&queue, 0) && !is_armed(&queue, 1));
	require(!madvise(huge, HUGE_PAGE, MADV_DONTNEED));
	ck_assert(!is_armed(&queue, 0));
}
END_TEST

void add_change_tests(TCase *tests)
{
	tcase_add_loop_test(tests, only_a_change_of_pages_fires, 0, ARRAY_SIZE(scenarios));
	tcase_add_loop_test(tests, every_page_must_be_ordinary_memory, 0, 3);
	tcase_add_test(tests, memory_that_the_kernel_lends_is_refused);
	tcase_add_test(tests, a_hugetlb_range_is_widened);
}
