/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Open MPI's own cache. */
#ifndef PINDOWN_RCACHE_GRDMA_H
#define PINDOWN_RCACHE_GRDMA_H

#include "opal.h"

bool grdma_find(void); /* true if a third component is there that relies on the patcher */
bool grdma_is_there(void);
bool grdma_keeps(const char *cache_name); /* says so */
mca_rcache_base_module_t *grdma_open_in_our_place(mca_rcache_base_resources_t *resources);

#endif
