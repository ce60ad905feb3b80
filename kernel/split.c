// SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only
/* Copyright the pindown authors */

/*
 * When a mapping is split, __split_huge_pmd() reports MMU_NOTIFY_CLEAR on the whole PMD around the
 * cut, huge page or not. Real changes come with the same event, flags and range, so we rule out
 * each way in which a pinned page can lose its address:
 *
 *   it is unmapped         that is MMU_NOTIFY_UNMAP
 *   discarded, truncated   not by a task that holds the mmap lock for writing, as a split does
 *   dropped from a cache   not in anonymous memory or tmpfs
 *   reclaimed              not without PF_MEMALLOC
 *   copied on write        not if it is writable
 *
 * That leaves migration and MADV_COLLAPSE. Both give up at a page that is pinned, except at the
 * zero page, which is never writable.
 */
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/mm.h>
#include <linux/sched.h>

#include "split.h"

static bool clears_one_pmd(const struct mmu_notifier_range *range)
{
	return range->event == MMU_NOTIFY_CLEAR && IS_ALIGNED(range->start, PMD_SIZE) &&
	       range->end - range->start == PMD_SIZE;
}

/* A reader leaves a flag in the owner's low bits. A real-time kernel's lock has no such field. */
static bool holds_write_lock(struct mm_struct *mm)
{
#ifdef CONFIG_PREEMPT_RT
	return false;
#else
	return atomic_long_read(&mm->mmap_lock.owner) == (long)current;
#endif
}

/* Other file systems may drop a file's pages inside mmap(), and so under the write lock. */
static bool is_anonymous_or_tmpfs(struct vm_area_struct *vma)
{
	const struct inode *inode = vma->vm_file ? file_inode(vma->vm_file) : NULL;

	/* Device nodes lie on tmpfs too. */
	return vma_is_anonymous(vma) ||
	       (inode && S_ISREG(inode->i_mode) && inode->i_sb->s_magic == TMPFS_MAGIC);
}

/* Expects the mmap lock, which keeps the tables down to the PMD. */
static pmd_t *find_pmd(struct mm_struct *mm, unsigned long address)
{
	pgd_t *pgd = pgd_offset(mm, address);
	p4d_t *p4d;
	pud_t *pud;

	if (!pgd_present(*pgd))
		return NULL;
	p4d = p4d_offset(pgd, address);
	if (!p4d_present(*p4d))
		return NULL;
	pud = pud_offset(p4d, address);
	return pud_present(*pud) ? pmd_offset(pud, address) : NULL;
}

/* Expects the PMD's lock, which keeps the table below it. */
static bool is_writable_or_absent(struct vm_area_struct *vma, pmd_t *pmd, unsigned long start,
				  unsigned long end)
{
	pmd_t entry = READ_ONCE(*pmd);
	unsigned long address;

	if (pmd_none(entry))
		return true;
	if (!pmd_present(entry))
		return false;
	/* A split unmaps a file's huge page. */
	if (pmd_trans_huge(entry))
		return vma_is_anonymous(vma) && pmd_write(entry);
	if (pmd_bad(entry))
		return false;

	for (address = start; address < end; address += PAGE_SIZE) {
		pte_t pte = ptep_get(pte_offset_kernel(pmd, address));

		if (!pte_none(pte) && !(pte_present(pte) && pte_write(pte)))
			return false;
	}
	return true;
}

bool pindown_split_keeps_pages(const struct mmu_notifier_range *range, unsigned long start,
			       unsigned long end)
{
	struct vm_area_struct *vma;
	spinlock_t *lock;
	pmd_t *pmd;
	bool keeps;

	if (!clears_one_pmd(range) || !mmu_notifier_range_blockable(range) ||
	    !holds_write_lock(range->mm) || current->flags & PF_MEMALLOC)
		return false;

	vma = find_vma(range->mm, range->start);
	if (!range_in_vma(vma, range->start, range->end) || !is_anonymous_or_tmpfs(vma))
		return false;
	pmd = find_pmd(range->mm, range->start);
	if (!pmd)
		return false;

	lock = pmd_lock(range->mm, pmd);
	keeps = is_writable_or_absent(vma, pmd, max(start, range->start), min(end, range->end));
	spin_unlock(lock);
	return keeps;
}
