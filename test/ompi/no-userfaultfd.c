/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Runs its arguments as a container would, with the system call denied. */
#include <sys/syscall.h>
#include <unistd.h>

#include "support/expect.h"
#include "support/process.h"

int main(int argc, char **argv)
{
	expect(argc > 1);
	deny_system_call(SYS_userfaultfd, EPERM);
	execvp(argv[1], argv + 1);
	fail_test("%s: %s", argv[1], strerror(errno));
}
