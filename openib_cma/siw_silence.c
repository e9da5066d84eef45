// SPDX-License-Identifier: BSD-2-Clause
/* On siw, break the connections whose peer has stopped answering. */
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "openib_cma/cma.h"

/*
 * siw runs on a socket inside the kernel, which retries for a quarter of an hour. Its completions
 * tell nothing either: a send is complete once the socket has taken it. But any process may ask how
 * often a socket has retried in vain, so the limit that a queue pair has elsewhere can hold here.
 */

/* TCP's first retry comes after this long, and each later one after twice as long as the last. */
enum {
	FIRST_RETRY_MS = 200
};

struct silence {
	unsigned int unanswered_tries;
	unsigned int ms; /* since anything came */
};

static void copy_address(__be32 to[4], const struct sockaddr *from)
{
	const union dapl_address *address = (const void *)from;

	if (from->sa_family == AF_INET)
		to[0] = address->v4.sin_addr.s_addr;
	else
		memcpy(to, &address->v6.sin6_addr, sizeof(address->v6.sin6_addr));
}

static unsigned int silent_ms(const struct rtattr *attr, int size)
{
	for (; RTA_OK(attr, size); attr = RTA_NEXT(attr, size)) {
		struct tcp_info info = { 0 };

		if (attr->rta_type != INET_DIAG_INFO)
			continue;
		memcpy(&info, RTA_DATA(attr), MIN(RTA_PAYLOAD(attr), sizeof(info)));
		return MIN(info.tcpi_last_data_recv, info.tcpi_last_ack_recv);
	}
	return 0;
}

/* All 0 if the kernel does not say: it has no tcp_diag, or the socket has gone. */
static struct silence silence_of(int diag, struct rdma_cm_id *id)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} query = {
		.header = { sizeof(query), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0 },
		.body = { .sdiag_family = (uint8_t)rdma_get_local_addr(id)->sa_family,
			  .sdiag_protocol = IPPROTO_TCP,
			  .idiag_ext = 1 << (INET_DIAG_INFO - 1),
			  .id.idiag_sport = rdma_get_src_port(id),
			  .id.idiag_dport = rdma_get_dst_port(id),
			  .id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
	};
	struct {
		struct nlmsghdr header;
		struct inet_diag_msg body;
		struct rtattr attributes[256];
	} answer;
	const ssize_t head = sizeof(answer) - sizeof(answer.attributes);
	ssize_t size;

	copy_address(query.body.id.idiag_src, rdma_get_local_addr(id));
	copy_address(query.body.id.idiag_dst, rdma_get_peer_addr(id));
	/* The kernel answers within the send. */
	if (send(diag, &query, sizeof(query), 0) < 0)
		return (struct silence){ 0 };
	size = recv(diag, &answer, sizeof(answer), 0);
	if (size < head || answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return (struct silence){ 0 };
	return (struct silence){ answer.body.idiag_retrans,
				 silent_ms(answer.attributes, (int)(size - head)) };
}

/* A read that the peer has acknowledged and never answers leaves TCP nothing to retry. */
static bool is_dead(int diag, struct cma_id *id)
{
	const unsigned int retries = cma_hca(id)->settings.ack_retries;
	const unsigned int limit_ms = FIRST_RETRY_MS << (retries + 1);
	const struct silence silence = silence_of(diag, id->rdma);
	uint32_t oldest = 0;

	if (dapl_conn_has_requests(&id->id, &oldest) && oldest == id->tcp.oldest_request)
		id->tcp.seconds_stalled++;
	else
		id->tcp.seconds_stalled = 0;
	id->tcp.oldest_request = oldest;
	return silence.unanswered_tries > retries ||
	       (silence.ms > limit_ms && id->tcp.seconds_stalled > 1 + limit_ms / 1000);
}

void cma_tcp_check_peers(struct dapl_timer *timer)
{
	struct cma_cm *cm = container_of(timer, struct cma_cm, peer_check);
	int diag = -1;

	dapl_list_for_each(node, &cm->ids) {
		struct cma_id *id = container_of(node, struct cma_id, link);

		if (id->state != CMA_CONNECTED || id->released || cma_peer_is_local(id))
			continue;
		cma_tcp_start_checks(cm);
		if (diag < 0)
			diag = dapl_fd_above_stdio(socket(AF_NETLINK,
							  SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
							  NETLINK_SOCK_DIAG));
		if (diag < 0)
			return;
		if (!is_dead(diag, id))
			continue;
		dapl_error("the peer does not answer (check the link): peer %s, device %s",
			   dapl_address_format(&id->id.remote).text, cma_hca(id)->port.device);
		cma_report(id, DAPL_CM_BROKEN);
	}
	if (diag >= 0)
		close(diag);
}

void cma_tcp_start_checks(struct cma_cm *cm)
{
	if (!dapl_timer_running(&cm->peer_check))
		dapl_timer_start(&cm->peer_check, dapl_now() + DAPL_SEC);
}
