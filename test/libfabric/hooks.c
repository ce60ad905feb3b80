/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "hooks.h"

static int start(struct fid_mem_monitor *monitor)
{
	return !monitor;
}

static void stop(struct fid_mem_monitor *monitor)
{
	(void)monitor;
}

static int subscribe(struct fid_mem_monitor *monitor, const void *addr, size_t length)
{
	(void)addr, (void)length;
	return !monitor;
}

static void unsubscribe(struct fid_mem_monitor *monitor, const void *addr, size_t length)
{
	(void)monitor, (void)addr, (void)length;
}

static bool valid(struct fid_mem_monitor *monitor, const void *addr, size_t length)
{
	return !subscribe(monitor, addr, length);
}

static struct fi_ops_mem_monitor ops = { sizeof(ops), start, stop, subscribe, unsubscribe, valid };
struct fid_mem_monitor hooks = { .fid.fclass = FI_CLASS_MEM_MONITOR, .export_ops = &ops };

int hooks_import(void)
{
	static struct fid *mr_cache;
	int err = fi_open(FI_VERSION(1, 13), "mr_cache", NULL, 0, 0, &mr_cache, NULL);

	return err ? err : fi_import_fid(mr_cache, &hooks.fid, 0);
}

bool hooks_are_in_charge(void)
{
	return hooks.export_ops == &ops;
}
