/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include "verbs.h"

#include <infiniband/efadv.h>
#include <stdlib.h>

#include "selfcheck/expect.h"

#undef ibv_query_port
#undef ibv_reg_mr

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

/* These two are all that is needed of librdmacm, so its headers are not. */
struct ibv_context **rdma_get_devices(int *num_devices);
void rdma_free_devices(struct ibv_context **list);

static struct ibv_device nic = { .name = "stand-in", .transport_type = IBV_TRANSPORT_IB };
static struct ibv_context only_context = { .device = &nic };
static struct peer_backend driver;

/* No key is used twice. */
static void *handles[1 << 16];
static uint32_t keys;

void verbs_attach(const struct peer_backend *backend)
{
	driver = *backend;
}

void *verbs_handle(uint64_t key)
{
	return handles[key];
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	struct ibv_mr *mr = malloc(sizeof(*mr));
	uint32_t key = ++keys;

	expect(mr && key < ARRAY_SIZE(handles));
	expect_ok(driver.reg(driver.context, addr, length, &handles[key]));
	*mr = (struct ibv_mr){ pd->context, pd, addr, length, .lkey = key, .rkey = key };
	return mr;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	driver.dereg(driver.context, handles[mr->lkey]);
	free(mr);
	return 0;
}

/* The rest is what libfabric asks before it opens a domain. */

struct ibv_device **ibv_get_device_list(int *num_devices)
{
	static struct ibv_device *list[2] = { &nic };

	if (num_devices)
		*num_devices = 1;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
}

struct ibv_context **rdma_get_devices(int *num_devices)
{
	static struct ibv_context *list[2] = { &only_context };

	if (num_devices)
		*num_devices = 1;
	return list;
}

void rdma_free_devices(struct ibv_context **list)
{
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	return &only_context;
}

int ibv_close_device(struct ibv_context *context)
{
	return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	*device_attr = (struct ibv_device_attr){ .max_qp = 1,
						 .max_qp_wr = 1024,
						 .max_sge = 4,
						 .max_cq = 1,
						 .max_mr = ARRAY_SIZE(handles),
						 .phys_port_cnt = 1 };
	return 0;
}

int efadv_query_device(struct ibv_context *ibvctx, struct efadv_device_attr *attr, uint32_t inlen)
{
	return EOPNOTSUPP;
}

int ibv_query_port(struct ibv_context *context, uint8_t port_num,
		   struct _compat_ibv_port_attr *port_attr)
{
	struct ibv_port_attr *port = (struct ibv_port_attr *)port_attr;

	port->state = IBV_PORT_ACTIVE;
	port->active_mtu = IBV_MTU_4096;
	port->max_msg_sz = 4096;
	return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
	*gid = (union ibv_gid){ 0 };
	return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	static struct ibv_pd pd = { .context = &only_context };

	return &pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	return 0;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
			     struct ibv_comp_channel *channel, int comp_vector)
{
	static struct ibv_cq cq;

	return &cq;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	return 0;
}

/* libfabric doubles the inline size until it is refused. */
struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	static struct ibv_qp qp;

	errno = EINVAL;
	return qp_init_attr->cap.max_inline_data <= 256 ? &qp : NULL;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	return 0;
}
// NOLINTEND(misc-unused-parameters)
