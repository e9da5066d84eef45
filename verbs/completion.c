// SPDX-License-Identifier: BSD-2-Clause
/* From a device's completions to the core's work queues. */
#include "verbs/verbs.h"

enum {
	BATCH = 16,
	/* The flags for which a completion gets a closer look. */
	UNUSUAL_FLAGS = IBV_WC_WITH_IMM | IBV_WC_WITH_INV | IBV_WC_IP_CSUM_OK
};

static DAT_DTO_COMPLETION_STATUS dto_status(const struct ibv_wc *wc)
{
	switch (wc->status) {
	case IBV_WC_WR_FLUSH_ERR:
		return DAT_DTO_ERR_FLUSHED;
	case IBV_WC_LOC_LEN_ERR:
		return DAT_DTO_ERR_LOCAL_LENGTH;
	case IBV_WC_LOC_QP_OP_ERR:
		return DAT_DTO_ERR_LOCAL_EP;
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

static DAPL_INLINE struct verbs_queue *queue_of(const struct ibv_wc *wc)
{
	return (struct verbs_queue *)(uintptr_t)(wc->wr_id >> VERBS_SEQ_BITS);
}

/* In a failed completion only the wr_id, the status and the QP can be trusted. */
static struct dapl_result request_result(const struct ibv_wc *wc)
{
	return (struct dapl_result){ .status = wc->status ? dto_status(wc) : DAT_DTO_SUCCESS };
}

static struct dapl_result receive_result(struct dapl_hca *hca, const struct ibv_wc *wc)
{
	const unsigned int invalidated = verbs_has_quirk(hca, QUIRK_WRONG_INVALIDATE_FLAG) ?
						 IBV_WC_WITH_INV | IBV_WC_IP_CSUM_OK :
						 IBV_WC_WITH_INV;
	struct dapl_result result = request_result(wc);

	if (wc->status == IBV_WC_LOC_QP_OP_ERR && verbs_has_quirk(hca, QUIRK_WRONG_LENGTH_ERROR))
		result.status = DAT_DTO_ERR_LOCAL_LENGTH;
	if (wc->status)
		return result;
	result.length = wc->byte_len;
	if (wc->wc_flags & IBV_WC_WITH_IMM) {
		result.op = DAPL_OP_RECEIVE_IMMEDIATE;
		result.data = wc->imm_data;
	} else if (wc->wc_flags & invalidated) {
		result.op = DAPL_OP_RECEIVE_INVALIDATE;
		result.data = wc->invalidated_rkey;
	}
	return result;
}

/* The core has flushed the slots of a stopped QP already. */
static void count_off(struct verbs_queue *queue, uint16_t seq)
{
	if (!queue->awaits_last || seq != queue->last)
		return;
	queue->awaits_last = false;
	dapl_report_qp_event(&queue->qp->qp, DAPL_QP_MAYBE_QUIET);
}

/* Whatever became of a marker, each request before it has succeeded, or has had its completion. */
static void report_marker(struct verbs_qp *qp, const struct ibv_wc *wc)
{
	atomic_fetch_sub(&qp->markers, 1);
	if (qp->wq[DAPL_REQUESTS])
		dapl_report_success(qp->wq[DAPL_REQUESTS], (uint16_t)wc->wr_id, 0);
	count_off(&qp->queue[VERBS_REQUESTS], (uint16_t)wc->wr_id);
	if (wc->status)
		dapl_report_qp_event(&qp->qp, wc->status == IBV_WC_WR_FLUSH_ERR ?
						      DAPL_QP_FLUSHED :
						      DAPL_QP_FLUSHED | DAPL_QP_ERROR);
}

/* The work queue that took the SRQ's buffer of @wc, or NULL if its QP is stopped. */
static DAPL_INLINE struct dapl_wq *srq_taker(const struct verbs_cq_set *set,
					     const struct ibv_wc *wc)
{
	const struct verbs_qp *qp = *verbs_srq_qp_link(set, wc->qp_num);

	return likely(qp) ? qp->wq[DAPL_RECEIVES] : NULL;
}

static DAPL_NOINLINE void report_unusual(const struct verbs_cq_set *set, const struct ibv_wc *wc)
{
	struct verbs_queue *queue = queue_of(wc);
	uint32_t seq = (uint16_t)wc->wr_id;
	struct dapl_wq *wq = queue->wq;

	if (queue->kind == VERBS_BODIES) {
		if (!wc->status)
			return;
		queue = &queue->qp->queue[VERBS_REQUESTS];
		wq = queue->wq;
	}
	if (queue->kind == VERBS_SRQ) {
		wq = srq_taker(set, wc);
		if (!wq)
			verbs_srq_give_back(queue, (uint16_t)wc->wr_id);
		else if (dapl_srq_take(wq, (uint16_t)wc->wr_id, &seq))
			dapl_report_completion(wq, (uint16_t)seq,
					       receive_result(&set->hca->hca, wc));
	} else if (queue->kind == VERBS_MARKERS) {
		report_marker(queue->qp, wc);
	} else if (!wq) {
		count_off(queue, (uint16_t)seq);
	} else {
		dapl_report_completion(wq, (uint16_t)seq,
				       queue->kind == VERBS_RECEIVES ?
					       receive_result(queue->qp->qp.hca, wc) :
					       request_result(wc));
	}
}

static DAPL_INLINE bool is_usual(const struct ibv_wc *wc)
{
	static_assert(IBV_WC_SUCCESS == 0, "one test serves for the status and the flags");
	return likely(!(wc->status | (wc->wc_flags & UNUSUAL_FLAGS)));
}

static DAPL_NOINLINE bool report(const struct verbs_cq_set *set, const struct ibv_wc *wc, int count)
{
	for (const struct ibv_wc *end = wc + count; wc < end; wc++) {
		struct dapl_wq *wq = queue_of(wc)->wq;

		if (likely(wq) && is_usual(wc))
			dapl_report_success(wq, (uint16_t)wc->wr_id, wc->byte_len);
		else
			report_unusual(set, wc);
	}
	return count == BATCH;
}

static DAPL_NOINLINE DAT_RETURN dequeue_unusual(struct verbs_cq_set *set)
{
	report_unusual(set, &set->wc);
	return dapl_dequeue_polling(&set->cq, set->event);
}

static DAPL_NOINLINE DAT_RETURN dequeue_from_srq(struct verbs_cq_set *set)
{
	const struct ibv_wc *wc = &set->wc;
	struct dapl_wq *wq = queue_of(wc)->kind == VERBS_SRQ ? srq_taker(set, wc) : NULL;

	if (unlikely(!wq))
		return dequeue_unusual(set);
	return dapl_dequeue_srq_success(wq, set->event, (uint16_t)wc->wr_id, wc->byte_len);
}

/* One completion usually makes one event, which need not pass through the EVD's queue. */
DAT_RETURN verbs_dequeue_one_cq(struct dapl_cq *base, DAT_EVENT *event)
{
	struct verbs_cq_set *set = to_cq_set(base);
	const struct ibv_wc *wc = &set->wc;
	struct dapl_wq *wq;

	set->event = event;
	if (ibv_poll_cq(set->only, 1, &set->wc) <= 0)
		return dapl_dequeue_empty(base);
	if (!is_usual(wc))
		return dequeue_unusual(set);
	wq = queue_of(wc)->wq;
	if (unlikely(!wq))
		return dequeue_from_srq(set);
	return queue_of(wc)->dequeue(wq, set->event, (uint32_t)wc->wr_id, wc->byte_len);
}

static DAPL_INLINE bool poll_cq(struct dapl_cq *base, struct ibv_cq *cq)
{
	struct ibv_wc wc[BATCH];
	const int count = ibv_poll_cq(cq, BATCH, wc);

	return count > 0 && report(to_cq_set(base), wc, count);
}

bool verbs_poll_one_cq(struct dapl_cq *base)
{
	return poll_cq(base, to_cq_set(base)->only);
}

bool verbs_poll_all_cqs(struct dapl_cq *base)
{
	bool more = false;

	for (const struct verbs_cq *cq = to_cq_set(base)->cqs; cq; cq = cq->next)
		more |= poll_cq(base, cq->ibv);
	return more;
}

/* What has come by now fits in the CQs, so a consumer that goes on posting cannot keep us here. */
void verbs_drain(struct dapl_cq *base)
{
	for (const struct verbs_cq *cq = to_cq_set(base)->cqs; cq; cq = cq->next)
		for (uint32_t seen = 0; poll_cq(base, cq->ibv) && seen < cq->size; seen += BATCH)
			;
}
