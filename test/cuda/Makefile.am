# SPDX-License-Identifier: BSD-3-Clause
# The rows cuda of test/table run these.
EXTRA_DIST = constants.c

AM_CPPFLAGS = @AM_CPPFLAGS@ -I$(top_srcdir)/test -I$(top_srcdir)/lib \
	-DBUILD_DIRECTORY='"$(abs_top_builddir)"'
AM_LDFLAGS = -no-install
LDADD = ../libsupport.la -ldl

if BUILD_SHARED
if HAVE_URING
check_PROGRAMS = gpu pinned
gpu_SOURCES = gpu.c driver.c driver.h
pinned_SOURCES = pinned.c driver.c driver.h

check_LTLIBRARIES = libcuda.la
libcuda_la_SOURCES = stand_in.c calls.h
libcuda_la_LDFLAGS = -shared -version-info 1:0:0 -rpath $(abs_builddir)
endif
endif
