// SPDX-License-Identifier: BSD-2-Clause
/* Listeners: their sockets, and taking clients off them. */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "openib_scm/scm.h"

/* With no descriptor to be had, clients wait in the kernel's backlog for this long at a time. */
#define PAUSE (100 * DAPL_MSEC)

static bool watch_sockets(struct scm_listener *listener, uint32_t events)
{
	for (unsigned int i = 0; i < listener->socket_count; i++) {
		struct dapl_watch *watch = &listener->sockets[i].watch;

		if (dapl_watch_start(watch, watch->fd, events))
			return false;
	}
	return true;
}

static void end_pause(struct dapl_timer *timer)
{
	watch_sockets(container_of(timer, struct scm_listener, pause), EPOLLIN);
}

static void start_pause(struct scm_listener *listener)
{
	if (!listener->warned_of_pause)
		dapl_exhausted(DAT_RESOURCE_TEP, "take a connection request");
	listener->warned_of_pause = true;
	watch_sockets(listener, 0);
	dapl_timer_start(&listener->pause, dapl_now() + PAUSE);
}

static bool on_client(struct dapl_watch *watch, uint32_t events)
{
	struct scm_listener *listener = container_of(watch, struct scm_socket, watch)->listener;
	union dapl_address from = { 0 };
	socklen_t size = sizeof(from);
	const int fd = dapl_fd_above_stdio(
		accept4(watch->fd, &from.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));

	(void)events;
	if (fd >= 0) {
		scm_await_request(listener, fd, &from);
		return true;
	}
	if (errno != EMFILE && errno != ENFILE && errno != ENOMEM && errno != ENOBUFS)
		return errno != EAGAIN;
	if (scm_settle_oldest(to_cm(listener->listener.cm)))
		return true;
	start_pause(listener);
	return false;
}

/* Returns 0 or an errno. Port 0 is any free one, which is then stored in @port. */
static int add_socket(struct scm_listener *listener, struct in_addr ip, uint16_t *port)
{
	union dapl_address address = { .v4 = { AF_INET, htons(*port), ip, { 0 } } };
	socklen_t size = sizeof(address.v4);
	const int fd = scm_socket_open();
	int error;

	if (fd < 0)
		return errno;
	/* The kernel cuts the backlog to net.core.somaxconn. */
	if (bind(fd, &address.any, size) || listen(fd, INT_MAX) ||
	    getsockname(fd, &address.any, &size)) {
		error = errno;
		close(fd);
		return error;
	}
	*port = dapl_address_port(&address);
	listener->sockets[listener->socket_count++] = (struct scm_socket){
		.watch = { .control = listener->pause.control, .ready = on_client, .fd = fd },
		.listener = listener,
	};
	return 0;
}

/* Clients try the stand-in of a privileged port first, so it must not be another listener's. */
static int add_sockets(struct scm_listener *listener, struct in_addr ip, uint16_t port)
{
	uint16_t stand_in = scm_unprivileged_port(port);
	int error = add_socket(listener, ip, &stand_in);

	if (!error && port && port != stand_in)
		error = add_socket(listener, ip, &port);
	return error == EACCES && port != stand_in ? 0 : error;
}

static int open_sockets(struct scm_listener *listener, DAT_CONN_QUAL qualifier)
{
	const struct scm_cm *cm = to_cm(listener->listener.cm);
	uint16_t port = qualifier ? scm_port(qualifier) : 0;
	int error = qualifier ? add_sockets(listener, cm->addresses[0], port) :
				add_socket(listener, cm->addresses[0], &port);

	if (error)
		return error;
	listener->listener.qualifier = qualifier ? qualifier : (uint16_t)(port - scm_port(0));
	for (unsigned int i = 1; i < cm->address_count; i++) {
		/* Another port's adapter may have the host's address for this qualifier. */
		error = add_sockets(listener, cm->addresses[i], port);
		if (error && error != EADDRNOTAVAIL && (error != EADDRINUSE || !qualifier))
			return error;
	}
	return watch_sockets(listener, EPOLLIN) ? 0 : errno;
}

DAT_RETURN scm_listen(struct dapl_cm *base, DAT_CONN_QUAL qualifier, struct dapl_listener **out)
{
	struct scm_listener *listener = calloc(1, sizeof(*listener));
	int error;

	if (!listener)
		return dapl_no_memory("listen");
	listener->listener.cm = base;
	listener->pause =
		(struct dapl_timer){ .control = base->hca->control, .expired = end_pause };
	dapl_list_add(&to_cm(base)->listeners, &listener->link);
	error = open_sockets(listener, qualifier);
	if (!error) {
		*out = &listener->listener;
		return DAT_SUCCESS;
	}
	scm_unlisten(&listener->listener);
	errno = error;
	return error == EADDRINUSE ? DAT_CONN_QUAL_IN_USE :
				     dapl_exhausted(DAT_RESOURCE_DEVICE, "listen");
}

void scm_unlisten(struct dapl_listener *base)
{
	struct scm_listener *listener = container_of(base, struct scm_listener, listener);

	dapl_list_for_each(node, &to_cm(base->cm)->unheard)
		if (container_of(node, struct scm_id, link)->listener == listener)
			scm_drop_unheard(container_of(node, struct scm_id, link));
	for (unsigned int i = 0; i < listener->socket_count; i++) {
		struct dapl_watch *watch = &listener->sockets[i].watch;

		dapl_watch_stop(watch);
		/* A child on its way to exec() has a copy, which would keep the port. */
		shutdown(watch->fd, SHUT_RDWR);
		close(watch->fd);
	}
	dapl_timer_stop(&listener->pause);
	dapl_list_del(&listener->link);
	free(listener);
}
