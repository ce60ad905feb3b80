/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The fence rests on answers that no manual promises, and that version numbers do not tell on
 * kernels with backports. So we ask about pages of our own, before and after they are registered.
 */
#include <string.h>

#include "monitor/uffd/calls.h"

static int test_on(int fd, struct range pages, struct error_text *error)
{
	int before = fence_ask(fd, pages), err = uffd_register(fd, pages);

	if (err == -EINVAL)
		return error_describe(error, -EOPNOTSUPP, "userfaultfd " NEEDS_WRITE_PROTECT_MODE);
	if (err)
		return error_describe(error, err, "cannot register memory with userfaultfd (%s)",
				      strerror(-err));
	if (before != -ENOENT || fence_ask(fd, pages))
		return error_describe(error, -EOPNOTSUPP,
				      "UFFDIO_CONTINUE does not tell whether memory is registered: "
				      "allow that ioctl, or use Linux 5.19 or later");
	return 0;
}

int uffd_self_test(int fd, struct range pages, struct error_text *error)
{
	int err = test_on(fd, pages, error);

	uffd_unregister(fd, pages);
	return err;
}
