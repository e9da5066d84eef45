// SPDX-License-Identifier: BSD-2-Clause
/* The side that listens: requests, and the consumer's answer to them. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "openib_cma/cma.h"

/* siw shares TCP's ports, and finds out only when it listens that the one it chose is taken. */
enum {
	ANY_PORT_TRIES = 64,
	BACKLOG = 1024
};

static int listen_once(struct cma_hca *hca, uint16_t port, struct rdma_cm_id **id)
{
	union dapl_address address = hca->hca.address;
	int error;

	dapl_address_set_port(&address, port);
	/* With no context, its own events are taken for no connection's. */
	if (rdma_create_id(hca->channel, id, NULL, RDMA_PS_TCP))
		return errno;
	if (!rdma_bind_addr(*id, &address.any) && !rdma_listen(*id, BACKLOG))
		return 0;
	error = errno;
	rdma_destroy_id(*id);
	return error;
}

static DAT_RETURN not_listening(uint16_t port, int error)
{
	if (error == EADDRINUSE)
		return DAT_CONN_QUAL_IN_USE;
	errno = error;
	if (error != EACCES)
		return dapl_exhausted(DAT_RESOURCE_DEVICE, "listen");
	dapl_error("cannot listen on port %u: ports below 1024 need CAP_NET_BIND_SERVICE", port);
	return DAPL_ERROR(DAT_CONN_QUAL_UNAVAILABLE, DAT_NO_SUBTYPE);
}

DAT_RETURN cma_listen(struct dapl_hca *hca, uint16_t port, struct dapl_listener **out)
{
	struct cma_listener *listener = calloc(1, sizeof(*listener));
	int tries = port ? 1 : ANY_PORT_TRIES;
	int error;

	if (!listener)
		return dapl_no_memory("listen");
	do
		error = listen_once(to_hca(hca), port, &listener->id);
	while (error == EADDRINUSE && --tries);
	if (error) {
		free(listener);
		return not_listening(port, error);
	}
	listener->listener.port = ntohs(rdma_get_src_port(listener->id));
	dapl_list_add(&to_hca(hca)->listeners, &listener->link);
	*out = &listener->listener;
	return DAT_SUCCESS;
}

/*
 * The port is free when this returns. It cannot block: the event thread holds an event only while
 * it has the control lock.
 */
void cma_unlisten(struct dapl_listener *base)
{
	struct cma_listener *listener = container_of(base, struct cma_listener, listener);

	rdma_destroy_id(listener->id);
	dapl_list_del(&listener->link);
	free(listener);
}

static struct dapl_sp *service_point(const struct cma_hca *hca, const struct rdma_cm_id *id)
{
	dapl_list_for_each(node, &hca->listeners) {
		const struct cma_listener *listener = container_of(node, struct cma_listener, link);

		if (listener->id == id)
			return listener->listener.sp;
	}
	return NULL;
}

enum dapl_verdict cma_on_request(struct cma_conn *conn, const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *asked = &event->param.conn;
	const struct cma_hca *hca = to_hca(conn->conn.hca);
	struct dapl_sp *sp = service_point(hca, event->listen_id);

	conn->id = event->id;
	conn->id->context = conn;
	conn->passive = true;
	conn->reads_in =
		(uint8_t)MIN(asked->responder_resources, hca->hca.attr.max_rdma_read_per_ep_in);
	conn->reads_out =
		(uint8_t)MIN(asked->initiator_depth, hca->hca.attr.max_rdma_read_per_ep_out);
	dapl_address_copy(&conn->conn.remote, rdma_get_peer_addr(conn->id));
	/* Destroying the id refuses the request, with no header to pass it off as the consumer's.
	 */
	return sp && dapl_sp_requested(sp, &conn->conn, cma_event_data(event)) ? DAPL_KEEP :
										 DAPL_DESTROY;
}

void cma_accept(struct dapl_conn *base, struct dapl_private_data data)
{
	struct cma_conn *conn = to_conn(base);
	struct rdma_conn_param param = cma_conn_param(conn, data);

	conn->state = CMA_ACCEPTING;
	if (cma_qp_init(conn) || cma_qp_ready(conn) || rdma_accept(conn->id, &param)) {
		dapl_log(DAPL_LOG_CM, "cannot accept %s: %m",
			 dapl_address_format(&base->remote).text);
		cma_conn_end(conn, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
	}
}

/* If this fails, the peer has given up already. */
void cma_reject(struct dapl_conn *base, struct dapl_private_data data)
{
	char message[CMA_REJECT_HEADER_SIZE + DAPL_MAX_PRIVATE_DATA] = CMA_REJECT_HEADER;

	memcpy(message + CMA_REJECT_HEADER_SIZE, data.data, data.size);
	rdma_reject(to_conn(base)->id, message, (uint8_t)(CMA_REJECT_HEADER_SIZE + data.size));
}
