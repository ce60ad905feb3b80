/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <linux/userfaultfd.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "inject.h"
#include "life.h"
#include "pindown_uapi.h"

struct injection injection;
_Atomic long heap_blocks;

static bool is_due(int error, bool can_persist)
{
	size_t number;

	if (!injection.is_on || !is_in_library)
		return false;
	number = ++injection.calls;
	if (number == injection.first)
		injection.has_struck = true;
	else if (number < injection.first || !injection.persists || !can_persist)
		return false;
	errno = error;
	return true;
}

int inject_into_reg(struct pindown_region *region)
{
	(void)region;
	return is_due(injection.first % 2 ? ENOMEM : EIO, true) ? -errno : 0;
}

/* The lists in brackets are the parameters, and the same as arguments. */
#define DECLARE(type, name, parameters) \
	type __real_##name parameters;  \
	type __wrap_##name parameters;  \
	type __wrap_##name parameters

#define WRAP(type, name, parameters, arguments, failure, error)                   \
	DECLARE(type, name, parameters)                                           \
	{                                                                         \
		return is_due(error, true) ? (failure) : __real_##name arguments; \
	}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
WRAP(void *, mmap, (void *addr, size_t length, int prot, int flags, int fd, off_t offset),
     (addr, length, prot, flags, fd, offset), MAP_FAILED, ENOMEM)
WRAP(int, mprotect, (void *addr, size_t length, int prot), (addr, length, prot), -1, ENOMEM)
WRAP(int, madvise, (void *addr, size_t length, int advice), (addr, length, advice), -1, EAGAIN)
WRAP(ssize_t, readlink, (const char *path, char *bytes, size_t count), (path, bytes, count), -1,
     ENOMEM)
WRAP(int, stat, (const char *path, struct stat *status), (path, status), -1, ENOMEM)
WRAP(int, eventfd, (unsigned int count, int flags), (count, flags), -1, ENFILE)
WRAP(int, epoll_create1, (int flags), (flags), -1, ENFILE)
WRAP(int, epoll_ctl, (int set, int operation, int fd, struct epoll_event *event),
     (set, operation, fd, event), -1, ENOSPC)
WRAP(int, uname, (struct utsname * names), (names), -1, EPERM)
WRAP(int, pthread_create,
     (pthread_t * id, const pthread_attr_t *attr, void *(*run)(void *), void *argument),
     (id, attr, run, argument), EAGAIN, EAGAIN)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Finding nothing, the library starts its threads by the call that is wrapped above. */
DECLARE(void *, dlsym, (void *library, const char *name))
{
	return strcmp(name, "pthread_create") != 0 ? __real_dlsym(library, name) : NULL;
}

/* The module takes no memory for these, so that they cannot fail. */
static bool only_ends_watches(unsigned long request)
{
	return request == PINDOWN_IOC_UNWATCH || request == PINDOWN_IOC_FIRE ||
	       request == PINDOWN_IOC_END;
}

/* Unregistering a whole mapping is no part of a lasting shortage either. */
DECLARE(int, ioctl, (int fd, unsigned long request, void *argument))
{
	if (!only_ends_watches(request) && is_due(ENOMEM, request != UFFDIO_UNREGISTER))
		return -1;
	return __real_ioctl(fd, request, argument);
}

static bool system_call_is_due(long number)
{
	switch (number) {
	case SYS_openat:
	case SYS_userfaultfd:
		return is_due(ENFILE, true);
	case SYS_mmap:
	case SYS_pread64:
	case SYS_ppoll:
		return is_due(ENOMEM, true);
	case SYS_read:
		/* Events can be interrupted, but reading them needs no resource. */
		return is_due(EINTR, false);
	default:
		return false;
	}
}

/* It passes on six arguments, whatever the unused ones hold. */
__attribute__((no_sanitize("address")))
DECLARE(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
	return system_call_is_due(number) ? -1 : __real_syscall(number, a, b, c, d, e, f);
}

static void *count_block(void *block)
{
	heap_blocks += block != NULL;
	return block;
}

DECLARE(void *, malloc, (size_t size))
{
	return is_due(ENOMEM, true) ? NULL : count_block(__real_malloc(size));
}

DECLARE(void *, calloc, (size_t count, size_t size))
{
	return is_due(ENOMEM, true) ? NULL : count_block(__real_calloc(count, size));
}

DECLARE(void, free, (void *block))
{
	heap_blocks -= block != NULL;
	__real_free(block);
}
