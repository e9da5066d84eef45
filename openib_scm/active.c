// SPDX-License-Identifier: BSD-2-Clause
/* The side that connects: dial, send the request, and read the peer's answer. */
#include <unistd.h>

#include "openib_scm/scm.h"

/* Connecting a datagram socket sends nothing, and only looks the route up. */
static bool finds_route(int fd, const union dapl_address *remote, int on_link)
{
	return !setsockopt(fd, SOL_SOCKET, SO_DONTROUTE, &on_link, sizeof(on_link)) &&
	       !connect(fd, &remote->any, sizeof(remote->v4));
}

/* Does the way to @remote lead through a RoCE port and then a router, which GID 0 cannot cross? */
static bool is_beyond_gid_0(const struct dapl_hca *hca, const union dapl_address *remote)
{
	union dapl_address from = { 0 };
	socklen_t size = sizeof(from);
	bool beyond;
	int fd;

	if (hca->link != DAPL_LINK_ROCE || hca->settings.gid_index)
		return false;
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return false;
	beyond = !finds_route(fd, remote, true) && finds_route(fd, remote, false) &&
		 !getsockname(fd, &from.any, &size) &&
		 dapl_address_same_host(&from, &hca->port.address);
	close(fd);
	return beyond;
}

/* What this leaves alone goes through librdmacm, which chooses a GID for each peer. */
bool scm_parse_address(const struct dapl_cm *cm, const struct sockaddr *address,
		       DAT_CONN_QUAL qualifier, union dapl_address *remote)
{
	if (address->sa_family != AF_INET)
		return false;
	dapl_address_copy(remote, address);
	dapl_address_set_port(remote, dapl_qualifier_port(qualifier));
	return !is_beyond_gid_0(cm->hca, remote);
}

DAT_RETURN scm_id_create(struct dapl_cm *cm, const union dapl_address *remote,
			 DAT_CONN_QUAL qualifier, struct dapl_cm_id **out)
{
	struct scm_id *id = scm_id_new(to_cm(cm), &to_cm(cm)->ids);
	DAT_RETURN ret;

	if (!id)
		return dapl_no_memory("connect");
	id->id.remote = *remote;
	id->id.remote_qualifier = qualifier;
	id->fd = scm_socket_open();
	if (id->fd < 0) {
		ret = dapl_exhausted(DAT_RESOURCE_TEP, "create a connection's socket");
		scm_id_destroy(&id->id);
		return ret;
	}
	*out = &id->id;
	return DAT_SUCCESS;
}

static enum dapl_cm_event_type dial(struct scm_id *id, uint16_t port)
{
	const union dapl_address *port_address = &id->id.cm->hca->port.address;
	union dapl_address to = id->id.remote;
	union dapl_address from = { 0 };
	socklen_t size = sizeof(from);

	id->port = port;
	id->state = SCM_DIALING;
	dapl_address_set_port(&to, port);
	if (connect(id->fd, &to.any, sizeof(to.v4)) && errno != EINPROGRESS)
		return errno == ECONNREFUSED ? DAPL_CM_NO_LISTENER :
					       scm_unreachable(&id->id, "connecting", errno);
	getsockname(id->fd, &from.any, &size);
	id->id.local_qualifier = dapl_address_port(&from);
	/* If the route leaves through the RDMA port, librdmacm could take it too. */
	id->id.next_manager_may_reach = dapl_address_same_host(&from, port_address);
	if (dapl_watch_start(&id->watch, id->fd, EPOLLOUT))
		return scm_unreachable(&id->id, "connecting", errno);
	return DAPL_CM_NOTHING;
}

enum dapl_cm_event_type scm_connect(struct dapl_cm_id *base, const struct dapl_conn_param *param)
{
	struct scm_id *id = to_id(base);

	if (!base->cm->hca->port_active)
		return scm_unreachable(base, "connecting", ENETDOWN);
	id->param = *param;
	return dial(id, scm_unprivileged_port(scm_port(base->remote_qualifier)));
}

/* Nobody has the stand-in for a privileged port, so root may have the port itself. */
static enum dapl_cm_event_type on_refused(struct scm_id *id)
{
	const uint16_t port = scm_port(id->id.remote_qualifier);

	if (!port || port == id->port)
		return DAPL_CM_NO_LISTENER;
	scm_close_socket(id);
	id->fd = scm_socket_open();
	return id->fd < 0 ? scm_unreachable(&id->id, "connecting", errno) : dial(id, port);
}

static enum dapl_cm_event_type send_request(struct scm_id *id)
{
	const struct scm_offer offer = scm_own_offer(&id->id, id->param.reads_in, NULL);

	/* The send also fetches the error of a connect that has failed. */
	if (scm_send_message(id, SCM_REQ, &offer, id->param.data) &&
	    !dapl_watch_start(&id->watch, id->fd, EPOLLIN)) {
		id->state = SCM_AWAITING_REP;
		id->id.next_manager_may_reach = false;
		return DAPL_CM_NOTHING;
	}
	if (errno == ECONNREFUSED)
		return on_refused(id);
	if (errno == ECONNRESET || errno == EPIPE)
		return DAPL_CM_NO_LISTENER;
	return scm_unreachable(&id->id, "connecting", errno);
}

void scm_on_dialed(struct scm_id *id)
{
	scm_report(id, send_request(id));
}

static enum dapl_cm_event_type take_reply(struct scm_id *id, const struct scm_message *reply)
{
	if (reply->op == SCM_CONSUMER_REJECT)
		return DAPL_CM_REJECTED;
	if (reply->op != SCM_REP || !scm_offer_is_valid(&reply->offer) ||
	    reply->offer.qp.datagram != id->id.datagram)
		return DAPL_CM_REFUSED;
	if (!scm_connect_qp(&id->id, &id->param, &reply->offer))
		return DAPL_CM_UNREACHABLE;
	if (id->id.datagram)
		dapl_address_set_port(&id->id.remote, 0);
	return scm_send(id, SCM_RTU_BYTES, SCM_RTU_SIZE) ? DAPL_CM_ESTABLISHED : DAPL_CM_REFUSED;
}

void scm_on_reply(struct scm_id *id)
{
	struct scm_message reply;
	const enum scm_progress progress = scm_read_message(id, &reply);
	struct dapl_cm_event event;

	if (progress == SCM_PARTIAL)
		return;
	/* A listener that closes on a client in silence was short of room, or is going away. */
	if (progress != SCM_WHOLE) {
		scm_report(id, id->size ? DAPL_CM_REFUSED : DAPL_CM_NO_LISTENER);
		return;
	}
	event = (struct dapl_cm_event){ .type = take_reply(id, &reply), .data = reply.data };
	if (event.type == DAPL_CM_ESTABLISHED)
		id->state = SCM_CONNECTED;
	else
		scm_close_socket(id);
	dapl_report_cm_event(&id->id, &event);
}
