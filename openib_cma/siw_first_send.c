// SPDX-License-Identifier: BSD-2-Clause
/* On siw, keep the side that accepted from sending before the other side can receive. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "openib_cma/cma.h"

/*
 * iWARP has the side that connects send first. Programs written for InfiniBand do not know that,
 * and siw fails a connect if data arrives before it has read the peer's reply. Nothing on the wire
 * says when it has. So requests wait until the peer has sent something, or has had this long.
 * A peer on this host shares our load and may need longer, but then its socket shows that.
 */
#define DEFER_TIME (50 * DAPL_MSEC)
/* By then its connect has failed in any case. */
#define DEFER_LIMIT (10 * DAPL_SEC)

/* A line of the kernel's table reads "N: ADDRESS:PORT ADDRESS:PORT STATE UNSENT:UNREAD ...". */
static bool reply_is_unread(const struct cma_id *id)
{
	FILE *table = fopen(
		id->id.remote.any.sa_family == AF_INET ? "/proc/net/tcp" : "/proc/net/tcp6", "re");
	unsigned long unread = 0;
	char line[256];

	if (!table)
		return false;
	while (!unread && fgets(line, sizeof(line), table)) {
		unsigned long values[3] = { 0 };
		const char *colon = strchr(line, ':');

		for (size_t i = 0; colon && i < ARRAY_SIZE(values); i++) {
			colon = strchr(colon + 1, ':');
			values[i] = colon ? strtoul(colon + 1, NULL, 16) : 0;
		}
		if (values[0] == dapl_address_port(&id->id.remote) &&
		    values[1] == ntohs(rdma_get_src_port(id->rdma)))
			unread = values[2];
	}
	fclose(table);
	return unread;
}

/* Reading the table is slow, so it is done only now and then. */
static bool may_send(struct dapl_send_gate *gate)
{
	struct cma_id *id = container_of(gate, struct cma_id, tcp.gate);
	const uint64_t now = dapl_now();

	if (now < id->tcp.established + DEFER_TIME || now < id->tcp.next_look)
		return false;
	if (!cma_peer_is_local(id) || now >= id->tcp.established + DEFER_LIMIT ||
	    !reply_is_unread(id))
		return true;
	id->tcp.next_look = dapl_now() + DEFER_TIME;
	return false;
}

int cma_tcp_defer_sends(struct cma_id *id)
{
	id->tcp.gate.may_send = may_send;
	return cma_hca(id)->ops->qp_defer_sends(id->id.qp, &id->tcp.gate);
}
