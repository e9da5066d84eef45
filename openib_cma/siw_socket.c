// SPDX-License-Identifier: BSD-2-Clause
/* What siw does not report, and the kernel's TCP sockets show. */
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "openib_cma/cma.h"

static void name_end(const struct sockaddr *end, __be32 *host, __be16 *port)
{
	union dapl_address address;

	dapl_address_copy(&address, end);
	*port = htons(dapl_address_port(&address));
	if (end->sa_family == AF_INET)
		memcpy(host, &address.v4.sin_addr, sizeof(address.v4.sin_addr));
	else
		memcpy(host, &address.v6.sin6_addr, sizeof(address.v6.sin6_addr));
}

/* All zero if this host has no such socket. The kernel has answered by the time send() returns. */
static struct inet_diag_msg find_socket(const struct sockaddr *own, const struct sockaddr *peer)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		.header = { .nlmsg_len = sizeof(request),
			    .nlmsg_type = SOCK_DIAG_BY_FAMILY,
			    .nlmsg_flags = NLM_F_REQUEST },
		.body = { .sdiag_family = (uint8_t)own->sa_family,
			  .sdiag_protocol = IPPROTO_TCP,
			  .id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
	};
	struct {
		struct nlmsghdr header;
		struct inet_diag_msg body;
	} reply = { 0 };
	const int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	bool found;

	if (fd < 0)
		return reply.body;
	name_end(own, request.body.id.idiag_src, &request.body.id.idiag_sport);
	name_end(peer, request.body.id.idiag_dst, &request.body.id.idiag_dport);
	found = send(fd, &request, sizeof(request), 0) > 0 &&
		recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) == sizeof(reply) &&
		reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
		reply.body.idiag_state != TCP_LISTEN;
	close(fd);
	return found ? reply.body : (struct inet_diag_msg){ 0 };
}

bool cma_tcp_peer_has_unread(const struct cma_id *id)
{
	return find_socket(rdma_get_peer_addr(id->rdma), rdma_get_local_addr(id->rdma))
		.idiag_rqueue;
}

static uint8_t own_state(const struct cma_id *id)
{
	return find_socket(rdma_get_local_addr(id->rdma), rdma_get_peer_addr(id->rdma)).idiag_state;
}

/* siw announces the end just before it closes the socket. */
bool cma_tcp_closed_first(const struct cma_id *id)
{
	uint8_t state = own_state(id);

	/* A socket that is giving way to its time-wait record looks closed, or is missed. */
	if (!state || state == TCP_CLOSE)
		state = own_state(id);
	return state == TCP_ESTABLISHED || state == TCP_FIN_WAIT1 || state == TCP_FIN_WAIT2 ||
	       state == TCP_CLOSING || state == TCP_TIME_WAIT;
}
