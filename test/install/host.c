/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A program that links the installed library, beside a plug-in that bundles its own. */

#include <pindown.h>

int bundled(const char **version);

int main(void)
{
	const char *theirs;

	/* Each copy has the text at an address of its own. */
	return bundled(&theirs) || theirs == pindown_version();
}
