/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "monitor/uffd/calls.h"
#include "os/maps_text.h"

#define NEEDED                                                                             \
	(UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMAP | UFFD_FEATURE_EVENT_REMOVE | \
	 UFFD_FEATURE_PAGEFAULT_FLAG_WP)

static struct uffdio_range uffd_range(struct range range)
{
	return (struct uffdio_range){ .start = range.start, .len = range_length(range) };
}

int uffd_create(struct descriptor **out)
{
	/* The first extra admits hugetlb and shared memory, the second files. */
	static const uint64_t feature_sets[] = {
		NEEDED | UFFD_FEATURE_WP_HUGETLBFS_SHMEM | UFFD_FEATURE_WP_ASYNC,
		NEEDED | UFFD_FEATURE_WP_HUGETLBFS_SHMEM,
		NEEDED,
	};
	int err = descriptor_open(
		out, (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY));

	if (err)
		return err;
	for (size_t i = 0; i < ARRAY_SIZE(feature_sets); i++) {
		struct uffdio_api api = { .api = UFFD_API, .features = feature_sets[i] };

		if (!ioctl(descriptor_fd(*out), UFFDIO_API, &api))
			return 0;
	}
	descriptor_close(out);
	return -EOPNOTSUPP;
}

int uffd_register(int fd, struct range range)
{
	struct uffdio_register request = { .range = uffd_range(range),
					   .mode = UFFDIO_REGISTER_MODE_WP };

	return ioctl(fd, UFFDIO_REGISTER, &request) ? -errno : 0;
}

int uffd_unregister(int fd, struct range range)
{
	struct uffdio_range request = uffd_range(range);

	return ioctl(fd, UFFDIO_UNREGISTER, &request) ? -errno : 0;
}

struct sweep {
	int fd;
	bool found_any;
};

/* Some kernels let anyone unregister a mapping, but only its owner can register it again. */
static bool unregister_if_ours(const struct maps_entry *entry, void *context)
{
	struct sweep *sweep = context;

	if (entry->write_protect_mode && !uffd_register(sweep->fd, entry->range)) {
		uffd_unregister(sweep->fd, entry->range);
		sweep->found_any = true;
	}
	return false;
}

/* Mappings move and grow with their registration, so only the kernel knows where they all are. */
void uffd_unregister_all(int fd)
{
	struct sweep sweep = { .fd = fd, .found_any = true };

	for (int i = 0; i < UFFD_SWEEPS && sweep.found_any; i++) {
		sweep.found_any = false;
		maps_text_read_smaps(unregister_if_ours, &sweep);
	}
}
