// SPDX-License-Identifier: BSD-2-Clause
/* Queue pairs: one for each connection, and the states that it goes through. */
#include <sys/param.h>

#include "openib_cma/cma.h"

/* rxe takes a retry count of 7 to mean for ever, and would never give up on a dead peer. */
enum {
	RXE_MAX_RETRIES = 6
};

/* No attribute gives a device's inline limit, so a refusal is answered with a smaller request. */
static struct ibv_qp *qp_create(struct cma_conn *conn, const struct ibv_qp_init_attr *wanted)
{
	for (uint32_t max_inline = conn->conn.hca->settings.max_inline;; max_inline /= 2) {
		struct ibv_qp_init_attr attr = *wanted;
		struct ibv_qp *qp;

		attr.cap.max_inline_data = max_inline;
		qp = ibv_create_qp(conn->pd->verbs, &attr);
		if (qp) {
			conn->max_inline = max_inline;
			return qp;
		}
		if (errno != EINVAL || !max_inline)
			return NULL;
	}
}

/* Send the queue's completions to @wq from now on. Those that have come go to the one before. */
static void queue_bind(struct cma_queue *queue, struct dapl_wq *wq)
{
	struct dapl_evd *evd = queue->cq->cq.evd;

	dapl_evd_lock(evd);
	if (queue->wq)
		dapl_evd_drain(evd);
	cma_queue_set_wq(queue, wq);
	dapl_evd_unlock(evd);
}

static DAT_RETURN reserve_room(struct cma_conn *conn, const struct dapl_attachment *to,
			       struct ibv_qp_init_attr *attr)
{
	const struct dapl_wq *receives = to->wq[DAPL_RECEIVES];
	const struct dapl_wq *requests = to->wq[DAPL_REQUESTS];
	const DAT_RETURN ret = cma_cq_reserve(to_cq(to->cq[DAPL_REQUESTS]),
					      &conn->queue[DAPL_REQUESTS], requests->depth);

	if (ret)
		return ret;
	attr->cap.max_send_wr = requests->depth;
	attr->cap.max_send_sge = requests->max_segments;
	if (to->pool)
		return cma_srq_join(conn, to->pool, to_cq(to->cq[DAPL_RECEIVES]), attr);
	attr->cap.max_recv_wr = receives->depth;
	attr->cap.max_recv_sge = receives->max_segments;
	return cma_cq_reserve(to_cq(to->cq[DAPL_RECEIVES]), &conn->queue[DAPL_RECEIVES],
			      receives->depth);
}

DAT_RETURN cma_attach(struct dapl_conn *base, const struct dapl_attachment *to)
{
	struct cma_conn *conn = to_conn(base);
	struct ibv_qp_init_attr attr = { .qp_context = conn, .qp_type = IBV_QPT_RC };
	DAT_RETURN ret;

	conn->pd = to_pd(to->pd);
	conn->pd->users++;
	ret = reserve_room(conn, to, &attr);
	if (!ret)
		ret = cma_hold_create(conn, to);
	if (ret)
		goto undo;

	attr.send_cq = conn->queue[DAPL_REQUESTS].ring->verbs;
	attr.recv_cq = conn->queue[DAPL_RECEIVES].ring->verbs;
	conn->qp = qp_create(conn, &attr);
	if (!conn->qp) {
		ret = dapl_exhausted(DAT_RESOURCE_TEP, "create a queue pair");
		goto undo;
	}
	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		conn->queue[i].direction = (enum dapl_direction)i;
		queue_bind(&conn->queue[i], to->wq[i]);
	}
	cma_post_prepare(conn);
	if (conn->srq)
		cma_srq_enrol(conn);
	/* The side that accepts grants what the request asked for, as dapl 2.1 does. */
	if (!conn->passive) {
		conn->reads_in = (uint8_t)to->attr->max_rdma_read_in;
		conn->reads_out = (uint8_t)to->attr->max_rdma_read_out;
	}
	cma_hca_patrol(to_hca(base->hca));
	return DAT_SUCCESS;

undo:
	cma_qp_destroy(conn);
	return ret;
}

static void tune(const struct cma_conn *conn, struct ibv_qp_attr *attr)
{
	const struct cma_device *device = to_hca(conn->conn.hca)->device;
	const struct dapl_settings *settings = &conn->conn.hca->settings;

	attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
	if (device->attr.atomic_cap != IBV_ATOMIC_NONE)
		attr->qp_access_flags |= IBV_ACCESS_REMOTE_ATOMIC;
	attr->max_dest_rd_atomic = conn->reads_in;
	attr->max_rd_atomic = conn->reads_out;
	/* The connection manager's choice would stall an early send for 655 ms. */
	attr->min_rnr_timer = (uint8_t)settings->rnr_timer;
	if (settings->ack_timer)
		attr->timeout = (uint8_t)settings->ack_timer;
	if (device->rxe)
		attr->retry_cnt = MIN(attr->retry_cnt, RXE_MAX_RETRIES);
}

static int move_to(struct cma_conn *conn, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	if (rdma_init_qp_attr(conn->id, &attr, &mask))
		return cma_handshake_failed();
	tune(conn, &attr);
	errno = ibv_modify_qp(conn->qp, &attr, mask);
	return errno ? -1 : 0;
}

/* From here on the QP takes receives. */
int cma_qp_init(struct cma_conn *conn)
{
	if (move_to(conn, IBV_QPS_INIT))
		return -1;
	dapl_ep_start_receives(conn->conn.ep);
	return 0;
}

/* On iWARP the kernel takes these two steps. */
int cma_qp_ready(struct cma_conn *conn)
{
	if (to_hca(conn->conn.hca)->device->iwarp)
		return 0;
	return move_to(conn, IBV_QPS_RTR) ? -1 : move_to(conn, IBV_QPS_RTS);
}

void cma_stop(struct dapl_conn *base)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	struct cma_conn *conn = to_conn(base);

	ibv_modify_qp(conn->qp, &attr, IBV_QP_STATE);
	for (int i = 0; i < DAPL_DIRECTIONS; i++)
		queue_bind(&conn->queue[i], NULL);
}

void cma_qp_destroy(struct cma_conn *conn)
{
	if (conn->qp)
		ibv_destroy_qp(conn->qp);
	conn->qp = NULL;
	cma_hold_destroy(conn);
	for (int i = 0; i < DAPL_DIRECTIONS; i++)
		cma_cq_unreserve(&conn->queue[i]);
	cma_srq_leave(conn);
	if (conn->pd)
		cma_pd_put(&conn->pd->pd);
	conn->pd = NULL;
}
