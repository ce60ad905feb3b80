/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * A libFuzzer target. The first byte picks an option, or none, and the rest is its value, or else a
 * name. Whatever they are, they are either taken or refused with one line and no change.
 */
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <pindown.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct pindown_options defaults;
static size_t messages;

static void count_message(void *context, enum pindown_log_level level, const char *message)
{
	(void)context;
	assert(level == PINDOWN_LOG_ERROR && *message && !strchr(message, '\n'));
	messages++;
}

static bool are_equal(const struct pindown_options *a, const struct pindown_options *b)
{
	size_t first = offsetof(struct pindown_options, queue_depth);

	/* The text of a default, when it is given back, counts as set. */
	return memcmp((const char *)a + first, (const char *)b + first,
		      offsetof(struct pindown_options, limits_set) - first) == 0;
}

static int set(struct pindown_options *options, const char *name, const char *value)
{
	int err;

	*options = defaults;
	messages = 0;
	err = pindown_options_set(options, name, value);
	assert(messages == (err != 0));
	assert(!err || are_equal(options, &defaults));
	return err;
}

static void check_round_trip(const struct pindown_options *options, const char *name)
{
	struct pindown_options again;
	char text[32];

	assert(pindown_options_get(options, name, text, sizeof(text)) == 0);
	assert(set(&again, name, text) == 0 && are_equal(&again, options));
}

static void check_case_and_blanks(const struct pindown_options *options, int err, const char *name,
				  const char *value)
{
	struct pindown_options again;
	char *shouted;

	assert(asprintf(&shouted, " \t%s\n", value) > 0);
	/* A name keeps its case. */
	for (char *letter = shouted; *letter && strcmp(name, "name") != 0; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	assert(set(&again, name, shouted) == err && are_equal(&again, options));
	free(shouted);
}

static void check_plain_number(const char *value)
{
	struct pindown_options options;
	unsigned long long number;
	bool is_too_large;

	if (!*value || value[strspn(value, "0123456789")])
		return;
	errno = 0;
	number = strtoull(value, NULL, 10);
	is_too_large = errno == ERANGE;
	if (set(&options, "max_regions", value))
		assert(number >= PINDOWN_UNLIMITED - 1);
	else
		assert(!is_too_large && options.max_regions == number);
}

/* The first variable of a name wins. Reckoning the default of max_bytes would be slow. */
static int init_with(struct pindown_options *options, const char *variable, const char *value)
{
	char *variables[] = { NULL, "PINDOWN_MAX_BYTES=1M", NULL }, **usual = environ;
	int err;

	assert(asprintf(&variables[0], "%s=%s", variable, value) > 0);
	environ = variables;
	err = pindown_options_init(options, sizeof(*options));
	environ = usual;
	free(variables[0]);
	return err;
}

static void check_value(const struct pindown_option_info *option, const char *value)
{
	struct pindown_options options, from_environment;
	int err = set(&options, option->name, value);
	bool is_refused = init_with(&from_environment, option->variable, value);

	assert(!err || err == -EINVAL);
	assert(is_refused == (err || options.monitor == PINDOWN_MONITOR_ANNOUNCED));
	assert(is_refused || are_equal(&from_environment, &options));
	check_round_trip(&options, option->name);
	check_case_and_blanks(&options, err, option->name, value);
	check_plain_number(value);
}

static void check_name(const char *name)
{
	struct pindown_options options;
	char text[32];
	int err = set(&options, name, "");

	assert(!err || err == -ENOENT);
	assert(pindown_options_get(&options, name, text, sizeof(text)) == err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct pindown_option_info *option;
	char *text;

	if (!size)
		return 0;
	assert(init_with(&defaults, "PINDOWN_STATS", "") == 0);
	defaults.log = count_message;
	option = pindown_option_at(data[0] % 20);
	text = strndup((const char *)data + 1, size - 1);
	if (option)
		check_value(option, text);
	else
		check_name(text);
	free(text);
	return 0;
}
