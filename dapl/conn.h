/* SPDX-License-Identifier: BSD-2-Clause */
/* The connection record: a QP, a manager's id, and the state that drives both. */
#ifndef DAPL_CONN_H
#define DAPL_CONN_H

#include "dapl/ep.h"

enum dapl_conn_state {
	DAPL_CONN_REQUESTED, /* the consumer has yet to answer the peer's request */
	DAPL_CONN_WITHDRAWN, /* likewise, but the peer has given up */
	DAPL_CONN_PAUSED,    /* nobody listened; it has no id or QP until it asks again */
	DAPL_CONN_CONNECTING,
	DAPL_CONN_ACCEPTING,
	DAPL_CONN_CONNECTED,
	DAPL_CONN_FLUSHED,	 /* the device has given up, and nobody has said why yet */
	DAPL_CONN_HELD,		 /* the peer has disconnected, and earlier accepts go first */
	DAPL_CONN_DRAINING,	 /* our requests are finishing */
	DAPL_CONN_LINGERING,	 /* they have, and the peer's may still be coming */
	DAPL_CONN_DISCONNECTING, /* the peer was told */
	DAPL_CONN_DATAGRAM,	 /* it has no id, and owns the QP of a datagram EP */
	DAPL_CONN_RELEASED,	 /* it waits for the event thread to destroy it */
	DAPL_CONN_STATES
};

/* The core's own events, which follow the manager's of enum dapl_cm_event_type. */
enum dapl_conn_event {
	DAPL_CONN_TIMEOUT = DAPL_CM_EVENT_TYPES,
	DAPL_CONN_QP_NEWS,  /* the device or a work queue has something to tell */
	DAPL_CONN_GRACEFUL, /* the consumer's disconnect */
	DAPL_CONN_ABRUPT,
	DAPL_CONN_EVENTS
};

/* Guarded by the control lock. */
struct dapl_conn {
	enum dapl_conn_state state;
	uint64_t since; /* it has been in that state */
	struct dapl_adapter *adapter;
	struct dapl_list link; /* in the adapter's list */
	struct dapl_cm *cm;
	struct dapl_cm_id *id;
	struct dapl_qp *qp;
	struct dapl_ep *ep; /* from connect or accept, until the record is released */
	struct dapl_list
		ud_link; /* while it resolves a peer for a datagram EP, with that EP's QP */
	struct dapl_timer timer;
	struct dapl_job job;
	atomic_uint qp_events; /* enum dapl_qp_event; set with no lock */

	/* Of the consumer's connect; or once released, of the wait for the QP to be quiet. */
	uint64_t deadline;
	unsigned int tries; /* connects that found no listener, lingers, or looks at a stopped QP */
	union dapl_address remote;
	DAT_CONN_QUAL qualifier;
	struct dapl_conn_param param;
	uint8_t private_data[DAPL_MAX_PRIVATE_DATA]; /* what param points to */

	struct dapl_list order_link; /* in the adapter's conn_order */
	enum dapl_cm_event_type held_event;

	bool news_deferred; /* DAPL_CONN_QP_NEWS came during the handshake */
	bool peer_closing;
	bool watching;	     /* the request EVD, for the drain */
	uint32_t progress;   /* a queue's tail when the timer was set */
	unsigned int stalls; /* periods of a drain, in a row, with no progress */
};

/* What the table of conn.c does for one state and one event. */
typedef void dapl_conn_action(struct dapl_conn *conn, const struct dapl_cm_event *event);

/* All with the control lock. */

/* conn.c */
struct dapl_conn *dapl_conn_new(struct dapl_cm *cm, enum dapl_conn_state state);
void dapl_conn_set_state(struct dapl_conn *conn, enum dapl_conn_state state);
/* Run the table for an event with no data, of either enum. The record outlives this call. */
void dapl_conn_dispatch(struct dapl_conn *conn, unsigned int type);
/* Leave a record that has no EP to the event thread. An unanswered request is refused. */
void dapl_conn_release(struct dapl_conn *conn);

static inline bool dapl_conn_is_parked(const struct dapl_conn *conn)
{
	return conn->id && conn->id->parked;
}

static inline bool dapl_conn_is_established(const struct dapl_conn *conn)
{
	return conn->state >= DAPL_CONN_CONNECTED && conn->state <= DAPL_CONN_DISCONNECTING;
}

/* attach.c */
/* Make the QP, and give it the receives that wait in the slots of @ep. */
DAT_RETURN dapl_conn_attach(struct dapl_conn *conn, struct dapl_ep *ep);
/* Stop the QP, and release the record. The EP's work stays in its queues. */
void dapl_conn_detach(struct dapl_conn *conn);
/* The same, and flush that work. With @report false, only successes have events. */
void dapl_conn_flush(struct dapl_conn *conn, bool report);
/* Flush, and only then post the connection's last event. */
void dapl_conn_end(struct dapl_conn *conn, DAT_EVENT_NUMBER number, struct dapl_private_data data);

/* conn_order.c */
/* Disconnects that come from now on are held, until the record changes its state. */
void dapl_order_add(struct dapl_conn *conn);
void dapl_order_remove(struct dapl_conn *conn);
dapl_conn_action dapl_on_peer_disconnect, dapl_on_held_news, dapl_on_held_graceful,
	dapl_on_hold_timeout;

/* cr.c */
dapl_conn_action dapl_on_request, dapl_on_withdrawal;

/* handshake.c */
DAT_RETURN dapl_conn_connect(struct dapl_cm *cm, struct dapl_ep *ep,
			     const struct dapl_conn_param *param, uint64_t deadline);
DAT_RETURN dapl_conn_accept(struct dapl_conn *conn, struct dapl_ep *ep,
			    struct dapl_private_data request, struct dapl_private_data data);
dapl_conn_action dapl_on_established, dapl_on_early_disconnect, dapl_on_no_listener,
	dapl_on_pause_over, dapl_on_connect_failed, dapl_on_connect_timeout, dapl_on_accept_failed,
	dapl_on_handshake_news, dapl_on_handshake_abort;

/* disconnect.c */
/* Has a transfer failed, or the device given up on the QP? */
bool dapl_conn_has_failed(const struct dapl_conn *conn);
dapl_conn_action dapl_on_qp_news, dapl_on_graceful, dapl_on_peer_closing, dapl_on_closed,
	dapl_on_broken, dapl_on_flushed_timeout, dapl_on_drain_timeout, dapl_on_linger_timeout,
	dapl_on_disconnect_timeout;

#endif
