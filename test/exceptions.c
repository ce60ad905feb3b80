/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The exceptions that docs/guarantees.md lists. Each test shows one under the monitors that have
 * it, its absence under the others, and that its remedy works.
 */

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "os/page.h"
#include "suite.h"

#define COLLAPSE 25 /* MADV_COLLAPSE, Linux 6.1 */

/* Other userfaultfds */

static int open_other_userfaultfd(void)
{
	int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);

	if (fd < 0)
		skip_test("userfaultfd is denied");
	expect_sys(ioctl(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	return fd;
}

TEST(other_userfaultfd_is_refused_until_the_last_close, WATCHING | UNINSTRUMENTED)
{
	int other = open_other_userfaultfd();
	char *buffer = map_buffer(page);
	struct uffdio_register request = { .range = { (uintptr_t)buffer, page },
					   .mode = UFFDIO_REGISTER_MODE_MISSING };

	open_cache(COUNTED_PINS);
	warm(buffer, page);
	expect_eq(ioctl(other, UFFDIO_REGISTER, &request) ? errno : 0,
		  monitor_is(PINDOWN_MONITOR_UFFD) ? EBUSY : 0);
	close_cache();
	expect_sys(ioctl(other, UFFDIO_REGISTER, &request));
}

/* The fence cannot tell whose registration it finds. */
TEST(mapping_that_another_userfaultfd_takes_over_needs_invalidating, WATCHING | UNINSTRUMENTED)
{
	int other = open_other_userfaultfd();
	char *buffer = map_buffer(page);
	struct uffdio_register request = { .range = { (uintptr_t)buffer, page },
					   .mode = UFFDIO_REGISTER_MODE_WP };
	const struct pindown_region *region;
	bool unwatched;

	open_cache(REAL_PINS);
	warm(buffer, page);
	unwatched = !ioctl(other, UFFDIO_UNREGISTER, &request.range) &&
		    monitor_is(PINDOWN_MONITOR_UFFD);
	if (unwatched)
		expect_sys(ioctl(other, UFFDIO_REGISTER, &request));
	expect_sys(madvise(buffer, page, MADV_DONTNEED));
	region = acquire(buffer, page);
	expect_eq(pin_is_stale(pins, region->handle, buffer, page), unwatched);
	release(region);

	expect_sys(close(other));
	pindown_invalidate(cache, buffer, page);
	expect(!use(buffer, page));
	expect_watched(buffer);
}

/* Mappings that do not merge */

TEST(mremap_across_a_replaced_page_fails_under_uffd_alone, ALL_MONITORS)
{
	char *buffer = map_buffer(8 * page);
	bool failed;

	open_cache(COUNTED_PINS);
	warm(buffer, 8 * page);
	replace(buffer + 4 * page, page);
	announce(buffer, 8 * page);
	failed = mremap(buffer, 8 * page, 16 * page, MREMAP_MAYMOVE) == MAP_FAILED;
	expect_eq(failed ? errno : 0, monitor_is(PINDOWN_MONITOR_UFFD) ? EFAULT : 0);
}

/* Stopping the process */

#define STOPS 20
#define STOPS_TO_FIND_A_HANG 2000

/* Shared with the child. */
static struct {
	_Atomic pid_t thread;
	_Atomic size_t unmaps;
} * worker;

static void *unmap_for_ever(void *buffer)
{
	for (worker->thread = gettid();; worker->unmaps++) {
		warm(buffer, page);
		replace(buffer, page);
	}
	return NULL;
}

/* The main thread stays free to take the signal, and so to stop the reader. */
static void run_worker(void)
{
	expect_sys(prctl(PR_SET_PDEATHSIG, SIGKILL));
	open_cache(COUNTED_PINS);
	finish_thread(start_thread(unmap_for_ever, map_buffer(page)));
}

static bool worker_is_blocked(void)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/status", worker->thread);
	return read_number(path, "State:\tD") >= 0;
}

struct stopper {
	void (*set)(pid_t child, bool stop);
	bool (*has_stopped)(pid_t child);
};

/* False if the stop hangs. Either way the child must then go on. */
static bool stop_and_resume(const struct stopper *stopper, pid_t child)
{
	const int patience = monitor_is(PINDOWN_MONITOR_UFFD) ? 200 : 60000;
	int blocked = 0;
	size_t before;

	stopper->set(child, true);
	await(stopper->has_stopped(child) || (blocked += worker_is_blocked()) > patience);
	before = worker->unmaps;
	stopper->set(child, false);
	await(worker->unmaps > before + 1);
	return blocked <= patience;
}

static void stop_an_unmapping_child(const struct stopper *stopper)
{
	int stops = 0;
	pid_t child;

	worker = mmap(NULL, page, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	expect(worker != MAP_FAILED);
	child = start_child(run_worker);
	await(worker->unmaps);
	if (monitor_is(PINDOWN_MONITOR_UFFD))
		while (stop_and_resume(stopper, child))
			expect_le(++stops, STOPS_TO_FIND_A_HANG);
	else
		while (stops++ < STOPS)
			expect(stop_and_resume(stopper, child));
	expect_sys(kill(child, SIGKILL));
	expect_eq(WTERMSIG(wait_for(child)), SIGKILL);
}

static void send_stop(pid_t child, bool stop)
{
	expect_sys(kill(child, stop ? SIGSTOP : SIGCONT));
}

static bool has_reported_stop(pid_t child)
{
	return waitpid(child, NULL, WUNTRACED | WNOHANG) == child;
}

TEST(sigstop_hangs_under_uffd_alone_and_sigcont_undoes_it, CACHING | UNINSTRUMENTED)
{
	stop_an_unmapping_child(&(struct stopper){ send_stop, has_reported_stop });
}

#define CGROUP "/sys/fs/cgroup/idle/cgroup."

static void write_number(const char *path, int number)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	expect_sys(dprintf(fd, "%d", number));
	close(fd);
}

static void freeze(pid_t child, bool stop)
{
	write_number(CGROUP "procs", child);
	write_number(CGROUP "freeze", stop);
}

static bool is_frozen(pid_t child)
{
	(void)child;
	return read_number(CGROUP "events", "frozen") == 1;
}

TEST(freeze_hangs_under_uffd_alone_and_a_thaw_undoes_it, WATCHING | IN_GUEST)
{
	stop_an_unmapping_child(&(struct stopper){ freeze, is_frozen });
}

/* The library's threads */

static void enter_user_namespace(void)
{
	if (unshare(CLONE_NEWUSER))
		skip_test("user namespaces are denied");
}

static void unshare_beside_a_thread(void)
{
	in_child(enter_user_namespace);
	open_cache(COUNTED_PINS);
	expect(unshare(CLONE_NEWUSER) && errno == EINVAL);
	in_child(enter_user_namespace);
	close_cache();
	await(!unshare(CLONE_NEWUSER)); /* a joined thread takes a moment to leave the process */
}

TEST(reader_thread_bars_a_user_namespace_until_the_close, UFFD | UNINSTRUMENTED)
{
	unshare_beside_a_thread();
}

TEST(drain_thread_bars_a_user_namespace_until_the_close, KERNEL | ANNOUNCED | UNINSTRUMENTED)
{
	options.drain = PINDOWN_DRAIN_THREAD;
	unshare_beside_a_thread();
}

TEST(cache_without_a_thread_allows_a_user_namespace, KERNEL | ANNOUNCED | NONE | UNINSTRUMENTED)
{
	in_child(enter_user_namespace);
	open_cache(COUNTED_PINS);
	warm(map_buffer(page), page);
	expect_sys(unshare(CLONE_NEWUSER));
}

TEST(reader_thread_bars_a_mount_namespace_until_clone_fs, UFFD | IN_GUEST)
{
	int namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);

	open_cache(COUNTED_PINS);
	expect(setns(namespace, CLONE_NEWNS) && errno == EINVAL);
	expect_sys(unshare(CLONE_FS));
	expect_sys(setns(namespace, CLONE_NEWNS));
}

/* The pins of idle regions */

/* The operation gives 0 or an errno. It is retried, since io_uring may unpin late. */
static void expect_refused_until_flush(int (*operation)(char *, size_t), char *buffer,
				       size_t length, int error)
{
	open_cache(REAL_PINS);
	warm(buffer, page);
	if (caching()) {
		expect_eq(operation(buffer, length), error);
		expect_ok(pindown_flush(cache));
	}
	await(!operation(buffer, length));
	use(buffer, page);
}

/* With no node named, every page counts as misplaced: this moves them on a machine of one node. */
static int move_to_local_node(char *buffer, size_t length)
{
	const unsigned int flags = MPOL_MF_MOVE | MPOL_MF_STRICT;

	return syscall(SYS_mbind, buffer, length, MPOL_LOCAL, NULL, 0, flags) ? errno : 0;
}

TEST(idle_pin_blocks_mbind_until_a_flush, ALL_MONITORS | UNINSTRUMENTED)
{
	if (move_to_local_node(map_untouched(page), page))
		skip_test("mbind is missing or denied");
	expect_refused_until_flush(move_to_local_node, map_buffer(page), page, EIO);
}

static int collapse(char *buffer, size_t length)
{
	expect_sys(madvise(buffer, length, MADV_HUGEPAGE));
	return madvise(buffer, length, COLLAPSE) ? errno : 0;
}

TEST(idle_pin_blocks_collapse_until_a_flush, ALL_MONITORS | UNINSTRUMENTED)
{
	size_t huge = page_size_transparent();
	char *buffer;

	if (!huge || madvise(NULL, 0, COLLAPSE))
		skip_test("there is no MADV_COLLAPSE");
	buffer = reserve(huge, huge);
	expect_sys(mprotect(buffer, huge, READ_WRITE));
	expect_sys(madvise(buffer, huge, MADV_NOHUGEPAGE));
	touch(buffer, huge);
	expect_refused_until_flush(collapse, buffer, huge, EAGAIN);
}

/* ibv_fork_init() */

static int (*dontfork_range)(void *addr, size_t length), (*dofork_range)(void *addr, size_t length);

static int hide_from_children(struct pindown_region *region)
{
	return dontfork_range(region->addr, region->length);
}

static void show_to_children(struct pindown_region *region)
{
	expect_ok(dofork_range(region->addr, region->length));
}

/* Makes the calls that ibv_reg_mr() and ibv_dereg_mr() make, which need no device. */
static void open_cache_after_fork_init(void)
{
	void *verbs = dlopen("libibverbs.so.1", RTLD_NOW);
	int (*fork_init)(void);

	if (!verbs)
		skip_test("libibverbs is missing");
	fork_init = dlsym(verbs, "ibv_fork_init");
	dontfork_range = dlsym(verbs, "ibv_dontfork_range");
	dofork_range = dlsym(verbs, "ibv_dofork_range");
	expect_sys(setenv("RDMAV_USE_MADVISE", "1", 1));
	expect_ok(fork_init());
	open_cache(COUNTED_PINS);
	pins->before_reg = hide_from_children;
	pins->before_dereg = show_to_children;
}

static bool child_has(char *addr)
{
	pid_t child = fork();

	if (!child)
		_exit(msync(addr, page, MS_ASYNC) ? EXIT_FAILURE : EXIT_SUCCESS);
	return !wait_for(child);
}

TEST(fork_init_hides_idle_regions_from_children_until_a_flush, ALL_MONITORS | UNINSTRUMENTED)
{
	char *buffer = map_buffer(page);

	open_cache_after_fork_init();
	warm(buffer, page);
	expect_eq(child_has(buffer), !caching());
	expect_ok(pindown_flush(cache));
	expect(child_has(buffer));
}

TEST(fork_init_hides_a_moved_buffer_until_madv_dofork, ALL_MONITORS | UNINSTRUMENTED)
{
	char *buffer = map_buffer(page), *moved = reserve(page, page);

	open_cache_after_fork_init();
	warm(buffer, page);
	announce(buffer, page);
	expect(mremap(buffer, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, moved) == moved);
	expect_ok(pindown_flush(cache));
	expect_eq(child_has(moved), !caching());
	expect_sys(madvise(moved, page, MADV_DOFORK));
	expect(child_has(moved));
}
