// SPDX-License-Identifier: BSD-2-Clause
/* On siw, keep the side that accepted from speaking before the other side listens. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "openib_cma/cma.h"

/*
 * iWARP has the side that connects send first. Programs written for InfiniBand do not know that,
 * and siw fails a connect if data arrives before it has read the peer's reply. Nothing on the wire
 * says when it has. So requests wait here until the peer has sent something, or has had this long.
 * A peer on this host shares our load and may need longer, but then its socket shows that.
 */
#define HOLD_TIME (50 * DAPL_MSEC)
/* By then its connect has failed in any case. */
#define HOLD_LIMIT (10 * DAPL_SEC)

enum {
	SIW_MAX_SEGMENTS = 6
};

struct held_request {
	uint32_t seq;
	struct dapl_request request;
	DAT_LMR_TRIPLET iov[SIW_MAX_SEGMENTS];
};

/* Guarded by the EP's lock. */
struct cma_hold {
	struct cma_conn *conn;
	struct dapl_timer timer;
	struct dapl_job review;
	uint64_t limit;
	bool ripe; /* its time is up, and the next request is to be reviewed at once */
	const struct dapl_wq *receives;
	uint32_t first_receive;
	bool over;
	uint32_t count;
	struct held_request requests[];
};

static bool peer_has_spoken(const struct cma_hold *hold)
{
	return dapl_load(&hold->receives->tail) != hold->first_receive;
}

/* A thread that was cancelled in a doorbell would leave the first ones to be posted again. */
static int let_go(struct cma_hold *hold)
{
	const struct dapl_cancel cancel = dapl_cancel_hold();
	int error = 0;

	for (uint32_t i = 0; i < hold->count && !error; i++)
		error = cma_post_request(&hold->conn->conn, hold->requests[i].seq,
					 &hold->requests[i].request);
	hold->count = 0;
	hold->over = true;
	dapl_cancel_restore(&cancel);
	return error ? EIO : 0;
}

static int post_request(struct dapl_conn *base, uint32_t seq, const struct dapl_request *request)
{
	struct cma_hold *hold = to_conn(base)->hold;
	struct held_request *held;

	if (!hold || hold->over)
		return cma_post_request(base, seq, request);
	held = &hold->requests[hold->count++];
	held->seq = seq;
	held->request = *request;
	held->request.iov = held->iov;
	memcpy(held->iov, request->iov, request->segments * sizeof(*request->iov));
	if (hold->ripe)
		dapl_job_queue(&hold->review);
	return peer_has_spoken(hold) ? let_go(hold) : 0;
}

static const struct dapl_post_ops holding_ops = { .receive = cma_post_receive,
						  .request = post_request };

/* A line of the kernel's table reads "N: ADDRESS:PORT ADDRESS:PORT STATE UNSENT:UNREAD ...". */
static bool reply_is_unread(const struct cma_conn *conn)
{
	FILE *table = fopen(conn->conn.remote.any.sa_family == AF_INET ? "/proc/net/tcp" :
									 "/proc/net/tcp6",
			    "re");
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
		if (values[0] == dapl_address_port(&conn->conn.remote) &&
		    values[1] == ntohs(rdma_get_src_port(conn->id)))
			unread = values[2];
	}
	fclose(table);
	return unread;
}

/* Reading the table is slow, so that waits until there is a request to hold. */
static uint64_t next_review(struct cma_hold *hold)
{
	const struct dapl_conn *conn = &hold->conn->conn;
	const uint64_t now = dapl_now();

	if (hold->over || peer_has_spoken(hold) || now >= hold->limit ||
	    !dapl_address_same_host(&conn->remote, &conn->hca->address))
		return 0;
	hold->ripe = !hold->count;
	if (hold->ripe)
		return hold->limit;
	return reply_is_unread(hold->conn) ? dapl_now() + HOLD_TIME : 0;
}

static void review(struct dapl_job *job)
{
	struct cma_hold *hold = container_of(job, struct cma_hold, review);
	struct dapl_ep *ep = hold->conn->conn.ep;
	uint64_t next;

	if (!ep)
		return;
	dapl_ep_lock(ep);
	next = next_review(hold);
	if (next) {
		dapl_timer_start(&hold->timer, next);
	} else {
		if (let_go(hold))
			dapl_ep_refuse_posts(ep);
		cma_hold_destroy(hold->conn);
		dapl_ep_renew_posts(ep);
	}
	dapl_ep_unlock(ep);
}

static void expired(struct dapl_timer *timer)
{
	review(&container_of(timer, struct cma_hold, timer)->review);
}

DAT_RETURN cma_hold_create(struct cma_conn *conn, const struct dapl_attachment *to)
{
	const struct dapl_wq *requests = to->wq[DAPL_REQUESTS];
	struct cma_hold *hold;

	if (!conn->passive || !to_hca(conn->conn.hca)->device->siw ||
	    requests->max_segments > SIW_MAX_SEGMENTS)
		return DAT_SUCCESS;
	hold = malloc(sizeof(*hold) + requests->depth * sizeof(hold->requests[0]));
	if (!hold)
		return dapl_no_memory("accept a connection");
	*hold = (struct cma_hold){
		.conn = conn,
		.timer.expired = expired,
		.review.run = review,
		.receives = to->wq[DAPL_RECEIVES],
		.first_receive = dapl_load(&to->wq[DAPL_RECEIVES]->tail),
	};
	conn->hold = hold;
	conn->conn.post = &holding_ops;
	return DAT_SUCCESS;
}

void cma_hold_start(struct cma_conn *conn)
{
	if (!conn->hold)
		return;
	conn->hold->limit = dapl_now() + HOLD_LIMIT;
	dapl_timer_start(&conn->hold->timer, dapl_now() + HOLD_TIME);
}

void cma_hold_destroy(struct cma_conn *conn)
{
	if (!conn->hold)
		return;
	dapl_timer_stop(&conn->hold->timer);
	dapl_job_cancel(&conn->hold->review);
	free(conn->hold);
	conn->hold = NULL;
	conn->conn.post = &cma_post_ops;
}
