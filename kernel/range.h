/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only */
/* Copyright the pindown authors */

/* What kind of memory a range holds. */
#ifndef PINDOWN_RANGE_H
#define PINDOWN_RANGE_H

struct mm_struct;

/*
 * Checks that ordinary memory is mapped all through [*start, *end), and widens the range to whole
 * pages of its first and last mappings. -EFAULT for a hole, -ENODEV for other memory.
 */
int pindown_range_inspect(struct mm_struct *mm, unsigned long *start, unsigned long *end);

#endif
