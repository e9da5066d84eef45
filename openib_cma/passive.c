// SPDX-License-Identifier: BSD-2-Clause
/* The side that listens: requests, and the consumer's answer to them. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "openib_cma/cma.h"

enum {
	BACKLOG = 1024
};

static int listen_on(const struct cma_cm *cm, uint16_t port, struct rdma_cm_id **out)
{
	union dapl_address address = cm->cm.address;
	struct rdma_cm_id *rdma;
	int error;

	dapl_address_set_port(&address, port);
	if (rdma_create_id(cm->channel, &rdma, NULL, RDMA_PS_TCP))
		return errno;
	if (!rdma_bind_addr(rdma, &address.any) && !rdma_listen(rdma, BACKLOG)) {
		*out = rdma;
		return 0;
	}
	error = errno;
	rdma_destroy_id(rdma);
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

/* iWARP may share TCP's ports. Then even one that the kernel has chosen can turn out to be taken.
 */
DAT_RETURN cma_listen(struct dapl_cm *cm, DAT_CONN_QUAL qualifier, struct dapl_listener **out)
{
	struct cma_listener *listener = calloc(1, sizeof(*listener));
	const uint16_t port = dapl_qualifier_port(qualifier);
	int error;

	if (!listener)
		return dapl_no_memory("listen");
	error = listen_on(to_cm(cm), port, &listener->rdma);
	if (error) {
		free(listener);
		return not_listening(port, error);
	}
	listener->listener.cm = cm;
	listener->listener.qualifier =
		qualifier ? qualifier : ntohs(rdma_get_src_port(listener->rdma));
	dapl_list_add(&to_cm(cm)->listeners, &listener->link);
	*out = &listener->listener;
	return DAT_SUCCESS;
}

/* This cannot block: the event thread has an unacked event only while it has the control lock. */
void cma_unlisten(struct dapl_listener *base)
{
	struct cma_listener *listener = container_of(base, struct cma_listener, listener);

	if (listener->rdma)
		rdma_destroy_id(listener->rdma);
	dapl_list_del(&listener->link);
	free(listener);
}

void cma_listen_again(struct cma_cm *cm)
{
	dapl_list_for_each(node, &cm->listeners) {
		struct cma_listener *listener = container_of(node, struct cma_listener, link);

		if (listener->rdma)
			rdma_destroy_id(listener->rdma);
		listener->rdma = NULL;
		errno = listen_on(cm, dapl_qualifier_port(listener->listener.qualifier),
				  &listener->rdma);
		if (errno)
			dapl_exhausted(DAT_RESOURCE_DEVICE,
				       "listen again where the address has moved");
	}
}

struct dapl_listener *cma_find_listener(const struct cma_cm *cm, const struct rdma_cm_id *rdma)
{
	dapl_list_for_each(node, &cm->listeners) {
		struct cma_listener *listener = container_of(node, struct cma_listener, link);

		if (listener->rdma == rdma)
			return &listener->listener;
	}
	return NULL;
}

enum dapl_cm_event_type cma_on_request(struct cma_id *id, const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *asked = &event->param.conn;
	const DAT_IA_ATTR *limits = &cma_hca(id)->attr;

	id->rdma = event->id;
	id->rdma->context = id;
	id->passive = true;
	id->param.responder_resources =
		(uint8_t)MIN(asked->responder_resources, limits->max_rdma_read_per_ep_in);
	id->param.initiator_depth =
		(uint8_t)MIN(asked->initiator_depth, limits->max_rdma_read_per_ep_out);
	dapl_address_copy(&id->id.remote, rdma_get_peer_addr(id->rdma));
	id->id.remote_qualifier = dapl_address_port(&id->id.remote);
	return DAPL_CM_REQUEST;
}

enum dapl_cm_event_type cma_accept(struct dapl_cm_id *base, const struct dapl_conn_param *param)
{
	struct cma_id *id = to_id(base);

	cma_set_param(id, param);
	id->state = CMA_ACCEPTING;
	errno = cma_uses_kernel_tcp(id) ? 0 : cma_connect_qp(id);
	if (!errno && cma_is_iwarp(id))
		errno = cma_defer_sends(id);
	if (!errno && !rdma_accept(id->rdma, &id->param))
		return cma_outcome(id, DAPL_CM_NOTHING);
	dapl_log(DAPL_LOG_CM, "cannot accept %s: %m", dapl_address_format(&base->remote).text);
	return cma_outcome(id, DAPL_CM_REFUSED);
}

/* If this fails, the peer has given up already. */
void cma_reject(struct dapl_cm_id *base, struct dapl_private_data data)
{
	char message[CMA_REJECT_HEADER_SIZE + DAPL_MAX_PRIVATE_DATA] = CMA_REJECT_HEADER;

	memcpy(message + CMA_REJECT_HEADER_SIZE, data.data, data.size);
	to_id(base)->state = CMA_CLOSED;
	rdma_reject(to_id(base)->rdma, message, (uint8_t)(CMA_REJECT_HEADER_SIZE + data.size));
}
