// SPDX-License-Identifier: BSD-2-Clause
/* Devices: one counted context each, which the adapters on it share. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "verbs/verbs.h"

/* Every adapter needs this lock, so nothing slow runs under it. */
static struct dapl_lock devices_lock;
static struct dapl_list devices = { &devices, &devices };

int verbs_adopt_fd(int *fd)
{
	*fd = dapl_fd_above_stdio(*fd);
	return *fd < 0 ? -1 : fcntl(*fd, F_SETFL, O_NONBLOCK);
}

void verbs_device_post_news(struct verbs_device *device, unsigned int port, unsigned int news)
{
	dapl_lock(&devices_lock);
	dapl_list_for_each(node, &device->hcas) {
		struct verbs_hca *hca = container_of(node, struct verbs_hca, link);

		if (port && port != hca->hca.port.number)
			continue;
		if (news & VERBS_NEWS_PORT_DOWN)
			atomic_fetch_and(&hca->news, ~(unsigned int)VERBS_NEWS_PORT_IS_UP);
		atomic_fetch_or(&hca->news, news);
		dapl_job_queue(&hca->news_job);
	}
	dapl_unlock(&devices_lock);
}

/* NULL with errno set, which is ENODEV if there is no such device. */
static struct ibv_context *open_by_name(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;
	int error = ENODEV;

	if (!list) {
		errno = errno == ENOSYS ? ENODEV : errno;
		return NULL;
	}
	for (struct ibv_device **device = list; *device; device++) {
		if (!strcmp(ibv_get_device_name(*device), name)) {
			context = ibv_open_device(*device);
			error = errno;
			break;
		}
	}
	ibv_free_device_list(list);
	errno = error;
	return context;
}

static void device_free(struct verbs_device *device)
{
	if (device->spacer)
		ibv_destroy_cq(device->spacer);
	ibv_close_device(device->context);
	free(device);
}

static int device_set_up(struct verbs_device *device, bool use_quirks)
{
	struct ibv_context *context = device->context;

	context->cmd_fd = dapl_fd_above_stdio(context->cmd_fd);
	if (context->cmd_fd < 0 || verbs_adopt_fd(&context->async_fd))
		return -1;
	errno = ibv_query_device(context, &device->attr);
	if (errno)
		return -1;
	if (use_quirks)
		device->quirks = verbs_quirks_of(&device->attr, context->device->transport_type ==
									IBV_TRANSPORT_IWARP);
	if (device->quirks & QUIRK_BAD_MMAP_OFFSET) {
		device->spacer = verbs_cover_bad_mmap_offset(context);
		if (!device->spacer)
			return -1;
	}
	if (device->quirks & QUIRK_TRIMS_QUEUES)
		device->attr.max_qp_wr = verbs_probe_receive_depth(context, &device->attr);
	return verbs_probe_windows(device);
}

static DAT_RETURN device_open(const struct dapl_hca *hca, struct verbs_device **out)
{
	struct verbs_device *device = calloc(1, sizeof(*device));
	DAT_RETURN ret;

	if (!device)
		return dapl_no_memory("open an RDMA device");
	device->context = open_by_name(hca->port.device);
	if (!device->context) {
		ret = errno == ENODEV ? DAPL_ABSENT :
					dapl_exhausted(DAT_RESOURCE_DEVICE, "open an RDMA device");
		free(device);
		return ret;
	}
	if (device_set_up(device, hca->settings.quirks)) {
		ret = dapl_exhausted(DAT_RESOURCE_DEVICE, "set up an RDMA device");
		device_free(device);
		return ret;
	}
	dapl_list_init(&device->hcas);
	*out = device;
	return DAT_SUCCESS;
}

/* Join the open device that has the adapter's name, or else @fresh if there is one. */
static void join(struct verbs_hca *hca, struct verbs_device *fresh)
{
	dapl_lock(&devices_lock);
	dapl_list_for_each(node, &devices) {
		struct verbs_device *device = container_of(node, struct verbs_device, link);

		if (!dapl_load(&device->removed) &&
		    !strcmp(ibv_get_device_name(device->context->device), hca->hca.port.device))
			hca->device = device;
	}
	if (!hca->device && fresh) {
		hca->device = fresh;
		dapl_list_add(&devices, &fresh->link);
	}
	if (hca->device)
		dapl_list_add(&hca->device->hcas, &hca->link);
	dapl_unlock(&devices_lock);
}

DAT_RETURN verbs_device_join(struct verbs_hca *hca)
{
	struct verbs_device *fresh = NULL;
	DAT_RETURN ret;

	join(hca, NULL);
	if (hca->device)
		return DAT_SUCCESS;
	ret = device_open(&hca->hca, &fresh);
	if (!fresh)
		return ret;
	join(hca, fresh);
	if (hca->device != fresh)
		device_free(fresh);
	return DAT_SUCCESS;
}

void verbs_device_leave(struct verbs_hca *hca)
{
	struct verbs_device *device = hca->device;
	bool last;

	dapl_lock(&devices_lock);
	dapl_list_del(&hca->link);
	last = dapl_list_empty(&device->hcas);
	if (last)
		dapl_list_del(&device->link);
	dapl_unlock(&devices_lock);
	if (last)
		device_free(device);
}

/* A child that kept these open would keep the parent's connections alive after its death. */
void verbs_device_abandon(struct verbs_device *device)
{
	if (device->context->cmd_fd >= 0) {
		close(device->context->async_fd);
		close(device->context->cmd_fd);
	}
	device->context->cmd_fd = -1;
	dapl_list_init(&devices);
}
