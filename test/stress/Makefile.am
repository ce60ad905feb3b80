# SPDX-License-Identifier: BSD-3-Clause
AM_CPPFLAGS = @AM_CPPFLAGS@ -I$(top_srcdir)/test/support -I$(top_srcdir)/lib

# The static library has the internal calls that these use, and lets the linker wrap its calls.
AM_LDFLAGS = -static
LDADD = ../libsupport.la

if HAVE_URING
check_PROGRAMS = soak

soak_SOURCES = soak.c mix.c mix.h random.c random.h
endif
