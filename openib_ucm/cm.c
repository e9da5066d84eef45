// SPDX-License-Identifier: BSD-2-Clause
/* The datagram manager of an adapter: open, close, its address and its listeners. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "openib_ucm/ucm.h"

/* Where a listener for any qualifier looks: the ports that Linux gives to sockets. */
enum {
	FIRST_ANY_PORT = 32768,
	ANY_PORTS = 28232
};

struct dapl_listener *ucm_find_listener(struct ucm_cm *cm, uint16_t port)
{
	dapl_list_for_each(node, &cm->listeners[port % UCM_LISTENER_BUCKETS]) {
		struct ucm_listener *listener = container_of(node, struct ucm_listener, link);

		if ((uint16_t)listener->listener.qualifier == port)
			return &listener->listener;
	}
	return NULL;
}

/* If the choice for any qualifier is taken, the core asks again. */
static DAT_RETURN cm_listen(struct dapl_cm *base, DAT_CONN_QUAL qualifier,
			    struct dapl_listener **out)
{
	struct ucm_cm *cm = to_cm(base);
	struct ucm_listener *listener;

	if (!qualifier)
		qualifier = FIRST_ANY_PORT + cm->next_id++ % ANY_PORTS;
	if (ucm_find_listener(cm, (uint16_t)qualifier))
		return DAT_CONN_QUAL_IN_USE;
	listener = calloc(1, sizeof(*listener));
	if (!listener)
		return dapl_no_memory("listen");
	listener->listener = (struct dapl_listener){ .cm = base, .qualifier = qualifier };
	dapl_list_add(&cm->listeners[qualifier % UCM_LISTENER_BUCKETS], &listener->link);
	*out = &listener->listener;
	return DAT_SUCCESS;
}

static void cm_unlisten(struct dapl_listener *base)
{
	struct ucm_listener *listener = container_of(base, struct ucm_listener, listener);

	dapl_list_del(&listener->link);
	free(listener);
}

/* Programs carry an address as a struct sockaddr, which ends in the middle of the GID. */
static bool parse_address(const struct dapl_cm *cm, const struct sockaddr *address,
			  DAT_CONN_QUAL qualifier, union dapl_address *remote)
{
	union dapl_address start = { 0 };

	(void)cm;
	(void)qualifier;
	if (address->sa_family != AF_INET6)
		return false;
	memcpy(&start, address, sizeof(*address));
	if (!dapl_address_is_qp(&start))
		return false;
	*remote = ucm_address(start.v6.sin6_addr, dapl_address_lid(&start),
			      dapl_address_qp_number(&start));
	return true;
}

static void update_address(struct dapl_cm *base)
{
	base->address = ucm_address(base->gid, base->hca->lid, to_cm(base)->qp_number);
}

/* A peer that has yet to answer a DREQ gets it once more, since it cannot be resent after this. */
static void cm_close(struct dapl_cm *base)
{
	struct ucm_cm *cm = to_cm(base);

	dapl_list_for_each(node, &cm->time_waits) {
		struct ucm_id *id = container_of(node, struct ucm_id, time_wait_link);

		if (id->state == UCM_CLOSING)
			ucm_send(id, SCM_DREQ);
	}
	if (cm->queue)
		ucm_queue_close(cm->queue);
	dapl_list_for_each(node, &cm->time_waits)
		ucm_id_free(container_of(node, struct ucm_id, time_wait_link));
	dapl_timer_stop(&cm->time_wait_timer);
	free(cm->table);
	free(cm);
}

static DAT_RETURN cm_open(struct dapl_hca *hca, struct dapl_cm **out)
{
	struct ucm_cm *cm;
	DAT_RETURN ret;

	if (!hca->port_active || !dapl_is_lid(hca->lid)) {
		dapl_log(DAPL_LOG_UTILITY, "port %u of %s is not active", hca->port.number,
			 hca->port.device);
		return DAPL_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);
	}
	cm = calloc(1, sizeof(*cm));
	if (!cm)
		return dapl_no_memory("open an adapter");
	cm->cm.ops = &ucm_cm_ops;
	/* An earlier process may have had the same QP, and its peers may remember its ids. */
	cm->next_id = (uint32_t)(dapl_now() / DAPL_USEC) + (uint32_t)getpid() * 7919;
	for (size_t i = 0; i < ARRAY_SIZE(cm->listeners); i++)
		dapl_list_init(&cm->listeners[i]);
	dapl_list_init(&cm->unsent);
	dapl_list_init(&cm->time_waits);
	cm->time_wait_timer =
		(struct dapl_timer){ .control = hca->control, .expired = ucm_end_time_waits };
	ret = scm_cm_init(&cm->cm, hca);
	if (!ret)
		ret = ucm_queue_open(cm);
	if (ret) {
		cm_close(&cm->cm);
		return ret;
	}
	update_address(&cm->cm);
	*out = &cm->cm;
	return DAT_SUCCESS;
}

static void cm_abandon(struct dapl_cm *base)
{
	ucm_queue_abandon(to_cm(base)->queue);
}

const struct dapl_cm_ops ucm_cm_ops = {
	.name = "UCM",
	.open = cm_open,
	.close = cm_close,
	.abandon = cm_abandon,
	.address_changed = update_address,
	.listen = cm_listen,
	.unlisten = cm_unlisten,
	.parse_address = parse_address,
	.id_create = ucm_id_create,
	.connect = ucm_connect,
	.accept = ucm_accept,
	.reject = ucm_reject,
	.disconnect = ucm_disconnect,
	.notify = ucm_notify,
	.release = ucm_release,
	.id_destroy = ucm_id_destroy,
};
