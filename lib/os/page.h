/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Page sizes. */
#ifndef PINDOWN_OS_PAGE_H
#define PINDOWN_OS_PAGE_H

#include <stddef.h>

/* The unit of regions and of owned memory. */
size_t page_size(void);

/* The kernel's page size, which only page_size_simulate() makes differ from page_size(). */
size_t page_size_native(void);

/* The size of a transparent huge page, or 0 where they are missing or switched off. */
size_t page_size_transparent(void);

/* The size of a default hugetlb page, or 0. */
size_t page_size_hugetlb(void);

/* For tests, while no cache is open: pretend to have larger pages. 0 ends the pretence. */
void page_size_simulate(size_t size);

#endif
