# SPDX-License-Identifier: BSD-3-Clause
AM_CPPFLAGS = @AM_CPPFLAGS@ -I$(top_srcdir)/test -I$(top_srcdir)/test/support \
	-I$(top_srcdir)/lib -I$(top_srcdir)/kernel
LDADD = ../libsuite.la

if HAVE_URING
check_PROGRAMS = faults soak stress

faults_SOURCES = faults.c exhaustion.c inject.c inject.h leaks.c leaks.h life.c life.h
faults_LDFLAGS = $(AM_LDFLAGS) \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=free,--wrap=pthread_create,--wrap=syscall \
	-Wl,--wrap=mmap,--wrap=mprotect,--wrap=madvise,--wrap=dlsym,--wrap=uname \
	-Wl,--wrap=readlink,--wrap=stat,--wrap=ioctl \
	-Wl,--wrap=eventfd,--wrap=epoll_create1,--wrap=epoll_ctl

soak_SOURCES = soak.c mix.c mix.h random.c random.h

stress_SOURCES = random.c random.h late_reader.c \
	late_reader.h duels.c misuse.c names.c program_memory.c properties.c races.c reference.c \
	reference.h solo.c solo_control.c solo_control.h solo_races.c structures.c
stress_SOURCES += devices.c unreported.c
stress_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=syscall
endif
