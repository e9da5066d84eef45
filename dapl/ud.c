// SPDX-License-Identifier: BSD-2-Clause
/* Datagram endpoints: their QP, and the exchanges by which connect and accept resolve a peer. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "dapl/ud.h"

/* The private data of an exchange's event, kept until dat_ib_ud_cm_free() or the EP's free. */
struct exchange {
	DAT_COUNT size;
	uint8_t data[];
};

static int compare_addresses(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

DAT_RETURN dapl_ud_create(struct dapl_ep *ep)
{
	ep->ud = calloc(1, sizeof(*ep->ud));
	if (!ep->ud)
		return dapl_no_memory("create an EP");
	dapl_list_init(&ep->ud->resolving);
	dapl_list_init(&ep->ud->unused);
	return DAT_SUCCESS;
}

void dapl_ud_leave(struct dapl_conn *conn)
{
	dapl_list_del(&conn->ud_link);
	conn->ep = NULL;
	dapl_conn_release(conn);
	if (conn->id)
		conn->id->qp = NULL;
}

static struct dapl_conn *first_resolving(const struct dapl_ud *ud)
{
	return dapl_list_empty(&ud->resolving) ?
		       NULL :
		       container_of(ud->resolving.next, struct dapl_conn, ud_link);
}

void dapl_ud_destroy(struct dapl_ep *ep)
{
	struct dapl_conn *conn;

	while ((conn = first_resolving(ep->ud)))
		dapl_ud_leave(conn);
	dapl_ud_ah_destroy_all(ep);
	free(ep->ud->table);
	tdestroy(ep->ud->exchanges, free);
	free(ep->ud);
}

/* The QP has a record of its own, with no id, so that it ends as any other does. */
static DAT_RETURN create_qp(struct dapl_ep *ep, struct dapl_cm *cm)
{
	struct dapl_conn *owner = dapl_conn_new(cm, DAPL_CONN_DATAGRAM);
	DAT_RETURN ret;

	if (!owner)
		return dapl_no_memory("connect");
	ret = dapl_conn_attach(owner, ep);
	if (ret)
		dapl_conn_release(owner);
	else
		dapl_wq_defer(&ep->wq[DAPL_RECEIVES], false);
	return ret;
}

DAT_RETURN dapl_ud_join(struct dapl_conn *conn, struct dapl_ep *ep)
{
	const DAT_RETURN ret = ep->qp ? DAT_SUCCESS : create_qp(ep, conn->cm);

	if (ret)
		return ret;
	if (conn->id) {
		conn->id->datagram = true;
		conn->id->qp = ep->qp;
	}
	conn->ep = ep;
	dapl_list_del(&conn->ud_link);
	dapl_list_add(&ep->ud->resolving, &conn->ud_link);
	return DAT_SUCCESS;
}

static struct exchange *exchange_new(struct dapl_ud *ud, struct dapl_private_data data)
{
	struct exchange *exchange = malloc(sizeof(*exchange) + data.size);

	if (exchange)
		exchange->size = (DAT_COUNT)data.size;
	if (!exchange || !tsearch(exchange, &ud->exchanges, compare_addresses)) {
		free(exchange);
		dapl_no_memory("keep the private data of an exchange");
		return NULL;
	}
	if (data.size)
		memcpy(exchange->data, data.data, data.size);
	return exchange;
}

DAT_RETURN dapl_ud_exchange_free(struct dapl_ep *ep, DAT_CONTEXT context)
{
	if (!tdelete(context.as_ptr, &ep->ud->exchanges, compare_addresses))
		return DAPL_BAD_ARG(2);
	free(context.as_ptr);
	return DAT_SUCCESS;
}

/* The event takes over @extension, if there is one. */
static void announce(struct dapl_ep *ep, DAT_IB_EVENT_NUMBER number, struct exchange *exchange,
		     DAT_IB_EXTENSION_EVENT_DATA *extension)
{
	union dapl_event_data data = { .resolved = { .connection.ep_handle = ep,
						     .extension = extension } };

	if (exchange && exchange->size) {
		data.resolved.connection.private_data_size = exchange->size;
		data.resolved.connection.private_data = exchange->data;
	}
	if (!dapl_evd_ref_post(ep->connect_evd, (DAT_EVENT_NUMBER)number, &data.any))
		free(extension);
}

void dapl_ud_failed(struct dapl_conn *conn, DAT_EVENT_NUMBER number, struct dapl_private_data data)
{
	const bool rejected = number == DAT_CONNECTION_EVENT_PEER_REJECTED ||
			      number == DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
	struct dapl_ep *ep = conn->ep;

	announce(ep,
		 rejected ? DAT_IB_UD_CONNECTION_REJECT_EVENT : DAT_IB_UD_CONNECTION_ERROR_EVENT,
		 data.size ? exchange_new(ep->ud, data) : NULL, NULL);
	dapl_ud_leave(conn);
}

/* Unlike on a connection, the side that accepted gets the request's data: it names the peer. */
void dapl_ud_resolved(struct dapl_conn *conn, struct dapl_private_data data)
{
	DAT_IB_EXTENSION_EVENT_DATA *extension = calloc(1, sizeof(*extension));
	const bool passive = conn->state == DAPL_CONN_ACCEPTING;
	struct dapl_ep *ep = conn->ep;
	struct exchange *exchange;

	if (!extension) {
		dapl_no_memory("make an address handle");
		goto fail;
	}
	exchange = exchange_new(ep->ud, passive ? conn->param.data : data);
	if (!exchange)
		goto fail;
	extension->context.as_ptr = exchange;
	if (dapl_ud_ah_get(ep, &conn->id->path, &extension->remote_ah))
		goto free_exchange;
	extension->type = passive ? DAT_IB_UD_PASSIVE_REMOTE_AH : DAT_IB_UD_REMOTE_AH;
	extension->remote_ah.ia_addr = conn->id->remote.v6;
	announce(ep, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED, exchange, extension);
	dapl_ud_leave(conn);
	return;

free_exchange:
	dapl_ud_exchange_free(ep, extension->context);
fail:
	free(extension);
	dapl_ud_failed(conn, DAT_CONNECTION_EVENT_BROKEN, (struct dapl_private_data){ 0 });
}

/* The EP is of no use until it is reset. Its next QP has another number, which peers must resolve.
 */
void dapl_on_ud_broken(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	struct dapl_ep *ep = conn->ep;
	const bool is_reserved = ep->state == DAT_EP_STATE_RESERVED ||
				 ep->state == DAT_EP_STATE_PASSIVE_CONNECTION_PENDING;
	struct dapl_conn *exchange;

	(void)event;
	while ((exchange = first_resolving(ep->ud)))
		dapl_ud_failed(exchange, DAT_CONNECTION_EVENT_BROKEN,
			       (struct dapl_private_data){ 0 });
	dapl_conn_flush(conn, true);
	/* An RSP or a request that has the EP keeps it. */
	dapl_ep_set_state(ep, is_reserved ? ep->state : DAT_EP_STATE_DISCONNECTED);
	dapl_ia_raise(ep->obj.ia, DAT_ASYNC_ERROR_EP_BROKEN, ep, DAT_EP_OTHER_ERROR);
}

void dapl_on_ud_news(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	if (!dapl_conn_has_failed(conn))
		return;
	dapl_error(
		"a datagram endpoint on %s has failed: its completions say why (reset it, and resolve its peers again)",
		conn->adapter->hca->port.device);
	dapl_on_ud_broken(conn, event);
}
