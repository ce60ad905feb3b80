/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The calls that a BTL makes, and the backend that calls the BTL. */
#ifndef PINDOWN_RCACHE_REGISTRATION_H
#define PINDOWN_RCACHE_REGISTRATION_H

#include "modules.h"

void registration_connect(struct module *module, struct pindown_backend *backend);

#endif
