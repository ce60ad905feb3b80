/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only */
/* Copyright the pindown authors */

/* Caps on what one user may hold, over all of that user's queues. */
#ifndef PINDOWN_QUOTA_H
#define PINDOWN_QUOTA_H

enum pindown_resource { PINDOWN_WATCHES, PINDOWN_MARK_PAGES, PINDOWN_RESOURCES };

struct pindown_quota;

/* Gives the caps that were not set at load their defaults. */
void pindown_quota_init(void);

/* The calling user's quota, or NULL without memory. */
struct pindown_quota *pindown_quota_get(void);
void pindown_quota_put(struct pindown_quota *quota);

/* Takes one unit, or gives -ENOSPC. */
int pindown_quota_charge(struct pindown_quota *quota, enum pindown_resource resource);
void pindown_quota_refund(struct pindown_quota *quota, enum pindown_resource resource);

#endif
