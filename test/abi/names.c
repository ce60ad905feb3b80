/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Prints the parts of the interface that libabigail cannot see, one on each line. */

#include <stdio.h>

#include <pindown/uring.h>
#include <pindown/verbs.h>

#include "pindown_uapi.h"

#define SHOW(name) printf("constant %s %#llx\n", #name, (unsigned long long)(name))

int main(void)
{
	const struct pindown_option_info *option;
	const struct pindown_stat_info *stat;

	for (size_t i = 0; (option = pindown_option_at(i)); i++)
		printf("option %s %s\n", option->name, option->variable);
	for (size_t i = 0; (stat = pindown_stat_at(i)); i++)
		printf("statistic %s %zu\n", stat->name, stat->offset);
	/* Only the device's items must keep their size: an array of them has no other stride. */
	printf("device %s %zu\n", PINDOWN_DEVICE, sizeof(struct pindown_ioc_watch));
#ifdef CONSTANTS
	CONSTANTS
#endif
	return 0;
}
