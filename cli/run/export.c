/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "export.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/job.h"

void export(const char *variable, const char *format, ...)
{
	va_list arguments;
	char *value;
	int length;

	va_start(arguments, format);
	length = vasprintf(&value, format, arguments);
	va_end(arguments);
	if (length < 0 || setenv(variable, value, 1))
		job_fail(JOB_REFUSED, "cannot set %s: %s", variable, strerror(errno));
	free(value);
}
