/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* unload LIBRARY: fails if dlclose() takes away the code of a backend, which a cache may call. */

#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;

	if (!library || dlclose(library)) {
		fprintf(stderr, "%s\n", argc == 2 ? dlerror() : "usage: unload LIBRARY");
		return 2;
	}
	return !dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD);
}
