/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Why no BTL used the cache, which Open MPI itself never mentions. */
#ifndef PINDOWN_RCACHE_UNUSED_H
#define PINDOWN_RCACHE_UNUSED_H

#include "opal.h"

/* How far the component has got. Each stage implies those before it. */
enum stage { STAGE_ATTACHED, STAGE_LOADED, STAGE_OPENED };

/* From now on the record of usage asks this file for its reason. */
void unused_follow(const mca_base_component_t *selected_pml);
void unused_note(enum stage stage);

#endif
