/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The reader. A mapping can belong to one userfaultfd only, so all caches of the process share one
 * descriptor and one thread. An unmapping thread sleeps until its event is read, whatever locks it
 * holds, so the reader never allocates, unmaps or calls out.
 */
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <utlist.h>

#include "monitor/uffd.h"
#include "os/compat.h"
#include "os/descriptor.h"
#include "os/memory.h"
#include "os/thread.h"

#define EVENTS_PER_READ 16

/* Longer than a running thread holds a monitor's lock. */
#define LOCK_SPINS 500

/* How often the last close yields to an unmap that has yet to send its event. */
#define LAST_EVENT_YIELDS 100000

/* Wiped by fork, so a child starts afresh. */
struct reader {
	struct flight flight;
	pthread_mutex_t life_lock; /* joining and leaving; not the reader's */
	pthread_mutex_t list_lock; /* never held across an allocation or an unmap */
	struct monitor *monitors; /* written under both locks */
	int fd;
	int stop_bell;
	atomic_bool is_stopping;
	struct thread thread;
};

static void *_Atomic reader_slot;

struct change {
	struct range range;
	bool unmapped;
};

struct batch {
	struct change changes[4 * EVENTS_PER_READ];
	size_t count;
	bool has_grown;
};

/* A full batch takes more by widening its last change: firing too much costs only misses. */
static void add_change(struct batch *batch, uintptr_t start, uintptr_t end, bool unmapped)
{
	struct change *last = &batch->changes[ARRAY_SIZE(batch->changes) - 1];

	if (batch->count < ARRAY_SIZE(batch->changes))
		batch->changes[batch->count++] = (struct change){ { start, end }, unmapped };
	else
		*last = (struct change){
			{ MIN(last->range.start, start), MAX(last->range.end, end) }, true
		};
	batch->has_grown = true;
}

static void collect(struct reader *reader, struct batch *batch)
{
	struct uffd_msg events[EVENTS_PER_READ];
	ssize_t got = descriptor_read(reader->fd, events, sizeof(events));

	for (ssize_t i = 0; i < got / (ssize_t)sizeof(*events); i++) {
		const struct uffd_msg *event = &events[i];

		/* What a move covers at its new place comes as an unmap of its own. */
		if (event->event == UFFD_EVENT_REMAP)
			add_change(batch, event->arg.remap.from,
				   event->arg.remap.from + event->arg.remap.len, true);
		else
			add_change(batch, event->arg.remove.start, event->arg.remove.end,
				   event->event == UFFD_EVENT_UNMAP);
	}
}

/* The lock's holder may be in a signal handler that unmaps, so waiting must not stop the reading.
 */
static void lock_while_collecting(struct reader *reader, pthread_mutex_t *lock, struct batch *batch)
{
	for (int attempt = 0; pthread_mutex_trylock(lock); attempt++) {
		if (attempt < LOCK_SPINS)
			continue;
		thread_nap();
		collect(reader, batch);
	}
}

static void deliver(struct reader *reader, struct batch *batch)
{
	struct monitor *monitor;

	lock_while_collecting(reader, &reader->list_lock, batch);
	while (batch->has_grown) {
		batch->has_grown = false;
		DL_FOREACH(reader->monitors, monitor) {
			lock_while_collecting(reader, &monitor->lock, batch);
			for (size_t i = 0; i < batch->count; i++)
				watches_fire(monitor, batch->changes[i].range,
					     batch->changes[i].unmapped);
			pthread_mutex_unlock(&monitor->lock);
		}
	}
	pthread_mutex_unlock(&reader->list_lock);
}

static void *read_events(void *argument)
{
	struct reader *reader = argument;
	struct batch batch = { .count = 0 };

	while (descriptor_wait(reader->fd, reader->stop_bell)) {
		flight_begin(&reader->flight);
		collect(reader, &batch);
		deliver(reader, &batch);
		flight_end(&reader->flight);
		batch.count = 0;
	}
	/* Not after the join: had the sweep failed, an unmap until then could wait for ever. */
	if (reader->is_stopping)
		descriptor_close(&reader->fd);
	return NULL;
}

static const char *advice_for(int err)
{
	if (err == -EPERM || err == -EACCES || err == -ENOSYS)
		return ": allow it in the container's seccomp profile";
	if (err == -EINVAL || err == -EOPNOTSUPP)
		return ": it needs write-protect mode (Linux 5.15 on x86-64, 6.10 on arm64)";
	return "";
}

static int start(struct reader *reader, struct excuse *excuse)
{
	int err;

	reader->fd = uffd_create();
	if (reader->fd < 0)
		return excuse_write(excuse, reader->fd, "cannot use userfaultfd (%s)%s",
				    strerror(-reader->fd), advice_for(reader->fd));
	err = uffd_self_test(reader->fd, excuse);
	if (err)
		goto close_fd;

	reader->stop_bell = bell_open();
	if (reader->stop_bell < 0)
		err = reader->stop_bell;
	else
		err = thread_start(&reader->thread, "pindown-reader", read_events, reader);
	if (!err)
		return 0;
	excuse_write(excuse, err, "cannot start the reader thread (%s)", strerror(-err));
	descriptor_close(&reader->stop_bell);
close_fd:
	descriptor_close(&reader->fd);
	return err;
}

/*
 * Closing the descriptor would unregister everything only if no child held a copy of it. With one,
 * any later unmap of a registered mapping would wait for a reader that is gone.
 */
static void stop(struct reader *reader)
{
	uffd_unregister_all(reader->fd);
	for (int i = 0; i < LAST_EVENT_YIELDS && uffd_ask_quiet(reader->fd); i++)
		sched_yield();
	reader->is_stopping = true;
	bell_ring(reader->stop_bell);
	thread_join(&reader->thread);
	reader->is_stopping = false;
	descriptor_close(&reader->stop_bell);
}

int uffd_reader_join(struct monitor *monitor, struct excuse *excuse)
{
	struct reader *reader = memory_map_wiped_once(&reader_slot, sizeof(*reader));
	int result;

	if (!reader)
		return excuse_write(excuse, -ENOMEM, "out of memory");
	pthread_mutex_lock(&reader->life_lock);
	result = reader->monitors ? 0 : start(reader, excuse);
	if (!result) {
		monitor->flight = &reader->flight;
		pthread_mutex_lock(&reader->list_lock);
		DL_APPEND(reader->monitors, monitor);
		pthread_mutex_unlock(&reader->list_lock);
		result = reader->fd;
	}
	pthread_mutex_unlock(&reader->life_lock);
	return result;
}

void uffd_reader_leave(struct monitor *monitor)
{
	struct reader *reader = reader_slot;

	pthread_mutex_lock(&reader->life_lock);
	pthread_mutex_lock(&reader->list_lock);
	DL_DELETE(reader->monitors, monitor);
	pthread_mutex_unlock(&reader->list_lock);
	if (!reader->monitors)
		stop(reader);
	pthread_mutex_unlock(&reader->life_lock);
}
