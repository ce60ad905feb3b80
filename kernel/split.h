/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only */
/* Copyright the pindown authors */

/* Tells the kernel's report of a split mapping from one of a change. */
#ifndef PINDOWN_SPLIT_H
#define PINDOWN_SPLIT_H

#include <linux/mmu_notifier.h>

/* For a notifier. True only if each pinned page from start to end will keep its address. */
bool pindown_split_keeps_pages(const struct mmu_notifier_range *range, unsigned long start,
			       unsigned long end);

#endif
