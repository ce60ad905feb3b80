/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "usage.h"

#include <stdio.h>

#include "job.h"

struct usage *usage = &(struct usage){ 0 };

bool usage_report(void)
{
	const char *reason = NULL;
	char text[256];

	if (usage->event)
		return true;
	if (usage->explain) {
		reason = usage->explain();
	} else if (usage->opened) {
		snprintf(
			text, sizeof(text),
			"%s cached no registration; shared memory, TCP and small messages need none",
			usage->opened);
		reason = text;
	} else {
		return false;
	}
	if (reason && !atomic_exchange(&usage->event, USAGE_EXPLAINED))
		job_say_unused(reason);
	return true;
}
