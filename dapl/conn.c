// SPDX-License-Identifier: BSD-2-Clause
/* Connection records: the table that drives them, and the one place where they are destroyed. */
#include <stdlib.h>
#include <sys/param.h>

#include "dapl/ud.h"

/* A stopped QP is destroyed after this long, even if the device has not finished its flushes. */
#define QUIET_LIMIT (2 * DAPL_SEC)
/* Nothing may be polling its CQs, so the thread looks: after this long, then less and less often.
 */
#define QUIET_PAUSE (250 * DAPL_USEC)

#define ON_ANY_FAILURE(action) [DAPL_CM_DISCONNECT_REQUEST] = (action), ON_REFUSAL_OR_LOSS(action)
#define ON_REFUSAL_OR_LOSS(action) \
	[DAPL_CM_NO_LISTENER] = (action), [DAPL_CM_REJECTED] = (action), ON_OTHER_FAILURE(action)
#define ON_OTHER_FAILURE(action)                                        \
	[DAPL_CM_REFUSED] = (action), [DAPL_CM_UNREACHABLE] = (action), \
	[DAPL_CM_DISCONNECTED] = (action), [DAPL_CM_BROKEN] = (action)
#define ON_PEER_DISCONNECT(request, done) \
	[DAPL_CM_DISCONNECT_REQUEST] = (request), [DAPL_CM_DISCONNECTED] = (done)
#define ON_ABRUPT_END                                                               \
	[DAPL_CM_REFUSED] = dapl_on_broken, [DAPL_CM_UNREACHABLE] = dapl_on_broken, \
	[DAPL_CM_BROKEN] = dapl_on_broken, [DAPL_CONN_ABRUPT] = dapl_on_closed
#define WHILE_ESTABLISHED                                                               \
	[DAPL_CONN_QP_NEWS] = dapl_on_qp_news, [DAPL_CONN_GRACEFUL] = dapl_on_graceful, \
	ON_PEER_DISCONNECT(dapl_on_peer_disconnect, dapl_on_peer_disconnect), ON_ABRUPT_END
#define WHILE_ENDING                                                                    \
	[DAPL_CONN_QP_NEWS] = dapl_on_qp_news, [DAPL_CONN_GRACEFUL] = dapl_on_graceful, \
	ON_PEER_DISCONNECT(dapl_on_peer_closing, dapl_on_closed), ON_ABRUPT_END
#define WHILE_PENDING \
	[DAPL_CONN_GRACEFUL] = dapl_on_handshake_abort, [DAPL_CONN_ABRUPT] = dapl_on_handshake_abort

/* An event that has no action in a state is ignored there. */
static const struct {
	const char *name;
	dapl_conn_action *on[DAPL_CONN_EVENTS];
} states[DAPL_CONN_STATES] = {
	[DAPL_CONN_REQUESTED] = { "requested",
				  {
					  [DAPL_CM_REQUEST] = dapl_on_request,
					  ON_ANY_FAILURE(dapl_on_withdrawal),
				  } },
	[DAPL_CONN_WITHDRAWN] = { "withdrawn", { NULL } },
	[DAPL_CONN_PAUSED] = { "paused",
			       {
				       [DAPL_CONN_TIMEOUT] = dapl_on_pause_over,
				       [DAPL_CM_BROKEN] = dapl_on_connect_failed,
				       WHILE_PENDING,
			       } },
	[DAPL_CONN_CONNECTING] = { "connecting",
				   {
					   [DAPL_CM_ESTABLISHED] = dapl_on_established,
					   [DAPL_CM_NO_LISTENER] = dapl_on_no_listener,
					   [DAPL_CM_REJECTED] = dapl_on_connect_failed,
					   [DAPL_CM_DISCONNECT_REQUEST] = dapl_on_connect_failed,
					   ON_OTHER_FAILURE(dapl_on_connect_failed),
					   [DAPL_CONN_TIMEOUT] = dapl_on_connect_timeout,
					   [DAPL_CONN_QP_NEWS] = dapl_on_handshake_news,
					   WHILE_PENDING,
				   } },
	[DAPL_CONN_ACCEPTING] = { "accepting",
				  {
					  [DAPL_CM_ESTABLISHED] = dapl_on_established,
					  [DAPL_CM_DISCONNECT_REQUEST] = dapl_on_early_disconnect,
					  ON_REFUSAL_OR_LOSS(dapl_on_accept_failed),
					  [DAPL_CONN_QP_NEWS] = dapl_on_handshake_news,
					  WHILE_PENDING,
				  } },
	[DAPL_CONN_CONNECTED] = { "connected",
				  {
					  WHILE_ESTABLISHED,
				  } },
	[DAPL_CONN_FLUSHED] = { "flushed",
				{
					[DAPL_CONN_TIMEOUT] = dapl_on_flushed_timeout,
					WHILE_ESTABLISHED,
				} },
	[DAPL_CONN_HELD] = { "held",
			     {
				     [DAPL_CONN_TIMEOUT] = dapl_on_hold_timeout,
				     [DAPL_CONN_QP_NEWS] = dapl_on_held_news,
				     [DAPL_CONN_GRACEFUL] = dapl_on_held_graceful,
				     ON_PEER_DISCONNECT(dapl_on_peer_disconnect,
							dapl_on_peer_disconnect),
				     ON_ABRUPT_END,
			     } },
	[DAPL_CONN_DRAINING] = { "draining",
				 {
					 [DAPL_CONN_TIMEOUT] = dapl_on_drain_timeout,
					 WHILE_ENDING,
				 } },
	[DAPL_CONN_LINGERING] = { "lingering",
				  {
					  [DAPL_CONN_TIMEOUT] = dapl_on_linger_timeout,
					  WHILE_ENDING,
				  } },
	[DAPL_CONN_DISCONNECTING] = { "disconnecting",
				      {
					      [DAPL_CONN_TIMEOUT] = dapl_on_disconnect_timeout,
					      WHILE_ENDING,
				      } },
	[DAPL_CONN_DATAGRAM] = { "datagram",
				 {
					 [DAPL_CONN_QP_NEWS] = dapl_on_ud_news,
					 [DAPL_CM_BROKEN] = dapl_on_ud_broken,
				 } },
	[DAPL_CONN_RELEASED] = { "released", { NULL } },
};

void dapl_conn_set_state(struct dapl_conn *conn, enum dapl_conn_state state)
{
	dapl_log(DAPL_LOG_CM, "connection %p is %s", (void *)conn, states[state].name);
	dapl_order_remove(conn);
	conn->state = state;
	conn->since = dapl_now();
}

static void run_action(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	dapl_conn_action *action = states[conn->state].on[event->type];

	dapl_assert_held(&conn->adapter->control->lock);
	if (action)
		action(conn, event);
}

static struct dapl_cm_event plain_event(unsigned int type)
{
	return (struct dapl_cm_event){ .type = (enum dapl_cm_event_type)type };
}

void dapl_conn_dispatch(struct dapl_conn *conn, unsigned int type)
{
	const struct dapl_cm_event event = plain_event(type);

	run_action(conn, &event);
}

static bool qp_may_go(struct dapl_conn *conn)
{
	const struct dapl_device_ops *device = conn->adapter->hca->ops;
	uint64_t now;

	if (!conn->qp || !device->qp_is_quiet || device->qp_is_quiet(conn->qp))
		return true;
	now = dapl_now();
	if (now >= conn->deadline) {
		dapl_log(DAPL_LOG_CM, "QP %u has not finished its flushes", conn->qp->number);
		return true;
	}
	if (!dapl_timer_running(&conn->timer)) {
		dapl_timer_start(&conn->timer,
				 MIN(now + (QUIET_PAUSE << conn->tries), conn->deadline));
		conn->tries++;
	}
	return false;
}

static enum dapl_verdict conn_callback(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	run_action(conn, event);
	if (conn->state != DAPL_CONN_RELEASED || dapl_conn_is_parked(conn))
		return DAPL_KEEP;
	return qp_may_go(conn) ? DAPL_DESTROY : DAPL_KEEP;
}

static void conn_destroy(struct dapl_conn *conn)
{
	struct dapl_adapter *adapter = conn->adapter;

	dapl_log(DAPL_LOG_CM, "destroying connection %p", (void *)conn);
	if (conn->qp)
		adapter->hca->ops->qp_destroy(conn->qp);
	if (conn->id)
		conn->cm->ops->id_destroy(conn->id);
	dapl_job_cancel(&conn->job);
	dapl_timer_stop(&conn->timer);
	dapl_list_del(&conn->link);
	free(conn);
	dapl_adapter_conn_destroyed(adapter);
}

/* On the event thread. */
static enum dapl_verdict handle(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	const enum dapl_verdict verdict = conn_callback(conn, event);

	if (event->ack)
		event->ack(event); /* first: rdma_destroy_id() waits for it */
	if (verdict == DAPL_DESTROY)
		conn_destroy(conn);
	return verdict;
}

static void on_timer(struct dapl_timer *timer)
{
	const struct dapl_cm_event event = plain_event(DAPL_CONN_TIMEOUT);

	handle(container_of(timer, struct dapl_conn, timer), &event);
}

static void on_job(struct dapl_job *job)
{
	const struct dapl_cm_event event = plain_event(DAPL_CONN_QP_NEWS);

	handle(container_of(job, struct dapl_conn, job), &event);
}

struct dapl_conn *dapl_conn_new(struct dapl_cm *cm, enum dapl_conn_state state)
{
	struct dapl_adapter *adapter = cm->hca->adapter;
	struct dapl_conn *conn = calloc(1, sizeof(*conn));

	if (!conn)
		return NULL;
	conn->adapter = adapter;
	conn->cm = cm;
	conn->timer = (struct dapl_timer){ .control = adapter->control, .expired = on_timer };
	conn->job = (struct dapl_job){ .control = adapter->control, .run = on_job };
	dapl_list_add(&adapter->conns, &conn->link);
	dapl_conn_set_state(conn, state);
	return conn;
}

void dapl_conn_release(struct dapl_conn *conn)
{
	dapl_conn_set_state(conn, DAPL_CONN_RELEASED);
	dapl_timer_stop(&conn->timer);
	conn->deadline = dapl_now() + QUIET_LIMIT;
	conn->tries = 0;
	if (conn->id)
		conn->cm->ops->release(conn->id);
	dapl_job_queue(&conn->job);
}

static enum dapl_verdict refuse_unrecorded(struct dapl_cm_id *id, const struct dapl_cm_event *event)
{
	dapl_no_memory("take a connection request");
	id->cm->ops->release(id);
	if (event->ack)
		event->ack(event);
	id->cm->ops->id_destroy(id);
	return DAPL_DESTROY;
}

enum dapl_verdict dapl_report_cm_event(struct dapl_cm_id *id, const struct dapl_cm_event *event)
{
	if (event->type == DAPL_CM_REQUEST) {
		id->conn = dapl_conn_new(id->cm, DAPL_CONN_REQUESTED);
		if (!id->conn)
			return refuse_unrecorded(id, event);
		id->conn->id = id;
	}
	return handle(id->conn, event);
}

void dapl_report_qp_event(struct dapl_qp *qp, enum dapl_qp_event event)
{
	atomic_fetch_or(&qp->conn->qp_events, event);
	dapl_job_queue(&qp->conn->job);
}

bool dapl_conn_has_requests(const struct dapl_cm_id *id, uint32_t *oldest)
{
	const struct dapl_ep *ep = id->conn->ep;

	if (!ep)
		return false;
	*oldest = dapl_wq_oldest(&ep->wq[DAPL_REQUESTS]);
	return dapl_wq_outstanding(&ep->wq[DAPL_REQUESTS]);
}

bool dapl_conn_has_receives(const struct dapl_cm_id *id)
{
	const struct dapl_ep *ep = id->conn->ep;

	return ep && (ep->wq[DAPL_RECEIVES].srq || dapl_wq_outstanding(&ep->wq[DAPL_RECEIVES]));
}
