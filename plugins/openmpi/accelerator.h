/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Device memory, as Open MPI's own calls describe it. */
#ifndef PINDOWN_RCACHE_ACCELERATOR_H
#define PINDOWN_RCACHE_ACCELERATOR_H

#include "opal.h"

#include <pindown.h>

int accelerator_identify(void *unused, const void *addr, struct pindown_allocation *allocation);
void accelerator_note_marked(void); /* a BTL has marked a buffer as device memory */
bool accelerator_is_in_use(void); /* it has identified device memory that may be cached */

#endif
