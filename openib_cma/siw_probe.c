// SPDX-License-Identifier: BSD-2-Clause
/* On siw, find out whether a host answers before connecting to it. */
#include <netinet/tcp.h>
#include <unistd.h>

#include "openib_cma/cma.h"

/*
 * siw's rdma_connect() makes a blocking TCP connection, which cannot be withdrawn. A silent host
 * would keep a worker, a QP and the event thread alive for minutes, even past the last close. A
 * connection of our own does not block, and can be closed.
 */

/* A host that drops this many SYNs, over about a minute, is unreachable. */
enum {
	PROBE_SYNS = 5
};

void cma_tcp_stop_probe(struct cma_id *id)
{
	if (!id->tcp.probe.ready)
		return;
	dapl_watch_stop(&id->tcp.probe);
	close(id->tcp.probe.fd);
	id->tcp.probe.ready = NULL;
}

/*
 * The probe stays open until the handshake is over. If it closed before the peer's siw had taken it
 * from the queue, the connect that follows would be refused.
 */
static bool on_answer(struct dapl_watch *watch, uint32_t events)
{
	struct cma_id *id = container_of(watch, struct cma_id, tcp.probe);
	socklen_t size = sizeof(int);
	int error = 0;

	(void)events;
	getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &error, &size);
	dapl_watch_stop(watch);
	if (!id->released)
		cma_report(id, error ? cma_connect_failed(id, "connecting", error) :
				       cma_send_request(id));
	return false;
}

enum dapl_cm_event_type cma_tcp_probe(struct cma_id *id)
{
	const union dapl_address *source = &id->id.cm->address;
	const union dapl_address *remote = &id->id.remote;
	const int fd = dapl_fd_above_stdio(
		socket(remote->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	const int syns = PROBE_SYNS, on = 1;
	int error;

	id->tcp.probe = (struct dapl_watch){ .control = cma_hca(id)->control, .ready = on_answer };
	/* Without SO_REUSEADDR, the probe's time-wait would keep siw from its port for a minute. */
	if (fd >= 0 && !setsockopt(fd, IPPROTO_TCP, TCP_SYNCNT, &syns, sizeof(syns)) &&
	    !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    !bind(fd, &source->any, dapl_address_size(source)) &&
	    (!connect(fd, &remote->any, dapl_address_size(remote)) || errno == EINPROGRESS) &&
	    !dapl_watch_start(&id->tcp.probe, fd, EPOLLOUT))
		return DAPL_CM_NOTHING;
	id->tcp.probe.ready = NULL;
	error = errno;
	if (fd >= 0)
		close(fd);
	return cma_connect_failed(id, "connecting", error);
}
