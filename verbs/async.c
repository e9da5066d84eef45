// SPDX-License-Identifier: BSD-2-Clause
/* A device's asynchronous events: from its one descriptor to the adapter that each concerns. */
#include <string.h>

#include "verbs/verbs.h"

void verbs_device_removed(struct verbs_device *device)
{
	dapl_store(&device->removed, true);
	verbs_device_post_news(device, 0, 0);
}

static void on_qp_event(struct verbs_qp *qp, enum ibv_event_type type)
{
	if (type == IBV_EVENT_QP_LAST_WQE_REACHED) {
		atomic_store(&qp->last_wqe_reached, true);
		dapl_report_qp_event(&qp->qp, DAPL_QP_MAYBE_QUIET);
	} else if (type == IBV_EVENT_QP_FATAL && qp->qp.hca->link == DAPL_LINK_IWARP) {
		dapl_report_qp_event(&qp->qp, DAPL_QP_ERROR | DAPL_QP_MAYBE_STARVED);
	} else if (type == IBV_EVENT_QP_REQ_ERR &&
		   verbs_has_quirk(qp->qp.hca, QUIRK_FAILS_ANSWERED_READS)) {
		dapl_report_qp_event(&qp->qp, DAPL_QP_FLUSHED | DAPL_QP_READ_UNANSWERED);
	} else {
		dapl_report_qp_event(&qp->qp, type == IBV_EVENT_COMM_EST ? DAPL_QP_FIRST_DATA :
									   DAPL_QP_ERROR);
	}
}

/*
 * The object that an event names lives at least until the ack. It may be another adapter's, whose
 * control lock we do not have. A queue that a manager has made for itself has no context.
 */
static void dispatch(struct verbs_device *device, const struct ibv_async_event *event)
{
	const unsigned int port = (unsigned int)event->element.port_num;

	dapl_log(DAPL_LOG_UTILITY, "%s: %s", ibv_get_device_name(device->context->device),
		 ibv_event_type_str(event->event_type));
	switch (event->event_type) {
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		if (event->element.qp->qp_context)
			on_qp_event(event->element.qp->qp_context, event->event_type);
		break;
	case IBV_EVENT_CQ_ERR:
		if (event->element.cq->cq_context)
			atomic_fetch_or(
				&((struct verbs_cq_set *)event->element.cq->cq_context)->failure,
				VERBS_FAILED);
		verbs_device_post_news(device, 0, VERBS_NEWS_QUEUE_ERROR);
		break;
	case IBV_EVENT_SRQ_ERR:
		verbs_srq_note_error(event->element.srq);
		verbs_device_post_news(device, 0, VERBS_NEWS_QUEUE_ERROR);
		break;
	case IBV_EVENT_PORT_ERR:
		verbs_device_post_news(device, port, VERBS_NEWS_PORT_DOWN);
		break;
	case IBV_EVENT_PORT_ACTIVE:
		verbs_device_post_news(device, port, VERBS_NEWS_PORT_UP | VERBS_NEWS_PORT_IS_UP);
		break;
	case IBV_EVENT_GID_CHANGE:
	case IBV_EVENT_LID_CHANGE:
		verbs_device_post_news(device, port, VERBS_NEWS_ADDRESS);
		break;
	case IBV_EVENT_DEVICE_FATAL:
		if (!(device->quirks & QUIRK_FALSE_DEVICE_FATAL))
			verbs_device_removed(device);
		break;
	default:
		break;
	}
}

/* Each adapter on the device watches the descriptor, and the first to be served reads the event. */
bool verbs_on_async_event(struct dapl_watch *watch, uint32_t events)
{
	struct verbs_device *device = container_of(watch, struct verbs_hca, async)->device;
	struct ibv_async_event event;

	if (!ibv_get_async_event(device->context, &event)) {
		dispatch(device, &event);
		ibv_ack_async_event(&event);
		return true;
	}
	if (errno == EIO || (events & (EPOLLERR | EPOLLHUP)))
		verbs_device_removed(device);
	return false;
}

static void report_port(struct verbs_hca *hca, unsigned int news)
{
	const bool up = news & VERBS_NEWS_PORT_IS_UP;

	if (news & (up ? VERBS_NEWS_PORT_DOWN : VERBS_NEWS_PORT_UP))
		dapl_report_hca_event(&hca->hca, up ? DAPL_HCA_PORT_DOWN : DAPL_HCA_PORT_UP);
	if (news & (up ? VERBS_NEWS_PORT_UP : VERBS_NEWS_PORT_DOWN))
		dapl_report_hca_event(&hca->hca, up ? DAPL_HCA_PORT_UP : DAPL_HCA_PORT_DOWN);
}

static bool port_has_gid(struct dapl_hca *hca, int count)
{
	for (int index = 0; index < count; index++) {
		union ibv_gid gid;

		if (!ibv_query_gid(hca->verbs, (uint8_t)hca->port.number, index, &gid) &&
		    !memcmp(&gid, &hca->gid, sizeof(gid)))
			return true;
	}
	return false;
}

/* Any change to a port's table of GIDs is announced, and so is every flap of its link. */
static void check_address(struct verbs_hca *hca)
{
	struct dapl_hca *base = &hca->hca;
	struct ibv_port_attr port;
	bool lost, changed;

	if (!base->port_active || base->link == DAPL_LINK_IWARP ||
	    ibv_query_port(base->verbs, (uint8_t)base->port.number, &port) ||
	    port.state != IBV_PORT_ACTIVE)
		return;
	lost = !port_has_gid(base, port.gid_tbl_len);
	changed = (lost && !hca->gid_lost) || (base->lid && port.lid != base->lid);
	hca->gid_lost = lost;
	base->lid = port.lid;
	if (changed)
		dapl_report_hca_event(base, DAPL_HCA_ADDRESS_CHANGED);
}

void verbs_report_news(struct dapl_job *job)
{
	struct verbs_hca *hca = container_of(job, struct verbs_hca, news_job);
	const unsigned int news = atomic_exchange(&hca->news, 0);

	if (dapl_load(&hca->device->removed)) {
		/* The descriptor of a device that is gone reports an error for ever. */
		dapl_watch_stop(&hca->async);
		dapl_report_hca_event(&hca->hca, DAPL_HCA_REMOVED);
		return;
	}
	report_port(hca, news);
	if (news & VERBS_NEWS_ADDRESS)
		check_address(hca);
	if (!(news & VERBS_NEWS_QUEUE_ERROR))
		return;
	dapl_list_for_each(node, &hca->cqs) {
		struct verbs_cq_set *set = container_of(node, struct verbs_cq_set, link);

		if (verbs_failure_is_new(&set->failure))
			dapl_report_cq_error(&set->cq);
	}
	verbs_srq_report_errors(hca);
}
