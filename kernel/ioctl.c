// SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only
/* Copyright the pindown authors */

#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "ioctl.h"
#include "watch.h"

#define MAX_BATCH 4096

/* The sizes of version 1. A struct that grows must go on accepting its old size. */
static_assert(sizeof(struct pindown_ioc_info) == 24);
static_assert(sizeof(struct pindown_ioc_create) == 16);
static_assert(sizeof(struct pindown_ioc_batch) == 24);
static_assert(sizeof(struct pindown_ioc_watch) == 32);

/* Handles one item of a batch, and gives its status. */
typedef int (*item_handler)(struct pindown_queue *queue, void __user *item);

static int copy_argument(void *copy, size_t known_size, void __user *argument)
{
	u32 size;

	if (get_user(size, (u32 __user *)argument))
		return -EFAULT;
	if (size < known_size)
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;
	return copy_struct_from_user(copy, known_size, argument, size);
}

static int report_info(void __user *argument)
{
	struct pindown_ioc_info info;
	int err = copy_argument(&info, sizeof(info), argument);

	if (err)
		return err;
	info.version = PINDOWN_DEVICE_VERSION;
	info.max_depth = PINDOWN_MAX_DEPTH;
	info.max_slots = PINDOWN_MAX_SLOTS;
	info.max_batch = MAX_BATCH;
	info.reserved = 0;
	return copy_to_user(argument, &info, sizeof(info)) ? -EFAULT : 0;
}

static int create_queue(struct pindown_queue *queue, void __user *argument)
{
	struct pindown_ioc_create create;
	int err = copy_argument(&create, sizeof(create), argument);

	if (err)
		return err;
	if (create.flags)
		return -EINVAL;
	return pindown_queue_create(queue, create.depth, create.slots);
}

static int watch_item(struct pindown_queue *queue, void __user *item)
{
	struct pindown_ioc_watch request;

	if (copy_from_user(&request, item, sizeof(request)))
		return -EFAULT;
	request.status = pindown_watch_add(queue, &request);
	if (!copy_to_user(item, &request, sizeof(request)))
		return request.status;

	/* The caller cannot learn of this watch, and so would never remove it. */
	if (!request.status)
		pindown_watch_remove(queue, request.cookie);
	return -EFAULT;
}

static int unwatch_item(struct pindown_queue *queue, void __user *item)
{
	u64 cookie;

	return get_user(cookie, (u64 __user *)item) ? -EFAULT : pindown_watch_remove(queue, cookie);
}

static int fire_item(struct pindown_queue *queue, void __user *item)
{
	u64 cookie;

	return get_user(cookie, (u64 __user *)item) ? -EFAULT : pindown_watch_fire(queue, cookie);
}

static int run_batch(struct pindown_queue *queue, void __user *argument, item_handler handle,
		     size_t item_size)
{
	struct pindown_ioc_batch batch;
	int status, err;
	u32 i;

	if (!pindown_queue_slots(queue))
		return -EBADFD;
	err = copy_argument(&batch, sizeof(batch), argument);
	if (err)
		return err;
	if (batch.flags || batch.reserved || batch.count > MAX_BATCH)
		return -EINVAL;

	for (i = 0; i < batch.count; i++) {
		if (fatal_signal_pending(current))
			return -EINTR;
		status = handle(queue, u64_to_user_ptr(batch.items) + i * item_size);
		if (!err)
			err = status;
		cond_resched();
	}
	return err;
}

static int end_queue(struct pindown_queue *queue)
{
	if (!pindown_queue_slots(queue))
		return -EBADFD;
	pindown_queue_end(queue);
	return 0;
}

int pindown_ioctl(struct pindown_queue *queue, unsigned int command, void __user *argument)
{
	switch (command) {
	case PINDOWN_IOC_INFO:
		return report_info(argument);
	case PINDOWN_IOC_CREATE:
		return create_queue(queue, argument);
	case PINDOWN_IOC_WATCH:
		return run_batch(queue, argument, watch_item, sizeof(struct pindown_ioc_watch));
	case PINDOWN_IOC_UNWATCH:
		return run_batch(queue, argument, unwatch_item, sizeof(u64));
	case PINDOWN_IOC_FIRE:
		return run_batch(queue, argument, fire_item, sizeof(u64));
	case PINDOWN_IOC_END:
		return end_queue(queue);
	default:
		return -ENOTTY;
	}
}
