# SPDX-License-Identifier: BSD-3-Clause
# The host's columns and the program of rows. programs.bash builds the rest.
EXTRA_DIST = columns/mpi.c programs/collected.go programs/leak-checked.c programs/memmap.py \
	judge.py programs.bash run.py table.py

AM_CPPFLAGS = @AM_CPPFLAGS@ -I$(top_srcdir)/bench -I$(top_srcdir)/cli -I$(top_srcdir)/test \
	$(MPI_CFLAGS:-I%=-isystem %) $(LIBFABRIC_CFLAGS) $(VERBS_CFLAGS) \
	-DPLUG_IN='"$(abs_builddir)/.libs/plug-in.so"'

if BUILD_SHARED
if HAVE_URING
if HAVE_UCX_PEER
if HAVE_GRDMA_PEER
if HAVE_LIBFABRIC
if HAVE_VERBS
check_LTLIBRARIES = libhost.la btl/libcolumn.la libfabric/libcolumn.la ucx/libcolumn.la plug-in.la
check_PROGRAMS = rows
endif
endif
endif
endif
endif
endif

# The pins get a private copy of the library, so that a route finds only the one that is under test.
libhost_la_SOURCES = compare.h columns/column.h columns/host.c columns/tally.c
libhost_la_LIBADD = ../../cli/selfcheck/libselfcheck.la \
	../../lib/backend/libpindown_uring_la-uring.lo \
	../../lib/backend/libpindown_uring_la-uring_fd.lo \
	../../lib/libcore.la $(URING_LIBS)
shared = -avoid-version -shared -rpath $(abs_builddir)
column = $(shared) -export-symbols-regex '^(compare|efadv|ibv|rdma)_'

btl_libcolumn_la_SOURCES =
# The route asks libmpi for its version.
btl_libcolumn_la_LDFLAGS = $(column) -Wl,--no-as-needed,-lmpi
btl_libcolumn_la_LIBADD = libhost.la ../../bench/libpeer-grdma.la $(MPI_LIBS)
libfabric_libcolumn_la_SOURCES = columns/libfabric.c columns/verbs.c columns/verbs.h
libfabric_libcolumn_la_LDFLAGS = $(column)
libfabric_libcolumn_la_LIBADD = libhost.la $(LIBFABRIC_LIBS)
ucx_libcolumn_la_SOURCES =
ucx_libcolumn_la_LDFLAGS = $(column)
ucx_libcolumn_la_LIBADD = libhost.la ../../bench/libpeer-ucx.la

plug_in_la_SOURCES = programs/plug-in.c
plug_in_la_LDFLAGS = -module $(shared)

# Linked past libtool, which would tie the program to this one column.
rows_SOURCES = programs/habits.c programs/kinds.c programs/rows.c programs/rows.h
rows_LDFLAGS = -Wl,--wrap=skip_test,--no-as-needed,ucx/.libs/libcolumn.so
rows_LDADD = ../../cli/selfcheck/libselfcheck.la -ldl
EXTRA_rows_DEPENDENCIES = ucx/libcolumn.la

clean-local:
	rm -rf collected go-cache leak-checked mpi
