# SPDX-License-Identifier: BSD-3-Clause
EXTRA_DIST = README.md
AM_CPPFLAGS += $(MPI_CFLAGS) $(URING_CFLAGS) $(VERBS_CFLAGS)

if HAVE_MPI
if HAVE_URING
noinst_PROGRAMS = sendrecv rendezvous/rendezvous

AM_LDFLAGS = -no-install
LDADD = ../lib/backend/libpindown-uring.la ../lib/libpindown.la $(URING_LIBS) $(MPI_LIBS)

rendezvous_rendezvous_SOURCES = \
	rendezvous/experiments.h rendezvous/job.c rendezvous/job.h rendezvous/main.c \
	rendezvous/message.c rendezvous/message.h rendezvous/overflow.c rendezvous/remap.c \
	rendezvous/timing.c rendezvous/transport.c rendezvous/transport.h rendezvous/wire.h \
	rendezvous/wire_uring.c
rendezvous_rendezvous_LDADD = $(LDADD)

if HAVE_VERBS
rendezvous_rendezvous_SOURCES += \
	rendezvous/queue_pair.c rendezvous/queue_pair.h rendezvous/wire_verbs.c
rendezvous_rendezvous_LDADD += ../lib/backend/libpindown-verbs.la $(VERBS_LIBS)
endif
endif
endif
