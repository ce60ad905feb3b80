/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A call that reaches each of the module's structs, so that libabigail describes them. */

#include "pindown_uapi.h"

int device(struct pindown_marks *marks, struct pindown_ioc_info *info,
	   struct pindown_ioc_create *create, struct pindown_ioc_watch *watch,
	   struct pindown_ioc_batch *batch);

int device(struct pindown_marks *marks, struct pindown_ioc_info *info,
	   struct pindown_ioc_create *create, struct pindown_ioc_watch *watch,
	   struct pindown_ioc_batch *batch)
{
	return marks && info && create && watch && batch;
}
