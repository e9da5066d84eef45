// SPDX-License-Identifier: BSD-2-Clause
/* Connection requests: from their arrival to the consumer's answer. */
#include <string.h>
#include <sys/param.h>

#include "dapl/api.h"
#include "dapl/conn.h"
#include "dapl/sp.h"

static bool takes_requests(const struct dapl_sp *sp)
{
	return !sp->spent && dapl_evd_takes_request(sp->evd);
}

static struct dapl_private_data request_data(const struct dapl_cr *cr)
{
	return (struct dapl_private_data){ cr->private_data, (size_t)cr->private_size };
}

static void deliver(struct dapl_cr *cr, struct dapl_sp *sp)
{
	const DAT_EVENT_DATA event = {
		.cr_arrival_event_data = {
			.sp_handle.psp_handle = sp,
			.local_ia_address_ptr = &cr->conn->cm->address.any,
			.conn_qual = sp->qualifier,
			.cr_handle = cr,
		},
	};

	cr->evd = sp->evd;
	cr->qualifier = sp->qualifier;
	sp->spent = sp->type == DAT_HANDLE_TYPE_RSP;
	if (sp->ep) {
		cr->ep = sp->ep;
		dapl_ep_set_state(cr->ep, DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);
	} else if (sp->spent) {
		sp->ep = cr->ep;
	}
	sp->obj.ia->counters[DCNT_IA_SP_CR]++;
	dapl_object_publish(&cr->obj, DAT_HANDLE_TYPE_CR, sp->obj.ia);
	dapl_evd_post(sp->evd,
		      cr->conn->id->datagram ?
			      (DAT_EVENT_NUMBER)DAT_IB_UD_CONNECTION_REQUEST_EVENT :
			      DAT_CONNECTION_REQUEST_EVENT,
		      &event);
}

static bool cr_new(struct dapl_sp *sp, struct dapl_conn *conn, struct dapl_private_data data)
{
	struct dapl_cr *cr = dapl_object_alloc(DAT_HANDLE_TYPE_CR, sizeof(*cr));

	if (!cr) {
		dapl_no_memory("take a connection request");
		return false;
	}
	if (sp->flags == DAT_PSP_PROVIDER_FLAG) {
		cr->ep = dapl_ep_make_tentative(sp->obj.ia, conn->id->datagram);
		if (!cr->ep) {
			dapl_object_free(&cr->obj, DAT_HANDLE_TYPE_CR);
			return false;
		}
	}
	cr->conn = conn;
	cr->remote = conn->id->remote;
	cr->private_size = (DAT_COUNT)MIN(data.size, sizeof(cr->private_data));
	if (cr->private_size)
		memcpy(cr->private_data, data.data, (size_t)cr->private_size);
	deliver(cr, sp);
	return true;
}

static bool take_request(struct dapl_sp *sp, struct dapl_conn *conn, struct dapl_private_data data)
{
	const bool room = takes_requests(sp);

	dapl_log(DAPL_LOG_CM, "request from %s%s", dapl_address_format(&conn->id->remote).text,
		 room ? "" : " refused: no room");
	sp->obj.ia->counters[DCNT_IA_CM_REQ_RX]++;
	sp->obj.ia->counters[DCNT_IA_CM_ERR_REQ_FULLQ] += !room;
	if (!room && !sp->spent && !sp->refusing)
		dapl_warn(
			"refusing connections to qualifier %llu: %d requests wait in its EVD (dequeue sooner, or make it longer)",
			(unsigned long long)sp->qualifier, sp->evd->length);
	sp->refusing = !room;
	return room && cr_new(sp, conn, data);
}

void dapl_on_request(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	if (!event->listener || !take_request(event->listener->sp, conn, event->data))
		dapl_conn_release(conn);
}

/* The request stays the consumer's to answer. An accept will fail. */
void dapl_on_withdrawal(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	(void)event;
	dapl_conn_set_state(conn, DAPL_CONN_WITHDRAWN);
}

/* Whatever the request still holds goes back. Its peer is refused, unless it was answered. */
void dapl_cr_destroy(struct dapl_object *obj)
{
	const struct dapl_cr *cr = container_of(obj, struct dapl_cr, obj);

	dapl_object_retire(obj);
	if (cr->conn)
		dapl_conn_release(cr->conn);
	if (cr->ep && cr->ep->state == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING)
		dapl_ep_destroy(&cr->ep->obj);
	else if (cr->ep)
		dapl_ep_set_state(cr->ep, DAT_EP_STATE_UNCONNECTED);
	dapl_object_free(obj, DAT_HANDLE_TYPE_CR);
}

void dapl_cr_unseen(DAT_CR_HANDLE handle, const struct dapl_evd *evd)
{
	struct dapl_cr *cr = dapl_object_get(handle, DAT_HANDLE_TYPE_CR, evd->obj.ia);

	if (cr && cr->evd == evd)
		dapl_cr_destroy(&cr->obj);
}

DAT_RETURN dapl_cr_query(DAT_CR_HANDLE handle, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM *param)
{
	DAPL_GUARD(guard);
	struct dapl_cr *cr = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_CR);

	if (!cr)
		return DAPL_BAD_HANDLE(CR);
	if (!param)
		return mask ? DAPL_BAD_ARG(3) : DAT_SUCCESS;
	*param = (DAT_CR_PARAM){
		.remote_ia_address_ptr = &cr->remote.any,
		.remote_port_qual = cr->conn->id->remote_qualifier,
		.private_data_size = cr->private_size,
		.private_data = cr->private_data,
		.local_ep_handle = cr->ep,
	};
	return DAT_SUCCESS;
}

static DAT_RETURN choose_ep(const struct dapl_cr *cr, DAT_EP_HANDLE handle, struct dapl_ep **ep)
{
	*ep = handle ? dapl_ep_get(handle, cr->obj.ia) : cr->ep;
	if (!*ep || !(*ep)->ud == cr->conn->id->datagram)
		return DAPL_BAD_HANDLE(EP);
	if (cr->ep)
		return *ep == cr->ep ? DAT_SUCCESS : DAPL_BAD_ARG(2);
	return dapl_ep_allows(*ep, DAPL_EP_CONNECT);
}

DAT_RETURN dapl_cr_accept(DAT_CR_HANDLE handle, DAT_EP_HANDLE ep_handle, DAT_COUNT size,
			  DAT_PVOID bytes)
{
	DAPL_GUARD(guard);
	struct dapl_cr *cr = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_CR);
	struct dapl_private_data data = { 0 };
	struct dapl_ep *ep;
	DAT_RETURN ret;

	if (!cr)
		return DAPL_BAD_HANDLE(CR);
	ret = choose_ep(cr, ep_handle, &ep);
	if (!ret)
		ret = dapl_private_data_check(cr->conn->cm, size, bytes, 3, &data);
	if (!ret)
		ret = dapl_ep_can_connect(ep);
	/* The data may be the request's own, so the request goes last. */
	if (!ret)
		ret = dapl_conn_accept(cr->conn, ep, request_data(cr), data);
	if (ret)
		return ret;
	cr->obj.ia->counters[DCNT_IA_SP_CR_ACCEPTED]++;
	ep->local_qualifier = cr->qualifier;
	cr->conn = NULL;
	cr->ep = NULL;
	dapl_cr_destroy(&cr->obj);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_cr_reject(DAT_CR_HANDLE handle, DAT_COUNT size, DAT_PVOID bytes)
{
	DAPL_GUARD(guard);
	struct dapl_cr *cr = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_CR);
	struct dapl_private_data data;
	DAT_RETURN ret;

	if (!cr)
		return dapl_object_disown(handle, DAT_HANDLE_TYPE_CR, DAPL_BAD_HANDLE(CR));
	ret = dapl_private_data_check(cr->conn->cm, size, bytes, 2, &data);
	if (ret)
		return ret;
	cr->obj.ia->counters[DCNT_IA_SP_CR_REJECTED]++;
	if (cr->conn->state == DAPL_CONN_REQUESTED)
		cr->conn->cm->ops->reject(cr->conn->id, data);
	dapl_cr_destroy(&cr->obj);
	return DAT_SUCCESS;
}

static struct dapl_sp *service_point(const struct dapl_ia *ia, DAT_CONN_QUAL qualifier)
{
	static const DAT_HANDLE_TYPE types[] = { DAT_HANDLE_TYPE_PSP, DAT_HANDLE_TYPE_RSP,
						 DAT_HANDLE_TYPE_CSP };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		dapl_list_for_each(node, &ia->objects[types[i]])
			if (container_of(node, struct dapl_sp, obj.link)->qualifier == qualifier)
				return container_of(node, struct dapl_sp, obj.link);
	return NULL;
}

DAT_RETURN dapl_cr_handoff(DAT_CR_HANDLE handle, DAT_CONN_QUAL qualifier)
{
	DAPL_GUARD(guard);
	struct dapl_cr *cr = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_CR);
	struct dapl_sp *sp;

	if (!cr)
		return DAPL_BAD_HANDLE(CR);
	sp = service_point(cr->obj.ia, qualifier);
	if (!sp || !takes_requests(sp))
		return DAPL_BAD_ARG(2);
	if (!cr_new(sp, cr->conn, request_data(cr)))
		return DAPL_NO_RESOURCE(MEMORY);
	cr->conn = NULL;
	dapl_cr_destroy(&cr->obj);
	return DAT_SUCCESS;
}
