/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Within this library, the names of libibverbs are the real calls and never our wrappers. */
#ifndef PINDOWN_VERBS_REAL_H
#define PINDOWN_VERBS_REAL_H

#include <infiniband/verbs.h>

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

/* Before a drain thread starts. Its lookup would wait for a dlclose() that is joining it. */
void real_prepare_dereg(void);

#endif
