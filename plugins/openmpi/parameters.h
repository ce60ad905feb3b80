/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The options, as MCA parameters. */
#ifndef PINDOWN_RCACHE_PARAMETERS_H
#define PINDOWN_RCACHE_PARAMETERS_H

#include "opal.h"

#include <pindown.h>

int parameters_register(const mca_base_component_t *component);
void parameters_read(struct pindown_options *options);

#endif
