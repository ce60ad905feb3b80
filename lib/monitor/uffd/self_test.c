/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * The fence rests on answers that no manual promises, and that version numbers do not tell on
 * kernels with backports. So we ask about a page of our own, before and after it is registered.
 */
#include <string.h>

#include "monitor/uffd/calls.h"
#include "os/memory.h"
#include "os/page.h"

static int test_on(int fd, struct range page, struct error_text *error)
{
	int before = fence_ask(fd, page), err = uffd_register(fd, page);

	if (err == -EINVAL)
		return error_describe(error, -EOPNOTSUPP, "userfaultfd " NEEDS_WRITE_PROTECT_MODE);
	if (err)
		return error_describe(error, err, "cannot register a page with userfaultfd (%s)",
				      strerror(-err));
	if (before != -ENOENT || fence_ask(fd, page))
		return error_describe(error, -EOPNOTSUPP,
				      "UFFDIO_CONTINUE does not tell whether memory is registered: "
				      "allow that ioctl, or use Linux 5.19 or later");
	return 0;
}

int uffd_self_test(int fd, struct error_text *error)
{
	size_t size = page_size_native();
	char *page = memory_map(size);
	int err;

	if (!page)
		return error_describe(error, -ENOMEM, "out of memory");
	err = test_on(fd, range_at(page, size), error);
	/* With no reader, unmapping a page that is still registered would never return. */
	if (!uffd_unregister(fd, range_at(page, size)) ||
	    fence_ask(fd, range_at(page, size)) == -ENOENT)
		memory_unmap(page, size);
	return err;
}
