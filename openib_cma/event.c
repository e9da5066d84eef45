// SPDX-License-Identifier: BSD-2-Clause
/* librdmacm's events: from the adapter's channel to the core's connection events. */
#include <string.h>

#include "openib_cma/cma.h"

/* Let the thread attend to others between bursts. */
enum {
	EVENTS_AT_ONCE = 16
};

/* An event of the core's, and the one of librdmacm's that holds its private data. */
struct cma_event {
	struct dapl_cm_event event;
	struct rdma_cm_event *rdma;
};

static enum dapl_cm_event_type on_established(struct cma_id *id, const struct rdma_cm_event *event)
{
	(void)event;
	id->first_send.established = dapl_now();
	if (cma_uses_kernel_tcp(id)) {
		cma_tcp_stop_probe(id);
		cma_tcp_start_checks(to_cm(id->id.cm));
	}
	return DAPL_CM_ESTABLISHED;
}

/* On iWARP the socket is closed by now, and nothing more can cross. */
static enum dapl_cm_event_type on_disconnected(struct cma_id *id, const struct rdma_cm_event *event)
{
	(void)event;
	if (cma_uses_kernel_tcp(id) && id->state == CMA_CONNECTED && !id->released &&
	    cma_tcp_closed_first(id))
		dapl_report_qp_event(id->id.qp, DAPL_QP_CLOSED_FIRST | DAPL_QP_MAYBE_STARVED);
	return cma_is_iwarp(id) ? DAPL_CM_DISCONNECTED : DAPL_CM_DISCONNECT_REQUEST;
}

static enum dapl_cm_event_type on_removal(struct cma_id *id, const struct rdma_cm_event *event)
{
	(void)id, (void)event;
	return DAPL_CM_BROKEN;
}

static cma_handler *const handlers[] = {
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

static void ack(const struct dapl_cm_event *event)
{
	rdma_ack_cm_event(container_of(event, struct cma_event, event)->rdma);
}

static void report(struct cma_id *id, struct rdma_cm_event *rdma)
{
	struct cma_event event = { .event = { .data = cma_event_data(rdma), .ack = ack },
				   .rdma = rdma };

	event.event.type = cma_outcome(id, handlers[rdma->event](id, rdma));
	if (event.event.type == DAPL_CM_REQUEST)
		event.event.listener = cma_find_listener(to_cm(id->id.cm), rdma->listen_id);
	if (event.event.type == DAPL_CM_REJECTED)
		event.event.data = cma_reject_data(rdma);
	dapl_report_cm_event(&id->id, &event.event);
}

static void device_removed(struct cma_cm *cm)
{
	struct dapl_hca *hca = cm->cm.hca;

	cm->removed = true;
	hca->ops->removed(hca);
	dapl_report_hca_event(hca, DAPL_HCA_REMOVED);
}

/* The anchor and the listeners have no context, and so their events are no connection's. */
static void dispatch(struct cma_cm *cm, struct rdma_cm_event *event)
{
	const enum rdma_cm_event_type type = event->event;
	const bool request = type == RDMA_CM_EVENT_CONNECT_REQUEST;
	struct cma_id *id = request ? cma_id_new(cm) : event->id->context;
	struct rdma_cm_id *rdma = event->id;

	dapl_log(DAPL_LOG_CM, "%s, status %d%s%s", rdma_event_str(type), event->status,
		 event->status < 0 ? ": " : "", event->status < 0 ? strerror(-event->status) : "");
	if (type == RDMA_CM_EVENT_DEVICE_REMOVAL)
		device_removed(cm);
	if (id && type < ARRAY_SIZE(handlers) && handlers[type]) {
		report(id, event);
		return;
	}
	rdma_ack_cm_event(event);
	if (request) {
		dapl_no_memory("take a connection request");
		rdma_destroy_id(rdma);
	} else if (type == RDMA_CM_EVENT_ADDR_CHANGE && rdma == cm->anchor) {
		cma_rebind(cm);
		dapl_report_hca_event(cm->cm.hca, DAPL_HCA_ADDRESS_CHANGED);
	}
}

static void channel_failed(struct cma_cm *cm)
{
	dapl_error("the kernel gives no RDMA events to a process that has changed its credentials");
	cm->channel_failed = true;
	dapl_watch_stop(&cm->events);
	device_removed(cm);
	dapl_list_for_each(node, &cm->ids)
		cma_report(container_of(node, struct cma_id, link), DAPL_CM_BROKEN);
}

bool cma_dispatch_events(struct dapl_watch *watch, uint32_t events)
{
	struct cma_cm *cm = container_of(watch, struct cma_cm, events);
	struct rdma_cm_event *event;

	(void)events;
	for (int budget = EVENTS_AT_ONCE; budget; budget--) {
		if (rdma_get_cm_event(cm->channel, &event)) {
			if (errno == EACCES)
				channel_failed(cm);
			return false;
		}
		dispatch(cm, event);
	}
	return true;
}
