// SPDX-License-Identifier: BSD-2-Clause
/* Work queues: a slot for each post, from which it completes once and in order. */
#include <stdlib.h>
#include <string.h>

#include "dapl/ep.h"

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

static void report_slot(struct dapl_wq *wq, const struct dapl_slot *slot,
			union dapl_slot_extra extra)
{
	struct dapl_event *event;

	if (!slot->status && (slot->flags & DAPL_SLOT_SUPPRESS))
		return;
	if (slot->status || !(slot->flags & DAPL_SLOT_QUIET))
		wq->evd->news = true;
	event = dapl_evd_push(wq->evd);
	if (!event)
		return;
	dapl_dto_event(event, wq->ep, slot, slot->status, slot->status ? 0 : slot->length);
	if (slot->op == DAPL_OP_RECEIVE_IMMEDIATE)
		event->data.dto_completion_event_data.rmr_context = extra.data;
	if (slot->op >= DAT_DTO_EXTENSION_BASE)
		event->marks = DAPL_EVENT_EXTENDED;
}

static void retire_oldest(struct dapl_wq *wq, bool report)
{
	const uint32_t tail = dapl_load(&wq->tail);
	struct dapl_slot *slot = dapl_wq_slot(wq, tail);

	/* After one failure, all later work fails too. */
	if (!slot->done || (wq->failed && !slot->status))
		slot->status = DAT_DTO_ERR_FLUSHED;
	if (slot->status)
		wq->failed = true;
	if (slot->done)
		wq->waiting--;
	if (report)
		report_slot(wq, slot, wq->extras[tail & wq->mask]);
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
	wq->careful = wq->held || wq->waiting || wq->draining || wq->failed;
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
	if (result.status > DAT_DTO_ERR_FLUSHED && !wq->failure.status) {
		wq->failure = *slot;
		dapl_job_queue(&wq->ep->job);
	}
	wq->waiting++;
	advance(wq);
}

void dapl_wq_hold(struct dapl_wq *wq, bool held)
{
	wq->held = held;
	advance(wq);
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
	wq->careful = 0;
}
