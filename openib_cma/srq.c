// SPDX-License-Identifier: BSD-2-Clause
/* Shared receive queues: a device's SRQ, and finding the connection that took a buffer. */
#include <stdlib.h>
#include <sys/param.h>

#include "dapl/srq.h"
#include "openib_cma/cma.h"

/* Not every device can resize an SRQ, so it starts large. The core keeps what does not fit. */
enum {
	MIN_CAPACITY = 4095,
	BUCKETS = 256
};

/* Any of the buffers may complete on one CQ, so each CQ has room for all, however many QPs share
 * it. */
struct cma_outlet {
	struct dapl_list link;
	struct cma_queue room;
	unsigned int users;
};

/* It outlives its DAT object for as long as a QP that awaits destruction uses it. */
struct cma_srq {
	struct dapl_pool pool;
	struct cma_queue queue; /* what the wr_ids name */
	struct ibv_srq *verbs;
	struct cma_pd *pd;
	_Atomic uint32_t posted;
	unsigned int users;
	struct dapl_list outlets;

	struct dapl_lock lock; /* guards the rest; it comes before the SRQ's own */
	struct dapl_srq *owner;
	struct cma_conn *by_qp[BUCKETS];
};

static struct cma_srq *to_srq(struct dapl_pool *pool)
{
	return container_of(pool, struct cma_srq, pool);
}

static bool offer(struct dapl_pool *pool, uint32_t index, const DAT_LMR_TRIPLET *iov,
		  uint32_t segments)
{
	struct cma_srq *srq = to_srq(pool);
	struct ibv_recv_wr wr =
		cma_receive_wr(srq->pd->pd.hca, cma_wr_id(&srq->queue, index), iov, segments);
	struct ibv_recv_wr *bad;

	if (atomic_fetch_add(&srq->posted, 1) < srq->pool.capacity &&
	    !ibv_post_srq_recv(srq->verbs, &wr, &bad))
		return true;
	atomic_fetch_sub(&srq->posted, 1);
	return false;
}

DAT_RETURN cma_srq_create(struct dapl_pd *pd, struct dapl_srq *owner, struct dapl_pool **out)
{
	const uint32_t capacity = MIN(MAX(2 * owner->depth, (uint32_t)MIN_CAPACITY),
				      (uint32_t)pd->hca->attr.max_recv_per_srq);
	struct cma_srq *srq = calloc(1, sizeof(*srq));
	DAT_RETURN ret;

	if (!srq)
		return dapl_no_memory("create an SRQ");
	srq->verbs = ibv_create_srq(
		to_pd(pd)->verbs,
		&(struct ibv_srq_init_attr){ .attr = { capacity, owner->max_segments, 0 } });
	if (!srq->verbs) {
		ret = dapl_exhausted(DAT_RESOURCE_SRQ, "create a shared receive queue");
		free(srq);
		return ret;
	}
	srq->pool.offer = offer;
	srq->queue.shared = true;
	cma_queue_set_wq(&srq->queue, NULL);
	srq->pd = to_pd(pd);
	srq->pd->users++;
	srq->pool.capacity = capacity;
	srq->users = 1;
	srq->owner = owner;
	dapl_list_init(&srq->outlets);
	*out = &srq->pool;
	return DAT_SUCCESS;
}

static void srq_put(struct cma_srq *srq)
{
	if (--srq->users)
		return;
	ibv_destroy_srq(srq->verbs);
	cma_pd_put(&srq->pd->pd);
	free(srq);
}

void cma_srq_destroy(struct dapl_pool *pool)
{
	struct cma_srq *srq = to_srq(pool);

	dapl_lock(&srq->lock);
	srq->owner = NULL;
	dapl_unlock(&srq->lock);
	srq_put(srq);
}

static DAT_RETURN outlet_get(struct cma_srq *srq, struct cma_cq *cq, struct cma_outlet **out)
{
	struct cma_outlet *outlet;
	DAT_RETURN ret;

	dapl_list_for_each(node, &srq->outlets) {
		outlet = container_of(node, struct cma_outlet, link);
		if (outlet->room.cq == cq) {
			outlet->users++;
			*out = outlet;
			return DAT_SUCCESS;
		}
	}
	outlet = calloc(1, sizeof(*outlet));
	if (!outlet)
		return dapl_no_memory("connect");
	ret = cma_cq_reserve(cq, &outlet->room, srq->pool.capacity);
	if (ret) {
		free(outlet);
		return ret;
	}
	outlet->users = 1;
	dapl_list_add(&srq->outlets, &outlet->link);
	*out = outlet;
	return DAT_SUCCESS;
}

DAT_RETURN cma_srq_join(struct cma_conn *conn, struct dapl_pool *pool, struct cma_cq *cq,
			struct ibv_qp_init_attr *attr)
{
	const DAT_RETURN ret = outlet_get(to_srq(pool), cq, &conn->outlet);

	if (ret)
		return ret;
	conn->srq = to_srq(pool);
	conn->srq->users++;
	cma_cq_share(&conn->outlet->room, &conn->queue[DAPL_RECEIVES]);
	attr->srq = conn->srq->verbs;
	return DAT_SUCCESS;
}

static struct cma_conn **link_to(struct cma_srq *srq, uint32_t qp_num)
{
	struct cma_conn **link = &srq->by_qp[qp_num % BUCKETS];

	while (*link && (*link)->qp_num != qp_num)
		link = &(*link)->next_by_qp;
	return link;
}

void cma_srq_enrol(struct cma_conn *conn)
{
	conn->qp_num = conn->qp->qp_num;
	dapl_lock(&conn->srq->lock);
	*link_to(conn->srq, conn->qp_num) = conn;
	dapl_unlock(&conn->srq->lock);
}

/* The QP is destroyed, and its CQ emptied. */
void cma_srq_leave(struct cma_conn *conn)
{
	struct cma_srq *srq = conn->srq;
	struct cma_conn **link;

	if (!srq)
		return;
	dapl_lock(&srq->lock);
	link = link_to(srq, conn->qp_num);
	if (*link == conn)
		*link = conn->next_by_qp;
	dapl_unlock(&srq->lock);
	if (!--conn->outlet->users) {
		cma_cq_unreserve(&conn->outlet->room);
		dapl_list_del(&conn->outlet->link);
		free(conn->outlet);
	}
	conn->srq = NULL;
	srq_put(srq);
}

struct dapl_wq *cma_srq_deliver(struct cma_queue *queue, const struct ibv_wc *wc)
{
	struct cma_srq *srq = container_of(queue, struct cma_srq, queue);
	const struct cma_conn *conn;
	struct dapl_wq *wq;

	atomic_fetch_sub(&srq->posted, 1);
	dapl_lock(&srq->lock);
	conn = *link_to(srq, wc->qp_num);
	wq = conn ? conn->queue[DAPL_RECEIVES].wq : NULL;
	if (!wq && srq->owner)
		dapl_srq_give_back(srq->owner, (uint16_t)wc->wr_id);
	dapl_unlock(&srq->lock);
	return wq && dapl_srq_take(wq, (uint16_t)wc->wr_id) ? wq : NULL;
}
