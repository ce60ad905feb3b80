/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "parameters.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <opal/mca/base/mca_base_var.h>

#include "common/job.h"
#include "common/route.h"

#define MAX_OPTIONS 64

/* What the PINDOWN_* variables ask for: the parameters' defaults. */
static struct pindown_options defaults;

/* Text, so that the library parses it as it does everywhere else. Open MPI owns the strings. */
static char *values[MAX_OPTIONS];

static const struct pindown_option_info *option_at(size_t index)
{
	return index < MAX_OPTIONS ? pindown_option_at(index) : NULL;
}

int parameters_register(const mca_base_component_t *component)
{
	const struct pindown_option_info *option;

	route_init_options(&defaults);
	for (size_t i = 0; (option = option_at(i)); i++) {
		char text[32] = "", help[512];
		int index;

		pindown_options_get(&defaults, option->name, text, sizeof(text));
		snprintf(help, sizeof(help), "%s (%s)", option->help, option->allowed);
		values[i] = text;
		index = mca_base_component_var_register(component, option->name, help,
							MCA_BASE_VAR_TYPE_STRING, NULL, 0,
							MCA_BASE_VAR_FLAG_SETTABLE, OPAL_INFO_LVL_1,
							MCA_BASE_VAR_SCOPE_LOCAL, &values[i]);
		if (index < 0) {
			values[i] = NULL;
			return index;
		}
	}
	return OPAL_SUCCESS;
}

/* Open MPI ignores a misspelt parameter without a word. */
static void warn_of_unknown_parameters(void)
{
	for (char **entry = environ; *entry; entry++) {
		char name[128];
		const char *start;

		if (strncmp(*entry, JOB_PARAMETER_PREFIX, strlen(JOB_PARAMETER_PREFIX)) != 0)
			continue;
		start = *entry + strlen(JOB_PARAMETER_PREFIX);
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(start, "="), start);
		if (mca_base_var_find(NULL, "rcache", "pindown", name) < 0)
			job_say("there is no MCA parameter rcache_pindown_%s", name);
	}
}

/* A default must not be handed back as text: a limit would then count as set. */
static bool was_given(const struct pindown_option_info *option, const char *value)
{
	int index = mca_base_var_find(NULL, "rcache", "pindown", option->name);
	mca_base_var_source_t source = MCA_BASE_VAR_SOURCE_DEFAULT;

	mca_base_var_get_value(index, NULL, &source, NULL);
	return value && source != MCA_BASE_VAR_SOURCE_DEFAULT;
}

void parameters_read(struct pindown_options *options)
{
	const struct pindown_option_info *option;

	if (job_rank() == 0)
		warn_of_unknown_parameters();

	*options = defaults;
	for (size_t i = 0; (option = option_at(i)); i++)
		if (was_given(option, values[i]))
			route_set_option(options, option, values[i]);
}
