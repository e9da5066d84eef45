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

DAT_RETURN dapl_wq_resize(struct dapl_wq *wq, uint32_t depth, uint32_t max_segments, bool keeps_iov)
{
	const size_t iov_size = keeps_iov ? max_segments * sizeof(*wq->iov) : 0;
	struct dapl_wq grown = { .max_segments = max_segments };
	size_t capacity = 1;

	if (wq->slots && depth == wq->depth && max_segments == wq->max_segments)
		return DAT_SUCCESS;
	if (!waiting_receives_fit(wq, depth, max_segments))
		return DAPL_BAD_STATE(EP_RECV_WATERMARK);
	while (capacity < depth)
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
		dapl_wq_keep(&grown, seq, dapl_wq_iov(wq, seq), slot->segments);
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
	struct dapl_event *event;

	if (!slot->status && (slot->flags & DAPL_SLOT_SUPPRESS))
		return NULL;
	if (slot->status || !(slot->flags & DAPL_SLOT_QUIET))
		wq->evd->news = true;
	event = dapl_evd_push(wq->evd);
	if (!event)
		return NULL;
	if (slot->op == DAPL_OP_BIND) {
		*event = (struct dapl_event){
			.number = DAT_RMR_BIND_COMPLETION_EVENT,
			.data.rmr_completion_event_data = { extra->binding->handle, slot->cookie,
							    slot->status },
		};
		return event;
	}
	dapl_dto_event(event, wq->ep, slot, slot->status, slot->status ? 0 : slot->length);
	if (slot->op == DAPL_OP_RECEIVE_IMMEDIATE || slot->op == DAPL_OP_RECEIVE_INVALIDATE)
		event->data.dto_completion_event_data.rmr_context = extra->data;
	if (slot->op >= DAT_DTO_EXTENSION_BASE)
		event->marks = DAPL_EVENT_EXTENDED;
	return event;
}

static void count_receive(struct dapl_wq *wq, const struct dapl_slot *slot)
{
	if (slot->op == DAPL_OP_RECEIVE_IMMEDIATE) {
		wq->ep->counters[DCNT_EP_RECV_RDMA_IMM]++;
		wq->ep->counters[DCNT_EP_RECV_RDMA_IMM_DATA] += slot->length;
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

	/* After one failure, all later work fails too. */
	if (!slot->done || (wq->failed && !slot->status))
		slot->status = DAT_DTO_ERR_FLUSHED;
	if (slot->status)
		wq->failed = true;
	if (slot->done)
		wq->waiting--;
	event = report || !slot->status ? report_slot(wq, slot, extra) : NULL;
	if (slot->op == DAPL_OP_BIND)
		dapl_binding_complete(extra->binding, !slot->status);
	if (wq->counts)
		dapl_ep_hold(wq->ep, event);
	if (!slot->status && wq == &wq->ep->wq[DAPL_RECEIVES])
		count_receive(wq, slot);
	dapl_store_release(&wq->tail, tail + 1);
}

static void advance(struct dapl_wq *wq)
{
	const bool had_failed = wq->failed;

	while (!wq->held && wq->waiting && dapl_wq_slot(wq, dapl_load(&wq->tail))->done)
		retire_oldest(wq, true);

	if (wq->draining && (int32_t)(dapl_load(&wq->tail) - wq->drain_to) >= 0) {
		wq->draining = false;
		dapl_job_queue(&wq->ep->job);
	}
	if (wq->failed != had_failed)
		dapl_job_queue(&wq->ep->job);
	wq->careful = wq->held || wq->waiting || wq->counts || wq->draining || wq->failed;
}

/* Some devices complete a send before the RDMA read that was posted ahead of it. */
void dapl_wq_finish(struct dapl_wq *wq, uint16_t seq, struct dapl_result result)
{
	const uint16_t position = (uint16_t)(seq - dapl_load(&wq->tail));
	struct dapl_slot *slot = dapl_wq_slot(wq, seq);

	if (position >= dapl_wq_outstanding(wq) || slot->done)
		return;
	slot->done = true;
	slot->status = (uint8_t)result.status;
	if (slot->op == DAPL_OP_RECEIVE)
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

void dapl_wq_hold(struct dapl_wq *wq, bool held)
{
	dapl_evd_lock(wq->evd);
	wq->held = held;
	advance(wq);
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
	wq->held = false;
	wq->draining = false;
	wq->failed = false;
	wq->failure.status = DAT_DTO_SUCCESS;
	wq->overrun = false;
	wq->careful = wq->counts;
}
