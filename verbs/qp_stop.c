// SPDX-License-Identifier: BSD-2-Clause
/* The end of a queue pair: stop it, see its last completions out, and only then destroy it. */
#include <sched.h>
#include <stdlib.h>

#include "verbs/verbs.h"

/* How long a stop polls for the completion of the last request. */
#define FLUSH_LIMIT (250 * DAPL_MSEC)
/* The same for a datagram, which would be lost. */
#define DATAGRAM_LIMIT DAPL_SEC

static struct dapl_cq *cq_of(const struct verbs_qp *qp, enum dapl_direction direction)
{
	return &qp->room[direction].set->cq;
}

/* A removed device owes us nothing. */
static bool flushes_may_come(struct verbs_qp *qp)
{
	return !verbs_has_quirk(qp->qp.hca, QUIRK_NO_LATE_FLUSHES) &&
	       !dapl_load(&to_hca(qp->qp.hca)->device->removed);
}

static void await_last_request(struct verbs_qp *qp, uint16_t last, uint64_t limit)
{
	const uint64_t deadline = dapl_now() + limit;
	struct dapl_cq *cq = cq_of(qp, DAPL_REQUESTS);

	for (;;) {
		const bool last_look = dapl_now() >= deadline;
		bool awaits;

		dapl_cq_lock(cq);
		verbs_drain(cq);
		awaits = dapl_wq_awaits(qp->wq[DAPL_REQUESTS], last);
		dapl_cq_unlock(cq);
		if (!awaits || last_look)
			return;
		sched_yield();
	}
}

/* A datagram EP has no graceful disconnect, and programs free it straight after their last send. */
static void let_datagrams_leave(struct verbs_qp *qp)
{
	uint16_t last;

	dapl_qp_lock(&qp->qp);
	last = (uint16_t)qp->send_wr.wr_id;
	dapl_qp_unlock(&qp->qp);
	await_last_request(qp, last, DATAGRAM_LIMIT);
}

/* Completions that have come by now go to the work queue, and later ones are only counted off. */
static void detach_queue(struct verbs_qp *qp, enum dapl_direction direction, uint16_t last)
{
	struct verbs_queue *queue = &qp->queue[direction];
	struct dapl_cq *cq = cq_of(qp, direction);

	dapl_cq_lock(cq);
	verbs_drain(cq);
	queue->last = last;
	queue->awaits_last =
		!(direction == DAPL_RECEIVES && qp->srq) && dapl_wq_awaits(qp->wq[direction], last);
	queue->wq = NULL;
	qp->wq[direction] = NULL;
	dapl_cq_unlock(cq);
}

void verbs_qp_stop(struct dapl_qp *base)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	struct verbs_qp *qp = to_qp(base);
	uint16_t last_receive;
	uint16_t last_request;
	bool flushing;
	bool in_doubt;

	if (qp->ibv->qp_type == IBV_QPT_UD && base->hca->port_active && flushes_may_come(qp))
		let_datagrams_leave(qp);
	flushing = !ibv_modify_qp(qp->ibv, &attr, IBV_QP_STATE) && flushes_may_come(qp);

	dapl_qp_lock(base);
	verbs_backlog_destroy(qp);
	if (flushing)
		verbs_post_marker(qp);
	in_doubt = flushing && qp->has_skipped;
	last_receive = (uint16_t)(qp->receive_wr.wr_id - 1);
	last_request = (uint16_t)qp->send_wr.wr_id;
	dapl_qp_unlock(base);

	/*
	 * An unsignalled request that is flushed has a completion, and one that succeeded has none.
	 * So if any is outstanding, the flushes are exact only once the last request has been heard
	 * of.
	 */
	if (in_doubt)
		await_last_request(qp, last_request, FLUSH_LIMIT);
	/* A reset does wait for the device's copies, and no completion follows it. */
	attr.qp_state = IBV_QPS_RESET;
	if (verbs_has_quirk(base->hca, QUIRK_ERROR_STATE_LAGS) &&
	    !ibv_modify_qp(qp->ibv, &attr, IBV_QP_STATE))
		flushing = false;
	detach_queue(qp, DAPL_RECEIVES, last_receive);
	detach_queue(qp, DAPL_REQUESTS, last_request);
	qp->flushing = flushing;
}

/*
 * Destroying a QP makes some drivers discard its completions, and with them the SRQ buffers that
 * they name. Others leave the completions behind, pointing to the QP that is gone.
 */
bool verbs_qp_is_quiet(struct dapl_qp *base)
{
	struct verbs_qp *qp = to_qp(base);
	bool quiet = !qp->srq || atomic_load(&qp->last_wqe_reached);

	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		struct dapl_cq *cq = cq_of(qp, (enum dapl_direction)i);

		dapl_cq_lock(cq);
		verbs_drain(cq);
		quiet &= !qp->queue[i].awaits_last;
		dapl_cq_unlock(cq);
	}
	return (quiet && !atomic_load(&qp->markers)) || !qp->flushing || !flushes_may_come(qp);
}

static void destroy_between_polls(struct verbs_qp *qp)
{
	struct dapl_cq *receives = cq_of(qp, DAPL_RECEIVES);
	struct dapl_cq *requests = cq_of(qp, DAPL_REQUESTS);

	/* Only the holder of the control lock ever takes two of these. */
	dapl_cq_lock(receives);
	if (requests != receives)
		dapl_cq_lock(requests);
	verbs_drain(receives);
	verbs_drain(requests);
	ibv_destroy_qp(qp->ibv);
	if (requests != receives)
		dapl_cq_unlock(requests);
	dapl_cq_unlock(receives);
}

void verbs_qp_destroy(struct dapl_qp *base)
{
	struct verbs_qp *qp = to_qp(base);

	if (qp->ibv && verbs_has_quirk(base->hca, QUIRK_DESTROY_RACES_POLL))
		destroy_between_polls(qp);
	else if (qp->ibv)
		ibv_destroy_qp(qp->ibv);
	for (int i = 0; i < DAPL_DIRECTIONS; i++)
		verbs_cq_unreserve(&qp->room[i]);
	verbs_srq_remove_qp(qp);
	verbs_pd_put(&qp->pd->pd);
	to_hca(base->hca)->qp_count--;
	free(qp);
}
