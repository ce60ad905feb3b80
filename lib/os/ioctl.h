/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* An ioctl for hits and misses, where the calls into libc and for errno would add a tenth. */
#ifndef PINDOWN_OS_IOCTL_H
#define PINDOWN_OS_IOCTL_H

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* Gives the result or -errno. */
static inline long ioctl_inline(int fd, unsigned long command, const void *argument)
{
#if defined(__x86_64__) && !defined(__ILP32__)
	long result = SYS_ioctl;

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"((long)fd), "S"(command), "d"(argument)
			 : "rcx", "r11", "memory");
	return result;
#else
	int result = ioctl(fd, command, argument);

	return result < 0 ? -errno : result;
#endif
}

#endif
