/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A module from open to close. */
#ifndef PINDOWN_RCACHE_MODULE_H
#define PINDOWN_RCACHE_MODULE_H

#include "modules.h"

extern struct route btl_route;

/* NULL leaves the BTL to grdma. */
mca_rcache_base_module_t *module_open(mca_rcache_base_component_t *component,
				      const mca_rcache_base_resources_t *btl,
				      struct pindown_options options);

#endif
