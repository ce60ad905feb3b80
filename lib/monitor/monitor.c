/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Opening and closing a monitor and its queues. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "monitor/ops.h"
#include "os/descriptor.h"
#include "os/memory.h"
#include "os/page.h"
#include "os/program.h"

static const struct monitor_ops *const kinds[] = {
	[PINDOWN_MONITOR_KERNEL] = &monitor_kernel,
	[PINDOWN_MONITOR_UFFD] = &monitor_uffd,
	[PINDOWN_MONITOR_ANNOUNCED] = &monitor_announced,
	[PINDOWN_MONITOR_NONE] = &monitor_none,
};

/* For the monitors that set their marks before the changing call returns. */
static struct flight never_in_flight;

int excuse_write(struct excuse *excuse, int err, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(excuse->text, sizeof(excuse->text), format, arguments);
	va_end(arguments);
	return err;
}

int monitor_require_maps(const struct monitor *monitor, struct excuse *excuse)
{
	int fd = monitor->maps.fd;

	if (fd >= 0)
		return 0;
	return excuse_write(excuse, fd, "cannot open /proc/self/maps (%s)%s", strerror(-fd),
			    fd == -ENOENT ? ": mount /proc" : "");
}

int monitor_require_copy_on_fork(struct excuse *excuse)
{
	if (kernel_is_at_least(5, 12))
		return 0;
	return excuse_write(excuse, -EOPNOTSUPP,
			    "before Linux 5.12 a fork can take pinned pages away: "
			    "use a newer kernel");
}

size_t monitor_marks_size(const struct monitor *monitor)
{
	return align_up(sizeof(struct marks) + monitor->slots * sizeof(uint64_t),
			page_size_native());
}

int monitor_reopen(struct monitor *monitor, uint32_t depth)
{
	struct queue *queue = &monitor->queues[monitor->current == &monitor->queues[0]];
	int err;

	queue->depth = depth;
	err = monitor->ops->queue->open(monitor, queue);
	if (err)
		return err;
	queue->is_open = true;
	monitor->current = queue;
	atomic_store(&monitor->seen, 0);
	atomic_store(&monitor->current_marks, queue->marks);
	return 0;
}

void monitor_end(struct monitor *monitor, struct queue *queue)
{
	if (!queue->is_open)
		return;
	watches_clear(monitor, queue);
	monitor->ops->queue->end(monitor, queue);
	queue->is_open = false;
}

static int open_first_queue(struct monitor *monitor, uint32_t depth)
{
	size_t size = monitor_marks_size(monitor);
	char *both = memory_map(2 * size);

	if (!both)
		return -ENOMEM;
	for (unsigned int i = 0; i < 2; i++) {
		monitor->marks[i] = monitor->queues[i].marks = (struct marks *)(both + i * size);
		monitor->queues[i].generation = i;
		monitor->queues[i].watches.item_size = sizeof(struct watch);
	}
	return monitor_reopen(monitor, depth);
}

int monitor_open(struct monitor *monitor, enum pindown_monitor kind,
		 const struct pindown_options *options, uint32_t slots, struct excuse *excuse)
{
	int err;

	pthread_mutex_init(&monitor->lock, NULL);
	monitor->ops = kinds[kind];
	monitor->flight = &never_in_flight;
	monitor->uffd = monitor->poll_fd = -1;
	monitor->slots = slots;
	monitor->trusts_shared = options->shared == PINDOWN_SHARED_TRUST;
	maps_open(&monitor->maps);

	err = monitor->ops->open ? monitor->ops->open(monitor, options, excuse) : 0;
	if (err) {
		maps_close(&monitor->maps);
		goto fail;
	}
	err = open_first_queue(monitor, options->queue_depth);
	if (!err)
		return 0;
	excuse_write(excuse, err, "cannot open a queue (%s)", strerror(-err));
	monitor_close(monitor);
fail:
	memset(monitor, 0, sizeof(*monitor));
	return err;
}

void monitor_close(struct monitor *monitor)
{
	if (monitor->ops->close)
		monitor->ops->close(monitor);
	for (unsigned int i = 0; i < 2; i++) {
		monitor_end(monitor, &monitor->queues[i]);
		interval_destroy(&monitor->queues[i].table);
		pool_destroy(&monitor->queues[i].watches);
	}
	memory_unmap(monitor->marks[0], 2 * monitor_marks_size(monitor));
	descriptor_close(&monitor->poll_fd);
	interval_destroy(&monitor->known);
	maps_close(&monitor->maps);
	pthread_mutex_destroy(&monitor->lock);
}

const char *monitor_name(const struct monitor *monitor)
{
	return monitor->ops->name;
}

bool monitor_raises_false_alarms(const struct monitor *monitor)
{
	return monitor->ops == &monitor_kernel;
}

uint64_t monitor_take_news(struct monitor *monitor)
{
	uint64_t counter = atomic_load(&monitor->current->marks->counter);

	return counter - atomic_exchange(&monitor->seen, counter);
}

int monitor_read(struct monitor *monitor, uint64_t cookies[MONITOR_BATCH])
{
	return monitor->ops->queue->read(monitor, monitor->current, cookies);
}

int monitor_poll_fd(struct monitor *monitor)
{
	int err = monitor->poll_fd < 0 ? monitor->ops->queue->open_poll_fd(monitor) : 0;

	return err ? err : monitor->poll_fd;
}
