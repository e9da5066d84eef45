// SPDX-License-Identifier: BSD-2-Clause
/* A profile's connection manager: slow routes, stale connections, and read depths on iWARP. */
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include <rdma/rdma_cma.h>

#include "model.h"

enum {
	HOLD_SECONDS = 15,
	DEAD_PORT = 1,
	REJECT_NO_SERVICE = 8,
	REJECT_STALE = 10
};

static atomic_bool hold_next_route, route_is_held, next_is_stale;
static _Atomic(struct rdma_cm_id *) stale_id;
static atomic_int last_tos = -1;
static sem_t route_release;

void profile_hold_route(void)
{
	sem_init(&route_release, 0, 0);
	hold_next_route = true;
}

bool profile_route_is_held(void)
{
	return route_is_held;
}

void profile_release_route(void)
{
	sem_post(&route_release);
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	if (atomic_exchange(&hold_next_route, false)) {
		const struct timespec deadline = { .tv_sec = time(NULL) + HOLD_SECONDS };

		route_is_held = true;
		if (sem_timedwait(&route_release, &deadline))
			model_fail("all else waits for a route that is slow to resolve");
		route_is_held = false;
	}
	return REAL(rdma_resolve_route)(id, timeout_ms);
}

void profile_reject_as_stale(void)
{
	next_is_stale = true;
}

/* The stale request goes to a port with no listener, and the reason of its reject is changed. */
int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr, struct sockaddr *dst_addr,
		      int timeout_ms)
{
	struct sockaddr_in dead;

	if (dst_addr->sa_family == AF_INET && atomic_exchange(&next_is_stale, false)) {
		memcpy(&dead, dst_addr, sizeof(dead));
		dead.sin_port = htons(DEAD_PORT);
		dst_addr = (struct sockaddr *)&dead;
		stale_id = id;
	}
	return REAL(rdma_resolve_addr)(id, src_addr, dst_addr, timeout_ms);
}

static bool hides_read_depths(const struct rdma_cm_id *id)
{
	return behaves(HIDES_READ_DEPTHS) && is_iwarp(id->verbs);
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	struct rdma_cm_event *got;

	if (REAL(rdma_get_cm_event)(channel, event))
		return -1;
	got = *event;
	if (got->event == RDMA_CM_EVENT_REJECTED && got->status == REJECT_NO_SERVICE &&
	    got->id == stale_id) {
		got->status = REJECT_STALE;
		stale_id = NULL;
	}
	if (got->event == RDMA_CM_EVENT_CONNECT_REQUEST && hides_read_depths(got->id)) {
		got->param.conn.responder_resources = 0;
		got->param.conn.initiator_depth = (uint8_t)profile->reads_in;
	}
	return 0;
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct rdma_conn_param param = *conn_param;

	if (hides_read_depths(id))
		param.responder_resources = param.initiator_depth = (uint8_t)profile->reads_in;
	return REAL(rdma_accept)(id, &param);
}

int rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval, size_t optlen)
{
	if (level == RDMA_OPTION_ID && optname == RDMA_OPTION_ID_TOS)
		last_tos = *(const uint8_t *)optval;
	return REAL(rdma_set_option)(id, level, optname, optval, optlen);
}

int profile_last_tos(void)
{
	return last_tos;
}
