/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only */
/* Copyright the pindown authors */

/*
 * The memory behind struct pindown_marks. A page exists once a watch has needed it. In place of
 * any other the process sees the zero page, so reading costs no memory and cannot hit a cap.
 */
#ifndef PINDOWN_MARKS_H
#define PINDOWN_MARKS_H

#include <linux/fs.h>
#include <linux/mutex.h>
#include <linux/xarray.h>

#include "quota.h"

struct pindown_mark_table {
	struct pindown_quota *quota;
	struct address_space mappings; /* of this table alone, so that they can be emptied */
	struct mutex lock; /* orders changes of pages against faults; nests inside the mmap lock */
	struct xarray pages; /* by offset in the mapping */
	bool zero_page_shown; /* under lock */
};

/* Makes the table the one that a mapping of this file shows. */
void pindown_marks_init(struct pindown_mark_table *table, struct pindown_quota *quota,
			struct file *file);

/* These give a word's address, which is valid until its page is freed, or an error pointer. */
u64 *pindown_marks_counter(struct pindown_mark_table *table);
u64 *pindown_marks_slot(struct pindown_mark_table *table, u32 slot);

int pindown_marks_map(struct pindown_mark_table *table, u32 slots, struct vm_area_struct *vma);

/* Frees every page but the counter's. No watch may be left. */
void pindown_marks_trim(struct pindown_mark_table *table);

/* No mapping may be left. */
void pindown_marks_destroy(struct pindown_mark_table *table);

#endif
