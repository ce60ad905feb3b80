/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Makes this process's kernel answer PROCMAP_QUERY as one before Linux 6.11 does. */

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "driver.h"

/* Debian 12's headers lack PROCMAP_QUERY, whose argument has 104 bytes. */
#define MAPPING_QUERY _IOC(_IOC_READ | _IOC_WRITE, 'f', 17, 104)

void withhold_mapping_query(void)
{
	const size_t low_word = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0;
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, args[1]) + low_word),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MAPPING_QUERY, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOTTY),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(code[0]), code };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		skip("seccomp: %s", strerror(errno));
	if (!ioctl(-1, MAPPING_QUERY, NULL) || errno != ENOTTY)
		fail("the filter lets PROCMAP_QUERY through");
}
