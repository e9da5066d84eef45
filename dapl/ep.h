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

struct dapl_ep {
	/* Its lock is the QP's, which a post takes. Writers of this block hold the control lock
	 * too. */
	struct dapl_object obj;
	struct dapl_qp *qp; /* NULL while posts stay in their slots */
	struct dapl_ud *ud; /* of a datagram EP */
	struct dapl_pz *pz;
	struct dapl_regions *regions;
	uint32_t max_length;
	uint32_t max_segments[DAPL_PLAIN_OPS];
	DAT_MEM_PRIV_FLAGS read_rights; /* what the buffer of a read needs */
	DAT_EP_ATTR attr;

	/* Guarded by its lock alone. They cover nothing unless the queue has plain_room. */
	struct dapl_shortcut shortcuts[DAPL_PLAIN_OPS];

	struct dapl_wq wq[DAPL_DIRECTIONS];
	atomic_bool refused; /* the device has refused a post: the connection is dead */
	uint64_t counters[DCNT_EP_ALL_COUNTERS]; /* each under the lock of what it counts */

	/* Guarded by the receive EVD's lock. */
	uint32_t buffers; /* receives that have completed, and are not dequeued yet */
	DAT_COUNT soft_watermark;
	DAT_COUNT hard_watermark;

	struct dapl_list bindings; /* see rmr.h */

	/* Guarded by the control lock. */
	DAT_EP_STATE state;
	struct dapl_conn *conn;
	struct dapl_evd_ref connect_evd;
	struct dapl_job job; /* a work queue has something to tell */
	struct dapl_job watermark_job;
	struct dapl_evd *watched; /* the receive EVD, while its completions cannot wait */
	union dapl_address remote;
	DAT_CONN_QUAL remote_qualifier;
	DAT_CONN_QUAL local_qualifier;
	uint32_t stat_number;
	struct dapl_stall stalls[DAPL_DIRECTIONS];
	uint8_t private_data[DAPL_MAX_PRIVATE_DATA]; /* what the last event points to */
};

/* All with the control lock. */

static inline struct dapl_ep *dapl_ep_get(DAT_EP_HANDLE handle, const struct dapl_ia *ia)
{
	return dapl_object_get(handle, DAT_HANDLE_TYPE_EP, ia);
}

/* ep_state.c */
DAT_RETURN dapl_ep_allows(const struct dapl_ep *ep, enum dapl_ep_action action);
const char *dapl_ep_state_name(DAT_EP_STATE state);
void dapl_ep_set_state(struct dapl_ep *ep, DAT_EP_STATE state);
/* Send every post to the control lock, until the next state is set. */
void dapl_ep_close_queues(struct dapl_ep *ep);

/* ep.c */
void dapl_ep_destroy(struct dapl_object *obj);
/* An EP for a request to bring with it. NULL if memory has run out. */
struct dapl_ep *dapl_ep_make_tentative(struct dapl_ia *ia, bool datagram);

static inline bool dapl_attr_is_datagram(const DAT_EP_ATTR *attr)
{
	return (int)attr->service_type == DAT_IB_SERVICE_TYPE_UD;
}

/* ep_attr.c: check @attr, which may be null, and fill in its defaults. */
DAT_RETURN dapl_ep_attr_complete(const struct dapl_ia *ia, const DAT_EP_ATTR *attr, int position,
				 DAT_EP_ATTR *out);
void dapl_ep_attr_merge(DAT_EP_ATTR *attr, DAT_EP_PARAM_MASK mask, const DAT_EP_ATTR *changes);
uint32_t dapl_ep_request_segments(const DAT_EP_ATTR *attr);

/* post.c: the device is to report all requests so far, as qp_signal() has it. */
bool dapl_ep_signal(struct dapl_ep *ep);

/* connect.c */
DAT_RETURN dapl_private_data_check(const struct dapl_cm *cm, DAT_COUNT size, const void *data,
				   int position, struct dapl_private_data *out);
DAT_RETURN dapl_ep_can_connect(const struct dapl_ep *ep);
struct dapl_conn_param dapl_ep_conn_param(const struct dapl_ep *ep, struct dapl_private_data data,
					  DAT_QOS qos);
void dapl_ep_announce(struct dapl_ep *ep, DAT_EVENT_NUMBER number, struct dapl_private_data data);
/* Wait briefly for a handshake that the peer may have finished. False if @ep is freed meanwhile. */
bool dapl_ep_await_handshake(struct dapl_ep *ep);

/* watermark.c */
void dapl_ep_report_watermark(struct dapl_job *job);
/* Call when a watermark, the SRQ or the receive EVD has changed, and when the EP is retired. */
void dapl_ep_watch_receives(struct dapl_ep *ep);
/* The events of @ep, or with none of every EP, that are still in @evd no longer count. */
void dapl_ep_uncount_buffers(struct dapl_ep *ep, struct dapl_evd *evd);
/* With the receive EVD's lock instead: a receive has completed, as @event if there is one. */
void dapl_ep_count_buffer(struct dapl_ep *ep, struct dapl_event *event);
/* Likewise: may @ep hold one more buffer, and pass neither mark? Infinity is the largest count. */
static inline bool dapl_ep_is_below_watermarks(const struct dapl_ep *ep)
{
	return ep->buffers < (uint32_t)ep->soft_watermark &&
	       ep->buffers < (uint32_t)ep->hard_watermark;
}
/* Likewise: a counted event was dequeued. */
void dapl_ep_uncount_buffer(struct dapl_ep *ep);

#endif
