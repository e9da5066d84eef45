// SPDX-License-Identifier: BSD-2-Clause
/* The side that listens: requests, and the consumer's answer to them. */
#include <stdlib.h>
#include <unistd.h>

#include "shm/cm.h"

enum {
	ACCEPT_BUDGET = 32
};

/* A client's first message follows its connect() at once. After that it may take its time. */
#define FIRST_MESSAGE_TIMEOUT (3 * DAPL_SEC)

/* Edge triggered, so that a client whom we can neither take nor refuse does not make us spin. */
#define LISTENER_EVENTS (EPOLLIN | EPOLLET)

static int accept_socket(const struct shm_listener *listener)
{
	struct sockaddr_un address;
	socklen_t size = sizeof(address);

	return accept4(listener->watch.fd, (struct sockaddr *)&address, &size,
		       SOCK_CLOEXEC | SOCK_NONBLOCK);
}

static void take_client(const struct shm_listener *listener, int socket)
{
	struct shm_id *id =
		socket < 0 ? NULL :
			     shm_id_new(shm_cm_of(listener->listener.cm), socket, SHM_PASSIVE);

	if (!id) {
		errno = socket < 0 ? EMFILE : ENOMEM;
		dapl_exhausted(DAT_RESOURCE_TEP, "take a connection");
		return;
	}
	id->port = listener->port;
	if (!shm_peer_authenticate(&id->channel)) {
		shm_id_destroy(&id->id);
	} else if (shm_id_watch(id)) {
		dapl_exhausted(DAT_RESOURCE_TEP, "take a connection");
		shm_id_destroy(&id->id);
	} else {
		dapl_timer_start(&id->timer, dapl_now() + FIRST_MESSAGE_TIMEOUT);
	}
}

/* With no descriptor to spare the client would wait for ever, so one is kept for refusing it. */
static bool refuse_client(const struct shm_listener *listener)
{
	struct shm_cm *cm = shm_cm_of(listener->listener.cm);
	const int error = errno;
	int socket;

	if (cm->spare_fd >= 0)
		close(cm->spare_fd);
	socket = accept_socket(listener);
	shm_cm_take_spare(cm);
	if (socket < 0)
		return false;
	/* The shortage has ended meanwhile. */
	if (cm->spare_fd >= 0) {
		take_client(listener, dapl_fd_above_stdio(socket));
		return true;
	}
	close(socket);
	errno = error;
	dapl_exhausted(DAT_RESOURCE_TEP, "take a connection");
	shm_cm_take_spare(cm);
	return true;
}

static bool on_connect(struct dapl_watch *watch, uint32_t events)
{
	const struct shm_listener *listener = container_of(watch, struct shm_listener, watch);

	(void)events;
	for (int budget = ACCEPT_BUDGET; budget; budget--) {
		const int socket = accept_socket(listener);

		if (socket >= 0)
			take_client(listener, dapl_fd_above_stdio(socket));
		else if (errno == EAGAIN || !refuse_client(listener))
			return false;
	}
	/* Setting the events again makes a new edge, if clients are still waiting. */
	dapl_watch_start(watch, watch->fd, LISTENER_EVENTS);
	return true;
}

/* Bind @socket to *@port, or with 0 to any free port. Returns 0, or -1 with errno set. */
static int bind_port(struct shm_cm *cm, int socket, uint16_t *port)
{
	for (uint32_t tries = *port ? 1 : SHM_EPHEMERAL_PORTS; tries; tries--) {
		const uint16_t chosen = *port ? *port : shm_next_port(cm);
		struct sockaddr_un address;
		const socklen_t size = shm_socket_address(&address, chosen);

		if (!bind(socket, (const struct sockaddr *)&address, size)) {
			*port = chosen;
			return 0;
		}
		if (errno != EADDRINUSE)
			break;
	}
	return -1;
}

DAT_RETURN shm_listen(struct dapl_cm *base, DAT_CONN_QUAL qualifier, struct dapl_listener **out)
{
	struct shm_listener *listener = calloc(1, sizeof(*listener));
	struct shm_cm *cm = shm_cm_of(base);
	DAT_RETURN ret;
	int socket;

	if (!listener)
		return dapl_no_memory("listen");
	listener->port = dapl_qualifier_port(qualifier);
	listener->watch = (struct dapl_watch){ .control = base->hca->control, .ready = on_connect };
	socket = shm_socket_open();
	if (socket < 0 || bind_port(cm, socket, &listener->port) || listen(socket, INT32_MAX) ||
	    dapl_watch_start(&listener->watch, socket, LISTENER_EVENTS)) {
		ret = errno == EADDRINUSE ? DAT_CONN_QUAL_IN_USE :
					    dapl_exhausted(DAT_RESOURCE_DEVICE, "listen");
		if (socket >= 0)
			close(socket);
		free(listener);
		return ret;
	}
	listener->listener.cm = base;
	listener->listener.qualifier = qualifier ? qualifier : listener->port;
	dapl_list_add(&cm->listeners, &listener->link);
	*out = &listener->listener;
	return DAT_SUCCESS;
}

void shm_unlisten(struct dapl_listener *base)
{
	struct shm_listener *listener = container_of(base, struct shm_listener, listener);
	const int socket = listener->watch.fd;

	dapl_watch_stop(&listener->watch);
	close(socket);
	dapl_list_del(&listener->link);
	free(listener);
}

enum dapl_cm_event_type shm_on_request_to_send(struct shm_id *id)
{
	const int error = shm_send_control(id->channel.socket, SHM_CLEAR_TO_SEND);

	dapl_timer_stop(&id->timer);
	return error ? shm_id_fail(id, error, "take a connection") : DAPL_CM_NOTHING;
}

enum dapl_cm_event_type shm_on_request(struct shm_id *id)
{
	dapl_timer_stop(&id->timer);
	id->state = SHM_ID_REQUESTED;
	return DAPL_CM_REQUEST;
}

struct dapl_listener *shm_address_request(struct shm_id *id, uint16_t remote_port)
{
	id->id.remote = id->id.cm->address;
	dapl_address_set_port(&id->id.remote, remote_port);
	id->id.remote_qualifier = remote_port;
	dapl_list_for_each(node, &shm_cm_of(id->id.cm)->listeners) {
		struct shm_listener *listener = container_of(node, struct shm_listener, link);

		if (listener->port == id->port) {
			id->id.local_qualifier = listener->listener.qualifier;
			return &listener->listener;
		}
	}
	return NULL;
}

enum dapl_cm_event_type shm_send_accept(struct shm_id *id)
{
	const int error = shm_send_handshake(id, SHM_ACCEPT);

	if (error)
		return error == ETOOMANYREFS ? shm_id_retry(id, error) :
					       shm_id_fail(id, error, "accept a connection");
	id->state = SHM_ID_AWAITING_READY;
	return DAPL_CM_NOTHING;
}

enum dapl_cm_event_type shm_accept(struct dapl_cm_id *base, const struct dapl_conn_param *param)
{
	struct shm_id *id = shm_id_of(base);

	if (id->state != SHM_ID_REQUESTED)
		return DAPL_CM_REFUSED;
	shm_id_keep_private_data(id, param->data);
	shm_qp_connect(shm_qp_of(base->qp), &id->channel);
	id->state = SHM_ID_SENDING_ACCEPT;
	return shm_send_accept(id);
}

/* If this fails, the peer has given up already. */
void shm_reject(struct dapl_cm_id *base, struct dapl_private_data data)
{
	shm_id_keep_private_data(shm_id_of(base), data);
	shm_send_handshake(shm_id_of(base), SHM_REJECT);
}
