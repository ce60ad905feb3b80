/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The system calls of userfaultfd. Each returns -errno when it fails. */
#ifndef PINDOWN_MONITOR_UFFD_CALLS_H
#define PINDOWN_MONITOR_UFFD_CALLS_H

#include "monitor/uffd/fence.h"
#include "os/compat.h"
#include "os/descriptor.h"
#include "util/error_text.h"

#define NEEDS_WRITE_PROTECT_MODE "needs write-protect mode (Linux 5.19 on x86-64, 6.10 on arm64)"

int uffd_create(struct descriptor **out);

/* In write-protect mode. Nothing is ever protected, so no fault is ever delivered. */
int uffd_register(int fd, struct range range);
int uffd_unregister(int fd, struct range range);

/* Unregisters every mapping that is ours, as far as /proc lets us find them. */
void uffd_unregister_all(int fd);

/* self_test.c: proves the fence. With no reader yet, the pages must be ones that are never
 * unmapped. */
int uffd_self_test(int fd, struct range pages, struct error_text *error);

/* pinning.c: an error on a kernel that can take pinned pages away with no event. */
int uffd_require_stable_pins(struct error_text *error);

/* hazards.c: an error if userfaultfd would harm this process. Some can be overruled by its name. */
int uffd_refuse_hazards(bool is_named, struct error_text *error);

#endif
