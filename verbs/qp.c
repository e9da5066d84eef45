// SPDX-License-Identifier: BSD-2-Clause
/* Queue pairs: making one, and connecting it to a peer's. */
#include <stdlib.h>
#include <sys/param.h>

#include "verbs/verbs.h"

/* The highest retry count that every device takes literally. */
enum {
	FINITE_RETRIES = 6
};

/* How many work requests the QP needs, if the device is to take all that the core may post. */
static uint32_t send_queue_depth(const struct verbs_qp *qp)
{
	const uint32_t requests = qp->depth + qp->qp.unsignalled;

	return (qp->splits_writes ? 2 : 1) * requests +
	       (qp->qp.unsignalled ? VERBS_MAX_MARKERS : 0);
}

static uint32_t depth_limit(const struct verbs_qp *qp)
{
	const struct ibv_device_attr *device = &to_hca(qp->qp.hca)->device->attr;

	return (uint32_t)MIN(device->max_qp_wr, device->max_cqe);
}

/*
 * No attribute gives a device's inline limit, or the depth that is left for requests of a given
 * size. So a refusal is answered by asking for less of the one, and then of the other. Some drivers
 * refuse without setting errno.
 */
static struct ibv_qp *create_largest(struct verbs_qp *qp, struct ibv_qp_init_attr *attr)
{
	const uint32_t max_inline = qp->qp.hca->settings.max_inline;
	struct ibv_qp_init_attr wanted = *attr;

	wanted.cap.max_inline_data = max_inline;
	for (;;) {
		struct ibv_qp *ibv;

		*attr = wanted;
		errno = EINVAL;
		ibv = ibv_create_qp(qp->pd->ibv, attr);
		if (ibv) {
			qp->max_inline = MIN(wanted.cap.max_inline_data, attr->cap.max_inline_data);
			attr->cap.max_send_wr = MIN(attr->cap.max_send_wr, wanted.cap.max_send_wr);
			return ibv;
		}
		if (errno != EINVAL)
			return NULL;
		if (wanted.cap.max_inline_data) {
			wanted.cap.max_inline_data /= 2;
		} else if (wanted.cap.max_send_wr > VERBS_MIN_SHORT_QUEUE) {
			wanted.cap.max_send_wr =
				UINT32_C(1) << (31 - __builtin_clz(wanted.cap.max_send_wr - 1));
			wanted.cap.max_inline_data = max_inline;
		} else {
			return NULL;
		}
	}
}

static DAT_RETURN reserve_room(struct verbs_qp *qp, const struct dapl_qp_attr *attr,
			       struct ibv_qp_init_attr *init)
{
	const struct dapl_queue_attr *receives = &attr->queue[DAPL_RECEIVES];
	const struct dapl_queue_attr *requests = &attr->queue[DAPL_REQUESTS];
	uint32_t completions;
	DAT_RETURN ret;

	init->cap.max_send_wr = MIN(send_queue_depth(qp), depth_limit(qp));
	init->cap.max_send_sge = requests->max_segments;
	/* There both parts of a write complete, and their slots are free before they are polled. */
	completions = verbs_has_quirk(qp->qp.hca, QUIRK_LENDS_UNSIGNALLED) ? send_queue_depth(qp) :
									     init->cap.max_send_wr;
	ret = verbs_cq_reserve(to_cq_set(requests->cq), completions, &qp->room[DAPL_REQUESTS]);
	if (ret)
		return ret;
	if (attr->srq)
		return verbs_srq_reserve(qp, attr->srq, to_cq_set(receives->cq), init);
	init->cap.max_recv_wr = receives->depth;
	init->cap.max_recv_sge = receives->max_segments;
	return verbs_cq_reserve(to_cq_set(receives->cq), receives->depth, &qp->room[DAPL_RECEIVES]);
}

/* From here on the QP takes receives. */
static int move_to_init(struct verbs_qp *qp, uint8_t port, uint16_t pkey_index)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
		.port_num = port,
		.pkey_index = pkey_index,
	};
	int mask = IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PORT;

	if (to_hca(qp->qp.hca)->device->attr.atomic_cap != IBV_ATOMIC_NONE)
		attr.qp_access_flags |= IBV_ACCESS_REMOTE_ATOMIC;
	if (qp->qp.hca->link != DAPL_LINK_IWARP)
		mask |= IBV_QP_PKEY_INDEX;
	qp->port = port;
	return ibv_modify_qp(qp->ibv, &attr, mask);
}

static int move_datagram_qp_to_rts(const struct verbs_qp *qp, uint16_t pkey_index)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT,
				    .port_num = (uint8_t)qp->qp.hca->port.number,
				    .pkey_index = pkey_index,
				    .qkey = DAPL_QKEY };
	int error = ibv_modify_qp(qp->ibv, &attr,
				  IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_QKEY);

	attr.qp_state = IBV_QPS_RTR;
	if (!error)
		error = ibv_modify_qp(qp->ibv, &attr, IBV_QP_STATE);
	attr.qp_state = IBV_QPS_RTS;
	return error ? error : ibv_modify_qp(qp->ibv, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN);
}

static DAT_RETURN qp_set_up(struct verbs_qp *qp, const struct dapl_qp_attr *attr)
{
	struct ibv_qp_init_attr init = { .qp_context = qp,
					 .qp_type = attr->datagram ? IBV_QPT_UD : IBV_QPT_RC };
	const DAT_RETURN ret = reserve_room(qp, attr, &init);

	if (ret)
		return ret;
	init.send_cq = qp->room[DAPL_REQUESTS].cq->ibv;
	init.recv_cq = qp->room[DAPL_RECEIVES].cq->ibv;
	qp->ibv = create_largest(qp, &init);
	if (!qp->ibv)
		return verbs_exhausted(DAT_RESOURCE_TEP, "create a queue pair");
	qp->qp.number = qp->ibv->qp_num;
	errno = attr->datagram ? move_datagram_qp_to_rts(qp, attr->pkey_index) :
				 move_to_init(qp, (uint8_t)qp->qp.hca->port.number, 0);
	if (errno)
		return dapl_exhausted(DAT_RESOURCE_TEP, "set up a queue pair");
	if (init.cap.max_send_wr >= send_queue_depth(qp) &&
	    !verbs_has_quirk(qp->qp.hca, QUIRK_FENCES_SENDS_ONLY))
		return DAT_SUCCESS;
	/* A send queue that can be full might have no room for a marker. */
	qp->qp.unsignalled = 0;
	return verbs_backlog_create(qp) ? dapl_no_memory("connect") : DAT_SUCCESS;
}

DAT_RETURN verbs_qp_create(const struct dapl_qp_attr *attr, struct dapl_qp **out)
{
	struct verbs_qp *qp = calloc(1, sizeof(*qp));
	struct dapl_hca *hca = attr->pd->hca;
	DAT_RETURN ret;

	if (!qp)
		return dapl_no_memory("connect");
	/* A datagram QP could not post a marker. */
	qp->qp = (struct dapl_qp){ .hca = hca,
				   .unsignalled = attr->datagram ? 0 : hca->max_unsignalled,
				   .lock = attr->lock,
				   .conn = attr->conn };
	qp->depth = attr->queue[DAPL_REQUESTS].depth;
	qp->max_segments = attr->queue[DAPL_REQUESTS].max_segments;
	qp->splits_writes = !attr->datagram && verbs_has_quirk(hca, QUIRK_UNORDERED_WRITES);
	qp->pd = to_pd(attr->pd);
	qp->pd->users++;
	to_hca(hca)->qp_count++;
	ret = qp_set_up(qp, attr);
	if (ret) {
		verbs_qp_destroy(&qp->qp);
		return ret;
	}

	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		dapl_cq_lock(attr->queue[i].cq);
		qp->wq[i] = attr->queue[i].wq;
		qp->queue[i] =
			(struct verbs_queue){ .wq = qp->wq[i],
					      .dequeue = i == DAPL_RECEIVES ? dapl_dequeue_receive :
									      dapl_dequeue_request,
					      .kind = (enum verbs_queue_kind)i,
					      .qp = qp };
		if (i == DAPL_REQUESTS) {
			qp->queue[VERBS_MARKERS] =
				(struct verbs_queue){ .kind = VERBS_MARKERS, .qp = qp };
			qp->queue[VERBS_BODIES] =
				(struct verbs_queue){ .kind = VERBS_BODIES, .qp = qp };
		}
		dapl_cq_unlock(attr->queue[i].cq);
	}
	verbs_post_init(qp, attr);
	if (qp->srq)
		verbs_srq_add_qp(qp);
	verbs_cq_start_sweeps(to_hca(hca));
	*out = &qp->qp;
	return DAT_SUCCESS;
}

static int move_to_rtr(const struct verbs_qp *qp, const struct dapl_path *path)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.ah_attr = verbs_address_vector(path),
		.path_mtu = (enum ibv_mtu)path->mtu,
		.dest_qp_num = path->qp_number,
		.rq_psn = path->receive_psn,
		.max_dest_rd_atomic = path->reads_in,
		.min_rnr_timer = (uint8_t)qp->qp.hca->settings.rnr_timer,
		.pkey_index = path->pkey_index,
	};

	return ibv_modify_qp(qp->ibv, &attr,
			     IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				     IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				     IBV_QP_MIN_RNR_TIMER |
				     (path->pkey_index ? IBV_QP_PKEY_INDEX : 0));
}

static int move_to_rts(const struct verbs_qp *qp, const struct dapl_path *path)
{
	const unsigned int ack_timer = qp->qp.hca->settings.ack_timer;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTS,
		.sq_psn = path->send_psn,
		.timeout = ack_timer ? (uint8_t)ack_timer : path->ack_timer,
		.retry_cnt = path->ack_retries,
		.rnr_retry = path->rnr_retries,
		.max_rd_atomic = path->reads_out,
	};

	if (verbs_has_quirk(qp->qp.hca, QUIRK_ENDLESS_RETRIES))
		attr.retry_cnt = MIN(attr.retry_cnt, FINITE_RETRIES);
	return ibv_modify_qp(qp->ibv, &attr,
			     IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				     IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

/* After a bond has failed over, the path may leave through another port of the device. */
int verbs_qp_connect(struct dapl_qp *base, const struct dapl_path *path)
{
	struct verbs_qp *qp = to_qp(base);
	int error = path->port == qp->port ? 0 : move_to_init(qp, path->port, path->pkey_index);

	if (!error)
		error = move_to_rtr(qp, path);
	return error ? error : move_to_rts(qp, path);
}
