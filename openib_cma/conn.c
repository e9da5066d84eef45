// SPDX-License-Identifier: BSD-2-Clause
/* Connection records: the CM events that drive them, and their one way to die. */
#include <stdlib.h>

#include "openib_cma/cma.h"

/* Let the thread attend to others between bursts. */
enum {
	EVENTS_AT_ONCE = 64
};

/* On the event thread only, and never while it holds an event of this id. */
void cma_conn_destroy(struct cma_conn *conn)
{
	struct cma_hca *hca = to_hca(conn->conn.hca);

	dapl_log(DAPL_LOG_CM, "destroying the connection with %s",
		 dapl_address_format(&conn->conn.remote).text);
	dapl_job_cancel(&conn->reap);
	dapl_timer_stop(&conn->pause);
	cma_probe_stop(conn);
	cma_qp_destroy(conn);
	if (conn->id)
		rdma_destroy_id(conn->id);
	dapl_list_del(&conn->link);
	free(conn);
	cma_hca_finish_close(hca);
}

/*
 * A record goes once the core has let go of it. But on iWARP, destroying a handshake that is in
 * flight blocks until it ends: such a record stays parked until its last event.
 */
enum dapl_verdict cma_conn_verdict(const struct cma_conn *conn)
{
	const struct cma_device *device = to_hca(conn->conn.hca)->device;
	const bool parked = device->iwarp && !to_hca(conn->conn.hca)->deaf &&
			    (conn->state == CMA_CONNECTING || conn->state == CMA_ACCEPTING);

	return conn->released && !parked ? DAPL_DESTROY : DAPL_KEEP;
}

static void reap(struct dapl_job *job)
{
	struct cma_conn *conn = container_of(job, struct cma_conn, reap);

	if (cma_conn_verdict(conn) == DAPL_DESTROY)
		cma_conn_destroy(conn);
}

void cma_release(struct dapl_conn *base)
{
	to_conn(base)->released = true;
	dapl_job_queue(&to_conn(base)->reap);
}

struct cma_conn *cma_conn_new(struct cma_hca *hca)
{
	struct cma_conn *conn = calloc(1, sizeof(*conn));

	if (!conn)
		return NULL;
	conn->conn.hca = &hca->hca;
	conn->conn.post = &cma_post_ops;
	conn->reap.run = reap;
	dapl_list_add(&hca->conns, &conn->link);
	return conn;
}

DAT_RETURN cma_conn_create(struct dapl_hca *hca, const union dapl_address *remote,
			   struct dapl_conn **out)
{
	struct cma_conn *conn;
	DAT_RETURN ret;

	if (remote->any.sa_family != hca->address.any.sa_family)
		return DAPL_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
	conn = cma_conn_new(to_hca(hca));
	if (!conn)
		return dapl_no_memory("connect");
	conn->conn.remote = *remote;
	if (remote->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&remote->v6.sin6_addr))
		conn->conn.remote.v6.sin6_scope_id = hca->address.v6.sin6_scope_id;
	if (rdma_create_id(to_hca(hca)->channel, &conn->id, conn, RDMA_PS_TCP)) {
		ret = dapl_exhausted(DAT_RESOURCE_TEP, "create a connection id");
		cma_release(&conn->conn);
		return ret;
	}
	*out = &conn->conn;
	return DAT_SUCCESS;
}

struct rdma_conn_param cma_conn_param(const struct cma_conn *conn, struct dapl_private_data data)
{
	const struct dapl_settings *settings = &conn->conn.hca->settings;

	return (struct rdma_conn_param){
		.private_data = data.size ? data.data : NULL,
		.private_data_len = (uint8_t)data.size,
		.responder_resources = conn->reads_in,
		.initiator_depth = conn->reads_out,
		.flow_control = 1,
		.retry_count = (uint8_t)settings->ack_retries,
		.rnr_retry_count = (uint8_t)settings->rnr_retries,
		.srq = conn->qp->srq != NULL,
		.qp_num = conn->qp->qp_num,
	};
}

enum dapl_verdict cma_conn_end(struct cma_conn *conn, DAT_EVENT_NUMBER event)
{
	conn->state = CMA_CLOSED;
	if (conn->conn.ep)
		dapl_ep_ended(conn->conn.ep, event);
	return cma_conn_verdict(conn);
}

/*
 * On InfiniBand this leaves the QP working until the peer answers, and the peer answers when its
 * own requests are done. So both ends can disconnect at once, and lose nothing.
 */
void cma_disconnect(struct dapl_conn *base)
{
	struct cma_conn *conn = to_conn(base);

	conn->state = CMA_DISCONNECTING;
	if (rdma_disconnect(conn->id) || conn->peer_disconnected)
		cma_conn_end(conn, DAT_CONNECTION_EVENT_DISCONNECTED);
}

static enum dapl_verdict on_established(struct cma_conn *conn, const struct rdma_cm_event *event)
{
	conn->state = CMA_CONNECTED;
	cma_probe_stop(conn);
	cma_hold_start(conn);
	if (conn->conn.ep)
		dapl_ep_established(conn->conn.ep, cma_event_data(event));
	return cma_conn_verdict(conn);
}

static enum dapl_verdict on_disconnected(struct cma_conn *conn, const struct rdma_cm_event *event)
{
	(void)event;
	/* On iWARP the socket is closed by now, and nothing more can cross. */
	if (!conn->conn.ep || to_hca(conn->conn.hca)->device->iwarp)
		return cma_conn_end(conn, DAT_CONNECTION_EVENT_DISCONNECTED);
	conn->peer_disconnected = true;
	dapl_ep_peer_closing(conn->conn.ep);
	return cma_conn_verdict(conn);
}

static enum dapl_verdict on_removal(struct cma_conn *conn, const struct rdma_cm_event *event)
{
	(void)event;
	return cma_conn_end(conn, DAT_CONNECTION_EVENT_BROKEN);
}

static enum dapl_verdict (*const on_event[])(struct cma_conn *conn,
					     const struct rdma_cm_event *event) = {
	[RDMA_CM_EVENT_ADDR_RESOLVED] = cma_on_address,
	[RDMA_CM_EVENT_ADDR_ERROR] = cma_on_address,
	[RDMA_CM_EVENT_ROUTE_RESOLVED] = cma_on_route,
	[RDMA_CM_EVENT_ROUTE_ERROR] = cma_on_route,
	[RDMA_CM_EVENT_CONNECT_REQUEST] = cma_on_request,
	[RDMA_CM_EVENT_CONNECT_RESPONSE] = cma_on_response,
	[RDMA_CM_EVENT_CONNECT_ERROR] = cma_on_unreachable,
	[RDMA_CM_EVENT_UNREACHABLE] = cma_on_unreachable,
	[RDMA_CM_EVENT_REJECTED] = cma_on_rejected,
	[RDMA_CM_EVENT_ESTABLISHED] = on_established,
	[RDMA_CM_EVENT_DISCONNECTED] = on_disconnected,
	[RDMA_CM_EVENT_DEVICE_REMOVAL] = on_removal,
};

/* NULL for an event of the anchor or of a listener, and for a request that we have no memory for.
 */
static struct cma_conn *conn_of(struct cma_hca *hca, const struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return cma_conn_new(hca);
	return event->id->context;
}

static void dispatch(struct cma_hca *hca, struct rdma_cm_event *event)
{
	const enum rdma_cm_event_type type = event->event;
	struct cma_conn *conn = conn_of(hca, event);
	struct rdma_cm_id *id = event->id;
	enum dapl_verdict verdict = DAPL_KEEP;

	dapl_log(DAPL_LOG_CM, "%s, status %d", rdma_event_str(type), event->status);
	if (type == RDMA_CM_EVENT_DEVICE_REMOVAL)
		cma_device_removed(hca->device);
	if (conn && type < ARRAY_SIZE(on_event) && on_event[type])
		verdict = on_event[type](conn, event);

	rdma_ack_cm_event(event); /* first: rdma_destroy_id() waits for it */
	if (verdict == DAPL_DESTROY)
		cma_conn_destroy(conn);
	else if (!conn && type == RDMA_CM_EVENT_CONNECT_REQUEST)
		rdma_destroy_id(id);
}

static void go_deaf(struct cma_hca *hca)
{
	dapl_error("the kernel gives no RDMA events to a process that has changed its credentials");
	hca->deaf = true;
	dapl_watch_stop(&hca->events);
	cma_device_removed(hca->device);
	dapl_list_for_each(node, &hca->conns)
		dapl_job_queue(&container_of(node, struct cma_conn, link)->reap);
}

void cma_dispatch_events(struct dapl_watch *watch, uint32_t events)
{
	struct cma_hca *hca = container_of(watch, struct cma_hca, events);
	/* An HCA that is closed goes with its last parked connection. */
	int budget = hca->closed ? 1 : EVENTS_AT_ONCE;
	struct rdma_cm_event *event;

	(void)events;
	while (budget--) {
		if (!rdma_get_cm_event(hca->channel, &event)) {
			dispatch(hca, event);
			continue;
		}
		if (errno == EACCES)
			go_deaf(hca);
		return;
	}
}
