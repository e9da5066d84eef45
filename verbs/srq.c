// SPDX-License-Identifier: BSD-2-Clause
/* Shared receive queues: a device's SRQ, and finding the QP that took a buffer. */
#include <stdlib.h>
#include <sys/param.h>

#include "verbs/verbs.h"

/* Not every device can resize an SRQ, so it starts large. The core keeps what does not fit. */
enum {
	MIN_CAPACITY = 4095
};

/* Any of the buffers may complete on one CQ, so that has room for all, however many QPs share it.
 */
struct srq_cq_reservation {
	struct dapl_list link;
	struct verbs_cq_reservation room;
	unsigned int users;
};

struct verbs_srq {
	struct dapl_backend_srq srq;
	struct verbs_queue queue; /* what the wr_ids name */
	struct ibv_srq *ibv;
	struct verbs_pd *pd;
	atomic_uint failure; /* enum verbs_failure */
	unsigned int users;
	struct dapl_list link; /* in the adapter's list */
	struct dapl_list reservations;

	/* Guarded by the SRQ's lock. */
	struct ibv_recv_wr wr;
	struct ibv_recv_wr *bad;
};

static struct verbs_srq *to_srq(struct dapl_backend_srq *srq)
{
	return container_of(srq, struct verbs_srq, srq);
}

static bool post(struct dapl_backend_srq *base, uint32_t index, const DAT_LMR_TRIPLET *iov,
		 uint32_t segments)
{
	struct verbs_srq *srq = to_srq(base);

	verbs_fill_receive(&srq->wr, srq->pd->pd.hca, iov, segments);
	srq->wr.wr_id = verbs_wr_id(&srq->queue, index);
	return !ibv_post_srq_recv(srq->ibv, &srq->wr, &srq->bad);
}

DAT_RETURN verbs_srq_create(struct dapl_pd *pd, uint32_t depth, uint32_t max_segments,
			    struct dapl_backend_srq **out)
{
	const uint32_t capacity = MIN(MAX(2 * depth, (uint32_t)MIN_CAPACITY),
				      (uint32_t)pd->hca->attr.max_recv_per_srq);
	struct verbs_srq *srq = calloc(1, sizeof(*srq));
	DAT_RETURN ret;

	if (!srq)
		return dapl_no_memory("create an SRQ");
	srq->ibv = ibv_create_srq(
		to_pd(pd)->ibv, &(struct ibv_srq_init_attr){ srq, { capacity, max_segments, 0 } });
	if (!srq->ibv) {
		ret = verbs_exhausted(DAT_RESOURCE_SRQ, "create a shared receive queue");
		free(srq);
		return ret;
	}
	srq->srq = (struct dapl_backend_srq){ .post = post, .capacity = capacity };
	srq->queue.kind = VERBS_SRQ;
	srq->pd = to_pd(pd);
	srq->pd->users++;
	srq->users = 1;
	dapl_list_add(&to_hca(pd->hca)->srqs, &srq->link);
	dapl_list_init(&srq->reservations);
	*out = &srq->srq;
	return DAT_SUCCESS;
}

void verbs_srq_put(struct dapl_backend_srq *base)
{
	struct verbs_srq *srq = to_srq(base);

	if (--srq->users)
		return;
	ibv_destroy_srq(srq->ibv);
	verbs_pd_put(&srq->pd->pd);
	dapl_list_del(&srq->link);
	free(srq);
}

void verbs_srq_note_error(const struct ibv_srq *srq)
{
	atomic_fetch_or(&((struct verbs_srq *)srq->srq_context)->failure, VERBS_FAILED);
}

void verbs_srq_report_errors(struct verbs_hca *hca)
{
	dapl_list_for_each(node, &hca->srqs) {
		struct verbs_srq *srq = container_of(node, struct verbs_srq, link);

		if (verbs_failure_is_new(&srq->failure))
			dapl_report_srq_error(&srq->srq);
	}
}

static DAT_RETURN reservation_get(struct verbs_srq *srq, struct verbs_cq_set *set,
				  struct srq_cq_reservation **out)
{
	struct srq_cq_reservation *reservation;
	DAT_RETURN ret;

	dapl_list_for_each(node, &srq->reservations) {
		reservation = container_of(node, struct srq_cq_reservation, link);
		if (reservation->room.set == set) {
			reservation->users++;
			*out = reservation;
			return DAT_SUCCESS;
		}
	}
	reservation = calloc(1, sizeof(*reservation));
	if (!reservation)
		return dapl_no_memory("connect");
	ret = verbs_cq_reserve(set, srq->srq.capacity, &reservation->room);
	if (ret) {
		free(reservation);
		return ret;
	}
	reservation->users = 1;
	dapl_list_add(&srq->reservations, &reservation->link);
	*out = reservation;
	return DAT_SUCCESS;
}

DAT_RETURN verbs_srq_reserve(struct verbs_qp *qp, struct dapl_backend_srq *base,
			     struct verbs_cq_set *set, struct ibv_qp_init_attr *attr)
{
	DAT_RETURN ret;

	if (!set->srq_qps) {
		struct verbs_qp **table = calloc(VERBS_SRQ_BUCKETS, sizeof(struct verbs_qp *));

		if (!table)
			return dapl_no_memory("connect");
		dapl_cq_lock(&set->cq);
		set->srq_qps = table;
		dapl_cq_unlock(&set->cq);
	}
	ret = reservation_get(to_srq(base), set, &qp->srq_room);
	if (ret)
		return ret;
	qp->srq = to_srq(base);
	qp->srq->users++;
	verbs_cq_share(&qp->srq_room->room, &qp->room[DAPL_RECEIVES]);
	attr->srq = qp->srq->ibv;
	return DAT_SUCCESS;
}

void verbs_srq_add_qp(struct verbs_qp *qp)
{
	struct verbs_cq_set *set = qp->srq_room->room.set;

	dapl_cq_lock(&set->cq);
	*verbs_srq_qp_link(set, qp->qp.number) = qp;
	dapl_cq_unlock(&set->cq);
}

/* The QP is destroyed, and its CQ emptied. */
void verbs_srq_remove_qp(struct verbs_qp *qp)
{
	struct verbs_srq *srq = qp->srq;
	struct verbs_cq_set *set;
	struct verbs_qp **link;

	if (!srq)
		return;
	set = qp->srq_room->room.set;
	dapl_cq_lock(&set->cq);
	link = verbs_srq_qp_link(set, qp->qp.number);
	if (*link == qp)
		*link = qp->next_in_bucket;
	dapl_cq_unlock(&set->cq);
	if (!--qp->srq_room->users) {
		verbs_cq_unreserve(&qp->srq_room->room);
		dapl_list_del(&qp->srq_room->link);
		free(qp->srq_room);
	}
	verbs_srq_put(&srq->srq);
}

void verbs_srq_give_back(struct verbs_queue *queue, uint16_t index)
{
	dapl_srq_give_back(&container_of(queue, struct verbs_srq, queue)->srq, index);
}
