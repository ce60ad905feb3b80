/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* A wire over InfiniBand or RoCE: the receiver takes the payload with one RDMA read. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <pindown/verbs.h>

#include "job.h"
#include "queue_pair.h"
#include "wire.h"

struct verbs_endpoint {
	struct endpoint base;
	struct port port;
	struct ibv_pd *pd;
	struct ibv_qp *qp;
};

static const char *verbs_why_not(void)
{
	struct port port;

	if (!port_open(&port))
		return "no InfiniBand or RoCE port is up";
	ibv_close_device(port.device);
	return NULL;
}

static struct endpoint *verbs_connect(const struct pindown_options *options)
{
	struct verbs_endpoint *self = calloc(1, sizeof(*self));

	if (!self)
		die("out of memory");
	self->base.wire = &verbs_wire;
	if (!port_open(&self->port))
		die("the RDMA port went down");
	self->pd = ibv_alloc_pd(self->port.device);
	if (!self->pd)
		die("ibv_alloc_pd: %s", strerror(errno));
	self->qp = queue_pair_connect(&self->port, self->pd);
	must(pindown_verbs_open(self->pd, options, &self->base.cache), "opening the cache");
	return &self->base;
}

static void verbs_disconnect(struct endpoint *endpoint)
{
	struct verbs_endpoint *self = (struct verbs_endpoint *)endpoint;

	queue_pair_destroy(self->qp);
	must(pindown_close(endpoint->cache), "closing the cache");
	must(-ibv_dealloc_pd(self->pd), "ibv_dealloc_pd");
	ibv_close_device(self->port.device);
	free(self);
}

static uint64_t verbs_key(const struct pindown_region *region)
{
	return pindown_verbs_rkey(region);
}

static void verbs_fetch(struct endpoint *endpoint, const struct offer *from,
			const struct segment *to)
{
	struct verbs_endpoint *self = (struct verbs_endpoint *)endpoint;
	struct ibv_sge local = {
		.addr = (uintptr_t)to->addr,
		.length = to->length,
		.lkey = pindown_verbs_lkey(to->region),
	};
	struct ibv_send_wr read = {
		.opcode = IBV_WR_RDMA_READ,
		.send_flags = IBV_SEND_SIGNALED,
		.sg_list = &local,
		.num_sge = 1,
		.wr.rdma = { .remote_addr = from->addr, .rkey = from->key },
	};

	queue_pair_run(self->qp, &read);
}

const struct wire verbs_wire = {
	.name = "verbs",
	.description = "verbs, by RDMA read",
	.why_not = verbs_why_not,
	.connect = verbs_connect,
	.disconnect = verbs_disconnect,
	.key = verbs_key,
	.fetch = verbs_fetch,
};
