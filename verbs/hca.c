// SPDX-License-Identifier: BSD-2-Clause
/* The verbs device's adapters: open, describe and close. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "verbs/verbs.h"

/* On an adapter each completion is a write across the bus. */
enum {
	MAX_UNSIGNALLED = 15
};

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
	/* Many drivers leave the limit of the whole device at 0. */
	attr->max_rdma_read_in = MAX(device->max_res_rd_atom, attr->max_rdma_read_per_ep_in);
	attr->max_rdma_read_out = MAX(device->max_res_rd_atom, attr->max_rdma_read_per_ep_out);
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

static void describe_features(struct dapl_hca *hca, const struct verbs_device *device)
{
	const bool iwarp = hca->link == DAPL_LINK_IWARP;

	hca->immediate_data = !iwarp;
	hca->atomics = !iwarp && device->attr.atomic_cap != IBV_ATOMIC_NONE;
	/* On iWARP a later completion does not vouch for a read, and we could post no late marker.
	 */
	hca->max_unsignalled = iwarp ? 0 : MAX_UNSIGNALLED;
	if (iwarp && !(device->quirks & QUIRK_READS_NEED_NO_REMOTE_WRITE))
		hca->read_rights = DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
	if (device->quirks & QUIRK_KERNEL_TCP)
		hca->cm_quirks |= DAPL_CM_QUIRK_KERNEL_TCP;
	if (device->quirks & QUIRK_NO_READ_DEPTHS)
		hca->cm_quirks |= DAPL_CM_QUIRK_NO_READ_DEPTHS;

	hca->pz_windows = device->pz_windows;
	hca->ep_windows = device->ep_windows;
	/* A rebind has two windows for a moment. A driver that names no limit counts them as MRs.
	 */
	if (hca->pz_windows || hca->ep_windows)
		hca->attr.max_rmrs =
			(device->attr.max_mw ? device->attr.max_mw : device->attr.max_mr) - 1;
}

static DAT_RETURN describe(struct dapl_hca *hca, const struct verbs_device *device)
{
	const uint8_t number = (uint8_t)hca->port.number;
	struct ibv_port_attr port;
	union ibv_gid gid;

	if (hca->port.number > device->attr.phys_port_cnt)
		return DAPL_ABSENT;
	errno = ibv_query_port(device->context, number, &port);
	if (errno)
		return dapl_exhausted(DAT_RESOURCE_DEVICE, "query an RDMA port");
	if (device->context->device->transport_type == IBV_TRANSPORT_IWARP)
		hca->link = DAPL_LINK_IWARP;
	else if (port.link_layer == IBV_LINK_LAYER_ETHERNET)
		hca->link = DAPL_LINK_ROCE;
	else
		hca->link = DAPL_LINK_INFINIBAND;
	hca->verbs = device->context;
	hca->port_active = port.state == IBV_PORT_ACTIVE;
	hca->mtu = 128U << port.active_mtu;
	hca->lid = port.lid;
	hca->guid = device->attr.node_guid;
	if (!ibv_query_gid(device->context, number, 0, &gid))
		memcpy(&hca->gid, &gid, sizeof(hca->gid));
	describe_limits(&hca->attr, &device->attr, &port);
	describe_features(hca, device);
	return DAT_SUCCESS;
}

static void hca_close(struct dapl_hca *base)
{
	struct verbs_hca *hca = to_hca(base);

	dapl_timer_stop(&hca->cq_sweep);
	dapl_watch_stop(&hca->async);
	if (hca->device)
		verbs_device_leave(hca);
	dapl_job_cancel(&hca->news_job);
	free(hca);
}

static DAT_RETURN hca_open(const struct dapl_hca *model, struct dapl_hca **out)
{
	struct verbs_hca *hca = malloc(sizeof(*hca));
	DAT_RETURN ret;

	if (!hca)
		return dapl_no_memory("open an adapter");
	*hca = (struct verbs_hca){
		.hca = *model,
		.async = { .control = model->control, .ready = verbs_on_async_event },
		.news_job = { .control = model->control, .run = verbs_report_news },
		.cq_sweep = { .control = model->control, .expired = verbs_cq_sweep },
	};
	dapl_list_init(&hca->cqs);
	dapl_list_init(&hca->srqs);

	ret = verbs_device_join(hca);
	if (!ret)
		ret = describe(&hca->hca, hca->device);
	if (!ret && dapl_watch_start(&hca->async, hca->device->context->async_fd, EPOLLIN))
		ret = dapl_exhausted(DAT_RESOURCE_DEVICE, "set up an RDMA device");
	if (ret)
		hca_close(&hca->hca);
	else
		*out = &hca->hca;
	return ret;
}

static void hca_removed(struct dapl_hca *hca)
{
	verbs_device_removed(to_hca(hca)->device);
}

static void hca_abandon(struct dapl_hca *hca)
{
	dapl_list_for_each(node, &to_hca(hca)->cqs) {
		const struct verbs_cq_set *set = container_of(node, struct verbs_cq_set, link);

		close(set->channel->fd);
		close(set->wake_fd);
	}
	verbs_device_abandon(to_hca(hca)->device);
}

const struct dapl_device_ops verbs_device_ops = {
	.open = hca_open,
	.close = hca_close,
	.removed = hca_removed,
	.abandon = hca_abandon,
	.pd_create = verbs_pd_create,
	.pd_destroy = verbs_pd_put,
	.mr_create = verbs_mr_create,
	.mr_destroy = verbs_mr_destroy,
	.window_create = verbs_window_create,
	.window_revoke = verbs_window_revoke,
	.window_destroy = verbs_window_destroy,
	.srq_create = verbs_srq_create,
	.srq_destroy = verbs_srq_put,
	.cq_create = verbs_cq_create,
	.cq_destroy = verbs_cq_destroy,
	.cq_watch = verbs_cq_watch,
	.cq_arm = verbs_cq_arm,
	.cq_sleep = verbs_cq_sleep,
	.cq_disarm = verbs_cq_disarm,
	.cq_wake = verbs_cq_wake,
	.ah_create = verbs_ah_create,
	.ah_destroy = verbs_ah_destroy,
	.qp_create = verbs_qp_create,
	.qp_connect = verbs_qp_connect,
	.qp_defer_sends = verbs_qp_defer_sends,
	.qp_signal = verbs_qp_signal,
	.qp_stop = verbs_qp_stop,
	.qp_is_quiet = verbs_qp_is_quiet,
	.qp_destroy = verbs_qp_destroy,
};
