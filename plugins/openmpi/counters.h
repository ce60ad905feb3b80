/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The statistics, as MPI_T performance variables. */
#ifndef PINDOWN_RCACHE_COUNTERS_H
#define PINDOWN_RCACHE_COUNTERS_H

#include "modules.h"

int counters_register(const mca_base_component_t *component);

/* Removes it from the open modules. */
void counters_retire(struct module *module);

static inline uint64_t *counter_in(struct pindown_stats *stats,
				   const struct pindown_stat_info *info)
{
	return (uint64_t *)((char *)stats + info->offset);
}

#endif
