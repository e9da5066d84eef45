// SPDX-License-Identifier: BSD-2-Clause
/* Devices: one counted context each, and the asynchronous events that it reports. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "openib_cma/cma.h"

enum {
	VENDOR_RXE = 0xffffff,
	VENDOR_SIW = 0x626d74
};

enum {
	SIW_BAD_OFFSET = 0x90000,
	SIW_CQE_SIZE = 32
};

static struct dapl_list devices = { &devices, &devices };

int cma_nonblocking(int fd)
{
	return fcntl(fd, F_SETFL, O_NONBLOCK);
}

static struct cma_hca *hca_of(struct dapl_list *node)
{
	return container_of(node, struct cma_hca, link);
}

void cma_device_removed(struct cma_device *device)
{
	device->removed = true;
	/* The descriptor of a device that is gone reports an error for ever. */
	dapl_watch_stop(&device->async);
	dapl_list_for_each(node, &device->hcas)
		if (hca_of(node)->hca.ia)
			dapl_ia_failed(hca_of(node)->hca.ia);
}

static void port_changed(struct cma_device *device, int port, bool active)
{
	dapl_list_for_each(node, &device->hcas) {
		const struct dapl_hca *hca = &hca_of(node)->hca;

		if (hca->ia && hca->port == (unsigned int)port)
			dapl_ia_port_changed(hca->ia, active);
	}
}

/* iWARP also raises these when the peer merely closes its socket at a bad moment. */
static void qp_failed(struct cma_conn *conn, enum ibv_event_type type)
{
	if (conn->state == CMA_DISCONNECTING || conn->peer_disconnected || !conn->conn.ep)
		return;
	dapl_log(DAPL_LOG_CM, "%s: peer %s, device %s", ibv_event_type_str(type),
		 dapl_address_format(&conn->conn.remote).text, conn->conn.hca->device);
	dapl_ep_ended(conn->conn.ep, DAT_CONNECTION_EVENT_BROKEN);
}

/* The object that an event names lives at least until the ack. No handler destroys one. */
static void on_async_event(struct cma_device *device, const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_COMM_EST:
		/* Data has come, and the handshake's last packet may be lost. */
		rdma_notify(((struct cma_conn *)event->element.qp->qp_context)->id,
			    event->event_type);
		break;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
		qp_failed(event->element.qp->qp_context, event->event_type);
		break;
	case IBV_EVENT_PORT_ERR:
	case IBV_EVENT_PORT_ACTIVE:
		port_changed(device, event->element.port_num,
			     event->event_type == IBV_EVENT_PORT_ACTIVE);
		break;
	case IBV_EVENT_DEVICE_FATAL:
		cma_device_removed(device);
		break;
	default:
		dapl_log(DAPL_LOG_UTILITY, "%s: %s", ibv_get_device_name(device->verbs->device),
			 ibv_event_type_str(event->event_type));
	}
}

static void dispatch_async_event(struct dapl_watch *watch, uint32_t events)
{
	struct cma_device *device = container_of(watch, struct cma_device, async);
	struct ibv_async_event event;

	if (!ibv_get_async_event(device->verbs, &event)) {
		on_async_event(device, &event);
		ibv_ack_async_event(&event);
	} else if (errno == EIO || (events & (EPOLLERR | EPOLLHUP))) {
		cma_device_removed(device);
	}
}

/*
 * libsiw takes one mmap offset, 0x90000, for "none", and fails a queue that the kernel puts there.
 * The kernel gives out the lowest free offset, so each later try would fail too. A CQ that is never
 * used, and is the context's first queue, reaches past that offset.
 */
static bool cover_bad_offset(struct cma_device *device)
{
	const int entries = SIW_BAD_OFFSET / SIW_CQE_SIZE + 1;

	device->spacer = ibv_create_cq(device->verbs, entries, NULL, NULL, 0);
	return device->spacer;
}

static void close_context(const struct cma_device *device)
{
	if (device->spacer)
		ibv_destroy_cq(device->spacer);
	ibv_close_device(device->verbs);
}

static DAT_RETURN device_open(const struct ibv_context *cm_verbs, struct cma_device **out)
{
	struct cma_device *device = calloc(1, sizeof(*device));
	DAT_RETURN ret;

	if (!device)
		return dapl_no_memory("open an RDMA device");
	device->verbs = ibv_open_device(cm_verbs->device);
	if (!device->verbs) {
		ret = dapl_exhausted(DAT_RESOURCE_DEVICE, "open an RDMA device");
		goto free_device;
	}
	device->async.ready = dispatch_async_event;
	errno = ibv_query_device(device->verbs, &device->attr);
	device->siw = device->attr.vendor_id == VENDOR_SIW;
	if (errno || (device->siw && !cover_bad_offset(device)) ||
	    cma_nonblocking(device->verbs->async_fd) ||
	    dapl_watch_start(&device->async, device->verbs->async_fd, EPOLLIN)) {
		ret = dapl_exhausted(DAT_RESOURCE_DEVICE, "set up an RDMA device");
		goto close_verbs;
	}
	device->cm_verbs = cm_verbs;
	device->iwarp = cm_verbs->device->transport_type == IBV_TRANSPORT_IWARP;
	device->rxe = device->attr.vendor_id == VENDOR_RXE;
	dapl_list_init(&device->hcas);
	dapl_list_add(&devices, &device->link);
	*out = device;
	return DAT_SUCCESS;

close_verbs:
	close_context(device);
free_device:
	free(device);
	return ret;
}

DAT_RETURN cma_device_join(struct cma_hca *hca)
{
	DAT_RETURN ret = DAT_SUCCESS;

	dapl_list_for_each(node, &devices) {
		struct cma_device *device = container_of(node, struct cma_device, link);

		if (device->cm_verbs == hca->anchor->verbs && !device->removed)
			hca->device = device;
	}
	if (!hca->device)
		ret = device_open(hca->anchor->verbs, &hca->device);
	if (hca->device)
		dapl_list_add(&hca->device->hcas, &hca->link);
	return ret;
}

/* The HCA's ids must be gone by now. */
void cma_device_leave(struct cma_hca *hca)
{
	struct cma_device *device = hca->device;

	dapl_list_del(&hca->link);
	if (!dapl_list_empty(&device->hcas))
		return;
	dapl_list_del(&device->link);
	dapl_watch_stop(&device->async);
	close_context(device);
	if (device->removed) {
		/* A removal waits for librdmacm's context too, which only a rescan closes. */
		struct ibv_context **list = rdma_get_devices(NULL);

		if (list)
			rdma_free_devices(list);
	}
	free(device);
}

/* A child that kept these open would keep the parent's connections alive after its death. */
void cma_device_abandon_all(void)
{
	dapl_list_for_each(node, &devices) {
		const struct cma_device *device = container_of(node, struct cma_device, link);

		dapl_list_for_each(member, &device->hcas) {
			close(hca_of(member)->channel->fd);
			dapl_list_for_each(entry, &hca_of(member)->conns) {
				const struct cma_conn *conn =
					container_of(entry, struct cma_conn, link);

				if (conn->probe.ready)
					close(conn->probe.fd);
			}
			dapl_list_for_each(entry, &hca_of(member)->cqs) {
				const struct cma_cq *cq = container_of(entry, struct cma_cq, link);

				close(cq->channel->fd);
				close(cq->wake_fd);
			}
		}
		close(device->verbs->async_fd);
		close(device->verbs->cmd_fd);
	}
	dapl_list_init(&devices);
}
