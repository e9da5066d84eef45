// SPDX-License-Identifier: BSD-2-Clause
/* The same-host connection manager: open and close it on an adapter. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "shm/cm.h"

/*
 * Programs announce a qualifier and only then listen on it, and get away with that because a device
 * takes a while to connect. So a refusal is final only after pauses of 1, 2, ... 32 ms.
 */
enum {
	NO_LISTENER_RETRIES = 6
};

void shm_cm_take_spare(struct shm_cm *cm)
{
	cm->spare_fd = fcntl(shm_hca_of(cm->cm.hca)->files[SHM_FILE_KEYS], F_DUPFD_CLOEXEC,
			     STDERR_FILENO + 1);
}

uint16_t shm_next_port(struct shm_cm *cm)
{
	cm->last_port = (cm->last_port + 1) % SHM_EPHEMERAL_PORTS;
	return (uint16_t)(SHM_FIRST_EPHEMERAL_PORT + cm->last_port);
}

static DAT_RETURN cm_open(struct dapl_hca *hca, struct dapl_cm **out)
{
	struct shm_cm *cm = calloc(1, sizeof(*cm));
	DAT_RETURN ret;

	if (!cm)
		return dapl_no_memory("open an adapter");
	cm->cm = (struct dapl_cm){
		.ops = &shm_cm_ops,
		.hca = hca,
		.address.v4 = shm_host_address(&hca->settings),
		.max_private_data = DAPL_MAX_PRIVATE_DATA,
		.retries = NO_LISTENER_RETRIES,
		.first_pause = DAPL_MSEC,
	};
	shm_cm_take_spare(cm);
	if (cm->spare_fd < 0) {
		ret = dapl_exhausted(DAT_RESOURCE_DEVICE, "open an adapter");
		free(cm);
		return ret;
	}
	cm->last_port = (uint32_t)(shm_hca_of(hca)->probe % SHM_EPHEMERAL_PORTS);
	dapl_list_init(&cm->ids);
	dapl_list_init(&cm->listeners);
	dapl_list_init(&cm->peers);
	*out = &cm->cm;
	return DAT_SUCCESS;
}

/* Any id that is left has sent no request yet. */
static void cm_close(struct dapl_cm *base)
{
	struct shm_cm *cm = shm_cm_of(base);

	dapl_list_for_each(node, &cm->ids)
		shm_id_destroy(&container_of(node, struct shm_id, link)->id);
	if (cm->spare_fd >= 0)
		close(cm->spare_fd);
	free(cm);
}

/* A child that kept the sockets would hide its parent's death. */
static void abandon(struct dapl_cm *base)
{
	const struct shm_cm *cm = shm_cm_of(base);

	if (cm->spare_fd >= 0)
		close(cm->spare_fd);
	dapl_list_for_each(node, &cm->listeners)
		close(container_of(node, struct shm_listener, link)->watch.fd);
	dapl_list_for_each(node, &cm->ids) {
		const struct shm_id *id = container_of(node, struct shm_id, link);

		close(id->channel.socket);
		if (id->rings_fd >= 0)
			close(id->rings_fd);
	}
}

static bool parse_address(const struct dapl_cm *cm, const struct sockaddr *address,
			  DAT_CONN_QUAL qualifier, union dapl_address *remote)
{
	(void)cm;
	if (!dapl_address_copy(remote, address))
		return false;
	dapl_address_set_port(remote, dapl_qualifier_port(qualifier));
	return true;
}

const struct dapl_cm_ops shm_cm_ops = {
	.name = "SHM",
	.open = cm_open,
	.close = cm_close,
	.abandon = abandon,
	.listen = shm_listen,
	.unlisten = shm_unlisten,
	.parse_address = parse_address,
	.id_create = shm_id_create,
	.connect = shm_connect,
	.accept = shm_accept,
	.reject = shm_reject,
	.disconnect = shm_disconnect,
	.notify = shm_id_poll,
	.release = shm_release,
	.id_destroy = shm_id_destroy,
	.inspect = shm_id_inspect,
};
