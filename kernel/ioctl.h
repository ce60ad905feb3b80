/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only */
/* Copyright the pindown authors */

/* The ioctls' arguments: copying, checking and batches. */
#ifndef PINDOWN_IOCTL_H
#define PINDOWN_IOCTL_H

#include "queue.h"

int pindown_ioctl(struct pindown_queue *queue, unsigned int command, void __user *argument);

#endif
