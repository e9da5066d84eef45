// SPDX-License-Identifier: BSD-2-Clause
/* On siw, break the connections whose peer has stopped answering. */
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>
#include <unistd.h>

#include "openib_cma/cma.h"

/*
 * siw runs on a socket inside the kernel, which retries for a quarter of an hour. Its completions
 * tell nothing either: a send is complete once the socket has taken it. But any process may ask how
 * often a socket has retried in vain, so the limit that a queue pair has elsewhere can hold here.
 */

static void copy_address(__be32 to[4], const struct sockaddr *from)
{
	const union dapl_address *address = (const void *)from;

	if (from->sa_family == AF_INET)
		to[0] = address->v4.sin_addr.s_addr;
	else
		memcpy(to, &address->v6.sin6_addr, sizeof(address->v6.sin6_addr));
}

/* 0 if the kernel does not say: it has no tcp_diag, or the socket has gone. */
static unsigned int unanswered_tries(int diag, struct rdma_cm_id *id)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} query = {
		.header = { sizeof(query), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0 },
		.body = { .sdiag_family = (uint8_t)rdma_get_local_addr(id)->sa_family,
			  .sdiag_protocol = IPPROTO_TCP,
			  .id.idiag_sport = rdma_get_src_port(id),
			  .id.idiag_dport = rdma_get_dst_port(id),
			  .id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
	};
	struct {
		struct nlmsghdr header;
		struct inet_diag_msg body;
	} answer;

	copy_address(query.body.id.idiag_src, rdma_get_local_addr(id));
	copy_address(query.body.id.idiag_dst, rdma_get_peer_addr(id));
	/* The kernel answers within the send. */
	if (send(diag, &query, sizeof(query), 0) < 0 ||
	    recv(diag, &answer, sizeof(answer), 0) != sizeof(answer) ||
	    answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return 0;
	return answer.body.idiag_retrans;
}

void cma_break_silent(struct cma_hca *hca)
{
	int diag = -1;

	dapl_list_for_each(node, &hca->conns) {
		struct cma_conn *conn = container_of(node, struct cma_conn, link);

		if (conn->state != CMA_CONNECTED || !conn->conn.ep ||
		    dapl_address_same_host(&conn->conn.remote, &hca->hca.address))
			continue;
		if (diag < 0)
			diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
				      NETLINK_SOCK_DIAG);
		if (diag < 0)
			return;
		if (unanswered_tries(diag, conn->id) <= hca->hca.settings.ack_retries)
			continue;
		dapl_error("the peer does not answer (check the link): peer %s, device %s",
			   dapl_address_format(&conn->conn.remote).text, hca->hca.device);
		/* The release leaves the record to a job. */
		cma_conn_end(conn, DAT_CONNECTION_EVENT_BROKEN);
	}
	if (diag >= 0)
		close(diag);
}
