// SPDX-License-Identifier: BSD-2-Clause
/* Joining a connection's QP to an EP's work queues, and parting them: stop, flush, then the event.
 */
#include "dapl/conn.h"
#include "dapl/post.h"
#include "dapl/rmr.h"
#include "dapl/srq.h"

static void post_waiting_receives(struct dapl_ep *ep)
{
	struct dapl_wq *wq = &ep->wq[DAPL_RECEIVES];
	const uint32_t head = dapl_load(&wq->head);

	if (wq->srq)
		return;
	for (uint32_t seq = dapl_load(&wq->tail); seq != head; seq++) {
		const struct dapl_request receive = { .op = DAPL_OP_RECEIVE,
						      .iov = dapl_wq_iov(wq, seq),
						      .segments = dapl_wq_slot(wq, seq)->segments,
						      .length = dapl_wq_slot(wq, seq)->length };

		if (ep->qp->post(ep->qp, &receive)) {
			dapl_ep_refuse_posts(ep);
			break;
		}
	}
	/* Pairs with a completion's load of head, as a post's store does: it writes these slots. */
	dapl_store_release(&wq->head, head);
}

DAT_RETURN dapl_conn_attach(struct dapl_conn *conn, struct dapl_ep *ep)
{
	const struct dapl_srq *srq = ep->wq[DAPL_RECEIVES].srq;
	struct dapl_qp_attr attr = { .pd = ep->pz->pd,
				     .srq = srq ? srq->backend : NULL,
				     .lock = &ep->obj.lock,
				     .conn = conn,
				     .datagram = ep->ud,
				     .pkey_index = conn->cm->pkey_index };
	DAT_RETURN ret;

	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		struct dapl_wq *wq = &ep->wq[i];

		attr.queue[i] = (struct dapl_queue_attr){ wq, wq->evd->cq, wq->depth,
							  wq->max_segments, dapl_load(&wq->tail) };
	}
	ret = conn->adapter->hca->ops->qp_create(&attr, &conn->qp);
	if (ret)
		return ret;
	if (conn->id)
		conn->id->qp = conn->qp;
	conn->ep = ep;
	ep->conn = conn;
	/* Data can come before the news that the connection is up, and must not be reported first.
	 */
	dapl_wq_defer(&ep->wq[DAPL_RECEIVES], true);

	dapl_lock(&ep->obj.lock);
	dapl_qp_complete_posts(conn->qp);
	ep->qp = conn->qp;
	ep->wq[DAPL_REQUESTS].unsignalled = conn->qp->unsignalled;
	post_waiting_receives(ep);
	dapl_unlock(&ep->obj.lock);
	return DAT_SUCCESS;
}

void dapl_conn_detach(struct dapl_conn *conn)
{
	struct dapl_ep *ep = conn->ep;

	dapl_lock(&ep->obj.lock);
	ep->qp = NULL;
	dapl_store(&ep->refused, false);
	dapl_unlock(&ep->obj.lock);
	if (conn->qp)
		conn->adapter->hca->ops->qp_stop(conn->qp);
	if (conn->watching)
		dapl_evd_unwatch(ep->wq[DAPL_REQUESTS].evd);
	ep->conn = NULL;
	conn->ep = NULL;
	dapl_conn_release(conn);
}

void dapl_conn_flush(struct dapl_conn *conn, bool report)
{
	struct dapl_ep *ep = conn->ep;

	dapl_ep_close_queues(ep);
	/* A device's own flushes would be reported as they come. */
	for (int i = 0; i < DAPL_DIRECTIONS && !report; i++)
		dapl_wq_defer(&ep->wq[i], true);
	dapl_conn_detach(conn);
	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		dapl_evd_lock(ep->wq[i].evd);
		dapl_wq_flush(&ep->wq[i], report);
		dapl_evd_unlock(ep->wq[i].evd);
	}
	dapl_ep_revoke_bindings(ep);
	dapl_job_cancel(&ep->job);
	dapl_control_broadcast(ep->obj.control);
}

void dapl_conn_end(struct dapl_conn *conn, DAT_EVENT_NUMBER number, struct dapl_private_data data)
{
	struct dapl_ep *ep = conn->ep;
	const bool had_buffers = ep->wq[DAPL_RECEIVES].srq && dapl_conn_is_established(conn);

	dapl_conn_flush(conn, true);
	dapl_ep_set_state(ep, DAT_EP_STATE_DISCONNECTED);
	dapl_ep_announce(ep, number, data);
	/* Programs wait for this as the sign that the EP takes no more from its SRQ. */
	if (had_buffers)
		dapl_ia_raise(ep->obj.ia, DAT_ASYNC_ERROR_EP_BROKEN, ep, DAT_EP_OTHER_ERROR);
}
