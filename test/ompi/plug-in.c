/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Starts MPI as Python does: from a library that was opened privately. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
	int (*run)(int, char **) = library ? dlsym(library, "main") : NULL;

	if (!run) {
		fprintf(stderr, "%s\n", dlerror());
		return 2;
	}
	return run(argc - 1, argv + 1);
}
