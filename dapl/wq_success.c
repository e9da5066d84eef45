// SPDX-License-Identifier: BSD-2-Clause
/* The usual completion, a success that comes in its turn. Every other is wq.c's. */
#include "dapl/wq.h"

/* Is nothing unusual going on, and is the post @seq the oldest? Then it is at @tail. */
static DAPL_INLINE bool in_turn(const struct dapl_wq *wq, uint16_t seq, uint32_t *tail)
{
	if (unlikely(wq->slow_path))
		return false;
	/* Pairs with the post's store of head: a device's queues order nothing in C's eyes. */
	(void)dapl_load_acquire(&wq->head);
	*tail = dapl_load(&wq->tail);
	return likely((uint16_t)*tail == seq);
}

/* How many bytes the post in @slot has moved. */
static DAPL_INLINE uint32_t count_bytes(struct dapl_wq *wq, const struct dapl_slot *slot,
					uint32_t received)
{
	if (slot->op != DAPL_OP_RECEIVE)
		return slot->length;
	wq->successes++;
	wq->bytes += received;
	return received;
}

static DAPL_INLINE bool retire_in_turn(struct dapl_wq *wq, uint16_t seq, uint32_t length)
{
	struct dapl_evd *evd = wq->evd;
	const struct dapl_slot *slot;
	uint32_t tail;

	if (!in_turn(wq, seq, &tail))
		return false;
	slot = dapl_wq_slot(wq, tail);
	if (likely(!slot->flags) && likely(evd->end != evd->limit)) {
		dapl_dto_event(evd->end++, wq->ep, slot, DAT_DTO_SUCCESS,
			       count_bytes(wq, slot, length));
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
						      uint16_t seq, uint32_t length)
{
	dapl_report_success(wq, seq, length);
	return dapl_dequeue_polling(wq->evd->cq, event);
}

DAT_RETURN dapl_dequeue_success(struct dapl_wq *wq, DAT_EVENT *event, uint16_t seq, uint32_t length)
{
	struct dapl_evd *evd = wq->evd;
	const struct dapl_slot *slot;
	uint32_t tail;

	if (!in_turn(wq, seq, &tail))
		return dequeue_through_queue(wq, event, seq, length);
	slot = dapl_wq_slot(wq, tail);
	if (unlikely(slot->flags))
		return dequeue_through_queue(wq, event, seq, length);
	event->event_number = DAT_DTO_COMPLETION_EVENT;
	event->evd_handle = evd;
	dapl_dto_data(&event->event_data, wq->ep, slot, DAT_DTO_SUCCESS,
		      count_bytes(wq, slot, length));
	dapl_store_release(&wq->tail, tail + 1);
	return dapl_evd_dequeued(evd);
}
