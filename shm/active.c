// SPDX-License-Identifier: BSD-2-Clause
/* The side that connects: its request, and the peer's answer. */
#include <ifaddrs.h>
#include <string.h>
#include <unistd.h>

#include "shm/shm.h"

/* A connecting side holds no port. It reports a number from TCP's ephemeral range all the same. */
enum {
	FIRST_LOCAL_PORT = 32768,
	LOCAL_PORTS = 28232
};

/*
 * Programs announce a qualifier and only then listen on it, and get away with that because a device
 * takes a while to connect. So a refusal is final only after pauses of 1, 2, ... 32 ms.
 */
enum {
	KNOCKS = 7
};

DAT_RETURN shm_conn_create(struct dapl_hca *hca, const union dapl_address *remote,
			   struct dapl_conn **out)
{
	const int socket = shm_socket_open();
	struct shm_conn *conn;
	DAT_RETURN ret;

	if (socket < 0)
		return dapl_exhausted(DAT_RESOURCE_TEP, "connect");
	conn = shm_conn_new(shm_hca_of(hca), socket);
	if (!conn) {
		close(socket);
		return dapl_no_memory("connect");
	}
	conn->segment = shm_file_create(SHM_FILE_SEGMENT, &conn->segment_fd);
	if (!conn->segment) {
		ret = dapl_exhausted(DAT_RESOURCE_TEP, "connect");
		shm_release(&conn->conn);
		return ret;
	}
	shm_segment_bind(conn, SHM_ACTIVE);
	conn->conn.remote = *remote;
	conn->conn.local_port =
		(uint16_t)(FIRST_LOCAL_PORT + (shm_hca_of(hca)->probe + conn->id) % LOCAL_PORTS);
	*out = &conn->conn;
	return DAT_SUCCESS;
}

static bool is_this_host(const union dapl_address *address)
{
	struct ifaddrs *interfaces;
	bool found = false;

	if (dapl_address_is_wildcard(address) ||
	    (address->any.sa_family == AF_INET ?
		     ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET :
		     IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)))
		return true;
	if (getifaddrs(&interfaces))
		return false;
	for (const struct ifaddrs *entry = interfaces; entry && !found; entry = entry->ifa_next) {
		union dapl_address own;

		found = entry->ifa_addr && dapl_address_copy(&own, entry->ifa_addr) &&
			dapl_address_same_host(&own, address);
	}
	freeifaddrs(interfaces);
	return found;
}

static int request(struct shm_conn *conn)
{
	if (!shm_socket_identify(conn))
		return ECONNREFUSED;
	if (shm_conn_watch(conn))
		return errno;
	return shm_say_more(conn, SHM_REQUEST,
			    (struct dapl_private_data){ conn->private_data, conn->private_size });
}

enum dapl_verdict shm_knock(struct shm_conn *conn)
{
	struct sockaddr_un address;
	const socklen_t size = shm_socket_address(&address, dapl_address_port(&conn->conn.remote));
	int error;

	if (!connect(conn->socket, (const struct sockaddr *)&address, size)) {
		error = request(conn);
	} else if ((errno == ECONNREFUSED || errno == EAGAIN) && conn->knocks < KNOCKS - 1) {
		dapl_timer_start(&conn->timer, dapl_now() + (DAPL_MSEC << conn->knocks++));
		return DAPL_KEEP;
	} else {
		error = errno;
	}
	close(conn->segment_fd);
	conn->segment_fd = -1;
	conn->state = SHM_CONNECTING;
	if (!error)
		return DAPL_KEEP;
	errno = error;
	if (error == ETOOMANYREFS || error == ENOMEM || error == ENOBUFS || error == ENOSPC)
		dapl_exhausted(DAT_RESOURCE_TEP, "connect");
	return shm_conn_end(conn, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

void shm_connect(struct dapl_conn *base, struct dapl_private_data data, DAT_QOS qos)
{
	struct shm_conn *conn = shm_conn_of(base);

	(void)qos;
	if (!is_this_host(&base->remote)) {
		dapl_error(
			"cannot reach %s: shm connects only within this host (use an RDMA adapter)",
			dapl_address_format(&base->remote).text);
		shm_conn_end(conn, DAT_CONNECTION_EVENT_UNREACHABLE);
		return;
	}
	conn->private_size = (uint16_t)data.size;
	memcpy(conn->private_data, data.data, data.size);
	shm_knock(conn);
}

enum dapl_verdict shm_on_accept(struct shm_conn *conn, const struct shm_delivery *delivery)
{
	shm_start(conn);
	/* If the peer has gone by now, end of file follows. */
	shm_say(conn, SHM_READY);
	conn->state = SHM_CONNECTED;
	dapl_ep_established(conn->conn.ep, shm_private_data(delivery));
	if (dapl_load(&conn->broken))
		dapl_job_queue(&conn->job);
	return DAPL_KEEP;
}

enum dapl_verdict shm_on_reject(struct shm_conn *conn, const struct shm_delivery *delivery)
{
	dapl_ep_rejected(conn->conn.ep, shm_private_data(delivery));
	return shm_conn_verdict(conn);
}
