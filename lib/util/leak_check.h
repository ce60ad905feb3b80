/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * LeakSanitizer does not look for pointers in memory that the library maps for itself. These calls
 * show it where they are, and do nothing in a process that lacks it.
 */
#ifndef PINDOWN_UTIL_LEAK_CHECK_H
#define PINDOWN_UTIL_LEAK_CHECK_H

#include <stddef.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the runtime's names. */
__attribute__((weak)) void __lsan_register_root_region(const void *memory, size_t size);
__attribute__((weak)) void __lsan_unregister_root_region(const void *memory, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

/* For a mapping, or NULL. Each needs its leak_check_forget(), with the same size. */
static inline void leak_check_scan(const void *memory, size_t size)
{
	if (memory && __lsan_register_root_region)
		__lsan_register_root_region(memory, size);
}

static inline void leak_check_forget(const void *memory, size_t size)
{
	if (memory && __lsan_unregister_root_region)
		__lsan_unregister_root_region(memory, size);
}

#endif
