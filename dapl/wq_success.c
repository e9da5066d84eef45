// SPDX-License-Identifier: BSD-2-Clause
/* The usual completion, a success that comes in its turn. Every other is wq.c's. */
#include "dapl/ep.h"

/* Is the post @seq the oldest, with no detour but @detour? Then it is at @tail. */
static DAPL_INLINE bool in_turn(const struct dapl_wq *wq, uint16_t seq, uint32_t detour,
				uint32_t *tail)
{
	if (unlikely(wq->slow_path != detour))
		return false;
	/* Pairs with the post's store of head: a device's queues order nothing in C's eyes. */
	(void)dapl_load_acquire(&wq->head);
	*tail = dapl_load(&wq->tail);
	return likely((uint16_t)*tail == seq);
}

/* A request's length is in its slot. That of a receive is known only now. */
static DAPL_INLINE void note_received(struct dapl_wq *wq, DAT_DTO_COMPLETION_EVENT_DATA *dto,
				      size_t length)
{
	wq->successes++;
	dto->transfered_length = (uint32_t)length;
	wq->bytes += length;
}

static DAPL_INLINE bool retire_in_turn(struct dapl_wq *wq, uint16_t seq, uint32_t length)
{
	struct dapl_evd *evd = wq->evd;
	const struct dapl_slot *slot;
	uint32_t tail;

	if (!in_turn(wq, seq, 0, &tail))
		return false;
	slot = dapl_wq_slot(wq, tail);
	if (likely(!slot->flags) && likely(evd->end != evd->limit)) {
		DAT_DTO_COMPLETION_EVENT_DATA *dto = dapl_dto_event(evd->end++, wq, slot);

		if (slot->op == DAPL_OP_RECEIVE)
			note_received(wq, dto, length);
		evd->news = true;
	} else if (slot->flags != DAPL_SLOT_SUPPRESS) {
		return false;
	}
	dapl_store_release(&wq->tail, tail + 1);
	return true;
}

/* The suppressed requests before @seq have succeeded, with no completion of their own. */
static void retire_unsignalled(struct dapl_wq *wq, uint16_t seq)
{
	uint32_t tail = dapl_load(&wq->tail);

	if (wq->slow_path || !wq->unsignalled || (uint16_t)(seq - tail) >= dapl_wq_outstanding(wq))
		return;
	while ((uint16_t)tail != seq && dapl_wq_slot(wq, tail)->flags == DAPL_SLOT_SUPPRESS)
		tail++;
	dapl_store_release(&wq->tail, tail);
}

static DAPL_NOINLINE void report_out_of_turn(struct dapl_wq *wq, uint16_t seq, uint32_t length)
{
	retire_unsignalled(wq, seq);
	if (!retire_in_turn(wq, seq, length))
		dapl_report_completion(wq, seq, (struct dapl_result){ .length = length });
}

void dapl_report_success(struct dapl_wq *wq, uint16_t seq, uint32_t length)
{
	dapl_assert_held(&wq->evd->obj.lock);
	if (unlikely(!retire_in_turn(wq, seq, length)))
		report_out_of_turn(wq, seq, length);
}

static DAPL_NOINLINE DAT_RETURN dequeue_through_queue(struct dapl_wq *wq, DAT_EVENT *event,
						      uint32_t seq, size_t length)
{
	dapl_report_success(wq, (uint16_t)seq, (uint32_t)length);
	return dapl_dequeue_polling(wq->evd->cq, event);
}

static DAPL_NOINLINE DAT_RETURN dequeue_datagram(struct dapl_wq *wq, DAT_EVENT *event, uint32_t seq,
						 size_t length)
{
	DAT_DTO_COMPLETION_EVENT_DATA *dto;
	uint32_t tail;

	if (!in_turn(wq, (uint16_t)seq, DAPL_WQ_DATAGRAMS, &tail) ||
	    unlikely(dapl_wq_slot(wq, tail)->flags))
		return dequeue_through_queue(wq, event, seq, length);
	dto = dapl_dto_dequeued(event, wq, dapl_wq_slot(wq, tail));
	if ((int)dto->operation == DAPL_OP_RECEIVE) {
		dto->operation = (DAT_DTOS)DAPL_OP_RECEIVE_DATAGRAM;
		wq->ep->counters[DCNT_EP_RECV_UD]++;
		dto->transfered_length = (uint32_t)length;
		wq->ep->counters[DCNT_EP_RECV_UD_DATA] += length;
	}
	dapl_store_release(&wq->tail, tail + 1);
	dapl_dto_event_extend(event);
	return dapl_evd_dequeued(wq->evd);
}

static DAPL_INLINE DAT_RETURN dequeue_success(struct dapl_wq *wq, DAT_EVENT *event, uint32_t seq,
					      size_t length, enum dapl_direction direction)
{
	DAT_DTO_COMPLETION_EVENT_DATA *dto;
	const struct dapl_slot *slot;
	struct dapl_evd *evd;
	uint32_t tail;

	if (!in_turn(wq, (uint16_t)seq, 0, &tail))
		return dequeue_datagram(wq, event, seq, length);
	evd = wq->evd;
	slot = dapl_wq_slot(wq, tail);
	if (unlikely(slot->flags))
		return dequeue_through_queue(wq, event, tail, length);
	dto = dapl_dto_dequeued(event, wq, slot);
	if (direction == DAPL_RECEIVES)
		note_received(wq, dto, length);
	dapl_store_release(&wq->tail, tail + 1);
	return dapl_evd_dequeued(evd);
}

DAT_RETURN dapl_dequeue_request(struct dapl_wq *wq, DAT_EVENT *event, uint32_t seq, size_t length)
{
	return dequeue_success(wq, event, seq, length, DAPL_REQUESTS);
}

DAT_RETURN dapl_dequeue_receive(struct dapl_wq *wq, DAT_EVENT *event, uint32_t seq, size_t length)
{
	return dequeue_success(wq, event, seq, length, DAPL_RECEIVES);
}
