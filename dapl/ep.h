/* SPDX-License-Identifier: BSD-2-Clause */
/* Endpoints: two work queues, and at most one connection. */
#ifndef DAPL_EP_H
#define DAPL_EP_H

#include "dapl/lmr.h"
#include "dapl/wq.h"

#define DAPL_COMPLETION_FLAGS                                                  \
	(DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG |   \
	 DAT_COMPLETION_UNSIGNALLED_FLAG | DAT_COMPLETION_BARRIER_FENCE_FLAG | \
	 DAT_COMPLETION_EVD_THRESHOLD_FLAG)

#define DAPL_QOS_FLAGS \
	(DAT_QOS_HIGH_THROUGHPUT | DAT_QOS_LOW_LATENCY | DAT_QOS_ECONOMY | DAT_QOS_PREMIUM)

/* What the state table rules on. Queries and receives are allowed in every state. */
enum dapl_ep_action {
	DAPL_EP_MODIFY = 0x01,
	DAPL_EP_MODIFY_PZ = 0x02,
	DAPL_EP_CONNECT = 0x04, /* or accept, or reserve */
	DAPL_EP_REQUEST = 0x08,
	DAPL_EP_DISCONNECT = 0x10,
	DAPL_EP_RESET = 0x20,
	DAPL_EP_FREE = 0x40,
	DAPL_EP_DUPLICATE = 0x80,
};

/* The steps of ending a connection that was established. */
enum dapl_ep_ending {
	DAPL_ENDING_NONE,
	DAPL_ENDING_SUSPECT,  /* the device has given up, and has not said why yet */
	DAPL_ENDING_DRAIN,    /* our requests are finishing */
	DAPL_ENDING_LINGER,   /* they have, and the peer's may still be coming */
	DAPL_ENDING_FAREWELL, /* the peer was told */
};

struct dapl_ep {
	/* Its lock is the one that a post takes. Writers of the next five hold both. */
	struct dapl_object obj;
	struct dapl_conn *conn;
	struct dapl_post_ops post;
	struct dapl_pz *pz;
	struct dapl_regions *regions;
	DAT_EP_ATTR attr;
	uint32_t max_length;
	struct dapl_wq wq[DAPL_DIRECTIONS];
	atomic_bool refused; /* the transport has refused a post: the connection is dead */
	uint64_t counters[DCNT_EP_ALL_COUNTERS]; /* each under the lock of what it counts */

	/* Guarded by the receive EVD's lock. */
	uint32_t held;
	DAT_COUNT soft_watermark;
	DAT_COUNT hard_watermark;

	struct dapl_list bindings; /* see rmr.h */

	/* Guarded by the control lock. */
	DAT_EP_STATE state;
	struct dapl_evd *connect_evd;
	enum dapl_ep_ending ending;
	bool peer_closing;
	uint8_t lingers;
	bool watching;	   /* the request EVD, for the drain */
	uint32_t progress; /* a queue's tail when the timer was set */
	struct dapl_timer timer;
	struct dapl_job job; /* something happened on the data path */
	struct dapl_job watermark_job;
	struct dapl_evd *watched; /* the receive EVD, while its completions cannot wait */
	union dapl_address remote;
	DAT_CONN_QUAL remote_qualifier;
	DAT_CONN_QUAL local_qualifier;
	uint8_t private_data[DAPL_MAX_PRIVATE_DATA]; /* what the last event points to */
};

/* All with the control lock. */

static inline struct dapl_ep *dapl_ep_get(DAT_EP_HANDLE handle, const struct dapl_ia *ia)
{
	return dapl_object_get(handle, DAT_HANDLE_TYPE_EP, ia);
}

/* ep_state.c */
DAT_RETURN dapl_ep_allows(const struct dapl_ep *ep, enum dapl_ep_action action);
void dapl_ep_set_state(struct dapl_ep *ep, DAT_EP_STATE state);
/* Send every post to the control lock, until the next state is set. */
void dapl_ep_close_queues(struct dapl_ep *ep);

/* ep.c */
void dapl_ep_destroy(struct dapl_object *obj);
/* An EP for a request to bring with it. NULL if memory has run out. */
struct dapl_ep *dapl_ep_make_tentative(struct dapl_ia *ia);

/* ep_attr.c: check @attr, which may be null, and fill in its defaults. */
DAT_RETURN dapl_ep_attr_complete(const struct dapl_ia *ia, const DAT_EP_ATTR *attr, int position,
				 DAT_EP_ATTR *out);
void dapl_ep_attr_merge(DAT_EP_ATTR *attr, DAT_EP_PARAM_MASK mask, const DAT_EP_ATTR *changes);
uint32_t dapl_ep_request_segments(const DAT_EP_ATTR *attr);

/* post.c: what an EP posts to when no transport takes its work. */
extern const struct dapl_post_ops dapl_post_to_slots;

/* connect.c */
DAT_RETURN dapl_address_check(union dapl_address *out, const struct sockaddr *address);
DAT_RETURN dapl_private_data_check(const struct dapl_ia *ia, DAT_COUNT size, const void *data,
				   int position, struct dapl_private_data *out);
DAT_RETURN dapl_ep_can_connect(const struct dapl_ep *ep);
DAT_RETURN dapl_ep_attach(struct dapl_ep *ep, struct dapl_conn *conn, DAT_EP_STATE state);
void dapl_ep_announce(struct dapl_ep *ep, DAT_EVENT_NUMBER number, struct dapl_private_data data);

/* disconnect.c */
void dapl_ep_timer_expired(struct dapl_timer *timer);
void dapl_ep_attend(struct dapl_job *job);
/* End the connection, if there is one, with no event of any kind. */
void dapl_ep_abort(struct dapl_ep *ep);

/* watermark.c */
void dapl_ep_report_watermark(struct dapl_job *job);
/* Call when a watermark, the SRQ or the receive EVD has changed, and when the EP is retired. */
void dapl_ep_watch_receives(struct dapl_ep *ep);
/* The events of @ep that are still in @evd no longer count. */
void dapl_ep_let_go_all(struct dapl_ep *ep, struct dapl_evd *evd);
/* These two need the receive EVD's lock instead: a receive became @event, or none; it was dequeued.
 */
void dapl_ep_hold(struct dapl_ep *ep, struct dapl_event *event);
void dapl_ep_let_go(struct dapl_ep *ep);

/* post_quick.c: a region is going, or (with the EP's lock alone) the EP has changed. */
void dapl_pz_close_shortcuts(const struct dapl_pz *pz);
void dapl_ep_close_shortcuts(struct dapl_ep *ep);

#endif
