/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Open MPI's rcache framework, served by pindown. Each BTL module gets one cache. */
#ifndef PINDOWN_RCACHE_COMPONENT_H
#define PINDOWN_RCACHE_COMPONENT_H

#include <opal_config.h>

#include <stdatomic.h>
#include <stdbool.h>

#include <opal/constants.h>
#include <opal/mca/rcache/base/base.h>
#include <opal/runtime/opal_params.h>

#include <pindown.h>

#include "common/job.h"
#include "report/source.h"

struct module {
	mca_rcache_base_module_t base;
	mca_rcache_base_resources_t btl; /* a copy, with a name of its own */
	struct pindown_cache *cache;
	char label[64]; /* in messages and the report */
	struct source source;
	uint64_t max_device_bytes;
	_Atomic long swept_at; /* see modules.c */
	struct module *_Atomic next; /* see modules.c */
	bool bypass; /* the user asked that nothing be left pinned */
	bool stats;
	atomic_bool abandoned; /* finalized with registrations held: the BTL is gone */
	bool opening;
	char open_warning[1024]; /* the last warning or error while opening */
};

static inline struct module *module_of(mca_rcache_base_module_t *rcache)
{
	return (struct module *)rcache;
}

/* False if the user asked that nothing stay registered between uses. */
static inline bool leaves_pinned(void)
{
	return opal_leave_pinned || opal_leave_pinned_pipeline;
}

/* component.c */
extern PINDOWN_EXPORT mca_rcache_base_component_t mca_rcache_pindown_component;
PINDOWN_EXPORT void mca_rcache_pindown_attach(const mca_base_component_t *selected_pml,
					      void (*report_unused)(const char *reason),
					      void (*decline)(const char *format, ...));

/* parameters.c: the options, as MCA parameters */
int parameters_register(void);
void parameters_read(struct pindown_options *options);

/* counters.c: the statistics, as MPI_T performance variables */
int counters_register(void);
void counters_retire(struct module *module); /* removes it from the open modules */

static inline uint64_t *counter_in(struct pindown_stats *stats,
				   const struct pindown_stat_info *info)
{
	return (uint64_t *)((char *)stats + info->offset);
}

/* hooks.c: Open MPI's libc patcher */
void hooks_hold_back(void); /* the rcache framework will not open it */
void hooks_prepare_cache(struct pindown_options *options); /* may turn the fence back on */
bool hooks_hand_back(const char *cache_name); /* false where Open MPI would refuse that cache */
void hooks_close(void);

/* grdma.c: Open MPI's own cache */
bool grdma_find(void); /* true if a third component is there that relies on the patcher */
bool grdma_is_there(void);
bool grdma_keeps(const char *cache_name); /* says so */
mca_rcache_base_module_t *grdma_open_in_our_place(mca_rcache_base_resources_t *resources);

/* accelerator.c: device memory, as Open MPI's own calls describe it */
int accelerator_identify(void *unused, const void *addr, struct pindown_allocation *allocation);
void accelerator_note_marked(void); /* a BTL has marked a buffer as device memory */
bool accelerator_is_in_use(void); /* it has identified device memory that may be cached */

/* module.c: a cache from open to close. NULL leaves the BTL to grdma. */
mca_rcache_base_module_t *module_open(const mca_rcache_base_resources_t *btl,
				      struct pindown_options options);

/* modules.c: the open modules. A callback may allocate and free, and ends the walk with true. */
void modules_add(struct module *module);
void modules_remove(struct module *module);
bool modules_walk(bool (*callback)(struct module *module, void *argument), void *argument);

/* registration.c: the calls that a BTL makes, and the backend that calls the BTL */
void registration_connect(struct module *module, struct pindown_backend *backend);

/* usage.c: telling the user when the cache went unused. Each stage implies those before it. */
enum usage { USAGE_NONE, USAGE_LOADED, USAGE_OPENED, USAGE_SERVED, USAGE_EXPLAINED };
void usage_follow(const mca_base_component_t *selected_pml,
		  void (*report_unused)(const char *reason));
void usage_note(enum usage stage);
void usage_report(void);

#endif
