// SPDX-License-Identifier: BSD-2-Clause
/* The librdmacm manager of an adapter: finding the port of an address, open and close. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "openib_cma/cma.h"

/* What rdma_connect() carries on InfiniBand, and a reject on iWARP after our header. */
enum {
	IB_PRIVATE_DATA = 56,
	IWARP_PRIVATE_DATA = 251 - CMA_REJECT_HEADER_SIZE
};

/* Where nobody listens, a connect asks again after 32, 64 and 128 ms. */
#define FIRST_PAUSE (32 * DAPL_MSEC)
enum {
	RETRIES = 3
};

static DAT_RETURN channel_open(struct rdma_event_channel **out)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	DAT_RETURN ret;

	if (!channel &&
	    (errno == ENODEV || errno == ENOENT || errno == ENOSYS || errno == EOPNOTSUPP)) {
		dapl_log(DAPL_LOG_UTILITY, "no RDMA device, or no rdma_ucm module");
		return DAPL_ABSENT;
	}
	if (channel)
		channel->fd = dapl_fd_above_stdio(channel->fd);
	if (channel && channel->fd >= 0 && !fcntl(channel->fd, F_SETFL, O_NONBLOCK)) {
		*out = channel;
		return DAT_SUCCESS;
	}
	ret = dapl_exhausted(DAT_RESOURCE_DEVICE, "open /dev/infiniband/rdma_cm");
	if (channel)
		rdma_destroy_event_channel(channel);
	return ret;
}

/*
 * A bound id holds a port, so it takes one from a space in which no consumer listens. Binding a
 * loopback address succeeds, and finds no device.
 */
static DAT_RETURN bind_anchor(struct rdma_event_channel *channel, union dapl_address address,
			      struct rdma_cm_id **out)
{
	DAT_RETURN ret = DAPL_ABSENT;
	struct rdma_cm_id *rdma;

	if (rdma_create_id(channel, &rdma, NULL, RDMA_PS_UDP))
		return dapl_exhausted(DAT_RESOURCE_DEVICE, "bind to an RDMA port");
	if (rdma_bind_addr(rdma, &address.any)) {
		if (errno == ENOMEM || errno == EMFILE || errno == ENFILE || errno == EACCES)
			ret = dapl_exhausted(DAT_RESOURCE_DEVICE, "bind to an RDMA port");
	} else if (rdma->verbs) {
		*out = rdma;
		return DAT_SUCCESS;
	}
	rdma_destroy_id(rdma);
	return ret;
}

DAT_RETURN cma_locate(const union dapl_address *address, struct dapl_port *port)
{
	struct rdma_event_channel *channel = NULL;
	struct rdma_cm_id *rdma = NULL;
	DAT_RETURN ret = channel_open(&channel);

	if (!channel)
		return ret;
	ret = bind_anchor(channel, *address, &rdma);
	if (rdma) {
		snprintf(port->device, sizeof(port->device), "%s",
			 ibv_get_device_name(rdma->verbs->device));
		port->number = rdma->port_num;
		port->address = *address;
		dapl_address_set_port(&port->address, 0);
		rdma_destroy_id(rdma);
	}
	rdma_destroy_event_channel(channel);
	return ret;
}

/* An id stays bound to the port that had its address. */
void cma_rebind(struct cma_cm *cm)
{
	struct rdma_cm_id *anchor = NULL;

	bind_anchor(cm->channel, cm->cm.address, &anchor);
	if (anchor) {
		rdma_destroy_id(cm->anchor);
		cm->anchor = anchor;
	}
	cma_listen_again(cm);
}

static void cm_close(struct dapl_cm *base)
{
	struct cma_cm *cm = to_cm(base);

	dapl_timer_stop(&cm->peer_check);
	dapl_watch_stop(&cm->events);
	if (cm->anchor)
		rdma_destroy_id(cm->anchor);
	if (cm->channel)
		rdma_destroy_event_channel(cm->channel);
	if (cm->removed) {
		/* A removal waits for librdmacm's context of the device, which only a rescan
		 * closes. */
		struct ibv_context **list = rdma_get_devices(NULL);

		if (list)
			rdma_free_devices(list);
	}
	free(cm);
}

static DAT_RETURN cm_open(struct dapl_hca *hca, struct dapl_cm **out)
{
	const bool iwarp = hca->link == DAPL_LINK_IWARP;
	struct cma_cm *cm;
	DAT_RETURN ret;

	if (hca->port.address.any.sa_family == AF_UNSPEC) {
		dapl_log(DAPL_LOG_UTILITY, "port %u of %s has no IP address", hca->port.number,
			 hca->port.device);
		return DAPL_ABSENT;
	}
	cm = malloc(sizeof(*cm));
	if (!cm)
		return dapl_no_memory("open an adapter");
	*cm = (struct cma_cm){
		.cm = { .ops = &cma_cm_ops,
			.hca = hca,
			.address = hca->port.address,
			.max_private_data = iwarp ? IWARP_PRIVATE_DATA : IB_PRIVATE_DATA,
			.retries = RETRIES,
			.first_pause = FIRST_PAUSE,
			.closes_both_ways = iwarp },
		.events = { .control = hca->control, .ready = cma_dispatch_events },
		.peer_check = { .control = hca->control, .expired = cma_tcp_check_peers },
	};
	dapl_list_init(&cm->ids);
	dapl_list_init(&cm->listeners);

	ret = channel_open(&cm->channel);
	if (cm->channel)
		ret = bind_anchor(cm->channel, cm->cm.address, &cm->anchor);
	if (cm->anchor && dapl_watch_start(&cm->events, cm->channel->fd, EPOLLIN))
		ret = dapl_exhausted(DAT_RESOURCE_DEVICE, "watch for connection events");
	if (ret || !cm->anchor) {
		cm_close(&cm->cm);
		return ret;
	}
	memcpy(&cm->cm.gid, &cm->anchor->route.addr.addr.ibaddr.sgid, sizeof(cm->cm.gid));
	*out = &cm->cm;
	return DAT_SUCCESS;
}

static void cm_abandon(struct dapl_cm *base)
{
	const struct cma_cm *cm = to_cm(base);

	close(cm->channel->fd);
	dapl_list_for_each(node, &cm->ids) {
		const struct cma_id *id = container_of(node, struct cma_id, link);

		if (id->tcp.probe.ready)
			close(id->tcp.probe.fd);
	}
}

const struct dapl_cm_ops cma_cm_ops = {
	.name = "CMA",
	.open = cm_open,
	.close = cm_close,
	.abandon = cm_abandon,
	.listen = cma_listen,
	.unlisten = cma_unlisten,
	.parse_address = cma_parse_address,
	.id_create = cma_id_create,
	.connect = cma_connect,
	.accept = cma_accept,
	.reject = cma_reject,
	.disconnect = cma_disconnect,
	.notify = cma_notify,
	.release = cma_release,
	.id_destroy = cma_id_destroy,
	.inspect = cma_inspect,
};
