// SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only
/* Copyright the pindown authors */

#include <linux/fs.h>
#include <linux/hugetlb.h>
#include <linux/mm.h>
#include <linux/sched.h>

#include "range.h"

/*
 * A driver can change what lies behind its mapping without touching a page table, and the memory
 * behind a PROT_NONE reservation, such as a GPU's, is in none. No notifier would run for either.
 */
static bool is_ordinary(struct vm_area_struct *vma)
{
	if (vma->vm_flags & (VM_IO | VM_PFNMAP | VM_MIXEDMAP))
		return false;
	if (!(vma->vm_flags & (VM_READ | VM_WRITE | VM_EXEC)))
		return false;
	/* A private mapping of /dev/zero keeps its file, but is anonymous. */
	return vma_is_anonymous(vma) || !vma->vm_file || !S_ISCHR(file_inode(vma->vm_file)->i_mode);
}

/* Expects the mmap lock. */
static int inspect(struct mm_struct *mm, unsigned long *start, unsigned long *end)
{
	unsigned long address = *start, first_page_size = 0;
	struct vm_area_struct *vma;

	do {
		vma = find_vma(mm, address);
		if (!vma || vma->vm_start > address)
			return -EFAULT;
		if (!is_ordinary(vma))
			return -ENODEV;
		if (!first_page_size)
			first_page_size = vma_kernel_pagesize(vma);
		address = vma->vm_end;
		cond_resched();
	} while (address < *end);

	*start = ALIGN_DOWN(*start, first_page_size);
	*end = ALIGN(*end, vma_kernel_pagesize(vma));
	return 0;
}

int pindown_range_inspect(struct mm_struct *mm, unsigned long *start, unsigned long *end)
{
	int err = mmap_read_lock_killable(mm);

	if (err)
		return err;
	err = inspect(mm, start, end);
	mmap_read_unlock(mm);
	return err;
}
