/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Open MPI's libc patcher. */
#ifndef PINDOWN_RCACHE_HOOKS_H
#define PINDOWN_RCACHE_HOOKS_H

#include "opal.h"

#include <pindown.h>

void hooks_hold_back(void); /* the rcache framework will not open it */
void hooks_prepare_cache(struct pindown_options *options); /* may turn the fence back on */
bool hooks_hand_back(const char *cache_name); /* false where Open MPI would refuse that cache */
void hooks_close(void);

#endif
