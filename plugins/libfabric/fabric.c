/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The calls of libfabric that we hide. Every domain, and so every cache, belongs to a fabric: when
 * one has opened we know its provider, and can still choose the monitor.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <rdma/fi_errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/loader.h"
#include "monitor.h"
#include "serialize.h"
#include "subscriptions.h"

#define NEVER UINT32_MAX
#define SERIALIZE_SINCE FI_VERSION(2, 6)
#define REMEDY "use pindown-run --under-verbs"

/* The headers of 1.x lack it. */
// NOLINTNEXTLINE(readability-redundant-declaration)
int fi_fabric2(struct fi_info *info, struct fid_fabric **fabric, uint64_t flags, void *context);

DECLARE_WRAPPER(fi_fabric);
DECLARE_WRAPPER(fi_fabric2);
DECLARE_WRAPPER(fi_open);

/* The providers whose caches rely on the imported monitor. */
static struct provider {
	const char *name;
	const char *remedy;
	uint32_t since; /* the first release that asks the monitor on every hit, and safely */
	bool can_serialize; /* it reaches its cache only through fi_mr_reg() and the like */
	bool is_declined;
} providers[] = {
	{ "verbs", REMEDY, FI_VERSION(1, 14), true, false },
	{ "efa", REMEDY, FI_VERSION(1, 14), false, false },
	{ "cxi", "set FI_MR_CACHE_MONITOR=kdreg2 or disabled", FI_VERSION(1, 20), false, false },
	{ "lpp", "set FI_MR_CACHE_MONITOR=disabled", FI_VERSION(1, 20), false, false },
	{ "opx", "set FI_MR_CACHE_MONITOR=disabled", NEVER, false, false },
	{ 0 },
};

static pthread_mutex_t choosing = PTHREAD_MUTEX_INITIALIZER;
static struct {
	void *handle, *base;
} served;
static bool must_stay_stock;
static _Thread_local unsigned int fabrics_seen;
/* The real fi_fabric2() jumps to fi_fabric(), whose caller then seems to be us. */
static _Thread_local const void *running_fabric2;

#define NEXT(name) \
	((__typeof__(name) *)loader_next_for(#name, running_fabric2 ?: pindown_stub_caller))

/* We serve the first copy that asks, and keep it loaded for our thread. Needs `choosing`. */
static bool is_served(void *call)
{
	Dl_info info;

	if (!dladdr(call, &info))
		return false;
	if (!served.handle) {
		served.handle = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
		served.base = info.dli_fbase;
	}
	return served.handle && served.base == info.dli_fbase;
}

/* A layered provider's name begins with that of its core: "verbs;ofi_rxm". */
static struct provider *core_provider(const char *name)
{
	size_t length = strcspn(name, ";");

	for (struct provider *provider = providers; provider->name; provider++)
		if (strlen(provider->name) == length && !strncasecmp(provider->name, name, length))
			return provider;
	return NULL;
}

/* libfabric's own reading of a setting covers its configuration file too. */
static void get_setting(const char *name, void *value)
{
	int (*get)(void *provider, const char *name, void *value) =
		dlsym(served.handle, "fi_param_get");

	get(NULL, name, value);
}

static bool user_has_chosen(void)
{
	const char *monitor = NULL;
	size_t count = 1;

	get_setting("mr_cache_max_count", &count);
	get_setting("mr_cache_monitor", &monitor);
	if (!count || (monitor && !strcmp(monitor, "disabled")))
		return true;
	if (!monitor || !*monitor)
		return false;
	route_decline(&libfabric.route, "FI_MR_CACHE_MONITOR chooses another monitor; unset it");
	return true;
}

/* A provider in a library of its own has its own copy of the cache and of the monitors. */
static bool is_built_in(const struct fid_fabric *fabric)
{
	Dl_info provider;

	return dladdr(fabric->ops->domain, &provider) && provider.dli_fbase == served.base;
}

/* A layer and the hmem hook register in the domain below them, which we never see. */
static bool can_serialize(const struct provider *provider, bool is_layer)
{
	const char *hooks = NULL;

	get_setting("hook", &hooks);
	return provider->can_serialize && !is_layer && !(hooks && strcasestr(hooks, "hmem"));
}

/* False if this provider is left as it is. */
static bool protect(const struct provider *provider, struct fid_fabric *fabric, bool is_layer)
{
	uint32_t version = ((__typeof__(fi_version) *)dlsym(served.handle, "fi_version"))();
	bool must_serialize = version >= SERIALIZE_SINCE;
	int err;

	/* libfabric reads its settings once, so a later change to them means nothing. */
	if (must_stay_stock || (!libfabric.watcher && user_has_chosen()))
		return false;
	if (!is_built_in(fabric)) {
		route_decline(
			&libfabric.route,
			"its %s provider is a separate library, which ignores our monitor; %s",
			provider->name, provider->remedy);
		return false;
	}
	/* An older one would rely on notifications, and ours come later than those of hooks. */
	if (version < provider->since || (must_serialize && !can_serialize(provider, is_layer))) {
		must_stay_stock = !monitor_refuse_all();
		if (must_stay_stock)
			route_decline(&libfabric.route,
				      "in release %u.%u its %s provider cannot use our monitor; %s",
				      FI_MAJOR(version), FI_MINOR(version), provider->name,
				      provider->remedy);
		return false;
	}
	/* A forked child has inherited our monitor, which lets it cache nothing. */
	if (libfabric.watcher && libfabric.opened_in != getpid())
		return true;
	if (!checker_open(&libfabric))
		return false;
	err = monitor_install(dlsym(served.handle, "fi_open"));
	if (err)
		route_decline(&libfabric.route, "it does not take our monitor (%s); %s",
			      strerror(-err), provider->remedy);
	else if (must_serialize)
		serialize_registrations(fabric);
	return !err;
}

static void fabric_opened(const char *name, struct fid_fabric *fabric, void *real_call)
{
	struct provider *provider = core_provider(name);

	if (!provider)
		return;
	fabrics_seen++;
	pthread_mutex_lock(&choosing);
	if (!is_served(real_call))
		route_decline(&libfabric.route,
			      "the program has loaded a second copy of it; " REMEDY);
	else if (!provider->is_declined)
		provider->is_declined = !protect(provider, fabric, strchr(name, ';'));
	pthread_mutex_unlock(&choosing);
}

/*
 * A layer opens its core's fabric from inside this call, and the inner fabric is the one that
 * counts. We miss it only if libfabric was linked to call itself directly.
 */
int WRAPPER(fi_fabric)(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	__typeof__(fi_fabric) *next = NEXT(fi_fabric);
	unsigned int before = fabrics_seen;
	int err = next ? next(attr, fabric, context) : -FI_ENOSYS;

	if (!err && fabrics_seen == before)
		fabric_opened(attr->prov_name, *fabric, next);
	return err;
}

int WRAPPER(fi_fabric2)(struct fi_info *info, struct fid_fabric **fabric, uint64_t flags,
			void *context)
{
	__typeof__(fi_fabric2) *next = NEXT(fi_fabric2);
	unsigned int before = fabrics_seen;
	int err;

	running_fabric2 = next;
	err = next ? next(info, fabric, flags, context) : -FI_ENOSYS;
	running_fabric2 = NULL;
	if (!err && fabrics_seen == before)
		fabric_opened(info->fabric_attr->prov_name, *fabric, next);
	return err;
}

int WRAPPER(fi_open)(uint32_t version, const char *name, void *attr, size_t attr_len,
		     uint64_t flags, struct fid **fid, void *context)
{
	__typeof__(fi_open) *next = NEXT(fi_open);
	int err = -FI_ENOSYS;

	if (!next)
		return err;
	if (strcasecmp(name, "mr_cache") != 0)
		return next(version, name, attr, attr_len, flags, fid, context);

	/* Open MPI goes on without its monitor after -FI_ENOSYS, but not after -FI_EBUSY. */
	pthread_mutex_lock(&choosing);
	if (!is_served(next) || !monitor_is_imported())
		err = next(version, name, attr, attr_len, flags, fid, context);
	if (!err && is_served(next))
		monitor_observe(*fid);
	pthread_mutex_unlock(&choosing);
	return err;
}
