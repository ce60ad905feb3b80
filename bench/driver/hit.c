/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Workloads in which every timed acquire hits. Each fails if one of them registered. */

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hit.h"

/* Too long a sequence for the branch predictor to learn. */
#define SHORTEST_TOUR (16 * KIB)

/* Addresses drawn beforehand, so that the timed loop only reads them, in order. */
struct tour {
	struct peer *peer;
	char **stops;
	size_t count;
	size_t length;
	size_t next;
};

static struct tour new_tour(struct peer *peer, size_t count, size_t length)
{
	return (struct tour){ peer, allocate(count, sizeof(char *)), count, length, 0 };
}

static struct tour tour_of_one(struct peer *peer, char *addr, size_t length)
{
	struct tour tour = new_tour(peer, 1024, length);

	use(peer, addr, length);
	for (size_t i = 0; i < tour.count; i++)
		tour.stops[i] = addr;
	return tour;
}

static void follow_tour(void *state, size_t count)
{
	struct tour *tour = state;

	while (count) {
		size_t left = tour->count - tour->next, leg = count < left ? count : left;

		must(peer_use_each(tour->peer, tour->stops + tour->next, leg, tour->length),
		     "acquire");
		tour->next = (tour->next + leg) % tour->count;
		count -= leg;
	}
}

static void sample_tour(struct tour *tour)
{
	size_t before = counts.regs;

	while (next_sample()) {
		report("ns", time_operations(follow_tour, tour));
		expect_regs(before, 0, "hits");
	}
	free(tour->stops);
}

void sample_hits_on(struct peer *peer, char *addr, size_t length)
{
	struct tour tour = tour_of_one(peer, addr, length);

	sample_tour(&tour);
}

/* Among some regions, hits at random on a number of hot ones, by default on all. */
WORKLOAD(hit)
{
	struct buffers buffers =
		map_buffers(positive_parameter("regions", 1), positive_parameter("size", 4 * KIB));
	size_t hot = positive_parameter("hot", buffers.count);
	struct tour tour = new_tour(peer, SHORTEST_TOUR + 4 * hot, buffers.size);

	for (size_t i = 0; i < buffers.count; i++)
		use(peer, buffer_at(&buffers, i), buffers.size);
	for (size_t i = 0; i < tour.count; i++)
		tour.stops[i] = buffer_at(&buffers, random_below(hot) * buffers.count / hot);
	sample_tour(&tour);
}

/* Hits on a random page of 1,000 regions, whose sizes are the powers of two from 4 KiB to 4 MiB. */
WORKLOAD(mixed)
{
	enum { SIZES = 11 };
	struct buffers buffers = map_buffers(1000, 4 * KIB << (SIZES - 1));
	struct tour tour = new_tour(peer, SHORTEST_TOUR, 4 * KIB);

	for (size_t i = 0; i < buffers.count; i++)
		use(peer, buffer_at(&buffers, i), 4 * KIB << i % SIZES);
	for (size_t i = 0; i < tour.count; i++) {
		size_t index = random_below(buffers.count);
		size_t page = random_below((size_t)1 << index % SIZES);

		tour.stops[i] = buffer_at(&buffers, index) + page * 4 * KIB;
	}
	sample_tour(&tour);
}

/* Hits on a random 64 KiB inside one region of 1 GiB. */
WORKLOAD(inside)
{
	char *region = map_memory(GIB, MAP_NORESERVE);
	struct tour tour = new_tour(peer, SHORTEST_TOUR, 64 * KIB);

	use(peer, region, GIB);
	for (size_t i = 0; i < tour.count; i++)
		tour.stops[i] = region + random_below(GIB - tour.length);
	sample_tour(&tour);
}

WORKLOAD(data)
{
	static char array[MIB];

	sample_hits_on(peer, array + sizeof(array) / 2, 4 * KIB);
}

WORKLOAD(stack)
{
	char array[64 * KIB];

	memset(array, 0, sizeof(array));
	sample_hits_on(peer, array + sizeof(array) / 2, 4 * KIB);
}

WORKLOAD(heap)
{
	char *block = allocate(64, KIB);

	sample_hits_on(peer, block, 4 * KIB);
	free(block);
}

struct hitter {
	_Alignas(128) struct tour tour;
	pthread_t thread;
	pthread_barrier_t *start;
	unsigned int cpu;
	double ns;
};

static void *run_hitter(void *state)
{
	struct hitter *hitter = state;

	bind_to_cpus(hitter->cpu, 1);
	pthread_barrier_wait(hitter->start);
	hitter->ns = time_operations(follow_tour, &hitter->tour);
	return NULL;
}

/* Hits per nanosecond of so many threads together, each on its own CPU. */
static double throughput(struct hitter *hitters, unsigned int count)
{
	pthread_barrier_t start;
	double sum = 0;

	pthread_barrier_init(&start, NULL, count);
	for (unsigned int i = 0; i < count; i++) {
		hitters[i].cpu = i;
		hitters[i].start = &start;
		must(-pthread_create(&hitters[i].thread, NULL, run_hitter, &hitters[i]),
		     "pthread_create");
	}
	for (unsigned int i = 0; i < count; i++) {
		pthread_join(hitters[i].thread, NULL);
		sum += 1 / hitters[i].ns;
	}
	pthread_barrier_destroy(&start);
	return sum;
}

/* One thread, then two, on a buffer each. The buffers were registered one after the other. */
WORKLOAD(threads)
{
	struct buffers buffers = map_buffers(2, 4 * KIB);
	struct hitter hitters[2];
	size_t before;

	for (size_t i = 0; i < buffers.count; i++)
		hitters[i].tour = tour_of_one(peer, buffer_at(&buffers, i), buffers.size);
	before = counts.regs;
	while (next_sample()) {
		double one = throughput(hitters, 1), two = throughput(hitters, 2);

		expect_regs(before, 0, "hits");
		report("ns", 1 / two);
		report("speedup", two / one);
	}
	for (size_t i = 0; i < buffers.count; i++)
		free(hitters[i].tour.stops);
}

static void ask_the_kernel(void *state, size_t count)
{
	struct uffdio_writeprotect nothing = { 0 };
	int fd = *(int *)state;

	while (count--)
		if (!ioctl(fd, UFFDIO_WRITEPROTECT, &nothing) || errno != EINVAL)
			fail("the bare fence did not answer EINVAL");
}

/* The system call that the fence makes, with no cache around it. */
WORKLOAD(ioctl)
{
	struct uffdio_api api = { .api = UFFD_API };
	int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);

	(void)peer;
	if (fd < 0 || ioctl(fd, UFFDIO_API, &api))
		skip("userfaultfd: %s", strerror(errno));
	while (next_sample())
		report("ns", time_operations(ask_the_kernel, &fd));
}

struct line {
	_Alignas(64) struct line *next;
};

static void chase(void *state, size_t count)
{
	struct line **at = state, *line = *at;

	while (count--)
		line = line->next;
	*at = line;
}

/* One load from a cache line for each region, in a random cycle, with no cache around it. */
WORKLOAD(load)
{
	size_t count = positive_parameter("regions", 1);
	struct line *lines = (struct line *)map_memory(count * sizeof(*lines), 0), *at = lines;

	(void)peer;
	lines->next = lines;
	for (size_t i = 1; i < count; i++) {
		struct line *before = &lines[random_below(i)];

		lines[i].next = before->next;
		before->next = &lines[i];
	}
	while (next_sample())
		report("ns", time_operations(chase, &at));
}
