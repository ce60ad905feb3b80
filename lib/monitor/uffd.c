/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The monitor for a stock kernel: which mappings it registers, and which need the fence. */
#include <errno.h>
#include <sched.h>

#include "monitor/known.h"
#include "monitor/uffd.h"
#include "os/page.h"
#include "os/program.h"
#include "os/thread.h"

/* Busy answers to take before registering per use: so many with a yield, then so many with a nap.
 */
#define YIELDS 8
#define NAPS 8

/* glibc gives a thread's arena an aligned reservation of this size, and grows into it. */
#define ARENA_SIZE (sizeof(long) == 8 ? 64 << 20 : 1 << 20)

/* The answer turns only once the reader, and then the unmapping thread, have run. */
static bool make_way(struct monitor *monitor, int busy_answers)
{
	flight_wait(monitor->flight);
	if (busy_answers < YIELDS)
		sched_yield();
	else if (busy_answers < YIELDS + NAPS)
		thread_nap();
	return busy_answers < YIELDS + NAPS;
}

bool uffd_await_quiet(struct monitor *monitor)
{
	for (int i = 0; make_way(monitor, i); i++)
		if (!uffd_ask_quiet(monitor->uffd))
			return true;
	return false;
}

/* The fence guards addresses that are given out again. No allocator ever gives these back. */
static bool is_never_freed(const struct monitor *monitor, const struct mapping *mapping,
			   struct range part)
{
	return mapping->kind == MAPPING_STACK || range_contains(monitor->maps.program_data, part);
}

/* Asks about one page only where the question has side effects: it maps a file's pages. */
static inline __attribute__((always_inline)) int
ask_registered(struct monitor *monitor, const struct mapping *mapping, struct range part)
{
	int err;

	if (mapping->kind == MAPPING_SHARED || mapping->page_size > page_size())
		part.end = part.start + page_size_native();
	for (int i = 0; (err = uffd_ask_registered(monitor->uffd, part)) == -EAGAIN; i++)
		if (!make_way(monitor, i))
			break;
	return err;
}

static enum verdict judge_kind(const struct monitor *monitor, enum mapping_kind kind)
{
	if (kind == MAPPING_DEVICE || kind == MAPPING_RESERVED)
		return VERDICT_DEVICE;
	/* We are not told of truncation, hole punching or shmdt(). */
	if (kind == MAPPING_SHARED && !monitor->trusts_shared)
		return VERDICT_SHARED;
	return VERDICT_WATCHED;
}

/*
 * Registering less than a whole mapping would split it, which breaks the program's mremap(). A
 * heap, however, must still be able to grow in one piece: an arena into its reservation, which we
 * therefore register with it, and the brk heap from its last page, which we therefore leave out.
 */
static struct range range_to_register(struct monitor *monitor, const struct mapping *mapping,
				      uintptr_t heap_end)
{
	struct range range = mapping->range;
	struct mapping above;

	if (range_has(range, heap_end - 1))
		range.end = heap_end - page_size_native();
	else if (range.start % ARENA_SIZE == 0 && range.end % ARENA_SIZE &&
		 !maps_find(&monitor->maps, range.end, &above) && above.kind == MAPPING_RESERVED)
		range.end = MIN(above.range.end, align_up(range.end, ARENA_SIZE));
	return range;
}

/*
 * Other threads may change the mapping while we register it, and no event tells of that. So look
 * again afterwards, and keep only what is still the same kind of memory and proves registered.
 */
static enum verdict confirm(struct monitor *monitor, struct range wanted, struct mapping *mapping)
{
	struct range before = mapping->range;
	struct mapping now;

	if (maps_find(&monitor->maps, wanted.start, &now) || now.kind != mapping->kind ||
	    now.page_size != mapping->page_size)
		return VERDICT_RACED;
	mapping->range = range_common(before, now.range);
	if (ask_registered(monitor, mapping, range_common(wanted, mapping->range)))
		return VERDICT_RACED;
	if (before.start < mapping->range.start)
		known_forget(monitor, (struct range){ before.start, mapping->range.start });
	if (mapping->range.end < before.end)
		known_forget(monitor, (struct range){ mapping->range.end, before.end });
	return VERDICT_WATCHED;
}

/* Registers the mapping in which wanted starts. */
static enum verdict learn(struct monitor *monitor, struct range wanted, struct mapping *mapping)
{
	uintptr_t heap_end = program_heap_end();
	struct range registered, remembered;
	enum verdict verdict;

	if (range_has(wanted, heap_end - 1) || maps_find(&monitor->maps, wanted.start, mapping))
		return VERDICT_UNWATCHABLE;
	verdict = judge_kind(monitor, mapping->kind);
	if (verdict != VERDICT_WATCHED)
		return verdict;

	registered = range_to_register(monitor, mapping, heap_end);
	remembered = mapping->range = range_common(mapping->range, registered);
	if (!range_has(remembered, wanted.start))
		return VERDICT_UNWATCHABLE;
	/* Remembered first, so that every unmap after the registration finds it to forget. */
	known_add(monitor, mapping);
	verdict = uffd_register(monitor->uffd, registered) ? VERDICT_UNWATCHABLE :
							     confirm(monitor, wanted, mapping);
	if (verdict != VERDICT_WATCHED)
		known_forget(monitor, remembered);
	return verdict;
}

/*
 * The watch is in the table already. If a remembered mapping is gone, the event that has yet to
 * make us forget it will fire the watch as well. We ask all the same, for shmat(SHM_REMAP) takes a
 * mapping away with no event.
 */
static enum verdict recall_or_learn(struct monitor *monitor, struct range wanted,
				    struct mapping *mapping)
{
	if (known_find(monitor, wanted.start, mapping)) {
		int err = ask_registered(monitor, mapping, range_common(wanted, mapping->range));

		if (err != -ENOENT)
			return err ? VERDICT_RACED : VERDICT_WATCHED;
		known_forget(monitor, mapping->range);
	}
	return learn(monitor, wanted, mapping);
}

static inline enum verdict judge(struct monitor *monitor, struct watch_request *request,
				 uintptr_t addr, struct mapping *mapping)
{
	struct range wanted = { addr, request->range.end };
	enum verdict verdict = recall_or_learn(monitor, wanted, mapping);

	if (verdict != VERDICT_WATCHED)
		return verdict;
	if (monitor->has_fence &&
	    !is_never_freed(monitor, mapping, range_common(wanted, mapping->range)))
		request->needs_fence = true;
	return VERDICT_WATCHED;
}

static void uffd_watch(struct monitor *monitor, struct watch_request *requests, size_t count)
{
	known_judge_each(monitor, requests, count, judge);
}

static int uffd_open(struct monitor *monitor, const struct pindown_options *options,
		     struct excuse *excuse)
{
	int err = monitor_require_copy_on_fork(excuse);

	if (!err)
		err = monitor_require_maps(monitor, excuse);
	if (err)
		return err;
	monitor->has_fence = options->fence == PINDOWN_FENCE_ON;
	monitor->uffd = uffd_reader_join(monitor, excuse);
	return monitor->uffd < 0 ? monitor->uffd : 0;
}

const struct monitor_ops monitor_uffd = {
	.name = "uffd",
	.queue = &queue_ring,
	.open = uffd_open,
	.close = uffd_reader_leave,
	.watch = uffd_watch,
};
