/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* What an application may do around the cache without a hang or a crash. */

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

#include "suite.h"

#define THREADS 3

static atomic_bool stop;
static char *watched;

static void use_heap_block(size_t size)
{
	char *block = malloc(size);

	expect(block);
	use(block, size);
	announce(block, size);
	free(block);
}

static void *churn_heap(void *unused)
{
	for (size_t i = 0; i < rounds(3000); i++) {
		use_heap_block(i % 4 ? 40 * KIB : 200 * KIB);
		release(acquire(watched, page));
		malloc_trim(0);
	}
	return unused;
}

static void allocate_and_unmap(struct pindown_region *region)
{
	void *volatile block = malloc(region->length);

	free(block);
	malloc_trim(0);
	announce(watched, page);
	expect(mmap(watched, page, READ_WRITE, PRIVATE_ANONYMOUS | MAP_FIXED, -1, 0) == watched);
}

TEST(callbacks_allocate_and_unmap_while_threads_trim, ALL_MONITORS)
{
	pthread_t threads[THREADS];

	watched = map_buffer(page);
	options.queue_depth = options.queue_depth_max = 2;
	/* A sanitizer's allocator takes these pages away unannounced, or pins would be racing them.
	 */
	open_cache(instrumented() ? COUNTED_PINS : REAL_PINS);
	pins->after_reg = pins->before_dereg = allocate_and_unmap;
	/* Under a sanitizer this call is what starts glibc's allocator, which threads must not race
	 * for. */
	malloc_trim(0);
	for (size_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(churn_heap, NULL);
	churn_heap(NULL);
	for (size_t i = 0; i < THREADS; i++)
		finish_thread(threads[i]);
	pins->after_reg = pins->before_dereg = NULL;
	expect_eq(stats().hits + stats().misses, 2 * (THREADS + 1) * rounds(3000));
	warm(watched, page);
}

static pthread_mutex_t application_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool needs_lock;
static atomic_bool in_reg;

static int take_application_lock(struct pindown_region *region)
{
	(void)region;
	if (needs_lock) {
		in_reg = true;
		pthread_mutex_lock(&application_lock);
		pthread_mutex_unlock(&application_lock);
	}
	return 0;
}

static void *miss(void *buffer)
{
	needs_lock = true;
	expect(!use(buffer, page));
	return NULL;
}

TEST(reg_waits_for_a_lock_whose_holder_unmaps, ALL_MONITORS)
{
	char *buffer = map_buffer(2 * page);
	pthread_t thread;

	open_cache(REAL_PINS);
	pins->before_reg = take_application_lock;
	warm(buffer, page);
	pthread_mutex_lock(&application_lock);
	thread = start_thread(miss, buffer + page);
	await(in_reg);
	replace(buffer, page);
	expect(!use(buffer, page));
	expect_ok(pindown_flush(cache));
	pthread_mutex_unlock(&application_lock);
	finish_thread(thread);
}

static void *recurse(void *levels) /* NOLINT(misc-no-recursion) */
{
	char frame[32 * KIB];

	memset(frame, 0, sizeof(frame));
	warm(frame + 16 * KIB, 64);
	if (levels)
		recurse((void *)((uintptr_t)levels - 1));
	expect_eq(use(frame + 16 * KIB, 64), caching());
	return NULL;
}

TEST(stack_grows_below_a_cached_buffer, ALL_MONITORS)
{
	open_cache(REAL_PINS);
	recurse((void *)32);
	finish_thread(start_thread(recurse, (void *)32));
}

TEST(untouched_watched_pages_fault_as_usual, ALL_MONITORS)
{
	volatile char *buffer = map_untouched(4 * page);
	int zero = open("/dev/zero", O_RDONLY | O_CLOEXEC);

	/* Real pins would touch the pages. */
	open_cache(COUNTED_PINS);
	warm((char *)buffer, 3 * page);
	expect_eq(buffer[0], 0);
	buffer[page] = 1;
	expect_eq(read(zero, (char *)buffer + 2 * page, 2 * page), 2 * page);
	expect_eq(buffer[page], 1);
}

static _Atomic size_t signals;

static void count_signal(int number)
{
	(void)number;
	signals++;
}

/* ThreadSanitizer's run-time library defines it. */
extern void __tsan_acquire(void *addr) __attribute__((weak));

TEST(profiling_signal_loses_no_event, ALL_MONITORS)
{
	/* Without SA_RESTART, so that system calls fail with EINTR. */
	const struct sigaction action = { .sa_handler = count_signal };
	const struct itimerspec each_ms = { { 0, 1000000 }, { 0, 1000000 } };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF };
	char *buffer = map_buffer(2 * page);
	timer_t timer;

	if (__tsan_acquire)
		skip_test(
			"ThreadSanitizer can run a handler inside a lock of its own, and then hangs");
	sigaction(SIGPROF, &action, NULL);
	expect_eq(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
	expect_eq(timer_settime(timer, 0, &each_ms, NULL), 0);
	options.queue_depth = options.queue_depth_max = 1;
	while (signals < 100 + rounds(2000)) {
		open_cache(REAL_PINS);
		for (size_t i = 0; i < 20; i++) {
			warm(buffer, page);
			warm(buffer + page, page);
			replace(buffer, (1 + i % 2) * page);
			expect(!use(buffer, page));
		}
		close_cache();
	}
	timer_delete(timer);
}

TEST(library_takes_no_signal, ALL_MONITORS | UNINSTRUMENTED)
{
	struct sigaction before[NSIG], after;
	sigset_t usr1;
	int number;

	for (int i = 1; i < NSIG; i++)
		sigaction(i, NULL, &before[i]);
	options.drain = PINDOWN_DRAIN_THREAD;
	open_cache(REAL_PINS);
	warm(map_buffer(page), page);
	for (int i = 1; i < NSIG; i++)
		expect(sigaction(i, NULL, &after) || after.sa_handler == before[i].sa_handler);

	/* A thread of the library's that left this unblocked would take it, and die of it. */
	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &usr1, NULL);
	kill(getpid(), SIGUSR1);
	usleep(10000);
	expect_eq(sigwait(&usr1, &number), 0);
}

static void *keep_unmapping(void *addr)
{
	while (!stop) {
		expect(mmap(addr, page, READ_WRITE, PRIVATE_ANONYMOUS | MAP_FIXED, -1, 0) == addr);
		expect_sys(madvise(addr, page, MADV_DONTNEED));
		sched_yield();
	}
	return NULL;
}

TEST(caches_open_and_close_while_threads_unmap, ALL_MONITORS)
{
	size_t descriptors = count_descriptors();
	char *buffer = map_buffer((THREADS + 1) * page);
	pthread_t threads[THREADS];

	for (size_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(keep_unmapping, buffer + i * page);
	for (size_t i = 0; i < rounds(1000); i++) {
		options.drain = i % 2 ? PINDOWN_DRAIN_THREAD : PINDOWN_DRAIN_CALL;
		open_cache(COUNTED_PINS);
		for (size_t j = 0; j <= THREADS; j++)
			use(buffer + j * page, page);
		close_cache();
	}
	stop = true;
	for (size_t i = 0; i < THREADS; i++)
		finish_thread(threads[i]);
	expect_eq(count_descriptors(), descriptors);
}
