// SPDX-License-Identifier: BSD-2-Clause
/* What befalls an IA's device and port, and the asynchronous events that tell the consumer. */
#include "dapl/conn.h"
#include "dapl/srq.h"

void dapl_ia_raise(struct dapl_ia *ia, DAT_EVENT_NUMBER number, DAT_HANDLE object, int reason)
{
	const DAT_EVENT_DATA data = { .asynch_error_event_data = { object, reason } };

	ia->counters[DCNT_IA_ASYNC_ERROR]++;
	dapl_evd_ref_post(ia->async_evd, number, &data);
}

static void break_connections(const struct dapl_ia *ia)
{
	dapl_list_for_each(node, &ia->adapter->conns)
		dapl_conn_dispatch(container_of(node, struct dapl_conn, link), DAPL_CM_BROKEN);
}

void dapl_ia_outage_expired(struct dapl_timer *timer)
{
	const struct dapl_ia *ia = container_of(timer, struct dapl_ia, outage);
	const struct dapl_hca *hca = ia->hca;

	if (!dapl_list_empty(&ia->adapter->conns))
		dapl_error(
			"the link of %s has been out for %u s, so its connections end (DAPL_OUTAGE_LIMIT sets the time)",
			hca->port.device, hca->settings.outage_limit);
	break_connections(ia);
}

/* Connections outlive an outage that is shorter than the limit, if their device lets them. */
static void port_changed(struct dapl_ia *ia, bool active)
{
	struct dapl_hca *hca = ia->hca;

	if (active == hca->port_active)
		return;
	hca->port_active = active;
	if (active) {
		dapl_timer_stop(&ia->outage);
		dapl_ia_raise(ia, DAT_HA_UP_TO_MULTI_PATH, dapl_ia_handle(ia), DAT_IA_OTHER_ERROR);
		return;
	}
	dapl_warn("port %u of %s is down: check its link", hca->port.number, hca->port.device);
	dapl_timer_start(&ia->outage, dapl_now() + hca->settings.outage_limit * DAPL_SEC);
	dapl_ia_raise(ia, DAT_ASYNC_ERROR_IA_CATASTROPHIC, dapl_ia_handle(ia), DAT_IA_OTHER_ERROR);
}

static void device_removed(struct dapl_ia *ia)
{
	ia->failed = true;
	ia->hca->port_active = false;
	dapl_error("%s has failed or was removed: close %s", ia->hca->port.device,
		   ia->provider->info.ia_name);
	break_connections(ia);
	dapl_ia_raise(ia, DAT_ASYNC_ERROR_IA_CATASTROPHIC, dapl_ia_handle(ia),
		      DAT_IA_CATASTROPHIC_ERROR);
}

void dapl_report_hca_event(struct dapl_hca *hca, enum dapl_hca_event event)
{
	struct dapl_ia *ia = hca->adapter->ia;

	dapl_assert_held(&hca->control->lock);
	if (!ia || ia->failed)
		return;
	switch (event) {
	case DAPL_HCA_PORT_DOWN:
	case DAPL_HCA_PORT_UP:
		port_changed(ia, event == DAPL_HCA_PORT_UP);
		break;
	case DAPL_HCA_ADDRESS_CHANGED:
		if (dapl_ia_cm(ia)->ops->address_changed)
			dapl_ia_cm(ia)->ops->address_changed(dapl_ia_cm(ia));
		dapl_warn(
			"the address of port %u of %s has changed or moved: connect again if transfers fail",
			hca->port.number, hca->port.device);
		dapl_ia_raise(ia, DAT_HA_DOWN_TO_1, dapl_ia_handle(ia), DAT_IA_OTHER_ERROR);
		break;
	case DAPL_HCA_REMOVED:
		device_removed(ia);
		break;
	}
}

static void queue_failed(struct dapl_object *obj, const char *kind, DAT_EVENT_NUMBER number,
			 int reason)
{
	dapl_error("the queue of an %s has failed on %s: read the kernel's log", kind,
		   obj->ia->hca->port.device);
	dapl_ia_raise(obj->ia, number, obj, reason);
}

void dapl_report_cq_error(struct dapl_cq *cq)
{
	if (cq->evd)
		queue_failed(&cq->evd->obj, "EVD", DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR,
			     DAT_EVD_OTHER_ERROR);
}

/* dapl 2.1 uses this number for every event of an SRQ. */
void dapl_report_srq_error(struct dapl_backend_srq *srq)
{
	if (!srq->owner)
		return;
	srq->owner->failed = true;
	queue_failed(&srq->owner->obj, "SRQ", DAT_ASYNC_ERROR_EP_BROKEN, DAT_SRQ_OTHER_ERROR);
}
