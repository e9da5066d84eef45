// SPDX-License-Identifier: BSD-2-Clause
/* What datstat is told of an IA and of each of its objects. It draws the conclusions itself. */
#include <stdio.h>
#include <sys/resource.h>

#include "dapl/conn.h"
#include "dapl/counters.h"
#include "dapl/sp.h"
#include "dapl/srq.h"
#include "dapl/stat_wire.h"

enum {
	LMRS_PER_RECORD = 256
};

#define SET_TEXT(field, text) snprintf(field, sizeof(field), "%s", text)

/* How long the wait has lasted since a listing first saw it. It is at least 1 if there is one. */
static uint64_t stall_age(struct dapl_stall *stall, bool waits, uint64_t progress)
{
	const uint64_t now = dapl_now();

	if (!waits) {
		stall->since = 0;
		return 0;
	}
	if (!stall->since || stall->progress != progress)
		*stall = (struct dapl_stall){ now, progress };
	return now - stall->since + 1;
}

static void format_host(char text[INET6_ADDRSTRLEN], const union dapl_address *address)
{
	const sa_family_t family = address->any.sa_family;

	if (family == AF_INET)
		inet_ntop(family, &address->v4.sin_addr, text, INET6_ADDRSTRLEN);
	else if (family == AF_INET6)
		inet_ntop(family, &address->v6.sin6_addr, text, INET6_ADDRSTRLEN);
}

void dapl_stat_describe_ia(const struct dapl_ia *ia, struct stat_record *record)
{
	static const enum stat_link links[] = {
		[DAPL_LINK_SHM] = STAT_SHM,
		[DAPL_LINK_INFINIBAND] = STAT_INFINIBAND,
		[DAPL_LINK_ROCE] = STAT_ROCE,
		[DAPL_LINK_IWARP] = STAT_IWARP,
	};
	struct stat_adapter *out = &record->adapter;
	const struct dapl_hca *hca = ia->hca;
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	record->type = STAT_ADAPTER;
	out->time = dapl_now();
	out->memlock_limit = limit.rlim_cur == RLIM_INFINITY ? UINT64_MAX : limit.rlim_cur;
	out->rank = dapl_rank();
	out->log_types = dapl_log_types();
	out->link = links[hca->link];
	out->port = hca->port.number;
	out->port_active = hca->port_active;
	out->failed = ia->failed;
	SET_TEXT(out->name, ia->provider->info.ia_name);
	SET_TEXT(out->device, hca->port.device);
	format_host(out->address, &dapl_ia_cm(ia)->address);
}

static void assign_number(struct dapl_object *obj, DAT_HANDLE_TYPE type, uint32_t *number)
{
	if (!*number)
		*number = ++obj->ia->stat.last_number[type];
}

/* Each of these returns false if it has not finished a record. */

/* Completions are collected first, so that a request which has finished does not look stuck. */
static bool describe_evd(struct dapl_object *obj, struct stat_record *record)
{
	struct dapl_evd *evd = container_of(obj, struct dapl_evd, obj);
	const uint64_t *counters = evd->counters;
	struct stat_evd *out = &record->evd;

	dapl_evd_collect(evd);
	if (evd->discards)
		return false;
	assign_number(obj, DAT_HANDLE_TYPE_EVD, &evd->stat_number);
	out->number = evd->stat_number;
	out->flags = evd->flags;
	out->implicit = evd->ours;
	dapl_evd_lock(evd);
	out->length = (uint32_t)evd->length;
	out->queued = (uint32_t)dapl_evd_count(evd);
	out->threshold = dapl_evd_has_waiter(evd) ? (uint32_t)evd->threshold : 0;
	out->dequeued = counters[DCNT_EVD_DEQUEUE_FOUND];
	out->waits = counters[DCNT_EVD_WAIT];
	out->unread_for =
		stall_age(&evd->unread, out->queued && !out->threshold, out->dequeued + out->waits);
	dapl_unlock(&obj->lock);
	return true;
}

static bool describe_sp(struct dapl_object *obj, struct stat_record *record)
{
	const struct dapl_sp *sp = container_of(obj, struct dapl_sp, obj);
	struct stat_listener *out = &record->listener;

	if (sp->spent)
		return false;
	out->qualifier = sp->qualifier;
	out->evd = sp->evd->stat_number;
	SET_TEXT(out->kind, sp->type == DAT_HANDLE_TYPE_PSP ? "PSP" :
			    sp->type == DAT_HANDLE_TYPE_RSP ? "RSP" :
							      "CSP");
	return true;
}

static void inspect_conn(const struct dapl_conn *conn, struct dapl_conn_status *status)
{
	const struct dapl_device_ops *device = conn->adapter->hca->ops;

	if (conn->state == DAPL_CONN_PAUSED)
		status->step = DAPL_STEP_LISTENER;
	else if (conn->state == DAPL_CONN_CONNECTING)
		status->step = DAPL_STEP_ANSWER;
	else if (conn->state == DAPL_CONN_ACCEPTING)
		status->step = DAPL_STEP_CONFIRMATION;
	if (conn->id && conn->cm->ops->inspect)
		conn->cm->ops->inspect(conn->id, status);
	if (dapl_conn_is_established(conn) && device->qp_inspect)
		device->qp_inspect(conn->qp, status);
}

static bool describe_cr(struct dapl_object *obj, struct stat_record *record)
{
	const struct dapl_cr *cr = container_of(obj, struct dapl_cr, obj);
	struct stat_connection_request *out = &record->request;

	out->qualifier = cr->qualifier;
	out->age = dapl_now() - cr->conn->since;
	out->withdrawn = cr->conn->state == DAPL_CONN_WITHDRAWN;
	out->peer.qualifier = dapl_address_port(&cr->remote);
	format_host(out->peer.address, &cr->remote);
	inspect_conn(cr->conn, &out->peer.status);
	return true;
}

static void describe_queue(const struct dapl_wq *wq, struct stat_queue *out)
{
	out->evd = wq->evd->stat_number;
	out->outstanding = dapl_wq_outstanding(wq);
	out->depth = wq->depth;
}

static bool needs_receive(const struct dapl_slot *slot)
{
	return slot->op == DAPL_OP_SEND || slot->op == DAPL_OP_WRITE_IMMEDIATE;
}

/* What blocks the queue is its oldest request, or follows those that finish with no completion. */
static void describe_requests(struct dapl_ep *ep, struct stat_endpoint *out)
{
	const struct dapl_wq *wq = &ep->wq[DAPL_REQUESTS];
	uint32_t tail;

	out->unsignalled = dapl_wq_may_be_idle(wq);
	dapl_evd_lock(wq->evd);
	dapl_lock(&ep->obj.lock);
	describe_queue(wq, &out->requests);
	tail = dapl_load(&wq->tail);
	for (uint32_t i = 0; i < out->requests.outstanding && i <= wq->unsignalled; i++) {
		const struct dapl_slot *slot = dapl_wq_slot(wq, tail + i);

		out->has_sends |= needs_receive(slot);
		if (!(slot->flags & DAPL_SLOT_SUPPRESS))
			break;
	}
	dapl_unlock(&ep->obj.lock);
	dapl_unlock(&wq->evd->obj.lock);
	out->unsignalled &= out->requests.outstanding && wq->unsignalled;
	out->request_age = stall_age(&ep->stalls[DAPL_REQUESTS], out->requests.outstanding, tail);
}

static void describe_receives(struct dapl_ep *ep, struct stat_endpoint *out)
{
	const struct dapl_wq *wq = &ep->wq[DAPL_RECEIVES];

	dapl_evd_lock(wq->evd);
	describe_queue(wq, &out->receives);
	dapl_unlock(&wq->evd->obj.lock);
	out->starved_for =
		stall_age(&ep->stalls[DAPL_RECEIVES], out->peer.status.starved, dapl_wq_oldest(wq));
	if (!wq->srq)
		return;
	dapl_lock(&wq->srq->obj.lock);
	out->receives.shared = true;
	out->receives.outstanding = wq->srq->available;
	out->receives.depth = wq->srq->depth;
	dapl_unlock(&wq->srq->obj.lock);
}

static void describe_traffic(struct dapl_ep *ep, struct stat_endpoint *out)
{
	uint64_t n[DCNT_EP_ALL_COUNTERS];

	dapl_counters_of_ep(ep, n);
	out->bytes_out = n[DCNT_EP_POST_SEND_DATA] + n[DCNT_EP_POST_SEND_UD_DATA] +
			 n[DCNT_EP_POST_WRITE_DATA] + n[DCNT_EP_POST_WRITE_IMM_DATA];
	out->bytes_in = n[DCNT_EP_RECV_DATA] + n[DCNT_EP_RECV_UD_DATA] +
			n[DCNT_EP_RECV_RDMA_IMM_DATA] + n[DCNT_EP_POST_READ_DATA];
	out->transfers = n[DCNT_EP_POST_SEND] + n[DCNT_EP_POST_SEND_UD] + n[DCNT_EP_POST_WRITE] +
			 n[DCNT_EP_POST_WRITE_IMM] + n[DCNT_EP_POST_READ] +
			 n[DCNT_EP_POST_CMP_SWAP] + n[DCNT_EP_POST_FETCH_ADD] + n[DCNT_EP_RECV] +
			 n[DCNT_EP_RECV_UD] + n[DCNT_EP_RECV_RDMA_IMM];
}

static bool describe_ep(struct dapl_object *obj, struct stat_record *record)
{
	struct dapl_ep *ep = container_of(obj, struct dapl_ep, obj);
	struct stat_endpoint *out = &record->endpoint;
	const struct dapl_conn *conn = ep->conn;

	assign_number(obj, DAT_HANDLE_TYPE_EP, &ep->stat_number);
	out->number = ep->stat_number;
	SET_TEXT(out->state, dapl_ep_state_name(ep->state));
	if (ep->state != DAT_EP_STATE_UNCONNECTED) {
		out->peer.qualifier = ep->remote_qualifier;
		format_host(out->peer.address, &ep->remote);
	}
	if (conn) {
		inspect_conn(conn, &out->peer.status);
		out->qp = conn->qp ? conn->qp->number : 0;
		out->connected = dapl_conn_is_established(conn);
		out->step_age = out->peer.status.step ? dapl_now() - conn->since : 0;
	}
	describe_requests(ep, out);
	describe_receives(ep, out);
	describe_traffic(ep, out);
	return true;
}

static bool describe_lmr(struct dapl_object *obj, struct stat_record *record)
{
	record->memory.bytes += container_of(obj, struct dapl_lmr, obj)->param.registered_size;
	return ++record->memory.regions == LMRS_PER_RECORD ||
	       obj->link.next == &obj->ia->objects[DAT_HANDLE_TYPE_LMR];
}

/* The EVDs come first, since the others refer to their numbers. */
static const struct {
	DAT_HANDLE_TYPE objects;
	enum stat_type type;
	bool (*describe)(struct dapl_object *obj, struct stat_record *record);
} sections[] = {
	{ DAT_HANDLE_TYPE_EVD, STAT_EVD, describe_evd },
	{ DAT_HANDLE_TYPE_PSP, STAT_LISTENER, describe_sp },
	{ DAT_HANDLE_TYPE_RSP, STAT_LISTENER, describe_sp },
	{ DAT_HANDLE_TYPE_CSP, STAT_LISTENER, describe_sp },
	{ DAT_HANDLE_TYPE_CR, STAT_REQUEST, describe_cr },
	{ DAT_HANDLE_TYPE_EP, STAT_ENDPOINT, describe_ep },
	{ DAT_HANDLE_TYPE_LMR, STAT_MEMORY, describe_lmr },
};

void dapl_stat_describe_next(struct dapl_ia *ia, struct dapl_stat_cursor *cursor,
			     struct stat_record *record)
{
	dapl_assert_held(&ia->control->lock);
	while (cursor->section < ARRAY_SIZE(sections)) {
		struct dapl_list *head = &ia->objects[sections[cursor->section].objects];
		struct dapl_list *node = cursor->next ? cursor->next : head->next;

		if (node == head) {
			*cursor = (struct dapl_stat_cursor){ cursor->section + 1, NULL };
			continue;
		}
		cursor->next = node->next;
		record->type = sections[cursor->section].type;
		if (sections[cursor->section].describe(container_of(node, struct dapl_object, link),
						       record))
			return;
	}
	record->type = STAT_END;
}
