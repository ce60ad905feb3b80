/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <errno.h>
#include <sys/mman.h>

#include "os/backing.h"
#include "os/memory.h"
#include "os/page.h"

static int map(size_t length, int flags, struct range *range)
{
	void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	if (memory == MAP_FAILED)
		return -ENOMEM;
	if (madvise(memory, length, MADV_DONTFORK)) {
		memory_unmap(memory, length);
		return -ENOMEM;
	}
	*range = range_at(memory, length);
	return 0;
}

static int map_aligned(size_t length, size_t alignment, int advice, struct range *range)
{
	struct range whole;
	int err = map(length + alignment - page_size_native(), 0, &whole);

	if (err)
		return err;
	*range = range_at((void *)align_up(whole.start, alignment), length);
	if (whole.start < range->start)
		memory_unmap((void *)whole.start, range->start - whole.start);
	if (range->end < whole.end)
		memory_unmap((void *)range->end, whole.end - range->end);
	madvise((void *)range->start, length, advice);
	return 0;
}

int backing_map_small(size_t length, struct range *range)
{
	return map_aligned(length, page_size(), MADV_NOHUGEPAGE, range);
}

int backing_map_any(size_t length, struct range *range)
{
	size_t huge = page_size_transparent();

	if (!huge || length < huge)
		return backing_map_small(length, range);
	return map_aligned(length, huge, MADV_HUGEPAGE, range);
}

int backing_map_huge(size_t length, struct range *range)
{
	size_t huge = page_size_hugetlb();

	if (huge && !map(align_up(length, huge), MAP_HUGETLB, range))
		return 0;
	huge = page_size_transparent();
	if (!huge)
		return -EOPNOTSUPP;
	return map_aligned(align_up(length, huge), huge, MADV_HUGEPAGE, range);
}

/* Through libc: to any other cache this is the program's memory, and its hooks must hear of it. */
void backing_unmap(struct range range)
{
	munmap((void *)range.start, range_length(range));
}
