/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The linker sends the library's allocations and system calls through inject.c, which can fail
 * them. Those that only give something back, such as munmap() and close(), are left alone.
 */
#ifndef STRESS_INJECT_H
#define STRESS_INJECT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include <pindown.h>

struct injection {
	atomic_bool is_on;
	size_t first; /* the call to fail, from 1 */
	bool persists; /* and every call after it */
	_Atomic size_t calls;
	atomic_bool has_struck;
};

extern struct injection injection;

/* Blocks that the program and the library have allocated and not freed. */
extern _Atomic long heap_blocks;

/* For pins->before_reg. */
int inject_into_reg(struct pindown_region *region);

#endif
