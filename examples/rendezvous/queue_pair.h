/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The verbs set-up that any RDMA program has. None of it concerns pindown. */
#ifndef QUEUE_PAIR_H
#define QUEUE_PAIR_H

#include <infiniband/verbs.h>
#include <stdbool.h>

/* A port that is up, and the address by which others reach it. */
struct port {
	struct ibv_context *device;
	uint8_t number;
	struct ibv_port_attr attr;
	struct ibv_gid_entry gid;
};

/* Finds the first active InfiniBand or RoCE port. The caller closes port->device. */
bool port_open(struct port *port);

/* A reliable connection to the peer, which may read our memory. Both ranks call it together. */
struct ibv_qp *queue_pair_connect(const struct port *port, struct ibv_pd *pd);
void queue_pair_destroy(struct ibv_qp *qp);

/* Posts one signalled request, and waits until it has succeeded. */
void queue_pair_run(struct ibv_qp *qp, struct ibv_send_wr *request);

#endif
