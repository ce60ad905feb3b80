/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The monitor that sees nothing, so that every use is registered anew. */
#include "monitor/ops.h"

const struct monitor_ops monitor_none = {
	.name = "none",
	.queue = &queue_ring,
};
