/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "spy.h"

#include <assert.h>
#include <dlfcn.h>
#include <mpi.h>
#include <pindown.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ADDRESSES 64

/* The profiler has opened it privately. */
#define REAL(name) \
	((__typeof__(name) *)dlsym(dlopen("libpindown.so.1", RTLD_LAZY | RTLD_NOLOAD), #name))

/* What the profiler gets in place of a region, so that each release names its own acquire. */
struct ticket {
	struct pindown_region copy;
	const struct pindown_region *region;
	struct spied *spied;
};

const char *spy_witness = "";
void (*spy_after_next_wait)(void);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct spied table[MAX_ADDRESSES];

/* Expects the lock. Gives an unused entry for a new address. */
static struct spied *find(const void *addr)
{
	struct spied *spied = table;

	while (spied->acquires && spied->addr != addr)
		spied++;
	assert(spied < table + MAX_ADDRESSES - 1);
	return spied;
}

int pindown_acquire(struct pindown_cache *cache, const void *addr, size_t length,
		    unsigned int access, const struct pindown_region **region)
{
	int err = REAL(pindown_acquire)(cache, addr, length, access, region);
	struct ticket *ticket;
	struct spied *spied;

	if (err)
		return err;
	pthread_mutex_lock(&lock);
	spied = find(addr);
	spied->addr = addr;
	spied->length = length;
	spied->access = access;
	spied->acquires++;
	spied->holds++;
	spied->at_acquire = *spy_witness;
	pthread_mutex_unlock(&lock);

	ticket = malloc(sizeof(*ticket));
	assert(ticket);
	*ticket = (struct ticket){ **region, *region, spied };
	*region = &ticket->copy;
	return 0;
}

void pindown_release(struct pindown_cache *cache, const struct pindown_region *region)
{
	struct ticket *ticket = (struct ticket *)region;

	pthread_mutex_lock(&lock);
	ticket->spied->holds--;
	ticket->spied->at_release = *spy_witness;
	pthread_mutex_unlock(&lock);
	REAL(pindown_release)(cache, ticket->region);
	free(ticket);
}

int PMPI_Wait(MPI_Request *request, MPI_Status *status)
{
	int err = ((__typeof__(PMPI_Wait) *)dlsym(RTLD_NEXT, "PMPI_Wait"))(request, status);
	void (*then)(void) = spy_after_next_wait;

	if (then) {
		spy_after_next_wait = NULL;
		then();
	}
	return err;
}

struct spied spy_on(const void *addr)
{
	struct spied spied;

	pthread_mutex_lock(&lock);
	spied = *find(addr);
	pthread_mutex_unlock(&lock);
	return spied;
}

bool spy_holds(const void *addr)
{
	return spy_on(addr).holds;
}

bool spy_saw_nothing(void)
{
	return !table[0].acquires;
}

size_t spy_bytes(const void *start, size_t length)
{
	size_t bytes = 0;

	for (int i = 0; i < MAX_ADDRESSES; i++)
		if ((uintptr_t)table[i].addr - (uintptr_t)start < length)
			bytes += table[i].length;
	return bytes;
}

bool spy_reset(void)
{
	bool idle = true;

	for (int i = 0; i < MAX_ADDRESSES; i++)
		idle &= !table[i].holds;
	memset(table, 0, sizeof(table));
	spy_witness = "";
	return idle;
}
