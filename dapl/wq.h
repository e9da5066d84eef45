/* SPDX-License-Identifier: BSD-2-Clause */
/* Work queues: a slot for each post, from which it completes once and in order. */
#ifndef DAPL_WQ_H
#define DAPL_WQ_H

#include <string.h>

#include "dapl/evd.h"

/* A slot's flags are the post's completion flags that concern the core, and one more. */
enum dapl_slot_flag {
	DAPL_SLOT_SUPPRESS = DAT_COMPLETION_SUPPRESS_FLAG,
	DAPL_SLOT_QUIET = DAT_COMPLETION_UNSIGNALLED_FLAG,
	DAPL_SLOT_SPECIAL = 0x80, /* it does not end in an ordinary DTO event */
};

/* Why a work queue's completions do not simply become ordinary DTO events, one by one. */
enum dapl_wq_detour {
	DAPL_WQ_EVENTFUL = 0x1, /* waiting, deferred, counts, draining or failed is set */
	DAPL_WQ_DATAGRAMS = 0x2,
};

struct dapl_slot {
	DAT_DTO_COOKIE cookie;
	uint8_t op; /* enum dapl_op */
	uint8_t flags;
	uint8_t status : 7; /* DAT_DTO_COMPLETION_STATUS, once done */
	bool done : 1;	    /* and waits for its turn */
	uint8_t segments;   /* of a receive that waits here */
	uint32_t length;
};

/* What few slots need, kept apart so that the others stay small. */
union dapl_slot_extra {
	uint32_t data; /* what came with a receive */
	struct dapl_binding *binding;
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
	uint32_t unsignalled; /* the QP's: see struct dapl_qp */
	uint32_t max_segments;
	DAT_LMR_TRIPLET *iov; /* max_segments for each slot; receives only */
	struct dapl_evd *evd;
	struct dapl_ep *ep;
	struct dapl_srq *srq; /* then the consumer is the producer too, and resizes the ring */

	/* The producer's. */
	_Atomic uint32_t head;
	bool open;	     /* posts may go ahead without the control lock */
	uint32_t plain_room; /* depth while they may take the short way too, or else 0 */
	uint32_t plain_end;  /* until head is here, there is room with no need to look at tail */
	uint8_t slot_flags;  /* what every slot gets */

	/* The consumer's. */
	_Atomic uint32_t tail;
	uint32_t slow_path; /* enum dapl_wq_detour */
	uint32_t waiting;   /* slots that are done, and not retired */
	bool deferred;	    /* no slot may retire, as before the connection is announced */
	bool counts;	    /* each receive counts against the EP's watermarks until its dequeue */
	bool draining;	    /* tell the EP when tail reaches drain_to */
	uint32_t drain_to;
	uint64_t successes;	  /* of receives */
	bool failed;		  /* a post has failed or was flushed: the EP's job looks into it */
	struct dapl_slot failure; /* the first post that failed of itself, if its status is not 0 */
	bool overrun;	/* the EP took more buffers than it may: its job breaks the connection */
	uint64_t bytes; /* received; apart from successes, or compilers join them in slow vector
			   code */
	struct dapl_list stalled_link;
};

/* Set the size, with @spare slots beyond @depth. Receives that are waiting move over, or else the
 * call fails. */
DAT_RETURN dapl_wq_resize(struct dapl_wq *wq, uint32_t depth, uint32_t spare, uint32_t max_segments,
			  bool keeps_iov);
void dapl_wq_fini(struct dapl_wq *wq);

/* While there is no QP: are its events to be those of the UD extension? */
static inline void dapl_wq_set_datagrams(struct dapl_wq *wq, bool datagrams)
{
	wq->slow_path = (wq->slow_path & DAPL_WQ_EVENTFUL) | (datagrams ? DAPL_WQ_DATAGRAMS : 0);
}

static DAPL_INLINE struct dapl_slot *dapl_wq_slot(const struct dapl_wq *wq, uint32_t seq)
{
	return &wq->slots[seq & wq->mask];
}

static DAPL_INLINE DAT_LMR_TRIPLET *dapl_wq_iov(const struct dapl_wq *wq, uint32_t seq)
{
	return &wq->iov[(size_t)(seq & wq->mask) * wq->max_segments];
}

static inline uint32_t dapl_wq_outstanding(const struct dapl_wq *wq)
{
	const uint32_t tail = dapl_load_acquire(&wq->tail);

	return dapl_load_acquire(&wq->head) - tail;
}

/* These two need the EP's lock. */

static inline bool dapl_wq_has_room(const struct dapl_wq *wq)
{
	return dapl_wq_outstanding(wq) < wq->depth;
}

/* The slot is published first: its completion may be polled before the device returns. */
static DAPL_INLINE void dapl_wq_fill(struct dapl_wq *wq, uint32_t head, struct dapl_slot slot)
{
	struct dapl_slot *place = dapl_wq_slot(wq, head);

	/* Field by field, or compilers would shift the length into one word with the rest. */
	place->cookie = slot.cookie;
	place->op = slot.op;
	place->flags = slot.flags;
	place->status = DAT_DTO_SUCCESS;
	place->done = false;
	place->segments = slot.segments;
	place->length = slot.length;
	dapl_store_release(&wq->head, head + 1);
}

/* With the control lock: might all that is outstanding have finished, with no completion? */
bool dapl_wq_may_be_idle(const struct dapl_wq *wq);

/* These two take the EVD's lock. */

/* Keep completions back, or let them through. */
void dapl_wq_defer(struct dapl_wq *wq, bool deferred);
/* The deferred completions came from a QP that never connected: its posts are to be made again. */
void dapl_wq_forget_completions(struct dapl_wq *wq);

/* The rest need the EVD's lock. */

void dapl_wq_count(struct dapl_wq *wq, bool counts);
void dapl_wq_overrun(struct dapl_wq *wq);
/* Have the EP's job run once all that is posted now has completed. */
void dapl_wq_drain(struct dapl_wq *wq);
/* Complete all that is left, and start afresh. With @report false, only successes have events. */
void dapl_wq_flush(struct dapl_wq *wq, bool report);
/* The consumer has made room in @evd, which could not grow. */
void dapl_wq_resume_stalled(struct dapl_evd *evd);

static_assert(offsetof(struct dapl_slot, length) ==
			      offsetof(DAT_DTO_COMPLETION_EVENT_DATA, transfered_length) -
				      offsetof(DAT_DTO_COMPLETION_EVENT_DATA, user_cookie) &&
		      sizeof(struct dapl_slot) == 16,
	      "one copy puts a slot's cookie and length in its event");

/* The event of @slot's success. */
static DAPL_INLINE void dapl_dto_data(DAT_DTO_COMPLETION_EVENT_DATA *dto, struct dapl_ep *ep,
				      const struct dapl_slot *slot)
{
	const DAT_DTOS operation = (DAT_DTOS)slot->op;

	memcpy((char *)dto + offsetof(DAT_DTO_COMPLETION_EVENT_DATA, user_cookie), slot,
	       sizeof(*slot));
	dto->ep_handle = ep;
	dto->status = DAT_DTO_SUCCESS;
	dto->operation = operation;
	dto->rmr_context = 0;
}

/* These two begin such an event, in an EVD's queue and in the consumer's memory. */

static DAPL_INLINE DAT_DTO_COMPLETION_EVENT_DATA *
dapl_dto_event(struct dapl_event *event, const struct dapl_wq *wq, const struct dapl_slot *slot)
{
	event->number = DAT_DTO_COMPLETION_EVENT;
	event->marks = 0;
	dapl_dto_data(&event->data.dto_completion_event_data, wq->ep, slot);
	return &event->data.dto_completion_event_data;
}

static DAPL_INLINE DAT_DTO_COMPLETION_EVENT_DATA *
dapl_dto_dequeued(DAT_EVENT *event, const struct dapl_wq *wq, const struct dapl_slot *slot)
{
	struct dapl_ep *ep = wq->ep;

	event->evd_handle = wq->evd;
	event->event_number = DAT_DTO_COMPLETION_EVENT;
	dapl_dto_data(&event->event_data.dto_completion_event_data, ep, slot);
	return &event->event_data.dto_completion_event_data;
}

#endif
