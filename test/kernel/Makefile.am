# SPDX-License-Identifier: BSD-3-Clause
# Tests of the raw device. They load and unload the module, so only the row guest-module runs them.
AM_CPPFLAGS += -I$(top_srcdir)/test -I$(top_srcdir)/kernel

check_PROGRAMS = device-tests
device_tests_SOURCES = device.c device.h arguments.c events.c changes.c races.c arming.c \
	resources.c departure.c splits.c
device_tests_LDADD = ../libharness.la
