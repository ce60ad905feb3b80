/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Misses that are under way, so that threads which miss on one buffer share its registration. */
#ifndef PINDOWN_CACHE_PENDING_H
#define PINDOWN_CACHE_PENDING_H

#include "cache/state.h"

struct pending_miss {
	struct range pages;
	unsigned int access;
	pthread_t thread;
	uint32_t serial;
	bool has_timed_out; /* for some waiter */
	struct pending_miss *prev, *next;
};

/* The cache's lock guards it, and each call needs that. */
struct pending_misses {
	struct pending_miss *list;
	uint32_t begun;
	unsigned int waiters;
	_Atomic uint32_t ends; /* what the waiters sleep on */
	struct backoff backoff; /* after misses that outlasted a wait */
	bool has_raced; /* some miss has met a change of its memory */
};

void pending_begin(struct pending_misses *pending, struct pending_miss *miss, struct range pages,
		   unsigned int access);
void pending_end(struct pending_misses *pending, struct pending_miss *miss);

/* Whether it has waited for another thread that was registering this. It drops the lock if so. */
bool pending_await(struct pindown_cache *cache, struct range pages, unsigned int access);

#endif
