# SPDX-License-Identifier: BSD-3-Clause
ACLOCAL_AMFLAGS = -I m4
SUBDIRS = lib lib/backend lib/mpi tools examples bench test
include_HEADERS = include/pindown.h
EXTRA_DIST = LICENSE tools/check tools/packages.bash
