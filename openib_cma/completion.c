// SPDX-License-Identifier: BSD-2-Clause
/* From a device's completions to the core's work queues. */
#include "openib_cma/cma.h"

enum {
	BATCH = 16,
	/* rxe sets the kernel's bit for this, which here would be a flag of datagrams alone. */
	WITH_INVALIDATE = IBV_WC_WITH_INV | IBV_WC_IP_CSUM_OK
};

static DAT_DTO_COMPLETION_STATUS dto_status(const struct ibv_wc *wc, enum dapl_direction direction)
{
	switch (wc->status) {
	case IBV_WC_WR_FLUSH_ERR:
		return DAT_DTO_ERR_FLUSHED;
	case IBV_WC_LOC_LEN_ERR:
		return DAT_DTO_ERR_LOCAL_LENGTH;
	case IBV_WC_LOC_QP_OP_ERR:
		/* This is rxe's word for a message that is too long for its receive. */
		return direction == DAPL_RECEIVES ? DAT_DTO_ERR_LOCAL_LENGTH : DAT_DTO_ERR_LOCAL_EP;
	case IBV_WC_LOC_PROT_ERR:
	case IBV_WC_LOC_ACCESS_ERR:
		return DAT_DTO_ERR_LOCAL_PROTECTION;
	case IBV_WC_BAD_RESP_ERR:
		return DAT_DTO_ERR_BAD_RESPONSE;
	case IBV_WC_REM_ACCESS_ERR:
		return DAT_DTO_ERR_REMOTE_ACCESS;
	case IBV_WC_REM_INV_REQ_ERR:
	case IBV_WC_REM_OP_ERR:
	case IBV_WC_REM_ABORT_ERR:
		return DAT_DTO_ERR_REMOTE_RESPONDER;
	case IBV_WC_RNR_RETRY_EXC_ERR:
	case IBV_WC_RESP_TIMEOUT_ERR:
		return DAT_DTO_ERR_RECEIVER_NOT_READY;
	case IBV_WC_MW_BIND_ERR:
		return DAT_RMR_OPERATION_FAILED;
	default:
		return DAT_DTO_ERR_TRANSPORT;
	}
}

static struct cma_queue *queue_of(const struct ibv_wc *wc)
{
	return (struct cma_queue *)(uintptr_t)(wc->wr_id >> CMA_SLOT_BITS);
}

static struct dapl_result result_of(const struct ibv_wc *wc, enum dapl_direction direction)
{
	struct dapl_result result = { .length = wc->byte_len };

	/* In a failed completion only the wr_id, the status and the QP can be trusted. */
	if (wc->status != IBV_WC_SUCCESS) {
		result.status = dto_status(wc, direction);
	} else if (direction == DAPL_RECEIVES && (wc->wc_flags & IBV_WC_WITH_IMM)) {
		result.op = DAPL_OP_RECEIVE_IMMEDIATE;
		result.data = wc->imm_data;
	} else if (direction == DAPL_RECEIVES && (wc->wc_flags & WITH_INVALIDATE)) {
		result.op = DAPL_OP_RECEIVE_INVALIDATE;
		result.data = wc->invalidated_rkey;
	}
	return result;
}

static DAPL_NOINLINE void report_unusual(const struct ibv_wc *wc)
{
	struct cma_queue *queue = queue_of(wc);
	struct dapl_wq *wq = queue->shared ? cma_srq_deliver(queue, wc) : queue->wq;

	/* With no work queue, the core has flushed that connection's slots already. */
	if (wq)
		dapl_wq_finish(wq, (uint16_t)(queue->shared ? dapl_load(&wq->head) - 1 : wc->wr_id),
			       result_of(wc, queue->direction));
}

/* It is always careful, so it takes no completion the quick way. */
const struct dapl_wq cma_no_wq = { .careful = 1 };

static DAPL_INLINE bool is_usual(const struct ibv_wc *wc)
{
	static_assert(IBV_WC_SUCCESS == 0, "one test serves for the status and the flags");
	return likely(!(wc->status | (wc->wc_flags & (IBV_WC_WITH_IMM | WITH_INVALIDATE))));
}

static DAPL_NOINLINE bool report(const struct ibv_wc *wc, int count)
{
	for (const struct ibv_wc *end = wc + count; wc < end; wc++) {
		struct dapl_wq *wq = queue_of(wc)->wq;

		if (likely(wq) && is_usual(wc))
			dapl_wq_succeed(wq, (uint16_t)wc->wr_id, wc->byte_len);
		else
			report_unusual(wc);
	}
	return count == BATCH;
}

static DAPL_NOINLINE DAT_RETURN dequeue_unusual(struct cma_cq *cq)
{
	report(&cq->newest, 1);
	return dapl_evd_dequeue_polled(&cq->cq, cq->event);
}

/* One completion usually makes one event, which need not pass through the EVD's queue. */
DAT_RETURN cma_dequeue_one_ring(struct dapl_cq *base, DAT_EVENT *event)
{
	struct cma_cq *cq = to_cq(base);
	const struct ibv_wc *wc = &cq->newest;
	struct dapl_evd *evd;
	struct dapl_wq *wq;

	cq->event = event;
	if (ibv_poll_cq(cq->only_ring, 1, &cq->newest) <= 0)
		return dapl_evd_was_empty(base->evd);
	evd = base->evd;
	wq = queue_of(wc)->never_null;
	if (is_usual(wc) &&
	    dapl_wq_succeed_into(wq, (uint16_t)wc->wr_id, &wc->byte_len, evd, cq->event))
		return dapl_evd_dequeued(evd);
	return dequeue_unusual(cq);
}

static DAPL_INLINE bool poll_ring(struct ibv_cq *ring)
{
	struct ibv_wc wc[BATCH];
	const int count = ibv_poll_cq(ring, BATCH, wc);

	return count > 0 && report(wc, count);
}

bool cma_poll_one_ring(struct dapl_cq *base)
{
	return poll_ring(to_cq(base)->only_ring);
}

bool cma_poll_all_rings(struct dapl_cq *base)
{
	bool more = false;

	for (const struct cma_ring *ring = to_cq(base)->rings; ring; ring = ring->next)
		more |= poll_ring(ring->verbs);
	return more;
}

void cma_drain(struct dapl_cq *base)
{
	while (base->poll(base))
		;
}
