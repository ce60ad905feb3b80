/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The executable's data and the main stack are checked as any other memory is. */
#include <sys/syscall.h>
#include <unistd.h>

#include "suite.h"
#include "late_reader.h"

/* Enough for whole pages of any size. */
#define ROOM (256 * KIB)

static char initialised[ROOM] = { 1 }, zeroed[ROOM];
static char *buffer;
static size_t length;

/* Linux 6.1 lets neither userfaultfd nor io_uring have a private mapping of a file. */
static void open_and_warm(void)
{
	void *handle;
	int err;

	open_cache(REAL_PINS);
	err = pin_create(pins, buffer, length, 0, &handle);
	if (err == -EOPNOTSUPP)
		skip_test("io_uring cannot pin this memory");
	expect_ok(err);
	pin_destroy(pins, handle);
	use(buffer, length);
	if (buffer == round_up(initialised, page) && stats().uncached_unwatchable)
		skip_test("userfaultfd cannot watch this memory");
	warm(buffer, length);
}

static void *discard(void *addr)
{
	expect_sys(madvise(addr, page, MADV_DONTNEED));
	return NULL;
}

static void *map_over(void *addr)
{
	replace(addr, page);
	return NULL;
}

static void *move_onto(void *addr)
{
	expect(mremap(map_buffer(page), page, page, MREMAP_MAYMOVE | MREMAP_FIXED, addr) == addr);
	return NULL;
}

static void *unmap_page(void *addr)
{
	unmap(addr, page);
	return NULL;
}

/* The reader is held up, so the other thread stays inside its call. */
static void unmap_under_way_is_seen(void)
{
	pthread_t thread;

	open_and_warm();
	reader_hold();
	thread = start_thread(unmap_page, buffer);
	await(syscall(SYS_mmap, buffer, page, READ_WRITE, PRIVATE_ANONYMOUS | MAP_FIXED_NOREPLACE,
		      -1, 0) == (long)buffer);
	expect(!use(buffer, length));
	reader_let_go();
	finish_thread(thread);
	close_cache();
}

static void change_is_seen(void *(*change)(void *addr))
{
	reader_make_drowsy();
	open_and_warm();
	for (size_t i = 0; i < rounds(20000) / 20 + 2; i++) {
		if (i % 2)
			change(buffer + length - page);
		else
			finish_thread(start_thread(change, buffer + length - page));
		expect(!use(buffer + length - page, page));
		expect(use(buffer + length - page, page));
	}
	close_cache();
}

static const struct {
	const char *name;
} places[] = { { ".data" }, { ".bss" }, { "the main stack" } };

static void choose_buffer(int place, char *stack)
{
	/* The first page of .bss may still be the file's. */
	char *rooms[] = { initialised, zeroed + page, stack };

	buffer = round_up(rooms[place], page);
	length = 2 * page;
	touch(buffer, length);
}

#define TEST_EACH_PLACE(name, where, call)   \
	TEST_ROWS(name, where, places)       \
	{                                    \
		char stack[ROOM];            \
                                             \
		choose_buffer(index, stack); \
		call;                        \
		buffer = NULL;               \
	}

TEST_EACH_PLACE(an_unmap_under_way_is_seen, UFFD | UNINSTRUMENTED, unmap_under_way_is_seen())
TEST_EACH_PLACE(a_discard_is_seen, UFFD | RERUN, change_is_seen(discard))
TEST_EACH_PLACE(mapping_over_it_is_seen, UFFD | RERUN, change_is_seen(map_over))
TEST_EACH_PLACE(moving_pages_onto_it_is_seen, UFFD | RERUN, change_is_seen(move_onto))
