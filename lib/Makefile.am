# SPDX-License-Identifier: BSD-3-Clause
lib_LTLIBRARIES = libpindown.la
pkgconfig_DATA = pindown.pc

libpindown_la_SOURCES = \
	acquire.c cache.c cache.h chunk.c chunk.h drain.c evict.c hold.c index.c index.h \
	log.c log.h miss.c option_table.c options.c options.h owned.c rebuild.c region.c region.h \
	register.c sized.c sized.h stats.c text.c text.h \
	monitor/announced.c monitor/fence.h monitor/flight.c monitor/flight.h \
	monitor/interval.c monitor/interval.h \
	monitor/kernel.c monitor/known.c monitor/known.h monitor/monitor.c monitor/monitor.h \
	monitor/none.c monitor/ops.h monitor/ring.c monitor/uffd.c monitor/uffd.h \
	monitor/uffd_calls.c monitor/uffd_reader.c monitor/uffd_self_test.c monitor/watch.c \
	os/backing.c os/backing.h os/base.h os/budget.c os/budget.h os/compat.h os/descriptor.c \
	os/descriptor.h os/ioctl.h \
	os/maps.c os/maps.h os/maps_text.c os/maps_text.h os/memory.c os/memory.h \
	os/page.c os/page.h os/pool.c os/pool.h os/program.c os/program.h os/text_file.c \
	os/text_file.h os/thread.c os/thread.h ../kernel/pindown_uapi.h

AM_CPPFLAGS = @AM_CPPFLAGS@ -I$(top_srcdir)/kernel
AM_CFLAGS = @AM_CFLAGS@ -fvisibility=hidden

# nodelete: a dlclose() must not take the code from under the reader thread.
libpindown_la_LDFLAGS = -version-info 1:0:0 -no-undefined -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/pindown.map
EXTRA_libpindown_la_DEPENDENCIES = pindown.map
EXTRA_DIST = pindown.map

# Internal names have no prefix, so the installed archive is one object in which they are local.
# The build tree's archive keeps them, for the tests.
install-exec-hook:
	if test -f .libs/libpindown.a; then \
		cd '$(DESTDIR)$(libdir)' && \
		$(CC) -r -nostdlib -o pindown.o -Wl,--whole-archive libpindown.a && \
		$(OBJCOPY) --wildcard --keep-global-symbol='pindown_*' pindown.o && \
		rm libpindown.a && $(AR) crs libpindown.a pindown.o && \
		rm pindown.o && chmod 644 libpindown.a; \
	fi
