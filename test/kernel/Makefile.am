# SPDX-License-Identifier: BSD-3-Clause
# Tests of the raw device. They load and unload the module, so test/lanes/guest-module.sh runs them.
if HAVE_CHECK
check_PROGRAMS = device-tests
endif

device_tests_SOURCES = main.c device.c device.h arguments.c events.c changes.c races.c \
	arming.c resources.c departure.c
device_tests_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/kernel
device_tests_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
device_tests_LDADD = $(CHECK_LIBS)
