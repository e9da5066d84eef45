// SPDX-License-Identifier: BSD-2-Clause
/*
 * The order of events between connections: a peer's disconnect is held until the accepts that were
 * made before it came are confirmed.
 *
 * A client that makes several connections and then ends one expects its server to see that order,
 * and dtestcm fails otherwise. No manager keeps it: each connection has a socket of its own, a
 * work item in the kernel, or datagrams that the network may reorder.
 */
#include "dapl/conn.h"

/* An accept whose client has stopped holds disconnects up for this long, once. */
#define HOLD_LIMIT (250 * DAPL_MSEC)

static struct dapl_conn *conn_of(struct dapl_list *node)
{
	return container_of(node, struct dapl_conn, order_link);
}

void dapl_order_add(struct dapl_conn *conn)
{
	dapl_list_add(&conn->adapter->conn_order, &conn->order_link);
}

void dapl_order_remove(struct dapl_conn *conn)
{
	const struct dapl_list *order = &conn->adapter->conn_order;

	if (!dapl_list_linked(&conn->order_link))
		return;
	dapl_list_del(&conn->order_link);
	if (!dapl_list_empty(order) && conn_of(order->next)->state == DAPL_CONN_HELD)
		dapl_job_queue(&conn_of(order->next)->job);
}

static void deliver(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	if (event->type == DAPL_CM_DISCONNECT_REQUEST)
		dapl_on_peer_closing(conn, event);
	else
		dapl_on_closed(conn, event);
}

void dapl_on_peer_disconnect(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	if (dapl_list_empty(&conn->adapter->conn_order)) {
		deliver(conn, event);
		return;
	}
	conn->held_event = event->type;
	if (conn->state == DAPL_CONN_HELD)
		return;
	dapl_conn_set_state(conn, DAPL_CONN_HELD);
	dapl_order_add(conn);
	dapl_timer_start(&conn->timer, dapl_now() + HOLD_LIMIT);
}

/* Go on as if the peer's word had just come. The job brings back any news of the QP. */
static void resume(struct dapl_conn *conn)
{
	const struct dapl_cm_event event = { .type = conn->held_event };

	dapl_timer_stop(&conn->timer);
	dapl_conn_set_state(conn, DAPL_CONN_CONNECTED);
	dapl_job_queue(&conn->job);
	deliver(conn, &event);
}

void dapl_on_held_news(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	(void)event;
	if (conn->adapter->conn_order.next == &conn->order_link)
		resume(conn);
}

void dapl_on_held_graceful(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	resume(conn);
	dapl_conn_dispatch(conn, event->type);
}

void dapl_on_hold_timeout(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	(void)event;
	dapl_list_for_each(node, &conn->adapter->conn_order) {
		if (node == &conn->order_link)
			break;
		if (conn_of(node)->state == DAPL_CONN_ACCEPTING)
			dapl_order_remove(conn_of(node));
	}
	resume(conn);
}
