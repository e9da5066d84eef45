/* SPDX-License-Identifier: BSD-2-Clause */
/* Work queues: a slot for each post, from which it completes once and in order. */
#ifndef DAPL_WQ_H
#define DAPL_WQ_H

#include "dapl/evd.h"

/* A slot's flags are the post's completion flags that concern the core, and one more. */
enum dapl_slot_flag {
	DAPL_SLOT_SUPPRESS = DAT_COMPLETION_SUPPRESS_FLAG,
	DAPL_SLOT_QUIET = DAT_COMPLETION_UNSIGNALLED_FLAG,
	DAPL_SLOT_SPECIAL = 0x80, /* it does not end in an ordinary DTO event */
};

struct dapl_slot {
	DAT_DTO_COOKIE cookie;
	uint32_t length;
	uint8_t op; /* enum dapl_op */
	uint8_t flags;
	uint8_t status : 7; /* DAT_DTO_COMPLETION_STATUS, once done */
	bool done : 1;	    /* and waits for its turn */
	uint8_t segments;   /* of a receive that waits here */
};

/* What few slots need, kept apart so that the others stay small. */
union dapl_slot_extra {
	uint32_t data; /* what came with a receive */
	struct dapl_binding *binding;
};

/* How a post ended. All but @status concerns receives only. */
struct dapl_result {
	DAT_DTO_COMPLETION_STATUS status;
	uint32_t length;
	enum dapl_op op; /* if it is more than a plain receive, which brought @data */
	uint32_t data;
};

/* A range in which a plain post is known to pass every check. */
struct dapl_shortcut {
	uint64_t start;
	uint64_t size;
	DAT_LMR_CONTEXT key;
};

/*
 * A ring with one producer, who has the EP's lock, and one consumer, who has the EVD's. The
 * counters run freely, and a slot's number is the value that head had when it was posted.
 */
struct dapl_wq {
	/* These change only while there is no connection. */
	struct dapl_slot *slots;
	union dapl_slot_extra *extras;
	uint32_t mask;
	uint32_t depth;
	uint32_t max_segments;
	DAT_LMR_TRIPLET *iov; /* max_segments for each slot; receives only */
	struct dapl_ep *ep;
	struct dapl_evd *evd;
	struct dapl_srq *srq; /* then the consumer is the producer too, and resizes the ring */

	/* The producer's. */
	_Atomic uint32_t head;
	uint32_t room;	    /* depth while posts may go ahead without the control lock, or else 0 */
	uint8_t slot_flags; /* what every slot gets */
	struct dapl_shortcut shortcut;

	/* The consumer's. */
	_Atomic uint32_t tail;
	uint32_t careful; /* not 0 while any of the next four is */
	uint32_t waiting; /* slots that are done */
	bool held;	  /* nothing may complete before the connection is announced */
	bool counts;	  /* the EP holds each buffer until it is dequeued */
	bool draining;	  /* tell the EP when tail reaches drain_to */
	uint32_t drain_to;
	uint64_t successes;	  /* of receives, and their bytes are below */
	bool failed;		  /* a post has failed or was flushed: the EP's job looks into it */
	struct dapl_slot failure; /* the first post that failed of itself, if its status is not 0 */
	bool overrun; /* the EP took more buffers than it may: its job breaks the connection */
	uint64_t bytes;
};

/* Set the size. Receives that are waiting move over, or else the call fails. */
DAT_RETURN dapl_wq_resize(struct dapl_wq *wq, uint32_t depth, uint32_t max_segments,
			  bool keeps_iov);
void dapl_wq_fini(struct dapl_wq *wq);

static DAPL_INLINE struct dapl_slot *dapl_wq_slot(const struct dapl_wq *wq, uint32_t seq)
{
	return &wq->slots[seq & wq->mask];
}

static DAPL_INLINE DAT_LMR_TRIPLET *dapl_wq_iov(const struct dapl_wq *wq, uint32_t seq)
{
	return &wq->iov[(size_t)(seq & wq->mask) * wq->max_segments];
}

/* Remember a receive's segments in its slot. */
static DAPL_INLINE void dapl_wq_keep(struct dapl_wq *wq, uint32_t seq, const DAT_LMR_TRIPLET *iov,
				     uint32_t segments)
{
	DAT_LMR_TRIPLET *kept = dapl_wq_iov(wq, seq);

	dapl_wq_slot(wq, seq)->segments = (uint8_t)segments;
	for (uint32_t i = 0; i < segments; i++)
		kept[i] = iov[i];
}

static inline uint32_t dapl_wq_outstanding(const struct dapl_wq *wq)
{
	const uint32_t tail = dapl_load_acquire(&wq->tail);

	return dapl_load_acquire(&wq->head) - tail;
}

/* These three need the EP's lock. */

static DAPL_INLINE bool dapl_wq_has_room_at(const struct dapl_wq *wq, uint32_t head)
{
	return dapl_load_acquire(&wq->tail) + wq->depth != head;
}

static DAPL_INLINE bool dapl_wq_has_room(const struct dapl_wq *wq)
{
	return dapl_wq_has_room_at(wq, dapl_load(&wq->head));
}

/* The slot is published first: its completion may be polled before the transport returns. */
static DAPL_INLINE void dapl_wq_fill(struct dapl_wq *wq, uint32_t head, struct dapl_slot slot)
{
	*dapl_wq_slot(wq, head) = slot;
	dapl_store_release(&wq->head, head + 1);
}

/* Keep completions back, or let them through. This takes the EVD's lock. */
void dapl_wq_hold(struct dapl_wq *wq, bool held);

/* The rest need the EVD's lock. */

void dapl_wq_count(struct dapl_wq *wq, bool counts);
void dapl_wq_overrun(struct dapl_wq *wq);
/* Have the EP's job run once all that is posted now has completed. */
void dapl_wq_drain(struct dapl_wq *wq);
/* Complete all that is left, and start afresh. With @report false, only successes have events. */
void dapl_wq_flush(struct dapl_wq *wq, bool report);

/* Upcall: the post whose number ends in the 16 bits @seq has ended. */
void dapl_wq_finish(struct dapl_wq *wq, uint16_t seq, struct dapl_result result);

static DAPL_INLINE void dapl_dto_data(DAT_EVENT_DATA *data, struct dapl_ep *ep,
				      const struct dapl_slot *slot,
				      DAT_DTO_COMPLETION_STATUS status, uint32_t length)
{
	data->dto_completion_event_data = (DAT_DTO_COMPLETION_EVENT_DATA){
		.ep_handle = ep,
		.user_cookie = slot->cookie,
		.status = status,
		.transfered_length = length,
		.operation = (DAT_DTOS)slot->op,
	};
}

static DAPL_INLINE void dapl_dto_event(struct dapl_event *event, struct dapl_ep *ep,
				       const struct dapl_slot *slot,
				       DAT_DTO_COMPLETION_STATUS status, uint32_t length)
{
	event->number = DAT_DTO_COMPLETION_EVENT;
	event->marks = 0;
	dapl_dto_data(&event->data, ep, slot, status, length);
}

/* Is nothing unusual going on, and is the post @seq the oldest? Then it is at @tail. */
static DAPL_INLINE bool dapl_wq_in_turn(const struct dapl_wq *wq, uint16_t seq, uint32_t *tail)
{
	if (unlikely(wq->careful))
		return false;
	/* Pairs with the post's store of head: a device's queues order nothing in C's eyes. */
	(void)dapl_load_acquire(&wq->head);
	*tail = dapl_load(&wq->tail);
	return likely((uint16_t)*tail == seq);
}

static DAPL_INLINE uint32_t dapl_wq_moved(struct dapl_wq *wq, const struct dapl_slot *slot,
					  const uint32_t *received)
{
	uint32_t length;

	if (unlikely(slot->op != DAPL_OP_RECEIVE))
		return slot->length;
	length = *received;
	wq->successes++;
	wq->bytes += length;
	return length;
}

/* Upcall: dapl_wq_finish() for a success, with the usual case inline. */
static DAPL_INLINE void dapl_wq_succeed(struct dapl_wq *wq, uint16_t seq, uint32_t received)
{
	struct dapl_evd *evd = wq->evd;
	const struct dapl_slot *slot;
	uint32_t tail;

	if (!dapl_wq_in_turn(wq, seq, &tail))
		goto slowly;
	slot = dapl_wq_slot(wq, tail);
	if (likely(!slot->flags)) {
		if (unlikely(evd->end == evd->limit))
			goto slowly;
		dapl_dto_event(evd->end++, wq->ep, slot, DAT_DTO_SUCCESS,
			       dapl_wq_moved(wq, slot, &received));
		evd->news = true;
	} else if (slot->flags != DAPL_SLOT_SUPPRESS) {
		goto slowly;
	}
	dapl_store_release(&wq->tail, tail + 1);
	return;

slowly:
	dapl_wq_finish(wq, seq, (struct dapl_result){ .length = received });
}

/* Upcall, from a CQ's dequeue(): the same, straight into the consumer's @event. False does nothing.
 */
static DAPL_INLINE bool dapl_wq_succeed_into(struct dapl_wq *wq, uint16_t seq,
					     const uint32_t *received, struct dapl_evd *evd,
					     DAT_EVENT *event)
{
	const struct dapl_slot *slot;
	uint32_t tail;

	if (!dapl_wq_in_turn(wq, seq, &tail))
		return false;
	slot = dapl_wq_slot(wq, tail);
	if (unlikely(slot->flags))
		return false;
	event->event_number = DAT_DTO_COMPLETION_EVENT;
	event->evd_handle = evd;
	dapl_dto_data(&event->event_data, wq->ep, slot, DAT_DTO_SUCCESS,
		      dapl_wq_moved(wq, slot, received));
	dapl_store_release(&wq->tail, tail + 1);
	return true;
}

#endif
