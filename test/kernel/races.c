/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Watches against other threads, against faults and against signals. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "device.h"

enum { THREADS = 4, SPAN = 256, LEAD_IN = 200 };

static struct queue queue;
static char *pages;
static atomic_bool stop;

/* A duel: in each round one thread changes the memory just as the other watches it. */
static atomic_int started, finished;
static void (*change)(void);

/* Each of the first pages is a mapping of its own. */
static char *map_striped(size_t mappings, size_t count)
{
	char *memory = map_pages(count);

	for (size_t i = 0; i < mappings; i += 2)
		require(!mprotect(memory + i * PAGE, PAGE, PROT_READ));
	return memory;
}

static void await(atomic_int *round, int value)
{
	while (*round < value && !stop)
		sched_yield();
}

static void *change_each_round(void *unused)
{
	for (int round = 1; await(&started, round), !stop; round++) {
		change();
		finished = round;
	}
	return unused;
}

static void duel(void (*changer)(void), void (*play_round)(int round))
{
	pthread_t thread;

	queue = queue_open(1, 1);
	pages = map_striped(LEAD_IN, LEAD_IN + SPAN) + LEAD_IN * PAGE;
	change = changer;
	require(!pthread_create(&thread, NULL, change_each_round, NULL));
	for (int round = 1; round <= count_of(250, 2500); round++)
		play_round(round);
	stop = true;
	require(!pthread_join(thread, NULL));
}

/* Lets the other thread go, with a head start that varies. */
static void start(int round)
{
	started = round;
	for (int i = 0; i < round / 2 % 16; i++)
		getppid();
}

/* Shows the discard to the notifiers long before it reaches the last page. */
static void discard_all(void)
{
	require(!madvise(pages, SPAN * PAGE, MADV_DONTNEED));
}

/* Pins the page to write it, as a NIC would. A plain store could still use a stale TLB entry. */
static void stamp(void *address, int value)
{
	struct iovec from = { &value, sizeof(value) }, to = { address, sizeof(value) };

	require(process_vm_writev(getpid(), &from, 1, &to, 1, 0) == sizeof(value));
}

static void stamp_after_watching(int round)
{
	/* Many mappings make the watch slow enough for a discard to begin in its middle. */
	char *last = pages + (SPAN - 1) * PAGE, *first = round % 2 ? last : pages - LEAD_IN * PAGE;

	require(!madvise(pages, SPAN * PAGE, MADV_POPULATE_WRITE));
	start(round);
	require(!watch(&queue, 0, first, last + PAGE - first));
	stamp(last, round);
	await(&finished, round);
	require(*(volatile int *)last == round || !is_armed(&queue, 0));
	require(next_event(&queue) == (is_armed(&queue, 0) ? -EAGAIN : (int64_t)COOKIE(0)));
	require(!unwatch(&queue, 0));
}

START_TEST(a_discard_in_flight_is_waited_for_or_seen)
{
	duel(discard_all, stamp_after_watching);
}
END_TEST

static void replace(int protection)
{
	require(mmap(pages, PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
		pages);
}

static void replace_by_reservation(void)
{
	replace(PROT_NONE);
}

static void watch_what_is_replaced(int round)
{
	int err;

	replace(PROT_READ);
	start(round);
	err = watch(&queue, 0, pages, PAGE);
	await(&finished, round);
	require(!is_armed(&queue, 0));
	require(!err || err == -ENODEV);
	require(next_event(&queue) == (err ? -EAGAIN : (int64_t)COOKIE(0)));
	require(unwatch(&queue, 0) == (err ? -ENOENT : 0));
}

START_TEST(a_replaced_mapping_is_refused_or_fires)
{
	duel(replace_by_reservation, watch_what_is_replaced);
}
END_TEST

static atomic_uint seeds, steps;

/* All threads work on the same few slots, which lie on several pages of marks. */
static void *use_at_random(void *unused)
{
	unsigned int seed = ++seeds;

	for (; !stop; steps++) {
		uint32_t index = rand_r(&seed) % 8, slot = index * 300;
		char *page = pages + index * PAGE;
		int64_t result;

		switch (rand_r(&seed) % 5) {
		case 0:
			result = watch(&queue, slot, page, PAGE);
			require(!result || result == -EEXIST || result == -ESHUTDOWN);
			break;
		case 1:
			result = rand_r(&seed) % 4 ? unwatch(&queue, slot) : fire(&queue, slot);
			require(!result || result == -ENOENT);
			break;
		case 2:
			result = next_event(&queue);
			require(result == -EAGAIN || (uint64_t)result == COOKIE((uint32_t)result));
			break;
		case 3:
			require(!madvise(page, PAGE, MADV_DONTNEED));
			break;
		default:
			is_armed(&queue, slot);
		}
	}
	return unused;
}

START_TEST(threads_share_a_descriptor_through_its_end)
{
	pthread_t threads[THREADS];

	pages = map_pages(8);
	for (int round = 0; round < count_of(10, 100); round++) {
		queue = queue_open(8, 8 * 300);
		stop = false;
		steps = 0;
		for (int i = 0; i < THREADS; i++)
			require(!pthread_create(&threads[i], NULL, use_at_random, NULL));
		while (steps < 2000)
			usleep(1000);
		require(!call(queue.fd, PINDOWN_IOC_END, NULL));
		stop = true;
		for (int i = 0; i < THREADS; i++)
			require(!pthread_join(threads[i], NULL));
		for (uint32_t slot = 0; slot < 8 * 300; slot++)
			require(!is_armed(&queue, slot));
		require(next_event(&queue) == -EAGAIN);
		queue_close(&queue);
	}
}
END_TEST

/* The first write to a page that was only read replaces it, and so runs the notifiers. */
START_TEST(copying_out_an_event_can_fire_another)
{
	queue = queue_open(2, 2);
	pages = map_pages(2);
	require(!*(volatile char *)pages);
	watch_pages(&queue, pages, 2);
	require(!fire(&queue, 1));

	ck_assert_int_eq(read(queue.fd, pages, sizeof(uint64_t)), sizeof(uint64_t));
	ck_assert_uint_eq(*(uint64_t *)pages, COOKIE(1));
	ck_assert_int_eq(next_event(&queue), COOKIE(0));
}
END_TEST

static void ignore(int signal __attribute__((unused)))
{
}

/* With this many mappings, a signal is due before the kernel has locked them all. */
START_TEST(signals_never_interrupt_the_first_watch)
{
	enum { MAPPINGS = 5000 };
	struct itimerval period = { { 0, 1000 }, { 0, 1000 } };

	pages = map_striped(MAPPINGS, MAPPINGS);
	require(!sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL));
	require(!setitimer(ITIMER_REAL, &period, NULL));

	queue = queue_open(1, 1);
	require(!watch(&queue, 0, pages, MAPPINGS * PAGE));
	require(!setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL));
	ck_assert(is_armed(&queue, 0));
}
END_TEST

void add_race_tests(TCase *tests)
{
	tcase_add_test(tests, a_discard_in_flight_is_waited_for_or_seen);
	tcase_add_test(tests, a_replaced_mapping_is_refused_or_fires);
	tcase_add_test(tests, threads_share_a_descriptor_through_its_end);
	tcase_add_test(tests, copying_out_an_event_can_fire_another);
	tcase_add_test(tests, signals_never_interrupt_the_first_watch);
}
