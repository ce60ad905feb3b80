/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * What the routes to UCX and libfabric share. Each of those stacks keeps its own cache, and we
 * check its hits against a watcher. Nothing here runs until a stack calls its route.
 */
#ifndef PINDOWN_ROUTE_H
#define PINDOWN_ROUTE_H

#include <pindown/watch.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "report/source.h"

/* A route defines one, statically, and sets only the name. */
struct route {
	const char *name; /* "UCX" */
	struct pindown_watcher *watcher; /* never closed: the stack may call us until the end */
	struct pindown_options options;
	struct source source;
	struct route *next;
	pid_t opened_in;
	bool is_opening, has_false_alarms;
	bool is_uncached; /* the watcher has no monitor, and refuses every watch */
	char open_error[512];
	atomic_bool has_declined;
	_Atomic uint64_t stale_hits;
};

/*
 * Opens route->watcher, once, with the launcher's options. False means that the route must leave
 * the stack as it is; the job has been told, unless it asked for that. A bad option ends the job.
 */
bool route_open(struct route *route);

/* Tells the job, once, that the stack is not protected. The text says why, and what to do. */
__attribute__((format(printf, 2, 3))) void route_decline(struct route *route, const char *format,
							 ...);

/*
 * Counts a hit that the stack was about to serve, and logs the first. Only for -ESTALE from a watch
 * that was armed when the registration was made, and on a change that the stack's own hooks missed:
 * not for a refused watch, -EAGAIN, or a watch that the registration itself has fired.
 */
void route_count_stale(struct route *route, const void *addr, size_t length);

/* Logs the totals. At exit. */
void route_report_all(void);

/* The launcher's options. */
void route_read_options(struct pindown_options *options);

#endif
