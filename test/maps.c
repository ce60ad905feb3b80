/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The probe that finds mappings before Linux 6.11, against the text of /proc/self/maps. */

#include <fcntl.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "os/compat.h"
#include "os/maps.h"
#include "os/maps_probe.h"
#include "os/program.h"
#include "suite.h"

#define SYS_MSEAL 462 /* Linux 6.10 */

static size_t hint;

static bool probe(const void *addr, struct range *range)
{
	return maps_probe_anonymous((uintptr_t)addr, &hint, range);
}

static void expect_found(const char *addr, const char *start, size_t length)
{
	struct range range;

	expect(probe(addr, &range));
	expect_eq(range.start, start);
	expect_eq(range_length(range), length);
}

static void expect_declined(const void *addr)
{
	expect(!probe(addr, &(struct range){ 0 }));
}

static char *map_over(char *addr, size_t length, int protection, int flags, int fd)
{
	expect(mmap(addr, length, protection, flags | MAP_FIXED, fd, 0) == addr);
	return addr;
}

/* Its pages are written, so that they are anonymous even where the mapping is not. */
static char *map_file(size_t length, int flags)
{
	int fd = memfd_create("file", MFD_CLOEXEC);
	char *addr;

	expect_sys(ftruncate(fd, (off_t)length));
	addr = map_over(reserve(length, page), length, READ_WRITE, flags, fd);
	touch(addr, length);
	close(fd);
	return addr;
}

static void need_probe(void)
{
	struct rlimit data;

	expect_sys(getrlimit(RLIMIT_DATA, &data));
	if (data.rlim_cur != RLIM_INFINITY || !kernel_is_at_least(5, 16))
		skip_test("the probe may be off: RLIMIT_DATA is set, or Linux is older than 5.16");
}

TEST(bounds_are_exact_from_every_page, ONCE | UNINSTRUMENTED)
{
	char *large = map_untouched(GIB + 3 * page);

	need_probe();
	for (size_t pages = 1; pages <= 18; pages++) {
		char *buffer = map_buffer(pages * page);

		for (size_t i = 0; i < pages; i++)
			expect_found(buffer + i * page + i, buffer, pages * page);
	}
	*large = 1;
	expect_found(large + GIB / 3, large, GIB + 3 * page);
}

struct snapshot {
	struct maps_entry entries[512];
	size_t count;
};

static bool add_entry(const struct maps_entry *entry, void *context)
{
	struct snapshot *snapshot = context;

	expect(snapshot->count < ARRAY_SIZE(snapshot->entries));
	snapshot->entries[snapshot->count++] = *entry;
	return false;
}

static void take_snapshot(struct snapshot *snapshot)
{
	snapshot->count = 0;
	expect_ok(maps_text_read_smaps(add_entry, snapshot));
}

/* Gives how many of them the probe must find. Kinds that this kernel lacks are left out. */
static size_t map_many_kinds(void)
{
	const int protections[] = { PROT_NONE, PROT_READ, PROT_WRITE, PROT_READ | PROT_EXEC };
	const size_t length = 3 * page;
	int zero = open("/dev/zero", O_RDWR | O_CLOEXEC), self = open("/proc/self/exe", O_RDONLY);
	char *locked = map_buffer(length), *holed = map_buffer(length), *sealed = map_buffer(page);

	for (size_t i = 0; i < ARRAY_SIZE(protections); i++) {
		expect_sys(mprotect(map_buffer(length), length, protections[i]));
		expect_sys(mprotect(map_file(length, MAP_PRIVATE), length, protections[i]));
		expect_sys(mprotect(map_file(length, MAP_SHARED), length, protections[i]));
	}
	touch(map_over(reserve(length, page), length, READ_WRITE, MAP_PRIVATE, zero), length);
	touch(map_over(reserve(length, page), length, READ_WRITE, MAP_SHARED, zero), length);
	map_over(reserve(page, page), page, PROT_READ, MAP_PRIVATE | MAP_POPULATE, self);
	touch(attach_segment(NULL, length, 0), length);
	(void)!mmap(NULL, 4 * MIB, READ_WRITE, PRIVATE_ANONYMOUS | MAP_HUGETLB | MAP_POPULATE, -1,
		    0);
	syscall(SYS_MSEAL, sealed, page, 0);

	expect_sys(mlock(locked, length));
	expect_found(locked, locked, length);
	expect_sys(madvise(map_buffer(length) + page, page, MADV_DONTFORK));
	expect_sys(munmap(holed + page, page));
	expect_declined(holed + page);
	return 2 /* readable */ + 1 /* locked */ + 3 /* advised */ + 2 /* around the hole */;
}

static bool agrees(const struct maps_entry *entry, uintptr_t addr)
{
	struct range range;

	if (!probe((void *)addr, &range))
		return false;
	if (entry->has_file || !entry->accessible ||
	    (*entry->name && strcmp(entry->name, "[heap]") != 0))
		fail_test("%#lx (%s) was taken for anonymous memory", addr, entry->name);
	expect_eq(range.start, entry->range.start);
	expect_eq(range.end, entry->range.end);
	return true;
}

TEST(probe_agrees_with_the_text_and_changes_nothing, ONCE | UNINSTRUMENTED)
{
	static struct snapshot before, after;
	size_t expected, found = 0;

	need_probe();
	become_ordinary_user(64 * page);
	expected = map_many_kinds();
	take_snapshot(&before);
	for (const struct maps_entry *entry = before.entries; entry < before.entries + before.count;
	     entry++) {
		found += agrees(entry, entry->range.start);
		agrees(entry, entry->range.start + range_length(entry->range) / 2);
		agrees(entry, entry->range.end - 1);
	}
	expect_le(expected, found);
	expect_declined(NULL);
	expect_declined((void *)getauxval(AT_RANDOM));

	take_snapshot(&after);
	expect_eq(after.count, before.count);
	for (size_t i = 0; i < after.count; i++)
		expect(!memcmp(&after.entries[i].range, &before.entries[i].range,
			       sizeof(struct range)));
}

TEST(untouched_pages_stay_untouched, ONCE | UNINSTRUMENTED)
{
	char *buffer = map_untouched(3 * page);
	unsigned char resident;

	need_probe();
	expect_declined(buffer + page);
	*buffer = 1;
	expect_found(buffer + page, buffer, 3 * page);
	expect_sys(mincore(buffer + page, 1, &resident));
	expect(!(resident & 1));
}

/* Gives 2 * count mappings of a page each: the even ones anonymous, the odd ones of a file. */
static char *map_stripes(size_t count)
{
	char *stripes = map_buffer(2 * count * page);
	int fd = memfd_create("stripe", MFD_CLOEXEC);

	expect_sys(ftruncate(fd, (off_t)page));
	for (size_t i = 0; i < count; i++)
		*map_over(stripes + (2 * i + 1) * page, page, READ_WRITE, MAP_PRIVATE, fd) = 1;
	close(fd);
	return stripes;
}

TEST(mapping_is_found_among_many_files_with_any_hint, ONCE | UNINSTRUMENTED)
{
	const size_t count = 300;
	char *stripes = map_stripes(count);

	need_probe();
	for (size_t i = 0; i < count; i++) {
		hint = i * 7 % (2 * count);
		expect_found(stripes + 2 * i * page, stripes + 2 * i * page, page);
		hint = i * 11 % (2 * count);
		expect_declined(stripes + (2 * i + 1) * page);
	}
}

static void expect_declined_without(int call)
{
	pid_t child = fork();

	if (!child) {
		char *buffer = map_buffer(page);

		expect_found(buffer, buffer, page);
		deny_system_call(call, ENOMEM); /* which from mremap() would mean "one mapping" */
		expect_declined(buffer);
		_exit(EXIT_SUCCESS);
	}
	finish_child(child);
}

TEST(refused_call_or_data_limit_leaves_it_to_the_text, ONCE | UNINSTRUMENTED)
{
	const int calls[] = { SYS_mremap, SYS_pread64, SYS_madvise,
			      SYS_openat, SYS_lseek,   SYS_getdents64 };

	need_probe();
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		expect_declined_without(calls[i]);
	expect_sys(setrlimit(RLIMIT_DATA, &(struct rlimit){ GIB, RLIM_INFINITY }));
	expect_declined(map_buffer(page));
}

#define RACED_PAGES 16
#define SPLIT_PAGE 11

static atomic_bool is_done;

static void *split_and_merge(void *buffer)
{
	while (!is_done) {
		expect_sys(mprotect((char *)buffer + SPLIT_PAGE * page, page, PROT_READ));
		expect_sys(mprotect((char *)buffer + SPLIT_PAGE * page, page, READ_WRITE));
	}
	return NULL;
}

static void do_nothing(int signal)
{
	(void)signal;
}

/* Gives how often the probe found the mapping. The signals cut its listings short. */
static size_t probe_during_splits(char *buffer)
{
	pthread_t thread = start_thread(split_and_merge, buffer);
	size_t found = 0;
	struct range range;

	signal(SIGALRM, do_nothing);
	expect_sys(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 997 }, { 0, 997 } }, NULL));
	for (size_t i = 0; i < rounds(100000); i++) {
		if (!probe(buffer, &range))
			continue;
		found++;
		expect_eq(range.start, buffer);
		if (range_length(range) != SPLIT_PAGE * page &&
		    range_length(range) != (SPLIT_PAGE + 1) * page)
			expect_eq(range_length(range), RACED_PAGES * page);
	}
	is_done = true;
	finish_thread(thread);
	return found;
}

TEST(file_that_another_thread_splits_is_never_anonymous, ONCE | UNINSTRUMENTED)
{
	need_probe();
	expect_eq(probe_during_splits(map_file(RACED_PAGES * page, MAP_PRIVATE)), 0);
}

TEST(mapping_that_another_thread_splits_gets_real_bounds, ONCE | UNINSTRUMENTED)
{
	need_probe();
	expect(probe_during_splits(map_buffer(RACED_PAGES * page)));
}

TEST(miss_among_many_mappings_reads_no_text, UFFD | ANNOUNCED | UNINSTRUMENTED)
{
	const size_t count = 200;
	char *stripes = map_stripes(count), events[4096];
	char *last = stripes + 2 * (count - 1) * page;
	int watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	need_probe();
	deny_ioctl(MAPS_QUERY, ENOTTY);
	open_cache(REAL_PINS);
	expect_sys(inotify_add_watch(watcher, "/proc/self/maps", IN_ACCESS));
	warm(last, page); /* which shows the cache that the text is long */
	expect_sys(read(watcher, events, sizeof(events)));

	for (char *buffer = last - 20 * page; buffer < last; buffer += 2 * page) {
		warm(buffer, page);
		expect_watched(buffer);
	}
	expect(read(watcher, events, sizeof(events)) < 0 && errno == EAGAIN);

	use(last + page, page);
	expect_eq(use(last + page, page), monitor_is(PINDOWN_MONITOR_ANNOUNCED));
}
