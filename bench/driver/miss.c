/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Workloads in which every timed acquire misses. Each fails unless every one of them registered. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

#define LARGEST_BATCH 256

struct batch {
	char *buffers[LARGEST_BATCH];
	size_t count;
	size_t length;
};

/* Only the misses are timed. The cache is then made to forget them, and they stay mapped. */
static uint64_t time_batch(struct peer *peer, const struct batch *batch)
{
	size_t regs = counts.regs, deregs = counts.deregs;
	uint64_t start = now_ns(), elapsed;

	must(peer_use_each(peer, batch->buffers, batch->count, batch->length), "acquire");
	elapsed = now_ns() - start;
	if (is_caching() && counts.deregs != deregs)
		fail("the cache did not keep what missed");

	for (size_t i = 0; i < batch->count; i++)
		must(peer_forget(peer, batch->buffers[i], batch->length), "forgetting a region");
	expect_regs(regs, batch->count, "misses");
	if (counts.deregs - deregs != batch->count)
		fail("the cache kept regions that it was told to forget");
	return elapsed;
}

/* prepare() runs before each batch, outside the timed part. */
static void sample_misses(struct peer *peer, struct batch *batch,
			  void (*prepare)(struct peer *, struct batch *, const struct buffers *),
			  const struct buffers *buffers)
{
	while (next_sample()) {
		uint64_t elapsed = 0, deadline = now_ns() + sample_ns();
		size_t misses = 0;

		prepare(peer, batch, buffers);
		time_batch(peer, batch);
		do {
			prepare(peer, batch, buffers);
			elapsed += time_batch(peer, batch);
			misses += batch->count;
		} while (now_ns() < deadline);
		report("ns", (double)elapsed / (double)misses);
	}
}

/* One odd buffer from each equal part of the mapping, so that no two are the same; shuffled. */
static void draw_odd_buffers(struct peer *peer, struct batch *batch, const struct buffers *buffers)
{
	(void)peer;
	for (size_t i = 0; i < batch->count; i++) {
		size_t part = buffers->count / 2 / batch->count, place = random_below(i + 1);

		batch->buffers[i] = batch->buffers[place];
		batch->buffers[place] = buffer_at(buffers, 2 * (i * part + random_below(part)) + 1);
	}
}

/* Misses between regions that stay cached, all in one mapping. */
WORKLOAD(miss)
{
	size_t regions = positive_parameter("regions", LARGEST_BATCH);
	struct buffers buffers = map_buffers(2 * regions, positive_parameter("size", MIB));
	struct batch batch = { .count = regions < LARGEST_BATCH ? regions : LARGEST_BATCH,
			       .length = buffers.size };

	for (size_t i = 0; i < regions; i++)
		use(peer, buffer_at(&buffers, 2 * i), buffers.size);
	sample_misses(peer, &batch, draw_odd_buffers, &buffers);
}

static void keep_mappings(struct peer *peer, struct batch *batch, const struct buffers *buffers)
{
	(void)peer, (void)batch, (void)buffers;
}

/* The closing use() lets the cache deal with the unmaps before the clock starts. */
static void replace_mappings(struct peer *peer, struct batch *batch, const struct buffers *buffers)
{
	for (size_t i = 0; i < batch->count; i++)
		if (mmap(batch->buffers[i], batch->length, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
			must(-errno, "mmap");
	use(peer, buffer_at(buffers, 0), buffers->size);
}

/*
 * Misses in a process with many mappings, in 8 that are evenly spread among them. With fresh=1
 * these are new to the cache each time.
 */
WORKLOAD(mappings)
{
	size_t page = (size_t)getpagesize();
	struct buffers buffers = map_buffers(positive_parameter("mappings", 100) / 2, page);
	struct batch batch = { .count = 8, .length = page };

	for (size_t i = 0; i < buffers.count; i++)
		if (mprotect(buffer_at(&buffers, i) + page, buffers.stride - page, PROT_NONE))
			skip("cannot make %zu mappings: %s", 2 * buffers.count, strerror(errno));
	for (size_t i = 0; i < batch.count; i++)
		batch.buffers[i] =
			buffer_at(&buffers, (2 * i + 1) * buffers.count / (2 * batch.count));
	use(peer, buffer_at(&buffers, 0), page);
	sample_misses(peer, &batch, parameter("fresh", 0) ? replace_mappings : keep_mappings,
		      &buffers);
}
