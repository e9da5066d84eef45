// SPDX-License-Identifier: BSD-2-Clause
/* Sending an id's message, and resending it until the peer answers. */
#include <sys/param.h>

#include "openib_ucm/ucm.h"

enum {
	MAX_DOUBLINGS = 16
};

static const enum scm_op resent_in[UCM_STATES] = {
	[UCM_REQUESTING] = SCM_REQ,
	[UCM_ACCEPTING] = SCM_REP,
	[UCM_CLOSING] = SCM_DREQ,
};

static bool transmit(struct ucm_cm *cm, uint16_t lid, const struct scm_message *message)
{
	uint8_t bytes[SCM_MAX_MESSAGE];

	return ucm_queue_send(cm->queue, lid, message->to.qp_number, bytes,
			      scm_message_encode(message, SCM_HEADER_SIZE, bytes));
}

static bool transmit_for(const struct ucm_id *id)
{
	struct scm_message message = {
		.version = SCM_VERSION,
		.op = id->op,
		.from = id->own_end,
		.to = id->peer_end,
		.resends = id->resends,
		.offer = id->own,
		.address = scm_qp_address_pack(&id->peer.qp, id->op == SCM_REQ ? AF_INET6 : 0),
	};

	if (id->op == SCM_REQ || id->op == SCM_REP || id->op == SCM_CONSUMER_REJECT)
		message.data = id->param.data;
	return transmit(to_cm(id->id.cm), id->peer.qp.lid, &message);
}

/* An id needs one place in the line: each of its messages implies those before it. */
void ucm_send(struct ucm_id *id, enum scm_op op)
{
	struct ucm_cm *cm = to_cm(id->id.cm);

	id->op = op;
	if (!dapl_list_linked(&id->unsent_link) &&
	    (!dapl_list_empty(&cm->unsent) || !transmit_for(id)))
		dapl_list_add(&cm->unsent, &id->unsent_link);
}

void ucm_send_unsent(struct ucm_cm *cm)
{
	dapl_list_for_each(node, &cm->unsent) {
		if (!transmit_for(container_of(node, struct ucm_id, unsent_link)))
			return;
		dapl_list_del(node);
	}
}

/* This has no id, so it is dropped if there is no room, and the peer asks again. */
void ucm_send_no_listener(struct ucm_cm *cm, const struct scm_message *request)
{
	const struct scm_message message = {
		.version = SCM_VERSION,
		.op = SCM_PROVIDER_REJECT,
		.from = { .qp_number = cm->qp_number, .port = request->to.port },
		.to = request->from,
		.offer.qp = { .gid = cm->cm.gid,
			      .lid = cm->cm.hca->lid,
			      .datagram = request->offer.qp.datagram },
		.address = scm_qp_address_pack(&request->offer.qp, AF_UNSPEC),
	};

	transmit(cm, request->offer.qp.lid, &message);
}

/*
 * A message is resent at 1, 2, 4, ... times the setting after it was first sent. Ids add up to an
 * eighth, so that a burst which overran the peer's queue does not come back as one.
 */
static void start_timer(struct ucm_id *id)
{
	const struct dapl_settings *settings = &id->id.cm->hca->settings;
	const unsigned int ms[UCM_STATES] = { [UCM_REQUESTING] = settings->ucm_rep_ms,
					      [UCM_ACCEPTING] = settings->ucm_rtu_ms,
					      [UCM_CLOSING] = settings->ucm_drep_ms };
	const unsigned int doublings = id->resends ? MIN(id->resends - 1, MAX_DOUBLINGS) : 0;
	const uint64_t pause = ms[id->state] * DAPL_MSEC << doublings;

	dapl_timer_start(&id->timer, dapl_now() + pause + pause / 512 * (id->own_end.id % 64));
}

void ucm_enter(struct ucm_id *id, enum ucm_state state)
{
	id->state = state;
	id->resends = 0;
	dapl_timer_stop(&id->timer);
	if (!resent_in[state])
		return;
	ucm_send(id, resent_in[state]);
	start_timer(id);
}

static void resend(struct ucm_id *id)
{
	id->resends++;
	ucm_send(id, resent_in[id->state]);
	start_timer(id);
}

/* Nothing waits for the answer to the last DREQ. */
void ucm_on_timeout(struct dapl_timer *timer)
{
	struct ucm_id *id = container_of(timer, struct ucm_id, timer);
	const struct dapl_settings *settings = &id->id.cm->hca->settings;
	const struct dapl_private_data none = { 0 };

	if (id->state == UCM_CLOSING) {
		resend(id);
		if (id->resends < settings->ucm_dreq_retries)
			return;
		ucm_enter(id, UCM_CLOSED);
		ucm_report(id, DAPL_CM_DISCONNECTED, none);
	} else if (id->resends + 1U < settings->ucm_sends) {
		resend(id);
	} else {
		ucm_report(id, scm_unreachable(&id->id, "waiting for its answer", ETIMEDOUT), none);
	}
}
