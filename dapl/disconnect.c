// SPDX-License-Identifier: BSD-2-Clause
/* Ending a connection that was established: drain, linger, tell the peer, and name the outcome. */
#include "dapl/api.h"
#include "dapl/conn.h"

/* When only the peer has asked to disconnect, our requests get this long between completions. */
#define DRAIN_LIMIT (250 * DAPL_MSEC)
/* How long a graceful disconnect waits for the peer's answer, while nothing is received. */
#define DISCONNECT_LIMIT (4 * DAPL_SEC)
/* Where a disconnect cuts the peer off, it first waits until nothing has come for this long. */
#define LINGER (100 * DAPL_MSEC)
#define MAX_LINGERS (DISCONNECT_LIMIT / LINGER)

static const char *const op_names[] = {
	[DAPL_OP_SEND] = "send",
	[DAPL_OP_WRITE] = "RDMA write",
	[DAPL_OP_READ] = "RDMA read",
	[DAPL_OP_RECEIVE] = "receive",
	[DAPL_OP_BIND] = "RMR bind",
	[DAPL_OP_WRITE_IMMEDIATE] = "RDMA write with immediate data",
	[DAPL_OP_FETCH_ADD] = "fetch and add",
	[DAPL_OP_COMPARE_SWAP] = "compare and swap",
};

#define STATUS(name, cause) [name] = #name " (" cause ")"
static const char *const status_names[] = {
	STATUS(DAT_DTO_ERR_LOCAL_LENGTH, "the message is longer than the buffer"),
	STATUS(DAT_DTO_ERR_LOCAL_EP, "the device refused the work"),
	STATUS(DAT_DTO_ERR_LOCAL_PROTECTION, "the local buffer is not registered"),
	STATUS(DAT_DTO_ERR_BAD_RESPONSE, "the peer's answer makes no sense"),
	STATUS(DAT_DTO_ERR_REMOTE_ACCESS, "check the remote key, rights and bounds"),
	STATUS(DAT_DTO_ERR_REMOTE_RESPONDER, "the peer could not take it"),
	STATUS(DAT_DTO_ERR_TRANSPORT, "the peer does not answer: check the link"),
	STATUS(DAT_DTO_ERR_RECEIVER_NOT_READY, "the peer posted no receive"),
	STATUS(DAT_RMR_OPERATION_FAILED, "the device refused the window"),
};

/* What the data path has seen, as of now. */
struct findings {
	struct dapl_slot failure;
	bool flushed;
	bool starved; /* the QP failed with no receive to flush: the device tells no more than that
		       */
	bool overrun;
	bool draining;
};

static struct findings inspect(const struct dapl_conn *conn)
{
	struct findings found = { .flushed = dapl_load(&conn->ep->refused) };

	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		const struct dapl_wq *wq = &conn->ep->wq[i];

		dapl_evd_lock(wq->evd);
		dapl_evd_drain(wq->evd);
		if (wq->failure.status)
			found.failure = wq->failure;
		found.flushed |= wq->failed;
		if (i == DAPL_RECEIVES && !wq->failed)
			found.starved = atomic_load(&conn->qp_events) & DAPL_QP_MAYBE_STARVED;
		found.overrun |= wq->overrun;
		found.draining |= wq->draining;
		dapl_evd_unlock(wq->evd);
	}
	found.flushed |= atomic_load(&conn->qp_events) & DAPL_QP_FLUSHED;
	return found;
}

static struct dapl_address_text peer_of(const struct dapl_conn *conn)
{
	return dapl_address_format(&conn->ep->remote);
}

static const char *device_of(const struct dapl_conn *conn)
{
	return conn->adapter->hca->port.device;
}

/* When both ends leave at once, one may find the other already gone. Then nothing broke. */
static bool both_left(const struct dapl_conn *conn, DAT_DTO_COMPLETION_STATUS failure)
{
	return conn->ep->state == DAT_EP_STATE_DISCONNECT_PENDING &&
	       conn->adapter->hca->port_active &&
	       (conn->peer_closing || conn->cm->closes_both_ways) &&
	       (!failure || failure == DAT_DTO_ERR_TRANSPORT || failure == DAT_DTO_ERR_LOCAL_EP);
}

/* A transfer that has failed makes the outcome BROKEN, whatever else has happened. */
static void end(struct dapl_conn *conn, bool broken)
{
	const struct findings found = inspect(conn);
	const struct dapl_slot failure = found.failure;
	const unsigned int events = atomic_load(&conn->qp_events);

	if (both_left(conn, failure.status)) {
		broken = false;
	} else if (failure.status) {
		dapl_error("%s failed with %s: peer %s, device %s", op_names[failure.op],
			   status_names[failure.status], peer_of(conn).text, device_of(conn));
		broken = true;
	} else if (found.starved && !(events & DAPL_QP_READ_UNANSWERED)) {
		dapl_error(
			"the device ended a connection that had no receive posted, as iWARP does when a message comes: peer %s, device %s",
			peer_of(conn).text, device_of(conn));
		broken = true;
	} else if (events & DAPL_QP_CLOSED_FIRST) {
		dapl_error(
			"the device ended a connection over a message that had no receive posted yet, or a bad key: peer %s, device %s",
			peer_of(conn).text, device_of(conn));
		broken = true;
	}
	dapl_conn_end(conn,
		      broken ? DAT_CONNECTION_EVENT_BROKEN : DAT_CONNECTION_EVENT_DISCONNECTED,
		      (struct dapl_private_data){ 0 });
}

void dapl_on_closed(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	(void)event;
	end(conn, false);
}

void dapl_on_broken(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	(void)event;
	end(conn, true);
}

/* Start the timer, and remember how far the queue whose progress would excuse a delay has come. */
static void wait_for_progress(struct dapl_conn *conn, enum dapl_conn_state state,
			      enum dapl_direction direction, uint64_t limit)
{
	dapl_conn_set_state(conn, state);
	conn->progress = dapl_wq_oldest(&conn->ep->wq[direction]);
	dapl_timer_start(&conn->timer, dapl_now() + limit);
}

static bool stalled(const struct dapl_conn *conn, enum dapl_direction direction)
{
	const struct dapl_wq *wq = &conn->ep->wq[direction];

	dapl_evd_collect(wq->evd);
	return conn->progress == dapl_wq_oldest(wq);
}

static void tell_peer(struct dapl_conn *conn)
{
	wait_for_progress(conn, DAPL_CONN_DISCONNECTING, DAPL_RECEIVES, DISCONNECT_LIMIT);
	dapl_conn_dispatch(conn, conn->cm->ops->disconnect(conn->id));
	if (conn->state == DAPL_CONN_DISCONNECTING && conn->peer_closing)
		end(conn, false);
}

/* Our requests are done. The peer may be in the middle of its own, for which we have receives. */
static void end_drain(struct dapl_conn *conn)
{
	const struct dapl_wq *receives = &conn->ep->wq[DAPL_RECEIVES];

	if (conn->cm->closes_both_ways && conn->tries++ < MAX_LINGERS &&
	    (receives->srq || dapl_wq_outstanding(receives)))
		wait_for_progress(conn, DAPL_CONN_LINGERING, DAPL_RECEIVES, LINGER);
	else
		tell_peer(conn);
}

/* Let the requests that are posted by now finish, whether or not the consumer polls for them. */
static void start_drain(struct dapl_conn *conn)
{
	struct dapl_wq *wq = &conn->ep->wq[DAPL_REQUESTS];

	if (dapl_wq_outstanding(wq))
		dapl_evd_collect(wq->evd);
	if (!dapl_wq_outstanding(wq)) {
		end_drain(conn);
		return;
	}
	if (!conn->watching)
		conn->watching = dapl_evd_watch(wq->evd) == DAT_SUCCESS;
	dapl_evd_lock(wq->evd);
	dapl_wq_drain(wq);
	dapl_evd_unlock(wq->evd);
	dapl_ep_signal(conn->ep);
	wait_for_progress(conn, DAPL_CONN_DRAINING, DAPL_REQUESTS, DRAIN_LIMIT);
}

void dapl_on_graceful(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	(void)event;
	if (conn->ep->state != DAT_EP_STATE_CONNECTED)
		return;
	dapl_ep_set_state(conn->ep, DAT_EP_STATE_DISCONNECT_PENDING);
	start_drain(conn);
}

void dapl_on_peer_closing(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	(void)event;
	conn->peer_closing = true;
	if (conn->state == DAPL_CONN_DISCONNECTING)
		end(conn, false);
	else
		start_drain(conn);
}

static bool qp_has_failed(const struct dapl_conn *conn)
{
	const unsigned int events = atomic_load(&conn->qp_events);

	return (events & DAPL_QP_BROKEN) || ((events & DAPL_QP_ERROR) && !conn->peer_closing &&
					     conn->state != DAPL_CONN_DISCONNECTING);
}

bool dapl_conn_has_failed(const struct dapl_conn *conn)
{
	const struct findings found = inspect(conn);

	return found.failure.status || found.flushed || found.overrun || qp_has_failed(conn);
}

void dapl_on_qp_news(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	const struct findings found = inspect(conn);

	(void)event;
	if (found.overrun) {
		dapl_error(
			"an EP holds more receive buffers than its hard watermark allows: peer %s, device %s",
			peer_of(conn).text, device_of(conn));
		end(conn, true);
	} else if (found.failure.status || qp_has_failed(conn)) {
		end(conn, true);
	} else if (conn->state == DAPL_CONN_DRAINING && (!found.draining || found.flushed)) {
		end_drain(conn);
	} else if (conn->state == DAPL_CONN_CONNECTED && found.flushed) {
		/*
		 * Usually the peer has disconnected, and word of it is on its way. Where that is
		 * how every disconnect begins, a busy host gets longer to bring the word.
		 */
		wait_for_progress(conn, DAPL_CONN_FLUSHED, DAPL_REQUESTS,
				  conn->cm->closes_both_ways ? DISCONNECT_LIMIT : DRAIN_LIMIT);
	}
}

void dapl_on_flushed_timeout(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	(void)event;
	dapl_error("the device gave up on a connection without saying why: peer %s, device %s",
		   peer_of(conn).text, device_of(conn));
	end(conn, true);
}

/*
 * How many periods in a row a drain may stall once the peer is leaving. If the consumer asked for
 * it, it gets as long as the peer waits for us, after which the peer's QP is gone. But if nothing
 * is left except unsignalled requests, they have probably finished already.
 */
static unsigned int stalls_allowed(const struct dapl_conn *conn)
{
	if (conn->ep->state == DAT_EP_STATE_CONNECTED ||
	    dapl_wq_may_be_idle(&conn->ep->wq[DAPL_REQUESTS]))
		return 0;
	return DISCONNECT_LIMIT / DRAIN_LIMIT;
}

void dapl_on_drain_timeout(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	const struct findings found = inspect(conn);

	(void)event;
	conn->stalls = conn->peer_closing && stalled(conn, DAPL_REQUESTS) ? conn->stalls + 1 : 0;
	if (!found.draining || found.flushed || conn->stalls > stalls_allowed(conn)) {
		end_drain(conn);
		return;
	}
	dapl_ep_signal(conn->ep);
	wait_for_progress(conn, DAPL_CONN_DRAINING, DAPL_REQUESTS, DRAIN_LIMIT);
}

void dapl_on_linger_timeout(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	(void)event;
	if (stalled(conn, DAPL_RECEIVES))
		tell_peer(conn);
	else
		end_drain(conn);
}

void dapl_on_disconnect_timeout(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	(void)event;
	if (stalled(conn, DAPL_RECEIVES))
		end(conn, false);
	else
		wait_for_progress(conn, DAPL_CONN_DISCONNECTING, DAPL_RECEIVES, DISCONNECT_LIMIT);
}

DAT_RETURN dapl_ep_disconnect(DAT_EP_HANDLE handle, DAT_CLOSE_FLAGS flags)
{
	DAPL_GUARD(guard);
	struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);
	DAT_RETURN ret;

	if (!ep)
		return DAPL_BAD_HANDLE(EP);
	if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG)
		return DAPL_BAD_ARG(2);
	/* A datagram EP has no connection to end. */
	if (ep->ud)
		return DAT_SUCCESS;
	ret = dapl_ep_allows(ep, DAPL_EP_DISCONNECT);
	if (ret || !ep->conn)
		return ret;
	ep->counters[DCNT_EP_DISCONNECT]++;
	dapl_conn_dispatch(ep->conn,
			   flags == DAT_CLOSE_ABRUPT_FLAG ? DAPL_CONN_ABRUPT : DAPL_CONN_GRACEFUL);
	return DAT_SUCCESS;
}
