// SPDX-License-Identifier: BSD-2-Clause
/* The side that listens: requests, and the consumer's answer to them. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "shm/shm.h"

enum {
	FIRST_ANY_PORT = 32768,
	ANY_PORTS = 28232
};

/* A request follows its connect() at once. READY needs the peer's event thread to get its turn. */
#define REQUEST_PATIENCE (3 * DAPL_SEC)
#define READY_PATIENCE (10 * DAPL_SEC)

static int take_client(const struct shm_listener *listener)
{
	struct sockaddr_un address;
	socklen_t size = sizeof(address);

	return accept4(listener->watch.fd, (struct sockaddr *)&address, &size,
		       SOCK_CLOEXEC | SOCK_NONBLOCK);
}

static void greet(struct shm_listener *listener, int socket)
{
	struct shm_conn *conn = shm_conn_new(listener->hca, socket);

	if (!conn) {
		dapl_no_memory("take a connection");
		close(socket);
		return;
	}
	conn->state = SHM_GREETING;
	conn->conn.local_port = listener->listener.port;
	if (!shm_socket_identify(conn)) {
		shm_conn_destroy(conn);
	} else if (shm_conn_watch(conn)) {
		dapl_exhausted(DAT_RESOURCE_TEP, "take a connection");
		shm_conn_destroy(conn);
	} else {
		dapl_timer_start(&conn->timer, dapl_now() + REQUEST_PATIENCE);
	}
}

/* With no descriptor to spare the client would wait for ever, so one is kept for refusing it. */
static bool turn_away(struct shm_listener *listener)
{
	struct shm_hca *hca = listener->hca;
	const int error = errno;
	int socket;

	if (hca->spare_fd >= 0)
		close(hca->spare_fd);
	socket = take_client(listener);
	if (socket >= 0) {
		close(socket);
		errno = error;
		dapl_exhausted(DAT_RESOURCE_TEP, "take a connection");
	}
	hca->spare_fd = fcntl(hca->files[SHM_FILE_KEYS], F_DUPFD_CLOEXEC, 0);
	return socket >= 0;
}

/* Edge triggered, so that a client whom we can neither take nor refuse does not make us spin. */
static void on_knock(struct dapl_watch *watch, uint32_t events)
{
	struct shm_listener *listener = container_of(watch, struct shm_listener, watch);

	(void)events;
	for (;;) {
		const int socket = take_client(listener);

		if (socket >= 0)
			greet(listener, socket);
		else if (errno == EAGAIN || !turn_away(listener))
			return;
	}
}

static int bind_port(int socket, uint16_t *port, uint32_t seed)
{
	const uint32_t tries = *port ? 1 : ANY_PORTS;

	for (uint32_t try = 0; try < tries; try++) {
		const uint16_t chosen =
			*port ? *port :
				(uint16_t)(FIRST_ANY_PORT + (seed % ANY_PORTS + try) % ANY_PORTS);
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

DAT_RETURN shm_listen(struct dapl_hca *hca, uint16_t port, struct dapl_listener **out)
{
	struct shm_listener *listener = calloc(1, sizeof(*listener));
	DAT_RETURN ret;
	int socket;

	if (!listener)
		return dapl_no_memory("listen");
	listener->hca = shm_hca_of(hca);
	listener->watch.ready = on_knock;
	socket = shm_socket_open();
	if (socket < 0 ||
	    bind_port(socket, &port, (uint32_t)listener->hca->probe + shm_new_id(listener->hca)) ||
	    listen(socket, SOMAXCONN) ||
	    dapl_watch_start(&listener->watch, socket, EPOLLIN | EPOLLET)) {
		ret = errno == EADDRINUSE ? DAT_CONN_QUAL_IN_USE :
					    dapl_exhausted(DAT_RESOURCE_DEVICE, "listen");
		if (socket >= 0)
			close(socket);
		free(listener);
		return ret;
	}
	listener->listener.port = port;
	dapl_list_add(&listener->hca->listeners, &listener->link);
	*out = &listener->listener;
	return DAT_SUCCESS;
}

void shm_unlisten(struct dapl_listener *base)
{
	struct shm_listener *listener = container_of(base, struct shm_listener, listener);

	dapl_watch_stop(&listener->watch);
	close(listener->watch.fd);
	dapl_list_del(&listener->link);
	free(listener);
}

static struct dapl_sp *service_point(const struct shm_hca *hca, uint16_t port)
{
	dapl_list_for_each(node, &hca->listeners) {
		const struct shm_listener *listener = container_of(node, struct shm_listener, link);

		if (listener->listener.port == port)
			return listener->listener.sp;
	}
	return NULL;
}

enum dapl_verdict shm_on_request(struct shm_conn *conn, const struct shm_delivery *delivery)
{
	struct dapl_sp *sp = service_point(shm_hca_of(conn->conn.hca), conn->conn.local_port);

	dapl_timer_stop(&conn->timer);
	conn->state = SHM_REQUESTED;
	conn->conn.remote = conn->conn.hca->address;
	dapl_address_set_port(&conn->conn.remote, delivery->message.port);
	return sp && dapl_sp_requested(sp, &conn->conn, shm_private_data(delivery)) ? DAPL_KEEP :
										      DAPL_DESTROY;
}

void shm_accept(struct dapl_conn *base, struct dapl_private_data data)
{
	struct shm_conn *conn = shm_conn_of(base);

	if (conn->state == SHM_REQUESTED) {
		shm_start(conn);
		errno = shm_say_more(conn, SHM_ACCEPT, data);
		if (!errno) {
			conn->state = SHM_ACCEPTING;
			dapl_list_add(&shm_hca_of(base->hca)->accepting, &conn->accepting_link);
			dapl_timer_start(&conn->timer, dapl_now() + READY_PATIENCE);
			return;
		}
		if (errno != EPIPE && errno != ECONNRESET)
			dapl_exhausted(DAT_RESOURCE_TEP, "accept a connection");
	}
	shm_conn_end(conn, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
}

enum dapl_verdict shm_on_ready(struct shm_conn *conn, const struct shm_delivery *delivery)
{
	(void)delivery;
	dapl_list_del(&conn->accepting_link);
	dapl_timer_stop(&conn->timer);
	conn->state = SHM_CONNECTED;
	dapl_ep_established(conn->conn.ep, (struct dapl_private_data){ 0 });
	if (dapl_load(&conn->broken))
		dapl_job_queue(&conn->job);
	return DAPL_KEEP;
}

/* If this fails, the peer has given up already. */
void shm_reject(struct dapl_conn *base, struct dapl_private_data data)
{
	shm_say_more(shm_conn_of(base), SHM_REJECT, data);
}
