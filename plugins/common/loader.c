/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "loader.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

#define OPEN_MPI_PREFIX "Open MPI v"

/* No MPI has a larger MPI_MAX_LIBRARY_VERSION_STRING. */
#define VERSION_SIZE 8192

next_function *loader_next_for;
static const char *directory;

bool pindown_plugin_attach(next_function *next)
{
	static next_function *_Atomic attached;
	next_function *before = NULL;

#ifdef __GLIBC__
	/* musl ignores versions, and could load us although its structs differ. It lacks this. */
	gnu_get_libc_version();
#endif
	/* pindown-run within pindown-run can preload two stubs, and the second lies behind us. */
	if (!atomic_compare_exchange_strong(&attached, &before, next) && before != next)
		return false;
	loader_next_for = next;
	return true;
}

void *loader_find(const char *name)
{
	void *symbol = dlsym(RTLD_DEFAULT, name);

	return symbol ? symbol : loader_next(name);
}

static void find_directory(void)
{
	static char self[PATH_MAX];
	Dl_info info;

	dladdr(&directory, &info);
	snprintf(self, sizeof(self), "%s", info.dli_fname);
	directory = dirname(self);
}

const char *loader_directory(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_directory);
	return directory;
}

void *loader_open(const char *path, void *symbol)
{
	Dl_info info;

	if (dladdr(symbol, &info))
		dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
	return dlopen(path, RTLD_NOW);
}

/* Every sanitizer's run-time library defines it. */
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern void __sanitizer_set_report_path(const char *path)
	__attribute__((weak, visibility("default")));

/* likwid-pin gives each thread that it sees the next core. A sanitizer must see them all. */
int loader_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
	__typeof__(pthread_create) *create = pthread_create;
	sigset_t all, before;
	Dl_info libc;
	int err;

	if (!__sanitizer_set_report_path && dladdr(pthread_attr_setstack, &libc))
		create = dlsym(dlopen(libc.dli_fname, RTLD_LAZY | RTLD_NOLOAD), "pthread_create");
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	err = create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return -err;
}

struct mpi_version loader_mpi_version(void)
{
	int (*get_version)(char *, int *) = loader_find("PMPI_Get_library_version");
	struct mpi_version version = { 0 };
	char text[VERSION_SIZE] = "", *number;
	int length;

	if (!get_version)
		return version;
	get_version(text, &length);
	snprintf(version.text, sizeof(version.text), "%.*s", (int)strcspn(text, ",\n"), text);

	number = strstr(version.text, OPEN_MPI_PREFIX);
	if (!number)
		return version;
	version.major = (int)strtol(number + strlen(OPEN_MPI_PREFIX), &number, 10);
	if (*number == '.')
		version.minor = (int)strtol(number + 1, NULL, 10);
	return version;
}
