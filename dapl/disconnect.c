// SPDX-License-Identifier: BSD-2-Clause
/* Ending a connection: drain, stop, flush, and only then the event. */
#include "dapl/api.h"
#include "dapl/rmr.h"

/*
 * When only the peer has asked to disconnect, our requests get this long between completions. A
 * device that flushed work gets as long to say why.
 */
#define PATIENCE (250 * DAPL_MSEC)
/* How long a graceful disconnect waits for the peer's answer, while nothing is received. */
#define FAREWELL_LIMIT (4 * DAPL_SEC)
/* Where a disconnect cuts the peer off unannounced, it waits until nothing has come for this long.
 */
#define LINGER (100 * DAPL_MSEC)
#define MAX_LINGERS (FAREWELL_LIMIT / LINGER)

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

static bool established(const struct dapl_ep *ep)
{
	return ep->state == DAT_EP_STATE_CONNECTED || ep->state == DAT_EP_STATE_DISCONNECT_PENDING;
}

/* What the data path has seen, as of now. */
struct findings {
	struct dapl_slot failure;
	bool flushed;
	bool overrun;
	bool draining;
};

static struct findings inspect(struct dapl_ep *ep)
{
	struct findings found = { .flushed = dapl_load(&ep->refused) };

	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		const struct dapl_wq *wq = &ep->wq[i];

		dapl_evd_lock(wq->evd);
		dapl_evd_drain(wq->evd);
		if (wq->failure.status)
			found.failure = wq->failure;
		found.flushed |= wq->failed;
		found.overrun |= wq->overrun;
		found.draining |= wq->draining;
		dapl_evd_unlock(wq->evd);
	}
	return found;
}

static void tear_down(struct dapl_ep *ep, bool report)
{
	struct dapl_conn *conn = ep->conn;

	dapl_ep_close_queues(ep);
	/* A device's own flushes would be reported as they come. */
	for (int i = 0; i < DAPL_DIRECTIONS && !report; i++)
		dapl_wq_hold(&ep->wq[i], true);
	conn->hca->transport->stop(conn);
	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		dapl_evd_lock(ep->wq[i].evd);
		dapl_wq_flush(&ep->wq[i], report);
		dapl_evd_unlock(ep->wq[i].evd);
	}
	dapl_ep_revoke_bindings(ep);
	if (ep->watching)
		dapl_evd_unwatch(ep->wq[DAPL_REQUESTS].evd);
	dapl_timer_stop(&ep->timer);
	dapl_job_cancel(&ep->job);
	ep->watching = false;
	ep->peer_closing = false;
	ep->lingers = 0;
	ep->ending = DAPL_ENDING_NONE;

	dapl_lock(&ep->obj.lock);
	ep->conn = NULL;
	ep->post = dapl_post_to_slots;
	dapl_store(&ep->refused, false);
	dapl_unlock(&ep->obj.lock);
	conn->ep = NULL;
	conn->hca->transport->release(conn);
}

static void finish(struct dapl_ep *ep, DAT_EVENT_NUMBER event, struct dapl_private_data data)
{
	const bool had_buffers = ep->wq[DAPL_RECEIVES].srq && established(ep);

	tear_down(ep, true);
	dapl_ep_set_state(ep, DAT_EP_STATE_DISCONNECTED);
	dapl_ep_announce(ep, event, data);
	/* Programs wait for this as the sign that the EP takes no more from its SRQ. */
	if (had_buffers)
		dapl_ia_raise(ep->obj.ia, DAT_ASYNC_ERROR_EP_BROKEN, ep, DAT_EP_OTHER_ERROR);
}

void dapl_ep_abort(struct dapl_ep *ep)
{
	if (ep->conn)
		tear_down(ep, false);
}

/* When both ends leave at once, one may find the other already gone. Then nothing broke. */
static bool both_left(const struct dapl_ep *ep, DAT_DTO_COMPLETION_STATUS failure)
{
	const struct dapl_hca *hca = ep->conn->hca;

	return ep->state == DAT_EP_STATE_DISCONNECT_PENDING && hca->port_active &&
	       (ep->peer_closing || hca->closes_unannounced) &&
	       (!failure || failure == DAT_DTO_ERR_TRANSPORT || failure == DAT_DTO_ERR_LOCAL_EP);
}

static DAT_EVENT_NUMBER established_outcome(struct dapl_ep *ep, DAT_EVENT_NUMBER event)
{
	const struct dapl_slot failure = inspect(ep).failure;

	if (both_left(ep, failure.status))
		return DAT_CONNECTION_EVENT_DISCONNECTED;
	if (failure.status)
		dapl_error("%s failed with %s: peer %s, device %s", op_names[failure.op],
			   status_names[failure.status], dapl_address_format(&ep->remote).text,
			   ep->conn->hca->device);
	if (failure.status || event != DAT_CONNECTION_EVENT_DISCONNECTED)
		return DAT_CONNECTION_EVENT_BROKEN;
	return event;
}

static DAT_EVENT_NUMBER outcome(struct dapl_ep *ep, DAT_EVENT_NUMBER event)
{
	if (established(ep))
		return established_outcome(ep, event);
	if (ep->state == DAT_EP_STATE_COMPLETION_PENDING)
		return DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR;
	if (event == DAT_CONNECTION_EVENT_BROKEN)
		return DAT_CONNECTION_EVENT_UNREACHABLE;
	if (event == DAT_CONNECTION_EVENT_DISCONNECTED)
		return DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
	return event;
}

void dapl_ep_ended(struct dapl_ep *ep, DAT_EVENT_NUMBER event)
{
	finish(ep, outcome(ep, event), (struct dapl_private_data){ 0 });
}

void dapl_ep_rejected(struct dapl_ep *ep, struct dapl_private_data data)
{
	finish(ep, DAT_CONNECTION_EVENT_PEER_REJECTED, data);
}

/* Start the timer, and remember how far the queue whose progress would excuse a delay has come. */
static void wait_for_progress(struct dapl_ep *ep, enum dapl_direction direction, uint64_t limit)
{
	ep->progress = dapl_load(&ep->wq[direction].tail);
	dapl_timer_start(&ep->timer, dapl_now() + limit);
}

static bool stalled(const struct dapl_ep *ep, enum dapl_direction direction)
{
	return ep->progress == dapl_load(&ep->wq[direction].tail);
}

static void say_farewell(struct dapl_ep *ep)
{
	ep->ending = DAPL_ENDING_FAREWELL;
	wait_for_progress(ep, DAPL_RECEIVES, FAREWELL_LIMIT);
	ep->conn->hca->transport->disconnect(ep->conn);
}

/* Our requests are done. The peer may be in the middle of its own, for which we hold receives. */
static void end_drain(struct dapl_ep *ep)
{
	const struct dapl_wq *receives = &ep->wq[DAPL_RECEIVES];

	if (!ep->conn->hca->closes_unannounced || ep->lingers++ == MAX_LINGERS ||
	    !(receives->srq || dapl_wq_outstanding(receives))) {
		say_farewell(ep);
		return;
	}
	ep->ending = DAPL_ENDING_LINGER;
	wait_for_progress(ep, DAPL_RECEIVES, LINGER);
}

/* Let the requests that are posted by now finish, whether or not the consumer polls for them. */
static void start_drain(struct dapl_ep *ep)
{
	struct dapl_wq *wq = &ep->wq[DAPL_REQUESTS];

	if (dapl_wq_outstanding(wq))
		dapl_evd_collect(wq->evd);
	if (!dapl_wq_outstanding(wq)) {
		end_drain(ep);
		return;
	}
	ep->ending = DAPL_ENDING_DRAIN;
	if (!ep->watching)
		ep->watching = dapl_evd_watch(wq->evd) == DAT_SUCCESS;
	dapl_evd_lock(wq->evd);
	dapl_wq_drain(wq);
	dapl_evd_unlock(wq->evd);
	wait_for_progress(ep, DAPL_REQUESTS, PATIENCE);
}

void dapl_ep_peer_closing(struct dapl_ep *ep)
{
	ep->peer_closing = true;
	if (!established(ep) || ep->ending == DAPL_ENDING_FAREWELL)
		dapl_ep_ended(ep, DAT_CONNECTION_EVENT_DISCONNECTED);
	else
		start_drain(ep);
}

void dapl_ep_attend(struct dapl_job *job)
{
	struct dapl_ep *ep = container_of(job, struct dapl_ep, job);
	struct findings found;

	if (!ep->conn)
		return;
	found = inspect(ep);
	/* A receive that failed so early is reported, and this runs again, once the accept has
	 * succeeded. */
	if (ep->state == DAT_EP_STATE_COMPLETION_PENDING && found.failure.status && !found.flushed)
		return;
	if (found.overrun) {
		dapl_error(
			"an EP holds more receive buffers than its hard watermark allows: peer %s, device %s",
			dapl_address_format(&ep->remote).text, ep->conn->hca->device);
		dapl_ep_ended(ep, DAT_CONNECTION_EVENT_BROKEN);
	} else if (found.failure.status || (found.flushed && !established(ep))) {
		dapl_ep_ended(ep, DAT_CONNECTION_EVENT_DISCONNECTED);
	} else if (ep->ending == DAPL_ENDING_DRAIN && (!found.draining || found.flushed)) {
		end_drain(ep);
	} else if (ep->ending == DAPL_ENDING_NONE && found.flushed) {
		/* Usually the peer has disconnected, and word of it is on its way. */
		ep->ending = DAPL_ENDING_SUSPECT;
		wait_for_progress(ep, DAPL_REQUESTS, PATIENCE);
	}
}

static void drain_timer_expired(struct dapl_ep *ep)
{
	const struct findings found = inspect(ep);

	if (!found.draining || found.flushed ||
	    (ep->state == DAT_EP_STATE_CONNECTED && stalled(ep, DAPL_REQUESTS)))
		end_drain(ep);
	else
		wait_for_progress(ep, DAPL_REQUESTS, PATIENCE);
}

void dapl_ep_timer_expired(struct dapl_timer *timer)
{
	struct dapl_ep *ep = container_of(timer, struct dapl_ep, timer);

	switch (ep->ending) {
	case DAPL_ENDING_NONE:
		dapl_ep_ended(ep, DAT_CONNECTION_EVENT_TIMED_OUT);
		break;
	case DAPL_ENDING_SUSPECT:
		dapl_error(
			"the device gave up on a connection without saying why: peer %s, device %s",
			dapl_address_format(&ep->remote).text, ep->conn->hca->device);
		dapl_ep_ended(ep, DAT_CONNECTION_EVENT_BROKEN);
		break;
	case DAPL_ENDING_DRAIN:
		drain_timer_expired(ep);
		break;
	case DAPL_ENDING_LINGER:
		dapl_evd_collect(ep->wq[DAPL_RECEIVES].evd);
		if (stalled(ep, DAPL_RECEIVES))
			say_farewell(ep);
		else
			end_drain(ep);
		break;
	case DAPL_ENDING_FAREWELL:
		if (stalled(ep, DAPL_RECEIVES))
			dapl_ep_ended(ep, DAT_CONNECTION_EVENT_DISCONNECTED);
		else
			wait_for_progress(ep, DAPL_RECEIVES, FAREWELL_LIMIT);
		break;
	}
}

DAT_RETURN dapl_ep_disconnect(DAT_EP_HANDLE handle, DAT_CLOSE_FLAGS flags)
{
	DAPL_CONTROL();
	struct dapl_ep *ep = dapl_ep_get(handle, NULL);
	DAT_RETURN ret;

	if (!ep)
		return DAPL_BAD_HANDLE(EP);
	if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG)
		return DAPL_BAD_ARG(2);
	ret = dapl_ep_allows(ep, DAPL_EP_DISCONNECT);
	if (ret || !ep->conn)
		return ret;
	ep->counters[DCNT_EP_DISCONNECT]++;

	if (!established(ep)) {
		finish(ep, DAT_CONNECTION_EVENT_DISCONNECTED, (struct dapl_private_data){ 0 });
	} else if (flags == DAT_CLOSE_ABRUPT_FLAG) {
		dapl_ep_ended(ep, DAT_CONNECTION_EVENT_DISCONNECTED);
	} else if (ep->state == DAT_EP_STATE_CONNECTED) {
		dapl_ep_set_state(ep, DAT_EP_STATE_DISCONNECT_PENDING);
		start_drain(ep);
	}
	return DAT_SUCCESS;
}
