// SPDX-License-Identifier: BSD-2-Clause
/* Finds out how many receives a QP of qedr's really takes. */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "verbs/quirks.h"

/* The driver counts a queue in segments, so the probe's receives have as many as it allows. */
enum {
	MOST_SGES = 4
};

/* Returns how many of @depth receives the new @qp takes before it is full, or 0 if it fails. */
static int fill(struct ibv_qp *qp, int depth, int sges)
{
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	int mask = IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PORT;
	struct ibv_sge empty[MOST_SGES] = { { 0 } };
	struct ibv_recv_wr wr = { .sg_list = empty, .num_sge = sges };
	struct ibv_recv_wr *bad;

	if (qp->context->device->transport_type != IBV_TRANSPORT_IWARP)
		mask |= IBV_QP_PKEY_INDEX;
	if (ibv_modify_qp(qp, &init, mask))
		return 0;
	for (int taken = 0; taken < depth; taken++) {
		const int error = ibv_post_recv(qp, &wr, &bad);

		if (error)
			return abs(error) == ENOMEM ? taken : 0;
	}
	return depth;
}

/*
 * A short send queue only refuses a post. A short receive queue fails a connection, since the
 * receives that were accepted before it are posted during the handshake.
 */
int verbs_probe_receive_depth(struct ibv_context *context, const struct ibv_device_attr *device)
{
	const int depth = device->max_qp_wr;
	const int sges = MIN(device->max_sge, MOST_SGES);
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_cq *cq = ibv_create_cq(context, depth, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 1,
			 .max_recv_wr = (uint32_t)depth,
			 .max_send_sge = 1,
			 .max_recv_sge = (uint32_t)sges },
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_qp *qp = pd && cq ? ibv_create_qp(pd, &attr) : NULL;
	const int taken = qp ? fill(qp, depth, sges) : 0;

	if (qp)
		ibv_destroy_qp(qp);
	if (cq)
		ibv_destroy_cq(cq);
	if (pd)
		ibv_dealloc_pd(pd);
	return taken ? taken : depth;
}
