/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* How the route's library hands the component to Open MPI. It needs no header of Open MPI's. */
#ifndef PINDOWN_RCACHE_ATTACH_H
#define PINDOWN_RCACHE_ATTACH_H

#include <pindown.h>

#include "common/usage.h"

/* Before Open MPI starts. NULL, or else why the BTLs must be left as they are. */
PINDOWN_EXPORT const char *mca_rcache_pindown_attach(const void *selected_pml,
						     struct usage *shared);

#endif
