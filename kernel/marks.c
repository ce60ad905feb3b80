// SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only
/* Copyright the pindown authors */

#include <linux/mm.h>
#include <linux/sched.h>

#include "marks.h"
#include "pindown_uapi.h"

#ifndef HAVE_VM_FLAGS_SET
#define vm_flags_set(vma, flags) ((vma)->vm_flags |= (flags))
#define vm_flags_clear(vma, flags) ((vma)->vm_flags &= ~(flags))
#endif

static size_t slot_offset(u32 slot)
{
	return offsetof(struct pindown_marks, marks) + slot * sizeof(u64);
}

void pindown_marks_init(struct pindown_mark_table *table, struct pindown_quota *quota,
			struct file *file)
{
	table->quota = quota;
	mutex_init(&table->lock);
	xa_init_flags(&table->pages, XA_FLAGS_ACCOUNT);

	address_space_init_once(&table->mappings);
	table->mappings.host = file->f_mapping->host;
	table->mappings.a_ops = file->f_mapping->a_ops;
	file->f_mapping = &table->mappings;
}

/* Expects the lock. */
static struct page *add_page(struct pindown_mark_table *table, pgoff_t index)
{
	struct page *page;
	int err;

	err = pindown_quota_charge(table->quota, PINDOWN_MARK_PAGES);
	if (err)
		return ERR_PTR(err);

	page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	if (!page) {
		err = -ENOMEM;
		goto refund;
	}

	/* The zero page goes first: whoever finds the new page expects the process to see it. */
	if (table->zero_page_shown)
		unmap_mapping_range(&table->mappings, (loff_t)index << PAGE_SHIFT, PAGE_SIZE, 1);
	err = xa_insert(&table->pages, index, page, GFP_KERNEL_ACCOUNT);
	if (!err)
		return page;

	__free_page(page);
refund:
	pindown_quota_refund(table->quota, PINDOWN_MARK_PAGES);
	return ERR_PTR(err);
}

static u64 *word_at(struct pindown_mark_table *table, size_t offset)
{
	pgoff_t index = offset >> PAGE_SHIFT;
	struct page *page = xa_load(&table->pages, index);

	if (!page) {
		mutex_lock(&table->lock);
		page = xa_load(&table->pages, index);
		if (!page)
			page = add_page(table, index);
		mutex_unlock(&table->lock);
	}
	return IS_ERR(page) ? ERR_CAST(page) : page_address(page) + offset_in_page(offset);
}

u64 *pindown_marks_counter(struct pindown_mark_table *table)
{
	return word_at(table, offsetof(struct pindown_marks, counter));
}

u64 *pindown_marks_slot(struct pindown_mark_table *table, u32 slot)
{
	return word_at(table, slot_offset(slot));
}

static vm_fault_t show_page(struct vm_fault *fault)
{
	struct pindown_mark_table *table = fault->vma->vm_private_data;
	struct page *page;
	vm_fault_t result;

	mutex_lock(&table->lock);
	page = xa_load(&table->pages, fault->pgoff);
	if (!page) {
		page = ZERO_PAGE(0);
		table->zero_page_shown = true;
	}
	result = vmf_insert_pfn(fault->vma, fault->address, page_to_pfn(page));
	mutex_unlock(&table->lock);
	return result;
}

static const struct vm_operations_struct mapping_operations = {
	.fault = show_page,
};

int pindown_marks_map(struct pindown_mark_table *table, u32 slots, struct vm_area_struct *vma)
{
	if (vma->vm_flags & VM_WRITE)
		return -EACCES;
	if (!(vma->vm_flags & VM_MAYSHARE) || vma->vm_pgoff ||
	    vma->vm_end - vma->vm_start > PAGE_ALIGN(slot_offset(slots)))
		return -EINVAL;

	/* Nobody can take a reference through a mapping of raw frames: not ptrace, not a NIC. */
	vm_flags_set(vma, VM_PFNMAP | VM_IO | VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP);
	vm_flags_clear(vma, VM_MAYWRITE);
	vma->vm_ops = &mapping_operations;
	vma->vm_private_data = table;
	return 0;
}

static void free_pages_from(struct pindown_mark_table *table, pgoff_t first)
{
	unsigned long index;
	struct page *page;

	xa_for_each_start(&table->pages, index, page, first) {
		xa_erase(&table->pages, index);
		__free_page(page);
		pindown_quota_refund(table->quota, PINDOWN_MARK_PAGES);
		cond_resched();
	}
}

void pindown_marks_trim(struct pindown_mark_table *table)
{
	mutex_lock(&table->lock);
	unmap_mapping_range(&table->mappings, PAGE_SIZE, 0, 1);
	free_pages_from(table, 1);
	mutex_unlock(&table->lock);
}

void pindown_marks_destroy(struct pindown_mark_table *table)
{
	free_pages_from(table, 0);
	xa_destroy(&table->pages);
	mutex_destroy(&table->lock);
}
