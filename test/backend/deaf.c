/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Preloaded, this leaves every cache of a program untold of changes, so that its data goes wrong.
 */

#include <dlfcn.h>

#include <pindown.h>

int pindown_options_init(struct pindown_options *options, size_t size)
{
	typeof(pindown_options_init) *real = dlsym(RTLD_NEXT, "pindown_options_init");
	int err = real(options, size);

	options->monitor = PINDOWN_MONITOR_ANNOUNCED;
	return err;
}
