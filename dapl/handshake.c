// SPDX-License-Identifier: BSD-2-Clause
/* A connection's handshake: from connect or accept to ESTABLISHED, asking again if need be. */
#include <string.h>
#include <sys/param.h>

#include "dapl/ud.h"

/* A datagram EP has one QP for all of its handshakes, which only resolve a peer's address. */

static DAT_RETURN attach(struct dapl_conn *conn, struct dapl_ep *ep)
{
	return ep->ud ? dapl_ud_join(conn, ep) : dapl_conn_attach(conn, ep);
}

static void fail_with(struct dapl_conn *conn, DAT_EVENT_NUMBER number,
		      struct dapl_private_data data)
{
	if (conn->ep->ud)
		dapl_ud_failed(conn, number, data);
	else
		dapl_conn_end(conn, number, data);
}

static void fail(struct dapl_conn *conn, DAT_EVENT_NUMBER number)
{
	fail_with(conn, number, (struct dapl_private_data){ 0 });
}

static void keep_data(struct dapl_conn *conn, struct dapl_private_data data)
{
	conn->param.data.data = memcpy(conn->private_data, data.data, data.size);
	conn->param.data.size = data.size;
}

/* A record for the same request as @model's. */
static struct dapl_conn *attempt_new(struct dapl_cm *cm, const struct dapl_conn *model)
{
	struct dapl_conn *conn = dapl_conn_new(cm, DAPL_CONN_PAUSED);

	if (!conn)
		return NULL;
	conn->deadline = model->deadline;
	conn->remote = model->remote;
	conn->qualifier = model->qualifier;
	conn->param = model->param;
	keep_data(conn, model->param.data);
	return conn;
}

static DAT_RETURN acquire(struct dapl_conn *conn, struct dapl_ep *ep)
{
	const DAT_RETURN ret =
		conn->cm->ops->id_create(conn->cm, &conn->remote, conn->qualifier, &conn->id);

	if (ret)
		return ret;
	conn->id->conn = conn;
	return attach(conn, ep);
}

static void send_request(struct dapl_conn *conn)
{
	dapl_conn_set_state(conn, DAPL_CONN_CONNECTING);
	dapl_timer_start(&conn->timer, conn->deadline);
	dapl_conn_dispatch(conn, conn->cm->ops->connect(conn->id, &conn->param));
}

DAT_RETURN dapl_conn_connect(struct dapl_cm *cm, struct dapl_ep *ep,
			     const struct dapl_conn_param *param, uint64_t deadline)
{
	const struct dapl_conn model = { .deadline = deadline,
					 .remote = ep->remote,
					 .qualifier = ep->remote_qualifier,
					 .param = *param };
	struct dapl_conn *conn = attempt_new(cm, &model);
	DAT_RETURN ret;

	if (!conn)
		return dapl_no_memory("connect");
	ret = acquire(conn, ep);
	if (ret) {
		dapl_conn_release(conn);
		return ret;
	}
	dapl_ep_set_state(ep, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
	send_request(conn);
	return DAT_SUCCESS;
}

/* The peer may know only the adapter's second manager, which then gets one try. */
static struct dapl_cm *last_resort(const struct dapl_conn *conn)
{
	struct dapl_cm *cm = conn->adapter->cms[1];

	if (!conn->id->next_manager_may_reach || conn->adapter->cm_count < 2 || cm == conn->cm ||
	    conn->param.data.size > (size_t)cm->max_private_data ||
	    (conn->ep->ud && !cm->datagrams))
		return NULL;
	return cm;
}

/*
 * Programs announce a qualifier and only then listen on it, as NetPIPE does. A refused QP may have
 * been flushed, so the next try has a record of its own, and gets the same receives.
 */
void dapl_on_no_listener(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	struct dapl_cm *cm = conn->tries < conn->cm->retries ? conn->cm : last_resort(conn);
	const uint64_t pause = cm == conn->cm ? cm->first_pause << conn->tries : 0;
	struct dapl_ep *ep = conn->ep;
	struct dapl_conn *next;

	next = cm ? attempt_new(cm, conn) : NULL;
	if (!next) {
		dapl_on_connect_failed(conn, event);
		return;
	}
	next->tries = conn->tries + 1;
	if (ep->ud) {
		dapl_ud_leave(conn);
		dapl_ud_join(next, ep);
	} else {
		dapl_conn_detach(conn);
		dapl_wq_forget_completions(&ep->wq[DAPL_RECEIVES]);
		next->ep = ep;
		ep->conn = next;
	}
	dapl_timer_start(&next->timer, MIN(dapl_now() + pause, next->deadline));
}

void dapl_on_pause_over(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	(void)event;
	if (dapl_now() >= conn->deadline || acquire(conn, conn->ep))
		fail(conn, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	else
		send_request(conn);
}

void dapl_on_connect_failed(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	if (event->type == DAPL_CM_REJECTED)
		fail_with(conn, DAT_CONNECTION_EVENT_PEER_REJECTED, event->data);
	else if (event->type == DAPL_CM_UNREACHABLE || event->type == DAPL_CM_BROKEN)
		fail(conn, DAT_CONNECTION_EVENT_UNREACHABLE);
	else
		fail(conn, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

void dapl_on_connect_timeout(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	(void)event;
	fail(conn, DAT_CONNECTION_EVENT_TIMED_OUT);
}

DAT_RETURN dapl_conn_accept(struct dapl_conn *conn, struct dapl_ep *ep,
			    struct dapl_private_data request, struct dapl_private_data data)
{
	const struct dapl_conn_param param = dapl_ep_conn_param(ep, data, DAT_QOS_BEST_EFFORT);
	const bool withdrawn = conn->state == DAPL_CONN_WITHDRAWN;
	const DAT_RETURN ret = attach(conn, ep);

	if (ret)
		return ret;
	keep_data(conn, request);
	ep->remote = conn->id->remote;
	ep->remote_qualifier = conn->id->remote_qualifier;
	dapl_ep_set_state(ep, DAT_EP_STATE_COMPLETION_PENDING);
	dapl_conn_set_state(conn, DAPL_CONN_ACCEPTING);
	if (!ep->ud)
		dapl_order_add(conn);
	dapl_conn_dispatch(conn,
			   withdrawn ? DAPL_CM_REFUSED : conn->cm->ops->accept(conn->id, &param));
	return DAT_SUCCESS;
}

void dapl_on_accept_failed(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	(void)event;
	fail(conn, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
}

void dapl_on_handshake_abort(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	(void)event;
	fail(conn, DAT_CONNECTION_EVENT_DISCONNECTED);
}

/* A transfer that fails this early is looked into once the handshake is seen to have succeeded. */
void dapl_on_handshake_news(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	const unsigned int events =
		atomic_fetch_and(&conn->qp_events, ~(unsigned int)DAPL_QP_FIRST_DATA);

	(void)event;
	conn->news_deferred = true;
	if (dapl_load(&conn->ep->refused))
		dapl_conn_dispatch(conn, DAPL_CM_REFUSED);
	else if ((events & DAPL_QP_FIRST_DATA) && conn->cm->ops->notify)
		dapl_conn_dispatch(conn, conn->cm->ops->notify(conn->id));
}

void dapl_on_established(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	const bool passive = conn->state == DAPL_CONN_ACCEPTING;
	struct dapl_private_data data = event->data;
	struct dapl_ep *ep = conn->ep;

	if (!passive) {
		ep->remote = conn->id->remote;
		ep->local_qualifier = conn->id->local_qualifier;
	}
	ep->obj.ia->counters[passive ? DCNT_IA_CM_PASSIVE_EST : DCNT_IA_CM_ACTIVE_EST]++;
	if (ep->ud) {
		dapl_ud_resolved(conn, event->data);
		return;
	}
	conn->tries = 0;
	dapl_timer_stop(&conn->timer);
	dapl_conn_set_state(conn, DAPL_CONN_CONNECTED);
	dapl_ep_set_state(ep, DAT_EP_STATE_CONNECTED);
	/* Programs tell the two sides apart by whether the event has private data. */
	if (passive)
		data.size = 0;
	dapl_ep_announce(ep, DAT_CONNECTION_EVENT_ESTABLISHED, data);
	dapl_wq_defer(&ep->wq[DAPL_RECEIVES], false);
	dapl_control_broadcast(ep->obj.control);
	if (conn->news_deferred)
		dapl_job_queue(&conn->job);
}

/* Only a client that has connected asks to disconnect, and that can overtake its confirmation. */
void dapl_on_early_disconnect(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	dapl_on_established(conn, event);
	if (conn->state == DAPL_CONN_CONNECTED)
		dapl_on_peer_disconnect(conn, event);
}
