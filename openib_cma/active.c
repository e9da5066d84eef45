// SPDX-License-Identifier: BSD-2-Clause
/* The side that connects: address, route, request, and the peer's answer. */
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "openib_cma/cma.h"

/* The InfiniBand CM's reasons for a reject: no listener, or the other end's software. */
enum {
	IB_NO_SERVICE = 8,
	IB_CONSUMER_REJECT = 28
};

/* A host that drops this many SYNs, over about a minute, is unreachable. */
enum {
	PROBE_SYNS = 5
};

/*
 * NetPIPE connects while its server is still on the way to listen. So the lack of a listener is
 * final only after pauses of 32, 64 and 128 ms.
 */
#define FIRST_PAUSE (32 * DAPL_MSEC)
enum {
	PAUSES = 3
};

static enum dapl_verdict give_up(struct cma_conn *conn, const char *step, int error)
{
	errno = error;
	if (error == ECONNREFUSED || error == ECONNRESET)
		return cma_conn_end(conn, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	if (conn->conn.ep && !conn->passive)
		dapl_error(
			"cannot reach %s from %s: %s failed: %m (check the address and the link)",
			dapl_address_format(&conn->conn.remote).text, conn->conn.hca->device, step);
	return cma_conn_end(conn, DAT_CONNECTION_EVENT_UNREACHABLE);
}

/* The source address keeps routing from choosing another device. */
static enum dapl_verdict resolve_address(struct cma_conn *conn)
{
	struct dapl_hca *hca = conn->conn.hca;
	union dapl_address source = hca->address;

	if (rdma_resolve_addr(conn->id, &source.any, &conn->conn.remote.any,
			      (int)hca->settings.arp_timeout_ms))
		return give_up(conn, "address resolution", errno);
	return DAPL_KEEP;
}

static enum dapl_verdict resolve_route(struct cma_conn *conn)
{
	if (rdma_resolve_route(conn->id, (int)conn->conn.hca->settings.route_timeout_ms))
		return give_up(conn, "route resolution", errno);
	return DAPL_KEEP;
}

/* The service classes of RFC 4594. */
static uint8_t type_of_service(DAT_QOS qos)
{
	if (qos & DAT_QOS_PREMIUM)
		return IPTOS_DSCP_EF;
	if (qos & DAT_QOS_LOW_LATENCY)
		return IPTOS_DSCP_AF21;
	return qos & DAT_QOS_HIGH_THROUGHPUT ? IPTOS_DSCP_AF11 : IPTOS_CLASS_CS1;
}

void cma_connect(struct dapl_conn *base, struct dapl_private_data data, DAT_QOS qos)
{
	struct cma_conn *conn = to_conn(base);

	conn->tos = qos ? type_of_service(qos) : (uint8_t)base->hca->settings.tos;
	conn->private_size = (uint8_t)data.size;
	memcpy(conn->private_data, data.data, data.size);
	resolve_address(conn);
}

static bool should_retry(struct cma_conn *conn, const struct rdma_cm_event *event,
			 unsigned int limit)
{
	return event->status == -ETIMEDOUT && ++conn->retries < limit;
}

enum dapl_verdict cma_on_address(struct cma_conn *conn, const struct rdma_cm_event *event)
{
	const struct cma_hca *hca = to_hca(conn->conn.hca);

	if (conn->released)
		return cma_conn_verdict(conn);
	if (event->event == RDMA_CM_EVENT_ADDR_ERROR) {
		if (should_retry(conn, event, hca->hca.settings.arp_retries))
			return resolve_address(conn);
		return give_up(conn, "address resolution", -event->status);
	}
	if (conn->id->verbs != hca->device->cm_verbs)
		return give_up(conn, "finding a route through this device", ENETUNREACH);
	conn->retries = 0;
	conn->conn.local_port = ntohs(rdma_get_src_port(conn->id));
	if (conn->tos && rdma_set_option(conn->id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &conn->tos,
					 sizeof(conn->tos)))
		dapl_warn("cannot set the type of service on %s: %m", hca->hca.device);
	return resolve_route(conn);
}

static enum dapl_verdict send_request(struct cma_conn *conn)
{
	const struct dapl_private_data data = { conn->private_data, conn->private_size };
	struct rdma_conn_param param = cma_conn_param(conn, data);

	if (!conn->pauses && cma_qp_init(conn))
		return give_up(conn, "setting up the queue pair", errno);
	if (rdma_connect(conn->id, &param))
		return give_up(conn, "connecting", errno);
	conn->state = CMA_CONNECTING;
	return DAPL_KEEP;
}

/* The probe's socket is open for as long as its watch has a callback. */
void cma_probe_stop(struct cma_conn *conn)
{
	if (!conn->probe.ready)
		return;
	dapl_watch_stop(&conn->probe);
	close(conn->probe.fd);
	conn->probe.ready = NULL;
}

/*
 * The probe stays open until the handshake is over. If it closed before the peer's siw had taken it
 * from the queue, the connect that follows would be refused.
 */
static void on_probe_answered(struct dapl_watch *watch, uint32_t events)
{
	struct cma_conn *conn = container_of(watch, struct cma_conn, probe);
	socklen_t size = sizeof(int);
	int error = 0;

	(void)events;
	getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &error, &size);
	dapl_watch_stop(watch);
	if (!conn->released &&
	    (error ? give_up(conn, "connecting", error) : send_request(conn)) == DAPL_DESTROY)
		cma_conn_destroy(conn);
}

/*
 * siw's rdma_connect() makes a blocking TCP connection, so a silent host would stall the event
 * thread for minutes. A connection of our own, which does not block, first finds out if it answers.
 */
static enum dapl_verdict probe(struct cma_conn *conn)
{
	const union dapl_address *source = &conn->conn.hca->address;
	const union dapl_address *remote = &conn->conn.remote;
	const int fd = socket(remote->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const int syns = PROBE_SYNS;
	int error;

	conn->probe.ready = on_probe_answered;
	if (fd >= 0 && !setsockopt(fd, IPPROTO_TCP, TCP_SYNCNT, &syns, sizeof(syns)) &&
	    !bind(fd, &source->any, dapl_address_size(source)) &&
	    (!connect(fd, &remote->any, dapl_address_size(remote)) || errno == EINPROGRESS) &&
	    !dapl_watch_start(&conn->probe, fd, EPOLLOUT))
		return DAPL_KEEP;
	conn->probe.ready = NULL;
	error = errno;
	if (fd >= 0)
		close(fd);
	return give_up(conn, "connecting", error);
}

enum dapl_verdict cma_on_route(struct cma_conn *conn, const struct rdma_cm_event *event)
{
	const struct cma_hca *hca = to_hca(conn->conn.hca);

	if (conn->released)
		return cma_conn_verdict(conn);
	if (event->event == RDMA_CM_EVENT_ROUTE_ERROR) {
		if (should_retry(conn, event, hca->hca.settings.route_retries))
			return resolve_route(conn);
		return give_up(conn, "route resolution", -event->status);
	}
	if (hca->device->siw && !dapl_address_same_host(&conn->conn.remote, &hca->hca.address))
		return probe(conn);
	return send_request(conn);
}

/* InfiniBand only: the peer has accepted, and waits for our QP. */
enum dapl_verdict cma_on_response(struct cma_conn *conn, const struct rdma_cm_event *event)
{
	if (conn->released)
		return cma_conn_verdict(conn);
	conn->reads_in = MIN(conn->reads_in, event->param.conn.responder_resources);
	conn->reads_out = MIN(conn->reads_out, event->param.conn.initiator_depth);
	if (cma_qp_ready(conn) || (rdma_establish(conn->id) && cma_handshake_failed()))
		return give_up(conn, "completing the connection", errno);
	conn->state = CMA_CONNECTED;
	dapl_ep_established(conn->conn.ep, cma_event_data(event));
	return DAPL_KEEP;
}

/* An id makes one request. The QP has not left its first state, and keeps its receives. */
static void ask_again(struct dapl_timer *timer)
{
	struct cma_conn *conn = container_of(timer, struct cma_conn, pause);
	struct rdma_cm_id *id;

	if (conn->released)
		return;
	if (rdma_create_id(to_hca(conn->conn.hca)->channel, &id, conn, RDMA_PS_TCP)) {
		cma_conn_end(conn, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
		return;
	}
	rdma_destroy_id(conn->id);
	conn->id = id;
	conn->retries = 0;
	resolve_address(conn);
}

/* The status alone proves nothing: an id that is destroyed unanswered gives the same. */
enum dapl_verdict cma_on_rejected(struct cma_conn *conn, const struct rdma_cm_event *event)
{
	const struct dapl_private_data data = cma_event_data(event);
	const bool iwarp = to_hca(conn->conn.hca)->device->iwarp;

	if (conn->conn.ep && conn->state == CMA_CONNECTING && !iwarp &&
	    event->status == IB_NO_SERVICE && conn->pauses < PAUSES) {
		conn->state = CMA_IDLE;
		conn->pause.expired = ask_again;
		dapl_timer_start(&conn->pause, dapl_now() + (FIRST_PAUSE << conn->pauses++));
		return DAPL_KEEP;
	}
	if (!conn->conn.ep || conn->state != CMA_CONNECTING ||
	    (!iwarp && event->status != IB_CONSUMER_REJECT) || data.size < CMA_REJECT_HEADER_SIZE ||
	    memcmp(data.data, CMA_REJECT_HEADER, CMA_REJECT_HEADER_SIZE))
		return cma_conn_end(conn, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	conn->state = CMA_CLOSED;
	dapl_ep_rejected(conn->conn.ep, (struct dapl_private_data){
						(const char *)data.data + CMA_REJECT_HEADER_SIZE,
						data.size - CMA_REJECT_HEADER_SIZE });
	return cma_conn_verdict(conn);
}

enum dapl_verdict cma_on_unreachable(struct cma_conn *conn, const struct rdma_cm_event *event)
{
	return give_up(conn, "waiting for its answer", event->status < 0 ? -event->status : EPROTO);
}
