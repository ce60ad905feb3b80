/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "callers.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/loader.h"

struct caller *_Atomic ucx_callers;

/* Takes an address in caller->code, and widens it to its segment. */
static int find_segment(struct dl_phdr_info *object, size_t size, void *argument)
{
	struct caller *caller = argument;

	(void)size;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && caller->code - start < segment->p_memsz) {
			caller->code = start;
			caller->code_size = segment->p_memsz;
			return 1;
		}
	}
	return 0;
}

static void *base_of(const void *addr)
{
	Dl_info info;

	return dladdr(addr, &info) ? info.dli_fbase : NULL;
}

/* The library then stays loaded, so that the addresses that we keep stay its own. */
static void *hold_library(const void *addr)
{
	Dl_info info;

	return dladdr(addr, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

#define FIND(name) loader_next_for(name, return_address)

/* Two threads may list the same caller, which does no harm. */
const struct caller *caller_add(const void *return_address)
{
	static const struct caller without_ucx;
	static __thread struct caller unlisted;
	struct caller found = { .code = (uintptr_t)return_address, .code_size = 1 }, *caller;

	found.handle = hold_library(return_address);
	found.lookup = FIND("ucs_pgtable_lookup");
	if (!found.lookup)
		return &without_ucx;
	found.get = FIND("ucs_rcache_get");
	found.create = FIND("ucs_rcache_create");
	found.destroy = FIND("ucs_rcache_destroy");
	found.put = FIND("ucs_rcache_region_put");
	found.invalidate = FIND("ucs_rcache_region_invalidate");
	found.is_libucs = base_of(return_address) == base_of(found.lookup);
	dl_iterate_phdr(find_segment, &found);

	caller = malloc(sizeof(*caller));
	if (!caller) {
		unlisted = found;
		return &unlisted;
	}
	*caller = found;
	for (struct caller *first = ucx_callers;;) {
		caller->next = first;
		if (atomic_compare_exchange_weak(&ucx_callers, &first, caller))
			break;
	}
	/* Now, because libucs makes its own calls under locks that the dynamic linker's must
	 * precede. */
	caller_at(found.lookup);
	return caller;
}

typedef void version_function(unsigned int *major, unsigned int *minor, unsigned int *patch);

/* Only libucp knows the release. A user of UCT alone has not loaded the one beside libucs. */
static version_function *find_version(const struct caller *caller, const char *libucs)
{
	void *function = caller->handle ? dlsym(caller->handle, "ucp_get_version") : NULL, *libucp;
	const char *name = basename(libucs);
	char path[PATH_MAX];

	if (function)
		return function;
	snprintf(path, sizeof(path), "%.*slibucp.so.0", (int)(name - libucs), libucs);
	libucp = dlopen(path, RTLD_NOW);
	return libucp ? dlsym(libucp, "ucp_get_version") : NULL;
}

const struct ucx_release *caller_release(const struct caller *caller, char *reason, size_t size)
{
	const struct ucx_release *release;
	unsigned int major, minor, patch;
	version_function *get_version;
	Dl_info libucs;

	dladdr(caller->create, &libucs);
	if (strncmp(basename(libucs.dli_fname), "libucs", strlen("libucs")) != 0) {
		snprintf(
			reason, size,
			"it is linked statically into %s; link it as a shared library, or try --under-verbs",
			libucs.dli_fname);
		return NULL;
	}
	get_version = find_version(caller, libucs.dli_fname);
	if (!get_version) {
		snprintf(
			reason, size,
			"its release is unknown without a libucp.so.0 beside %s; install that, or try --under-verbs",
			libucs.dli_fname);
		return NULL;
	}
	get_version(&major, &minor, &patch);
	release = ucx_release_find(major, minor);
	if (!release)
		snprintf(
			reason, size,
			"release %u.%u.%u has not been checked; use UCX %s or a later pindown, or try --under-verbs",
			major, minor, patch, ucx_checked_releases);
	return release;
}
