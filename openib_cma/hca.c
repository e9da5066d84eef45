// SPDX-License-Identifier: BSD-2-Clause
/* The RDMA transport's adapters: open, describe and close. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "openib_cma/cma.h"

/* What rdma_connect() carries on InfiniBand, and a reject on iWARP after our header. */
enum {
	IB_PRIVATE_DATA = 56,
	IWARP_PRIVATE_DATA = 251 - CMA_REJECT_HEADER_SIZE
};

#define PATROL_PERIOD (200 * DAPL_MSEC)
#define PATROLS_A_SECOND (DAPL_SEC / PATROL_PERIOD)

/*
 * A failed transfer shows nowhere but in its CQ, and must break the connection even if the consumer
 * only watches for connection events. So while there are connections, the thread looks in.
 */
static void patrol(struct dapl_timer *timer)
{
	struct cma_hca *hca = container_of(timer, struct cma_hca, patrol);

	dapl_list_for_each(node, &hca->cqs) {
		const struct cma_cq *cq = container_of(node, struct cma_cq, link);

		if (cq->cq.evd && cq->users > 1)
			dapl_evd_collect(cq->cq.evd);
	}
	if (hca->device->siw && ++hca->patrols % PATROLS_A_SECOND == 0)
		cma_break_silent(hca);
	cma_hca_patrol(hca);
}

void cma_hca_patrol(struct cma_hca *hca)
{
	if (!dapl_timer_running(&hca->patrol) && !dapl_list_empty(&hca->conns))
		dapl_timer_start(&hca->patrol, dapl_now() + PATROL_PERIOD);
}

static void describe_limits(DAT_IA_ATTR *attr, const struct ibv_device_attr *device,
			    const struct ibv_port_attr *port)
{
	char *minor;

	snprintf(attr->vendor_name, sizeof(attr->vendor_name), "vendor %#x part %u",
		 device->vendor_id, device->vendor_part_id);
	attr->hardware_version_major = device->hw_ver;
	attr->firmware_version_major = (DAT_UINT32)strtoul(device->fw_ver, &minor, 10);
	attr->firmware_version_minor = *minor ? (DAT_UINT32)strtoul(minor + 1, NULL, 10) : 0;
	attr->max_eps = device->max_qp;
	/* A queue's completions all go to one CQ. */
	attr->max_dto_per_ep = MIN(device->max_qp_wr, device->max_cqe);
	attr->max_rdma_read_per_ep_in = MIN(device->max_qp_rd_atom, UINT8_MAX - 1);
	attr->max_rdma_read_per_ep_out = MIN(device->max_qp_init_rd_atom, UINT8_MAX - 1);
	attr->max_rdma_read_in = device->max_res_rd_atom;
	attr->max_rdma_read_out = device->max_res_rd_atom;
	attr->max_rdma_read_per_ep_in_guaranteed = DAT_TRUE;
	attr->max_rdma_read_per_ep_out_guaranteed = DAT_TRUE;
	attr->max_evds = device->max_cq;
	attr->max_iov_segments_per_dto = device->max_sge;
	attr->max_iov_segments_per_rdma_read = device->max_sge_rd ? device->max_sge_rd : 1;
	attr->max_lmrs = device->max_mr;
	attr->max_lmr_block_size = (DAT_SEG_LENGTH)MIN(device->max_mr_size, UINT32_MAX);
	attr->max_pzs = device->max_pd;
	attr->max_srqs = device->max_srq;
	attr->max_recv_per_srq = device->max_srq ? MIN(device->max_srq_wr, device->max_cqe) : 0;
	/* Programs keep this in an int. */
	attr->max_message_size = MIN(port->max_msg_sz, (uint32_t)INT32_MAX);
}

static DAT_RETURN describe(struct cma_hca *hca)
{
	const struct cma_device *device = hca->device;
	struct dapl_hca *base = &hca->hca;
	struct ibv_port_attr port;

	errno = ibv_query_port(device->verbs, hca->anchor->port_num, &port);
	if (errno)
		return dapl_exhausted(DAT_RESOURCE_DEVICE, "query an RDMA port");
	describe_limits(&base->attr, &device->attr, &port);
	dapl_address_copy(&base->address, rdma_get_local_addr(hca->anchor));
	dapl_address_set_port(&base->address, 0);

	if (device->iwarp)
		base->kind = "iWARP";
	else
		base->kind = port.link_layer == IBV_LINK_LAYER_ETHERNET ? "RoCE" : "InfiniBand";
	base->connection_manager = "CMA";
	snprintf(base->device, sizeof(base->device), "%s",
		 ibv_get_device_name(device->verbs->device));
	base->port = hca->anchor->port_num;
	base->port_active = port.state == IBV_PORT_ACTIVE;
	base->mtu = 128U << port.active_mtu;
	base->guid = device->attr.node_guid;
	memcpy(&base->gid, &hca->anchor->route.addr.addr.ibaddr.sgid, sizeof(base->gid));
	base->max_private_data = device->iwarp ? IWARP_PRIVATE_DATA : IB_PRIVATE_DATA;
	base->reads_need_remote_write = device->iwarp;
	base->closes_unannounced = device->iwarp;
	base->immediate_data = !device->iwarp;
	base->atomics = !device->iwarp && device->attr.atomic_cap != IBV_ATOMIC_NONE;
	if (device->attr.max_mw && device->verbs->ops.alloc_mw) {
		base->pz_windows = (device->attr.device_cap_flags & IBV_DEVICE_MEM_WINDOW) &&
				   device->verbs->ops.bind_mw;
		base->ep_windows = device->attr.device_cap_flags &
				   (IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B);
	}
	/* A rebind holds two windows for a moment. */
	base->attr.max_rmrs = base->pz_windows || base->ep_windows ? device->attr.max_mw - 1 : 0;
	return DAT_SUCCESS;
}

static DAT_RETURN no_channel(void)
{
	if (errno == ENODEV || errno == ENOENT || errno == ENOSYS || errno == EOPNOTSUPP) {
		dapl_log(DAPL_LOG_UTILITY, "no RDMA device, or no rdma_ucm module");
		return DAPL_ABSENT;
	}
	return dapl_exhausted(DAT_RESOURCE_DEVICE, "open /dev/infiniband/rdma_cm");
}

static void hca_free(struct cma_hca *hca)
{
	dapl_timer_stop(&hca->patrol);
	dapl_watch_stop(&hca->events);
	if (hca->anchor)
		rdma_destroy_id(hca->anchor);
	if (hca->channel)
		rdma_destroy_event_channel(hca->channel);
	if (hca->device)
		cma_device_leave(hca);
	free(hca);
}

static DAT_RETURN hca_set_up(struct cma_hca *hca, const char *name, unsigned int port)
{
	DAT_RETURN ret;

	hca->channel = rdma_create_event_channel();
	if (!hca->channel)
		return no_channel();
	ret = cma_bind_adapter(hca->channel, name, port, &hca->anchor);
	if (!ret)
		ret = cma_device_join(hca);
	if (!ret)
		ret = describe(hca);
	if (ret)
		return ret;
	if (cma_nonblocking(hca->channel->fd) ||
	    dapl_watch_start(&hca->events, hca->channel->fd, EPOLLIN))
		return dapl_exhausted(DAT_RESOURCE_DEVICE, "watch for connection events");
	return DAT_SUCCESS;
}

static DAT_RETURN hca_open(const char *name, unsigned int port,
			   const struct dapl_settings *settings, struct dapl_hca **out)
{
	struct cma_hca *hca = calloc(1, sizeof(*hca));
	DAT_RETURN ret;

	if (!hca)
		return dapl_no_memory("open an adapter");
	hca->hca.transport = &cma_transport;
	hca->hca.settings = *settings;
	hca->events.ready = cma_dispatch_events;
	hca->patrol.expired = patrol;
	dapl_list_init(&hca->conns);
	dapl_list_init(&hca->listeners);
	dapl_list_init(&hca->cqs);

	ret = hca_set_up(hca, name, port);
	if (ret) {
		hca_free(hca);
		return ret;
	}
	dapl_loop_hold();
	*out = &hca->hca;
	return DAT_SUCCESS;
}

void cma_hca_finish_close(struct cma_hca *hca)
{
	if (!hca->closed || !dapl_list_empty(&hca->conns))
		return;
	hca_free(hca);
	dapl_loop_put();
}

/* Every connection was released before this was queued, so any that is left is parked. */
static void hca_close(struct dapl_hca *base)
{
	to_hca(base)->closed = true;
	cma_hca_finish_close(to_hca(base));
}

const struct dapl_transport cma_transport = {

	.open = hca_open,
	.close = hca_close,
	.abandon = cma_device_abandon_all,
	.pd_create = cma_pd_create,
	.pd_destroy = cma_pd_put,
	.mr_create = cma_mr_create,
	.mr_destroy = cma_mr_destroy,
	.window_create = cma_window_create,
	.window_revoke = cma_window_revoke,
	.window_destroy = cma_window_destroy,
	.pool_create = cma_srq_create,
	.pool_destroy = cma_srq_destroy,
	.cq_create = cma_cq_create,
	.cq_destroy = cma_cq_destroy,
	.cq_watch = cma_cq_watch,
	.cq_arm = cma_cq_arm,
	.cq_sleep = cma_cq_sleep,
	.cq_disarm = cma_cq_disarm,
	.cq_wake = cma_cq_wake,
	.listen = cma_listen,
	.unlisten = cma_unlisten,
	.conn_create = cma_conn_create,
	.attach = cma_attach,
	.connect = cma_connect,
	.accept = cma_accept,
	.disconnect = cma_disconnect,
	.reject = cma_reject,
	.stop = cma_stop,
	.release = cma_release,
};
