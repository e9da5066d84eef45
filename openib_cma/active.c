// SPDX-License-Identifier: BSD-2-Clause
/* The side that connects: address, route, request, and the peer's answer. */
#include <string.h>
#include <sys/param.h>

#include "openib_cma/cma.h"

/* The InfiniBand CM's reasons for a reject. */
enum {
	IB_NO_SERVICE = 8,
	IB_STALE_CONNECTION = 10, /* the peer's host still knows our QP's number from an old one */
	IB_CONSUMER_REJECT = 28
};

enum dapl_cm_event_type cma_connect_failed(struct cma_id *id, const char *step, int error)
{
	if (error == ECONNREFUSED)
		return DAPL_CM_NO_LISTENER;
	if (error == ECONNRESET)
		return DAPL_CM_REFUSED;
	errno = error;
	if (!id->released && !id->passive)
		dapl_error(
			"cannot reach %s from %s: %s failed: %m (check the address and the link)",
			dapl_address_format(&id->id.remote).text, cma_hca(id)->port.device, step);
	return DAPL_CM_UNREACHABLE;
}

/* The source address keeps routing from choosing another device. */
static enum dapl_cm_event_type resolve_address(struct cma_id *id)
{
	union dapl_address source = id->id.cm->address;

	if (rdma_resolve_addr(id->rdma, &source.any, &id->id.remote.any,
			      (int)cma_hca(id)->settings.arp_timeout_ms))
		return cma_connect_failed(id, "address resolution", errno);
	return DAPL_CM_NOTHING;
}

static int call_resolve_route(const struct cma_id *id)
{
	const int timeout = (int)cma_hca(id)->settings.route_timeout_ms;

	return rdma_resolve_route(id->rdma, timeout) ? errno : 0;
}

static int call_connect(struct cma_id *id)
{
	return rdma_connect(id->rdma, &id->param) ? errno : 0;
}

/*
 * On iWARP a route is known at once, and rdma_connect() may make a blocking TCP connection.
 * Elsewhere it is rdma_resolve_route() that can block, while it waits for ibacm.
 */
static void worker_call(struct dapl_worker *worker)
{
	struct cma_id *id = container_of(worker, struct cma_id, worker);

	id->worker_error = cma_is_iwarp(id) ? call_connect(id) : call_resolve_route(id);
}

static const char *worker_step(const struct cma_id *id)
{
	return cma_is_iwarp(id) ? "connecting" : "route resolution";
}

static enum dapl_cm_event_type start_worker(struct cma_id *id)
{
	/* The event that answers a call can come before the worker has been joined. */
	id->worker_wanted = id->worker.running;
	if (id->worker_wanted || !dapl_worker_start(&id->worker))
		return DAPL_CM_NOTHING;
	return cma_connect_failed(id, worker_step(id), errno);
}

/*
 * librdmacm's source port is free only among its own ids, and on iWARP TCP may be using it. The
 * core's next try has a new id, and so another port.
 */
static enum dapl_cm_event_type worker_failed(struct cma_id *id)
{
	if (!cma_is_iwarp(id) ||
	    (id->worker_error != EADDRINUSE && id->worker_error != EADDRNOTAVAIL))
		return cma_connect_failed(id, worker_step(id), id->worker_error);
	dapl_warn("cannot connect from port %u of %s: TCP is using it",
		  (unsigned int)id->id.local_qualifier, cma_hca(id)->port.device);
	return DAPL_CM_NO_LISTENER;
}

static void worker_done(struct dapl_worker *worker)
{
	struct cma_id *id = container_of(worker, struct cma_id, worker);

	if (id->worker_error)
		cma_report(id, worker_failed(id));
	else
		cma_report(id,
			   id->worker_wanted && !id->released ? start_worker(id) : DAPL_CM_NOTHING);
}

static enum dapl_cm_event_type resolve_route(struct cma_id *id)
{
	int error;

	if (!cma_is_iwarp(id))
		return start_worker(id);
	error = call_resolve_route(id);
	return error ? cma_connect_failed(id, "route resolution", error) : DAPL_CM_NOTHING;
}

enum dapl_cm_event_type cma_send_request(struct cma_id *id)
{
	int error;

	id->state = CMA_CONNECTING;
	error = cma_is_iwarp(id) ? cma_defer_sends(id) : call_connect(id);
	if (!error && cma_is_iwarp(id))
		return start_worker(id);
	return error ? cma_connect_failed(id, "connecting", error) : DAPL_CM_NOTHING;
}

enum dapl_cm_event_type cma_connect(struct dapl_cm_id *base, const struct dapl_conn_param *param)
{
	struct cma_id *id = to_id(base);
	const struct dapl_hca *hca = cma_hca(id);

	id->tos = dapl_type_of_service(&hca->settings, param->qos);
	id->worker = (struct dapl_worker){ .control = hca->control,
					   .call = worker_call,
					   .done = worker_done };
	cma_set_param(id, param);
	return cma_outcome(id, resolve_address(id));
}

static bool should_retry(struct cma_id *id, const struct rdma_cm_event *event, unsigned int limit)
{
	return event->status == -ETIMEDOUT && ++id->retries < limit;
}

enum dapl_cm_event_type cma_on_address(struct cma_id *id, const struct rdma_cm_event *event)
{
	const struct dapl_hca *hca = cma_hca(id);

	if (id->released)
		return DAPL_CM_NOTHING;
	if (event->event == RDMA_CM_EVENT_ADDR_ERROR) {
		if (should_retry(id, event, hca->settings.arp_retries))
			return resolve_address(id);
		return cma_connect_failed(id, "address resolution", -event->status);
	}
	if (!id->rdma->verbs ||
	    strcmp(ibv_get_device_name(id->rdma->verbs->device), hca->port.device))
		return cma_connect_failed(id, "finding a route through this device", ENETUNREACH);
	id->retries = 0;
	id->id.local_qualifier = ntohs(rdma_get_src_port(id->rdma));
	if (id->tos && rdma_set_option(id->rdma, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &id->tos,
				       sizeof(id->tos)))
		dapl_warn("cannot set the type of service on %s: %m", hca->port.device);
	return resolve_route(id);
}

enum dapl_cm_event_type cma_on_route(struct cma_id *id, const struct rdma_cm_event *event)
{
	if (id->released)
		return DAPL_CM_NOTHING;
	if (event->event == RDMA_CM_EVENT_ROUTE_ERROR) {
		if (should_retry(id, event, cma_hca(id)->settings.route_retries))
			return resolve_route(id);
		return cma_connect_failed(id, "route resolution", -event->status);
	}
	if (cma_uses_kernel_tcp(id) && !cma_peer_is_local(id))
		return cma_tcp_probe(id);
	return cma_send_request(id);
}

/* InfiniBand only: the peer has accepted, and waits for our QP. */
enum dapl_cm_event_type cma_on_response(struct cma_id *id, const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *granted = &event->param.conn;
	int error;

	if (id->released)
		return DAPL_CM_NOTHING;
	id->param.responder_resources =
		MIN(id->param.responder_resources, granted->responder_resources);
	id->param.initiator_depth = MIN(id->param.initiator_depth, granted->initiator_depth);
	error = cma_connect_qp(id);
	if (!error && rdma_establish(id->rdma))
		error = errno == EINVAL ? ECONNRESET : errno;
	return error ? cma_connect_failed(id, "completing the connection", error) :
		       DAPL_CM_ESTABLISHED;
}

static bool begins_with(struct dapl_private_data data, const char *header)
{
	return data.size >= CMA_REJECT_HEADER_SIZE &&
	       !memcmp(data.data, header, CMA_REJECT_HEADER_SIZE);
}

/*
 * The status alone proves nothing: an id that is destroyed unanswered gives the same. But so does
 * compat-dapl's reject, which has no header, and a DAT 1.2 program has always been told of both.
 */
enum dapl_cm_event_type cma_on_rejected(struct cma_id *id, const struct rdma_cm_event *event)
{
	const struct dapl_private_data data = cma_event_data(event);
	const bool iwarp = cma_is_iwarp(id);

	if (iwarp ? event->status == -ECONNREFUSED && !data.size :
		    event->status == IB_NO_SERVICE || event->status == IB_STALE_CONNECTION)
		return DAPL_CM_NO_LISTENER;
	if ((iwarp || event->status == IB_CONSUMER_REJECT) && begins_with(data, CMA_REJECT_HEADER))
		return DAPL_CM_REJECTED;
	if (cma_hca(id)->settings.dat_1_2 && !begins_with(data, CMA_REFUSAL) &&
	    event->status == (iwarp ? -ECONNRESET : IB_CONSUMER_REJECT))
		return DAPL_CM_REJECTED;
	return DAPL_CM_REFUSED;
}

struct dapl_private_data cma_reject_data(const struct rdma_cm_event *event)
{
	const struct dapl_private_data data = cma_event_data(event);

	if (!begins_with(data, CMA_REJECT_HEADER))
		return (struct dapl_private_data){ 0 };
	return (struct dapl_private_data){ (const char *)data.data + CMA_REJECT_HEADER_SIZE,
					   data.size - CMA_REJECT_HEADER_SIZE };
}

enum dapl_cm_event_type cma_on_unreachable(struct cma_id *id, const struct rdma_cm_event *event)
{
	return cma_connect_failed(id, "waiting for its answer",
				  event->status < 0 ? -event->status : EPROTO);
}
