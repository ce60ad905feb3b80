/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <string.h>
#include <unistd.h>

#include "os/page.h"
#include "os/text_file.h"

#define THP_DIRECTORY "/sys/kernel/mm/transparent_hugepage/"

static size_t simulated;

size_t page_size(void)
{
	return simulated ? simulated : page_size_native();
}

size_t page_size_native(void)
{
	return getpagesize();
}

size_t page_size_transparent(void)
{
	char modes[64];

	if (!text_file_field(THP_DIRECTORY "enabled", "", modes, sizeof(modes)) ||
	    strstr(modes, "[never]"))
		return 0;
	return text_file_number(THP_DIRECTORY "hpage_pmd_size", "", 0);
}

size_t page_size_hugetlb(void)
{
	return text_file_number("/proc/meminfo", "Hugepagesize:", 0) * 1024;
}

void page_size_simulate(size_t size)
{
	simulated = size;
}
