// SPDX-License-Identifier: BSD-2-Clause
/* The side that connects: its request, and the peer's answer. */
#include <unistd.h>

#include "shm/cm.h"

/*
 * A connect makes its rings at once, so that a limit fails the call itself. But their file takes a
 * descriptor until the request is sent, so beyond this many a connect has them only then.
 */
enum {
	MAX_UNSENT_RINGS = 16
};

static bool create_rings(struct shm_id *id)
{
	id->channel.rings = shm_file_create(SHM_FILE_RINGS, &id->rings_fd);
	if (id->channel.rings)
		shm_cm_of(id->id.cm)->unsent_rings++;
	return id->channel.rings;
}

void shm_close_rings_fd(struct shm_id *id)
{
	if (id->rings_fd < 0)
		return;
	close(id->rings_fd);
	id->rings_fd = -1;
	shm_cm_of(id->id.cm)->unsent_rings--;
}

DAT_RETURN shm_id_create(struct dapl_cm *base, const union dapl_address *remote,
			 DAT_CONN_QUAL qualifier, struct dapl_cm_id **out)
{
	struct shm_cm *cm = shm_cm_of(base);
	const int socket = shm_socket_open();
	struct shm_id *id;
	DAT_RETURN ret;

	if (socket < 0)
		return dapl_exhausted(DAT_RESOURCE_TEP, "connect");
	id = shm_id_new(cm, socket, SHM_ACTIVE);
	if (!id)
		return dapl_no_memory("connect");
	if (cm->unsent_rings < MAX_UNSENT_RINGS && !create_rings(id)) {
		ret = dapl_exhausted(DAT_RESOURCE_TEP, "connect");
		shm_id_destroy(&id->id);
		return ret;
	}
	/* This side holds no port, and only reports a number. */
	id->port = shm_next_port(cm);
	id->id.local_qualifier = id->port;
	id->id.remote = *remote;
	id->id.remote_qualifier = qualifier;
	*out = &id->id;
	return DAT_SUCCESS;
}

enum dapl_cm_event_type shm_connect_socket(struct shm_id *id)
{
	struct sockaddr_un address;
	const socklen_t size =
		shm_socket_address(&address, dapl_qualifier_port(id->id.remote_qualifier));
	int error;

	if (connect(id->channel.socket, (const struct sockaddr *)&address, size)) {
		if (errno == ECONNREFUSED)
			return DAPL_CM_NO_LISTENER;
		return errno == EAGAIN ? shm_id_retry(id, errno) :
					 shm_id_fail(id, errno, "connect");
	}
	if (!shm_peer_authenticate(&id->channel))
		return DAPL_CM_REFUSED;
	id->state = SHM_ID_AWAITING_CLEAR;
	error = shm_id_watch(id) ? errno :
				   shm_send_control(id->channel.socket, SHM_REQUEST_TO_SEND);
	return error ? shm_id_fail(id, error, "connect") : DAPL_CM_NOTHING;
}

enum dapl_cm_event_type shm_connect(struct dapl_cm_id *base, const struct dapl_conn_param *param)
{
	if (!shm_is_this_host(base->cm, &base->remote)) {
		dapl_error(
			"cannot reach %s: shm connects only within this host (use an RDMA adapter)",
			dapl_address_format(&base->remote).text);
		return DAPL_CM_UNREACHABLE;
	}
	shm_id_keep_private_data(shm_id_of(base), param->data);
	return shm_connect_socket(shm_id_of(base));
}

enum dapl_cm_event_type shm_on_clear_to_send(struct shm_id *id)
{
	id->state = SHM_ID_SENDING_REQUEST;
	return shm_send_request(id);
}

static enum dapl_cm_event_type wait_for_room(struct shm_id *id)
{
	if (shm_cm_of(id->id.cm)->unsent_rings > MAX_UNSENT_RINGS) {
		shm_close_rings_fd(id);
		shm_file_unmap(SHM_FILE_RINGS, id->channel.rings);
		id->channel.rings = NULL;
	}
	return shm_id_retry(id, ETOOMANYREFS);
}

enum dapl_cm_event_type shm_send_request(struct shm_id *id)
{
	int error;

	if (!id->channel.rings && !create_rings(id))
		return shm_id_fail(id, errno, "connect");
	error = shm_send_handshake(id, SHM_REQUEST);
	if (error)
		return error == ETOOMANYREFS ? wait_for_room(id) :
					       shm_id_fail(id, error, "connect");
	shm_close_rings_fd(id);
	id->state = SHM_ID_AWAITING_ANSWER;
	return DAPL_CM_NOTHING;
}

enum dapl_cm_event_type shm_on_accept(struct shm_id *id)
{
	shm_qp_connect(shm_qp_of(id->id.qp), &id->channel);
	/* If the peer has gone by now, end of file follows. */
	shm_send_control(id->channel.socket, SHM_READY);
	return shm_id_established(id);
}
