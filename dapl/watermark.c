// SPDX-License-Identifier: BSD-2-Clause
/* The receive buffers that an EP holds, from their completion to their dequeue, and limits on them.
 */
#include "dapl/api.h"
#include "dapl/srq.h"

/* DAT_WATERMARK_INFINITE is the largest unsigned count. */
static bool above(const struct dapl_ep *ep, DAT_COUNT mark)
{
	return ep->buffers > (uint32_t)mark;
}

static void check_watermarks(struct dapl_ep *ep)
{
	if (above(ep, ep->soft_watermark)) {
		ep->soft_watermark = DAT_WATERMARK_INFINITE;
		dapl_job_queue(&ep->watermark_job);
	}
	if (above(ep, ep->hard_watermark))
		dapl_wq_overrun(&ep->wq[DAPL_RECEIVES]);
}

static bool cannot_wait(const struct dapl_ep *ep)
{
	const struct dapl_wq *wq = &ep->wq[DAPL_RECEIVES];
	bool marked;

	dapl_evd_lock(wq->evd);
	marked = ep->soft_watermark != DAT_WATERMARK_INFINITE ||
		 ep->hard_watermark != DAT_WATERMARK_INFINITE;
	dapl_unlock(&wq->evd->obj.lock);
	return marked || (wq->srq && dapl_srq_cannot_wait(wq->srq));
}

/* Only its completion shows that a device has used a buffer, and the consumer may not be polling.
 */
void dapl_ep_watch_receives(struct dapl_ep *ep)
{
	const bool wanted = dapl_object_is(&ep->obj, DAT_HANDLE_TYPE_EP) && cannot_wait(ep);
	struct dapl_evd *evd = wanted ? ep->wq[DAPL_RECEIVES].evd : NULL;

	if (evd == ep->watched)
		return;
	if (ep->watched)
		dapl_evd_unwatch(ep->watched);
	ep->watched = evd && dapl_evd_watch(evd) == DAT_SUCCESS ? evd : NULL;
}

void dapl_ep_report_watermark(struct dapl_job *job)
{
	struct dapl_ep *ep = container_of(job, struct dapl_ep, watermark_job);

	/* DAT gives it no number of its own: the reason tells it from a broken EP. */
	dapl_ia_raise(ep->obj.ia, DAT_ASYNC_ERROR_EP_BROKEN, ep, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
	dapl_ep_watch_receives(ep);
}

static void leave_srq(const struct dapl_ep *ep)
{
	struct dapl_srq *srq = ep->wq[DAPL_RECEIVES].srq;

	if (srq)
		atomic_fetch_sub(&srq->taken, 1);
}

void dapl_ep_count_buffer(struct dapl_ep *ep, struct dapl_event *event)
{
	if (!event || ep->wq[DAPL_RECEIVES].evd->discards) {
		leave_srq(ep);
		return;
	}
	event->marks |= DAPL_EVENT_COUNTED;
	ep->buffers++;
	if (event->data.dto_completion_event_data.status == DAT_DTO_SUCCESS)
		check_watermarks(ep);
}

void dapl_ep_uncount_buffer(struct dapl_ep *ep)
{
	ep->buffers--;
	leave_srq(ep);
}

void dapl_ep_uncount_buffers(struct dapl_ep *ep, struct dapl_evd *evd)
{
	dapl_evd_lock(evd);
	for (struct dapl_event *event = evd->next; event < evd->end && (!ep || ep->buffers);
	     event++) {
		struct dapl_ep *owner = event->data.dto_completion_event_data.ep_handle;

		if ((event->marks & DAPL_EVENT_COUNTED) && (!ep || owner == ep)) {
			event->marks &= ~(uint32_t)DAPL_EVENT_COUNTED;
			dapl_ep_uncount_buffer(owner);
		}
	}
	dapl_unlock(&evd->obj.lock);
}

DAT_RETURN dapl_ep_set_watermark(DAT_EP_HANDLE handle, DAT_COUNT soft, DAT_COUNT hard)
{
	DAPL_GUARD(guard);
	struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);
	struct dapl_wq *wq;

	if (!ep)
		return DAPL_BAD_HANDLE(EP);
	if (soft < DAT_WATERMARK_INFINITE)
		return DAPL_BAD_ARG(2);
	if (hard < DAT_WATERMARK_INFINITE)
		return DAPL_BAD_ARG(3);
	wq = &ep->wq[DAPL_RECEIVES];
	ep->attr.srq_soft_hw = soft;

	dapl_evd_lock(wq->evd);
	dapl_wq_count(wq,
		      wq->srq || soft != DAT_WATERMARK_INFINITE || hard != DAT_WATERMARK_INFINITE);
	dapl_evd_drain(wq->evd);
	ep->soft_watermark = soft;
	ep->hard_watermark = hard;
	if (ep->conn)
		check_watermarks(ep);
	dapl_evd_unlock(wq->evd);
	dapl_ep_watch_receives(ep);
	return DAT_SUCCESS;
}

/* Messages arrive in order, so the buffers always span as many messages as they number. */
DAT_RETURN dapl_ep_recv_query(DAT_EP_HANDLE handle, DAT_COUNT *allocated, DAT_COUNT *span)
{
	DAPL_GUARD(guard);
	const struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);
	const struct dapl_wq *wq;
	DAT_COUNT count;

	if (!ep)
		return DAPL_BAD_HANDLE(EP);
	wq = &ep->wq[DAPL_RECEIVES];
	dapl_evd_lock(wq->evd);
	dapl_evd_drain(wq->evd);
	count = (DAT_COUNT)(dapl_wq_outstanding(wq) + (wq->srq ? ep->buffers : 0));
	dapl_evd_unlock(wq->evd);
	if (allocated)
		*allocated = count;
	if (span)
		*span = count;
	return DAT_SUCCESS;
}
