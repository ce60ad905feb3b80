/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The cache of libfabric's verbs provider as a peer, over the device of verbs.c. */

#include <rdma/fi_domain.h>
#include <stdlib.h>

#include "selfcheck/expect.h"
#include "verbs.h"

int peer_open(const struct peer_backend *backend, const char *options, struct peer **peer)
{
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fid_fabric *fabric;

	(void)options;
	verbs_attach(backend);
	/* A datagram domain needs no IP address, and without the name server it opens no socket. */
	hints->ep_attr->type = FI_EP_DGRAM;
	hints->mode = ~0ULL;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	expect_ok(fi_getinfo(FI_VERSION(1, 13), NULL, NULL, 0, hints, &info));
	expect_ok(fi_fabric(info->fabric_attr, &fabric, NULL));
	expect_ok(fi_domain(fabric, info, (struct fid_domain **)peer, NULL));
	fi_freeinfo(info);
	fi_freeinfo(hints);
	return 0;
}

/* libfabric reads these when it is first called. */
__attribute__((constructor)) static void choose_device(void)
{
	setenv("FI_PROVIDER", "verbs", 1);
	setenv("FI_VERBS_IFACE", "none", 1);
	setenv("FI_VERBS_DGRAM_USE_NAME_SERVER", "0", 1);
}

int peer_acquire(struct peer *peer, void *addr, size_t length, struct peer_region **region)
{
	return fi_mr_reg((struct fid_domain *)peer, addr, length, FI_SEND | FI_RECV, 0, 0, 0,
			 (struct fid_mr **)region, NULL);
}

void peer_release(struct peer *peer, struct peer_region *region)
{
	(void)peer;
	expect_ok(fi_close(&((struct fid_mr *)region)->fid));
}

void *peer_handle(const struct peer_region *region)
{
	return verbs_handle(fi_mr_key((struct fid_mr *)region));
}
