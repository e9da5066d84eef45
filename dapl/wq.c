// SPDX-License-Identifier: BSD-2-Clause
/* Work queues: a slot for each post, from which it completes once and in order. */
#include <stdlib.h>
#include <string.h>

#include "dapl/rmr.h"

static bool waiting_receives_fit(const struct dapl_wq *wq, uint32_t depth, uint32_t max_segments)
{
	for (uint32_t seq = dapl_load(&wq->tail); seq != dapl_load(&wq->head); seq++)
		if (dapl_wq_slot(wq, seq)->segments > max_segments)
			return false;
	return dapl_wq_outstanding(wq) <= depth;
}

DAT_RETURN dapl_wq_resize(struct dapl_wq *wq, uint32_t depth, uint32_t spare, uint32_t max_segments,
			  bool keeps_iov)
{
	const size_t iov_size = keeps_iov ? max_segments * sizeof(*wq->iov) : 0;
	struct dapl_wq grown = { .max_segments = max_segments };
	size_t capacity = 1;

	if (wq->slots && depth == wq->depth && max_segments == wq->max_segments)
		return DAT_SUCCESS;
	if (!waiting_receives_fit(wq, depth, max_segments))
		return DAPL_BAD_STATE(EP_RECV_WATERMARK);
	while (capacity < depth + spare)
		capacity *= 2;
	grown.mask = (uint32_t)capacity - 1;
	grown.slots = malloc(capacity * (sizeof(*wq->slots) + sizeof(*wq->extras) + iov_size));
	if (!grown.slots)
		return dapl_no_memory("make a work queue");
	grown.extras = (void *)(grown.slots + capacity);
	grown.iov = (void *)(grown.extras + capacity);

	for (uint32_t seq = dapl_load(&wq->tail); seq != dapl_load(&wq->head); seq++) {
		const struct dapl_slot *slot = dapl_wq_slot(wq, seq);

		*dapl_wq_slot(&grown, seq) = *slot;
		grown.extras[seq & grown.mask] = wq->extras[seq & wq->mask];
		memcpy(dapl_wq_iov(&grown, seq), dapl_wq_iov(wq, seq),
		       slot->segments * sizeof(*wq->iov));
	}
	free(wq->slots);
	wq->slots = grown.slots;
	wq->extras = grown.extras;
	wq->iov = grown.iov;
	wq->mask = grown.mask;
	wq->depth = depth;
	wq->max_segments = max_segments;
	return DAT_SUCCESS;
}

void dapl_wq_fini(struct dapl_wq *wq)
{
	free(wq->slots);
}

static struct dapl_event *report_slot(struct dapl_wq *wq, const struct dapl_slot *slot,
				      const union dapl_slot_extra *extra)
{
	DAT_DTO_COMPLETION_EVENT_DATA *dto;
	struct dapl_event *event;

	if (!slot->status && (slot->flags & DAPL_SLOT_SUPPRESS))
		return NULL;
	if (slot->status || !(slot->flags & DAPL_SLOT_QUIET))
		wq->evd->news = true;
	if (!dapl_evd_can_push(wq->evd)) {
		dapl_no_memory("queue an event on an EVD that has overflowed");
		return NULL;
	}
	event = wq->evd->end++;
	if (slot->op == DAPL_OP_BIND) {
		*event = (struct dapl_event){
			.number = DAT_RMR_BIND_COMPLETION_EVENT,
			.data.rmr_completion_event_data = { extra->binding->handle, slot->cookie,
							    slot->status },
		};
		return event;
	}
	dto = dapl_dto_event(event, wq, slot);
	dto->status = slot->status;
	if (slot->status)
		dto->transfered_length = 0;
	if (slot->op == DAPL_OP_RECEIVE_IMMEDIATE || slot->op == DAPL_OP_RECEIVE_INVALIDATE)
		dto->rmr_context = extra->data;
	if (slot->op >= DAT_DTO_EXTENSION_BASE)
		event->marks = DAPL_EVENT_EXTENDED;
	return event;
}

static void count_receive(struct dapl_wq *wq, const struct dapl_slot *slot)
{
	if (slot->op == DAPL_OP_RECEIVE_IMMEDIATE) {
		wq->ep->counters[DCNT_EP_RECV_RDMA_IMM]++;
		wq->ep->counters[DCNT_EP_RECV_RDMA_IMM_DATA] += slot->length;
	} else if (slot->op == DAPL_OP_RECEIVE_DATAGRAM) {
		wq->ep->counters[DCNT_EP_RECV_UD]++;
		wq->ep->counters[DCNT_EP_RECV_UD_DATA] += slot->length;
	} else {
		wq->successes++;
		wq->bytes += slot->length;
	}
}

static void retire_oldest(struct dapl_wq *wq, bool report)
{
	const uint32_t tail = dapl_load(&wq->tail);
	struct dapl_slot *slot = dapl_wq_slot(wq, tail);
	const union dapl_slot_extra *extra = &wq->extras[tail & wq->mask];
	struct dapl_event *event;

	/* After one failure all later work is flushed, whatever the device made of it. */
	if (!slot->done || wq->failed)
		slot->status = DAT_DTO_ERR_FLUSHED;
	if (slot->status)
		wq->failed = true;
	if (slot->done)
		wq->waiting--;
	if (slot->op == DAPL_OP_RECEIVE && (wq->slow_path & DAPL_WQ_DATAGRAMS))
		slot->op = DAPL_OP_RECEIVE_DATAGRAM;
	event = report || !slot->status ? report_slot(wq, slot, extra) : NULL;
	if (slot->op == DAPL_OP_BIND)
		dapl_binding_complete(extra->binding, !slot->status);
	if (wq->counts)
		dapl_ep_count_buffer(wq->ep, event);
	if (!slot->status && wq == &wq->ep->wq[DAPL_RECEIVES])
		count_receive(wq, slot);
	dapl_store_release(&wq->tail, tail + 1);
}

/*
 * If the EVD cannot grow, completions stay in their slots until the consumer has emptied it. Posts
 * then find the queue full, and nothing is lost.
 */
static bool may_retire(struct dapl_wq *wq)
{
	if (wq->deferred || !wq->waiting || dapl_list_linked(&wq->stalled_link) ||
	    !dapl_wq_slot(wq, dapl_load(&wq->tail))->done)
		return false;
	if (dapl_evd_can_push(wq->evd))
		return true;
	dapl_list_add(&wq->evd->stalled, &wq->stalled_link);
	dapl_evd_set_pending(wq->evd, DAPL_EVD_STALLED, true);
	return false;
}

static void choose_path(struct dapl_wq *wq)
{
	const bool eventful =
		wq->deferred || wq->waiting || wq->counts || wq->draining || wq->failed;

	wq->slow_path = (wq->slow_path & DAPL_WQ_DATAGRAMS) | (eventful ? DAPL_WQ_EVENTFUL : 0);
}

static void advance(struct dapl_wq *wq)
{
	const bool had_failed = wq->failed;

	dapl_assert_held(&wq->evd->obj.lock);
	while (may_retire(wq))
		retire_oldest(wq, true);

	if (wq->draining && (int32_t)(dapl_load(&wq->tail) - wq->drain_to) >= 0) {
		wq->draining = false;
		dapl_job_queue(&wq->ep->job);
	}
	if (wq->failed != had_failed)
		dapl_job_queue(&wq->ep->job);
	choose_path(wq);
}

void dapl_wq_resume_stalled(struct dapl_evd *evd)
{
	struct dapl_list *node;

	while (dapl_evd_can_push(evd) && (node = dapl_list_pop(&evd->stalled)))
		advance(container_of(node, struct dapl_wq, stalled_link));
	if (dapl_list_empty(&evd->stalled))
		dapl_evd_set_pending(evd, DAPL_EVD_STALLED, false);
}

uint32_t dapl_wq_oldest(const struct dapl_wq *wq)
{
	return dapl_load(&wq->tail);
}

bool dapl_wq_may_be_idle(const struct dapl_wq *wq)
{
	bool idle;

	dapl_evd_lock(wq->evd);
	idle = dapl_wq_outstanding(wq) <= wq->unsignalled;
	for (uint32_t seq = dapl_load(&wq->tail); idle && seq != dapl_load_acquire(&wq->head);
	     seq++)
		idle = dapl_wq_slot(wq, seq)->flags & DAPL_SLOT_SUPPRESS;
	dapl_unlock(&wq->evd->obj.lock);
	return idle;
}

bool dapl_wq_awaits(const struct dapl_wq *wq, uint16_t seq)
{
	return (uint16_t)(seq - dapl_load(&wq->tail)) < dapl_wq_outstanding(wq) &&
	       !dapl_wq_slot(wq, seq)->done;
}

/* The suppressed requests just before @seq have succeeded, with no completion of their own. */
static void mark_unsignalled(struct dapl_wq *wq, uint16_t seq)
{
	while (wq->unsignalled && dapl_wq_awaits(wq, --seq) &&
	       (dapl_wq_slot(wq, seq)->flags & DAPL_SLOT_SUPPRESS)) {
		dapl_wq_slot(wq, seq)->done = true;
		wq->waiting++;
	}
}

/* Some devices complete a send before the RDMA read that was posted ahead of it. */
void dapl_report_completion(struct dapl_wq *wq, uint16_t seq, struct dapl_result result)
{
	struct dapl_slot *slot = dapl_wq_slot(wq, seq);

	if (!dapl_wq_awaits(wq, seq))
		return;
	mark_unsignalled(wq, seq);
	slot->done = true;
	slot->status = (uint8_t)result.status;
	if (slot->op == DAPL_OP_RECEIVE && !result.status)
		slot->length = result.length;
	if (result.op) {
		slot->op = (uint8_t)result.op;
		wq->extras[seq & wq->mask].data = result.data;
	}
	if (result.op == DAPL_OP_RECEIVE_INVALIDATE)
		dapl_ep_invalidated(wq->ep, result.data);
	if (result.status > DAT_DTO_ERR_FLUSHED && !wq->failure.status) {
		wq->failure = *slot;
		dapl_job_queue(&wq->ep->job);
	}
	wq->waiting++;
	advance(wq);
}

void dapl_wq_defer(struct dapl_wq *wq, bool deferred)
{
	dapl_evd_lock(wq->evd);
	wq->deferred = deferred;
	advance(wq);
	dapl_evd_unlock(wq->evd);
}

void dapl_wq_forget_completions(struct dapl_wq *wq)
{
	dapl_evd_lock(wq->evd);
	for (uint32_t seq = dapl_load(&wq->tail); wq->waiting; seq++) {
		struct dapl_slot *slot = dapl_wq_slot(wq, seq);

		wq->waiting -= slot->done;
		slot->done = false;
		slot->status = DAT_DTO_SUCCESS;
	}
	wq->failure.status = DAT_DTO_SUCCESS;
	dapl_evd_unlock(wq->evd);
}

void dapl_wq_count(struct dapl_wq *wq, bool counts)
{
	wq->counts = counts;
	advance(wq);
}

void dapl_wq_overrun(struct dapl_wq *wq)
{
	wq->overrun = true;
	dapl_job_queue(&wq->ep->job);
}

void dapl_wq_drain(struct dapl_wq *wq)
{
	wq->draining = true;
	wq->drain_to = dapl_load_acquire(&wq->head);
	advance(wq);
}

void dapl_wq_flush(struct dapl_wq *wq, bool report)
{
	while (dapl_wq_outstanding(wq))
		retire_oldest(wq, report);
	dapl_list_del(&wq->stalled_link);
	wq->deferred = false;
	wq->draining = false;
	wq->failed = false;
	wq->failure.status = DAT_DTO_SUCCESS;
	wq->overrun = false;
	choose_path(wq);
}
