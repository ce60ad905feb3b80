/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* An ordinary user meets the kernel's own lock limit. */

#include <string.h>

#include "common.h"

#define LIMIT (4 * MIB)
#define PIECE (LIMIT / 8)
#define PIECES 12

static struct pindown_cache *open_limited(void)
{
	struct pindown_options options;

	become_ordinary_user(LIMIT);
	options = hoarding();
	return open_cache(&options);
}

START_TEST(the_lock_limit_evicts_and_retries)
{
	struct pindown_cache *cache = open_limited();
	char *buffer = map(PIECES * PIECE);

	for (int i = 0; i < PIECES; i++)
		use(cache, buffer + i * PIECE, PIECE);
	ck_assert_uint_ge(stats_of(cache).evictions, PIECES - LIMIT / PIECE);
	ck_assert_uint_le(stats_of(cache).bytes, LIMIT);
	assert_ok(pindown_close(cache));
}
END_TEST

START_TEST(one_large_buffer_evicts_many_small)
{
	struct pindown_cache *cache = open_limited();
	const size_t small = LIMIT / 64, large = 3 * LIMIT / 4;
	char *buffer = map(2 * large);

	for (size_t at = 0; at < large; at += small)
		use(cache, buffer + at, small);
	use(cache, buffer + large, large);
	ck_assert_uint_ge(stats_of(cache).evictions, (2 * large - LIMIT) / small);
	assert_ok(pindown_close(cache));
}
END_TEST

START_TEST(holding_it_all_fails_and_says_how_to_raise_the_limit)
{
	struct pindown_cache *cache = open_limited();
	const struct pindown_region *held[PIECES];
	char *buffer = map(PIECES * PIECE);
	int count, err = 0;

	for (count = 0; count < PIECES; count++) {
		err = pindown_acquire(cache, buffer + count * PIECE, PIECE, 0, &held[count]);
		if (err)
			break;
	}
	ck_assert_int_eq(err, -ENOMEM);
	ck_assert_int_gt(count, 0);
	ck_assert_msg(strstr(logged(), "lock limit") && strstr(logged(), "ulimit -l"),
		      "the log has: %s", logged());

	pindown_release(cache, held[0]);
	held[0] = acquire(cache, buffer + count * PIECE, PIECE, 0);
	while (count--)
		pindown_release(cache, held[count]);
	assert_ok(pindown_close(cache));
}
END_TEST

void add_lock_limit_tests(TCase *tests)
{
	tcase_add_test(tests, the_lock_limit_evicts_and_retries);
	tcase_add_test(tests, one_large_buffer_evicts_many_small);
	tcase_add_test(tests, holding_it_all_fails_and_says_how_to_raise_the_limit);
}
