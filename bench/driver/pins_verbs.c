/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Memory regions of the first RDMA device, which send by an RDMA write over a looped-back QP. */

#include <errno.h>
#include <infiniband/verbs.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

#include <pindown/verbs.h>

#include "driver.h"
#include "pins_backend.h"

#define PORT 1

static struct pindown_backend backend;
static struct ibv_qp *qp;
static struct ibv_mr *sink;

static void *made(void *object, const char *what)
{
	if (!object)
		fail("%s: %s", what, strerror(errno));
	return object;
}

static void verbs_transfer(void *handle, char *addr, size_t length)
{
	struct ibv_sge piece = {
		.addr = (uintptr_t)addr,
		.length = length,
		.lkey = pindown_verbs_lkey(&(struct pindown_region){ .handle = handle }),
	};
	struct ibv_send_wr *refused, write = {
		.sg_list = &piece,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { .remote_addr = (uintptr_t)sink->addr, .rkey = sink->rkey },
	};
	struct ibv_wc completion;
	int polled;

	must(-ibv_post_send(qp, &write, &refused), "ibv_post_send");
	/* Soft-RoCE does its work in kernel threads, which may want this CPU. */
	while (!(polled = ibv_poll_cq(qp->send_cq, 1, &completion)))
		sched_yield();
	if (polled < 0 || completion.status != IBV_WC_SUCCESS)
		fail("RDMA write: %s",
		     polled < 0 ? "cannot poll" : ibv_wc_status_str(completion.status));
}

static void connect_to_itself(struct ibv_context *device)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.dest_qp_num = qp->qp_num,
		.min_rnr_timer = 12,
		.timeout = 20,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.ah_attr = { .port_num = PORT, .is_global = 1, .grh.hop_limit = 1 },
	};
	struct ibv_port_attr port;

	must(-ibv_query_port(device, PORT, &port), "ibv_query_port");
	attr.path_mtu = port.active_mtu;
	attr.ah_attr.dlid = port.lid;
	/* Over RoCE, GID 1 is the first that comes from an address of the interface. */
	attr.ah_attr.grh.sgid_index = port.link_layer == IBV_LINK_LAYER_ETHERNET;
	if (ibv_query_gid(device, PORT, attr.ah_attr.grh.sgid_index, &attr.ah_attr.grh.dgid))
		must(-errno, "ibv_query_gid");

	must(-ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
	     "moving the QP to INIT");
	attr.qp_state = IBV_QPS_RTR;
	must(-ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				    IBV_QP_MIN_RNR_TIMER),
	     "moving the QP to RTR");
	attr.qp_state = IBV_QPS_RTS;
	must(-ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				    IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC),
	     "moving the QP to RTS");
}

void open_verbs_pins(struct pins *pins)
{
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
	};
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *device;
	struct ibv_pd *pd;

	if (!devices || !devices[0])
		skip("there is no RDMA device");
	device = made(ibv_open_device(devices[0]), "ibv_open_device");
	ibv_free_device_list(devices);
	pd = made(ibv_alloc_pd(device), "ibv_alloc_pd");
	init.send_cq = init.recv_cq =
		made(ibv_create_cq(device, 2, NULL, NULL, 0), "ibv_create_cq");
	qp = made(ibv_create_qp(pd, &init), "ibv_create_qp");
	connect_to_itself(device);
	sink = made(ibv_reg_mr(pd, map_memory(LARGEST_MESSAGE, MAP_POPULATE), LARGEST_MESSAGE,
			       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
		    "ibv_reg_mr");

	must(pindown_verbs_backend(pd, &backend, sizeof(backend)), "pindown_verbs_backend");
	*pins = (struct pins){ wrap_backend(&backend), verbs_transfer };
}
