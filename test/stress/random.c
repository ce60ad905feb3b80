/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <stdlib.h>

#include "random.h"

static __thread unsigned short state[3];

void random_seed(uint64_t seed)
{
	/* Spread out, or neighbouring seeds would begin alike. */
	seed = (seed + 1) * 0x9e3779b97f4a7c15;
	for (int i = 0; i < 3; i++)
		state[i] = (unsigned short)(seed >> (16 * i + 16));
}

size_t below(size_t limit)
{
	return (size_t)(erand48(state) * (double)limit);
}

size_t between(size_t low, size_t high)
{
	return low + below(high - low + 1);
}

bool one_in(size_t count)
{
	return below(count) == 0;
}

void take_random_step(const struct step *steps, size_t count)
{
	size_t total = 0, point;

	for (size_t i = 0; i < count; i++)
		total += steps[i].weight;
	for (point = below(total); point >= steps->weight; steps++)
		point -= steps->weight;
	steps->take();
}
