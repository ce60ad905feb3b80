/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* How a stub enters its plug-in. */
#ifndef PINDOWN_ENTRY_H
#define PINDOWN_ENTRY_H

#include <pindown.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * An argument or a result that we pass on as it is: an integer or a pointer, which Linux keeps in
 * one register or stack slot.
 */
typedef uintptr_t raw_value;

/* The plug-in's name for a call that its stub forwards. No lookup of the real call can find it. */
#define WRAPPER(name) pindown_wrap_##name
#define WRAPPER_PREFIX "pindown_wrap_"
#define DECLARE_WRAPPER(name) PINDOWN_EXPORT __typeof__(name) WRAPPER(name)

/* Where the call to a wrapper came from. It holds until the thread next calls a stub. */
extern PINDOWN_EXPORT __thread const void *pindown_stub_caller
	__attribute__((tls_model("initial-exec")));

/*
 * The definition that the code at `caller` would reach without the stub, or NULL. Its library then
 * stays loaded. Unlike RTLD_NEXT, this also looks in libraries that were opened privately, as
 * Python opens libmpi: first in the caller's own, since a process may hold several copies of a
 * stack, and then in all. The caller may be NULL.
 *
 * Not for use at exit, when its dlopen() would run the constructors of finished libraries again.
 */
typedef void *next_function(const char *name, const void *caller);

/* The first call into a plug-in. False means that the stub must not use it. */
PINDOWN_EXPORT bool pindown_plugin_attach(next_function *next);

#endif
