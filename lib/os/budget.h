/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* How much memory this process may pin. */
#ifndef PINDOWN_OS_BUDGET_H
#define PINDOWN_OS_BUDGET_H

#include <stdint.h>

/* RLIMIT_MEMLOCK in bytes, or UINT64_MAX where there is none or the process is exempt. */
uint64_t budget_lock_limit(void);

/* What the kernel counts as pinned by this process, in bytes. */
uint64_t budget_pinned(void);

/* The node's memory or the cgroup's limit, divided among the job's ranks on this node. */
uint64_t budget_memory_per_rank(void);

#endif
