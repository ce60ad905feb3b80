// SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only
/* Copyright the pindown authors */

#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#include "quota.h"

#define CAP_UNSET ULONG_MAX

struct pindown_quota {
	struct hlist_node link; /* in quotas */
	kuid_t user;
	unsigned long queues; /* under quotas_lock */
	atomic_long_t used[PINDOWN_RESOURCES];
};

static DEFINE_MUTEX(quotas_lock);
static DEFINE_HASHTABLE(quotas, 6);

static unsigned long caps[PINDOWN_RESOURCES] = { CAP_UNSET, CAP_UNSET };

module_param_named(max_watches, caps[PINDOWN_WATCHES], ulong, 0644);
MODULE_PARM_DESC(max_watches, "Watches per user (default: one for each page of memory)");
module_param_named(max_mark_pages, caps[PINDOWN_MARK_PAGES], ulong, 0644);
MODULE_PARM_DESC(max_mark_pages, "Pages of marks per user (default: 1/256 of memory)");

void pindown_quota_init(void)
{
	if (caps[PINDOWN_WATCHES] == CAP_UNSET)
		caps[PINDOWN_WATCHES] = totalram_pages();
	if (caps[PINDOWN_MARK_PAGES] == CAP_UNSET)
		caps[PINDOWN_MARK_PAGES] = totalram_pages() / 256;
}

/* Expects quotas_lock. */
static struct pindown_quota *find_or_add(kuid_t user)
{
	struct pindown_quota *quota;

	hash_for_each_possible(quotas, quota, link, __kuid_val(user))
		if (uid_eq(quota->user, user))
			return quota;

	quota = kzalloc(sizeof(*quota), GFP_KERNEL);
	if (quota) {
		quota->user = user;
		hash_add(quotas, &quota->link, __kuid_val(user));
	}
	return quota;
}

struct pindown_quota *pindown_quota_get(void)
{
	struct pindown_quota *quota;

	mutex_lock(&quotas_lock);
	quota = find_or_add(current_uid());
	if (quota)
		quota->queues++;
	mutex_unlock(&quotas_lock);
	return quota;
}

void pindown_quota_put(struct pindown_quota *quota)
{
	mutex_lock(&quotas_lock);
	if (!--quota->queues) {
		WARN_ON_ONCE(atomic_long_read(&quota->used[PINDOWN_WATCHES]));
		WARN_ON_ONCE(atomic_long_read(&quota->used[PINDOWN_MARK_PAGES]));
		hash_del(&quota->link);
		kfree(quota);
	}
	mutex_unlock(&quotas_lock);
}

int pindown_quota_charge(struct pindown_quota *quota, enum pindown_resource resource)
{
	unsigned long used = atomic_long_inc_return(&quota->used[resource]);

	if (used <= READ_ONCE(caps[resource]))
		return 0;
	pindown_quota_refund(quota, resource);
	return -ENOSPC;
}

void pindown_quota_refund(struct pindown_quota *quota, enum pindown_resource resource)
{
	atomic_long_dec(&quota->used[resource]);
}
