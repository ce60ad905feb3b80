/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "monitor/uffd/fence.h"
#include "os/page.h"
#include "util/test_points.h"

/*
 * Where the mapping at an address last ended, by the address's hash. The kernel confirms each
 * piece, so a wrong hint costs only time.
 */
static _Atomic uintptr_t mapping_ends[1 << FENCE_HINT_BITS];

/* Shortens pages that are not in one registered mapping to those that are in the first, if any. */
static int find_first_piece(int fd, struct range *pages)
{
	size_t page = page_size_native();
	uintptr_t inside = pages->start + page, beyond = pages->end;
	int err = fence_ask(fd, (struct range){ pages->start, inside });

	while (!err && beyond - inside > page) {
		uintptr_t middle = align_down(inside + (beyond - inside) / 2, page);
		int answer = fence_ask(fd, (struct range){ pages->start, middle });

		if (answer == -ENOENT)
			beyond = middle;
		else
			inside = middle, err = answer;
	}
	pages->end = inside;
	return err;
}

int fence_ask_piecewise(int fd, struct range pages)
{
	int err = 0;

	while (!err && pages.start < pages.end) {
		_Atomic uintptr_t *hint =
			&mapping_ends[hash_page(pages.start) >> (64 - FENCE_HINT_BITS)];
		uintptr_t end = atomic_load_explicit(hint, memory_order_relaxed);
		struct range piece = { pages.start,
				       end > pages.start ? MIN(end, pages.end) : pages.end };

		err = fence_ask(fd, piece);
		if (err == -ENOENT && !(err = find_first_piece(fd, &piece)))
			atomic_store_explicit(hint, piece.end, memory_order_relaxed);
		pages.start = piece.end;
	}
	return err;
}

struct wait fence_wait_for(size_t length)
{
	return (struct wait){ .spins = FENCE_SPINS,
			      .limit_ns = MIN(FENCE_WAIT_NS + length / FENCE_BYTES_PER_NS,
					      FENCE_WAIT_MAX_NS) };
}

bool fence_pause(const struct fence *fence, struct wait *wait)
{
	delivery_wait(fence->delivery);
	return wait_pause(wait);
}

int fence_pass(const struct fence *fence, struct range pages)
{
	struct wait wait = fence_wait_for(range_length(pages));
	bool has_read_rings;
	int err;

	test_point(fencing, fence, pages);
	has_read_rings = !solo_count_down(fence->solo) && solo_begin(fence->solo);
	err = fence_ask_piecewise(fence->fd, pages);
	if (has_read_rings)
		solo_end(fence->solo, !err);
	while (err == -EAGAIN && fence_pause(fence, &wait))
		err = fence_ask_piecewise(fence->fd, pages);
	delivery_wait(fence->delivery);
	return err;
}
