/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * One identity for each open device context. Its address would not do: a context that is opened
 * after another was closed is likely to get the same.
 */
#ifndef VERBS_DEVICE_H
#define VERBS_DEVICE_H

struct ibv_context;
struct verbs_device_id;

/* NULL if it cannot be told. */
struct verbs_device_id *verbs_device_get(const struct ibv_context *context);

/* Takes NULL too. */
void verbs_device_put(struct verbs_device_id *id);

#endif
