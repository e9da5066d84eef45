/* SPDX-License-Identifier: BSD-2-Clause */
/* Event dispatchers: queue events, and wake whoever waits for them. */
#ifndef DAPL_EVD_H
#define DAPL_EVD_H

#include "dapl/ia.h"

enum {
	DAPL_MAX_EVD_LENGTH = 1 << 22
};

/* No subtype names an EVD that has no role in the call. */
#define DAPL_BAD_EVD DAPL_ERROR(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1)

/* What more there is to do when an event is taken out. */
enum dapl_event_mark {
	DAPL_EVENT_EXTENDED = 0x1, /* an IB extension's, with any immediate data in rmr_context */
	DAPL_EVENT_COUNTED = 0x2,  /* a receive that counts against its EP's watermarks */
	DAPL_EVENT_REQUEST = 0x4,  /* it counts against the backlog of service points */
};

/* The ESTABLISHED event of a datagram EP owns its extension data, a block from malloc(). */
union dapl_event_data {
	DAT_EVENT_DATA any;
	struct {
		DAT_CONNECTION_EVENT_DATA connection;
		DAT_IB_EXTENSION_EVENT_DATA *extension;
	} resolved;
};

static_assert(sizeof(union dapl_event_data) == sizeof(DAT_EVENT_DATA), "the pointer fits");

static inline DAT_IB_EXTENSION_EVENT_DATA *dapl_event_extension(DAT_EVENT_NUMBER number,
								const DAT_EVENT_DATA *data)
{
	const union dapl_event_data view = { .any = *data };

	return (int)number == DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED ? view.resolved.extension :
								       NULL;
}

/* A DAT_EVENT without the parts that are the same for all. */
struct dapl_event {
	DAT_EVENT_NUMBER number;
	uint32_t marks;
	DAT_EVENT_DATA data;
};

/* The reasons why a dequeue has more to do than poll and pop. */
enum dapl_evd_work {
	DAPL_EVD_WAITER = 0x1,
	DAPL_EVD_CNO = 0x2,
	DAPL_EVD_NO_CQ = 0x4,
	DAPL_EVD_STALLED = 0x8,
};

struct dapl_evd {
	struct dapl_object obj;	 /* its lock guards all down to the next comment */
	struct dapl_event *next; /* the queue is [next, end), within [events, limit) */
	struct dapl_event *end;
	struct dapl_event *limit;
	struct dapl_event *events;
	struct dapl_cq *cq;
	struct dapl_cq *source; /* what a dequeue asks: the CQ, or with pending work the detour */
	atomic_uint pending_work;
	bool news;    /* an event has come that should wake someone */
	bool asleep;  /* the waiter needs waking */
	bool evicted; /* the waiter must leave, even if the EVD is waitable again by now */
	bool enabled;
	bool waitable;
	bool overflowed; /* and has not come back within its length */
	DAT_COUNT length;
	DAT_COUNT requests;	  /* connection requests among the events */
	struct dapl_list stalled; /* work queues whose completions wait for room here */
	unsigned int users;	  /* EPs and service points, perhaps of other IAs */
	DAT_COUNT threshold;	  /* the waiter's */
	atomic_uint wakes;	  /* what the waiter sleeps on, if there is no CQ */
	unsigned int
		spin_penalty; /* how many waits the next spin that fails will cost their spin */
	unsigned int spins_to_skip;
	uint64_t counters[DCNT_EVD_ALL_COUNTERS];
	struct dapl_cq detour; /* it has only its EVD, and dapl_evd_dequeue_slowly() */

	/* Written under the control lock too. */
	struct dapl_cno *cno;
	unsigned int watchers; /* reasons for the event thread to collect completions */
	unsigned int dto_streams;
	unsigned int solicited_streams;
	unsigned int unsignalled_streams;

	/* Guarded by the control lock. */
	DAT_EVD_FLAGS flags;
	bool ours;     /* made by the provider */
	bool discards; /* the IA's sink */
	struct dapl_job overflow_job;
	uint32_t stat_number;
	struct dapl_stall unread;
};

/* With the control lock. @handle must carry one of @flags. */
struct dapl_evd *dapl_evd_get(DAT_EVD_HANDLE handle, const struct dapl_ia *ia, DAT_EVD_FLAGS flags);
DAT_RETURN dapl_evd_new(struct dapl_ia *ia, DAT_COUNT length, DAT_EVD_FLAGS flags,
			struct dapl_evd **out);
void dapl_evd_destroy(struct dapl_object *obj);
DAT_RETURN dapl_evd_watch(struct dapl_evd *evd);
void dapl_evd_unwatch(struct dapl_evd *evd);

/* These take the EVD's lock. */
void dapl_evd_post(struct dapl_evd *evd, DAT_EVENT_NUMBER number, const DAT_EVENT_DATA *data);
/* A service point's backlog is the length of its EVD. Other events there do not count. */
bool dapl_evd_takes_request(struct dapl_evd *evd);
void dapl_evd_collect(struct dapl_evd *evd);

/*
 * These need no lock either. A reference is empty unless @handle has one of @flags and, if
 * @provider is set, belongs to it. The others do nothing once the EVD is freed.
 */
struct dapl_evd_ref dapl_evd_ref(DAT_EVD_HANDLE handle, DAT_EVD_FLAGS flags,
				 const struct dapl_provider *provider);
DAT_EVD_HANDLE dapl_evd_ref_handle(struct dapl_evd_ref ref);
void dapl_evd_ref_add_users(struct dapl_evd_ref ref, int change);
/* False if the event was not queued. */
bool dapl_evd_ref_post(struct dapl_evd_ref ref, DAT_EVENT_NUMBER number,
		       const DAT_EVENT_DATA *data);

static inline void dapl_evd_add_users(struct dapl_evd *evd, int change)
{
	dapl_evd_ref_add_users((struct dapl_evd_ref){ evd, evd->obj.serial }, change);
}

static inline void dapl_evd_lock(struct dapl_evd *evd)
{
	dapl_lock(&evd->obj.lock);
}

/* Tell the waiter or the CNO of what was queued, and unlock. */
void dapl_evd_unlock(struct dapl_evd *evd);

/* The rest need the EVD's lock. */

static inline DAT_COUNT dapl_evd_count(const struct dapl_evd *evd)
{
	return (DAT_COUNT)(evd->end - evd->next);
}

static inline void dapl_evd_set_pending(struct dapl_evd *evd, enum dapl_evd_work work, bool pending)
{
	const unsigned int others = dapl_load(&evd->pending_work) & ~(unsigned int)work;

	dapl_store(&evd->pending_work, pending ? others | work : others);
	evd->source = pending || others ? &evd->detour : evd->cq;
}

DAT_RETURN dapl_evd_dequeue_slowly(struct dapl_cq *detour, DAT_EVENT *event);

static inline bool dapl_evd_has_waiter(const struct dapl_evd *evd)
{
	return dapl_load(&evd->pending_work) & DAPL_EVD_WAITER;
}

/* A dequeue does not look at the length, so those who push notice that an overflow is over. */
static inline void dapl_evd_note_room(struct dapl_evd *evd)
{
	if (dapl_evd_count(evd) <= evd->length)
		evd->overflowed = false;
}

/* Queue every completion that the device has. */
static inline void dapl_evd_drain(struct dapl_evd *evd)
{
	dapl_evd_note_room(evd);
	if (evd->cq)
		evd->cq->drain(evd->cq);
}

/* Move the events to an array that has room for @length. */
bool dapl_evd_reserve(struct dapl_evd *evd, DAT_COUNT length);
DAPL_COLD bool dapl_evd_make_room(struct dapl_evd *evd);
/* Give an event its number and data as an IB extension's. The second is for completions. */
void dapl_event_extend(DAT_EVENT *event);
void dapl_dto_event_extend(DAT_EVENT *event);
void dapl_evd_wake(struct dapl_evd *evd);

/* Is there room at the end? Not if the EVD has overflowed, and memory has run out. */
static inline bool dapl_evd_can_push(struct dapl_evd *evd)
{
	return likely(evd->end != evd->limit) || dapl_evd_make_room(evd);
}

DAT_RETURN dapl_evd_unlock_contended(struct dapl_evd *evd, DAT_RETURN ret);

/* The end of a dequeue that has found an event. It releases the lock. */
static DAPL_INLINE DAT_RETURN dapl_evd_dequeued(struct dapl_evd *evd)
{
	evd->counters[DCNT_EVD_DEQUEUE_FOUND]++;
	if (unlikely(!dapl_lock_release(&evd->obj.lock)))
		return dapl_evd_unlock_contended(evd, DAT_SUCCESS);
	return DAT_SUCCESS;
}

#endif
