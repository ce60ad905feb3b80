# SPDX-License-Identifier: BSD-3-Clause
ACLOCAL_AMFLAGS = -I m4
SUBDIRS = lib lib/backend lib/cmake plugins cli tools man examples test bench test/compare
include_HEADERS = include/pindown.h
pkginclude_HEADERS = include/pindown/watch.h
EXTRA_DIST = .ci .clang-format .clang-tidy LICENSE debian docs tools/check tools/packages.bash

# "rpmbuild -tb" takes the spec from the tarball.
EXTRA_DIST += rpm/pindown.spec

# The module is built on its own, by kernel/Makefile.
pkginclude_HEADERS += kernel/pindown_uapi.h
EXTRA_DIST += kernel/60-pindown.rules \
	kernel/Makefile kernel/Kbuild kernel/device.c kernel/ioctl.c kernel/ioctl.h \
	kernel/queue.c kernel/queue.h kernel/watch.c kernel/watch.h kernel/events.c kernel/events.h \
	kernel/marks.c kernel/marks.h kernel/range.c kernel/range.h kernel/quota.c kernel/quota.h

# The lanes that need no guest and no installed copy. tools/check adds the others.
# These run side by side, so none may install a library: libtool relinks it in the build tree.
TESTS = test/lanes/stress.sh test/lanes/suite.sh test/lanes/wraps.sh test/lanes/backends.sh \
	test/lanes/abi.sh test/lanes/bench.sh test/lanes/demo.sh test/lanes/docs.sh \
	test/lanes/info.sh test/lanes/man.sh test/lanes/ompi.sh test/lanes/profile.sh \
	test/lanes/staleness.sh test/lanes/ucx.sh test/lanes/libfabric.sh
TESTS += test/lanes/cuda.sh test/lanes/report.sh test/lanes/compare.sh
TESTS += test/lanes/preload.sh
TEST_EXTENSIONS = .sh
SH_LOG_COMPILER = $(srcdir)/test/lanes/tap
SH_LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
AM_SH_LOG_DRIVER_FLAGS = --comments
