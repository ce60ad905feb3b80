/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Our memory monitor, in the form that libfabric imports. The caller makes one call at a time. */
#ifndef PINDOWN_LIBFABRIC_MONITOR_H
#define PINDOWN_LIBFABRIC_MONITOR_H

#include <rdma/fi_ext.h>
#include <stdbool.h>

/* Notes the monitor that the program itself imports through this object of fi_open("mr_cache"). */
void monitor_observe(struct fid *mr_cache);

/* Puts ours under the caches of the domains opened from now on. Needs checker_open(). */
int monitor_install(__typeof__(fi_open) *open);

/* True if the program can no longer import a monitor of its own. */
bool monitor_is_imported(void);

/* Lets libfabric cache nothing from now on. False if it is not ours to decide. */
bool monitor_refuse_all(void);

#endif
