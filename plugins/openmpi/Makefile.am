# SPDX-License-Identifier: BSD-3-Clause
if HAVE_RCACHE
# Open MPI does not search this directory, so installing the component changes no other job.
componentdir = $(pkglibdir)/openmpi-$(OMPI_SERIES)
component_LTLIBRARIES = mca_rcache_pindown.la
mca_rcache_pindown_la_SOURCES = accelerator.c accelerator.h component.c counters.c counters.h \
	grdma.c grdma.h hooks.c hooks.h module.c module.h modules.c modules.h opal.h parameters.c \
	parameters.h registration.c registration.h unused.c unused.h
mca_rcache_pindown_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/.. $(MPI_CFLAGS:-I%=-isystem %)
mca_rcache_pindown_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
# nodelete: another thread may still be inside our memory hook when Open MPI unloads us.
mca_rcache_pindown_la_LDFLAGS = -module -avoid-version -shared -Wl,-z,nodelete
mca_rcache_pindown_la_LIBADD = ../libroute.la $(top_builddir)/lib/libpindown.la -ldl
endif
