// SPDX-License-Identifier: BSD-2-Clause
/* What a datagram does to its id. Any may be lost, come twice or come late. */
#include "openib_ucm/ucm.h"

typedef void ucm_action(struct ucm_id *id, const struct scm_message *message);

static const struct dapl_private_data no_data;

/* The last message was the answer to this one, and has been lost or is still on its way. */
static void answer_again(struct ucm_id *id, const struct scm_message *message)
{
	(void)message;
	ucm_send(id, id->op);
}

static void on_rep(struct ucm_id *id, const struct scm_message *message)
{
	id->peer_end.id = message->from.id;
	id->peer = message->offer;
	id->id.remote = ucm_address(id->peer.qp.gid, id->peer.qp.lid, id->peer_end.qp_number);
	if (id->peer.qp.datagram != id->id.datagram) {
		ucm_report(id, DAPL_CM_REFUSED, no_data);
	} else if (!scm_connect_qp(&id->id, &id->param, &id->peer)) {
		ucm_report(id, DAPL_CM_UNREACHABLE, no_data);
	} else {
		ucm_enter(id, UCM_CONNECTED);
		ucm_send(id, SCM_RTU);
		ucm_report(id, DAPL_CM_ESTABLISHED, message->data);
	}
}

/* A DREQ that is resent by the timer is also sent now, lest the RTU take its place in the line. */
static void on_rep_again(struct ucm_id *id, const struct scm_message *message)
{
	(void)message;
	ucm_send(id, SCM_RTU);
	if (id->state == UCM_CLOSING || (id->state == UCM_CLOSED && !id->id.datagram))
		ucm_send(id, SCM_DREQ);
}

static void on_late_rep(struct ucm_id *id, const struct scm_message *message)
{
	id->peer_end.id = message->from.id;
	ucm_send(id, SCM_PROVIDER_REJECT);
}

/* A reject that comes from no id of the peer's is about a port that has no listener. */
static void on_reject(struct ucm_id *id, const struct scm_message *message)
{
	ucm_enter(id, UCM_REFUSED);
	id->op = SCM_PROVIDER_REJECT;
	if (message->op == SCM_CONSUMER_REJECT)
		ucm_report(id, DAPL_CM_REJECTED, message->data);
	else
		ucm_report(id, message->from.id ? DAPL_CM_REFUSED : DAPL_CM_NO_LISTENER, no_data);
}

static void on_rtu(struct ucm_id *id, const struct scm_message *message)
{
	(void)message;
	ucm_report(id, ucm_notify(&id->id), no_data);
}

static void on_dreq(struct ucm_id *id, const struct scm_message *message)
{
	(void)message;
	ucm_enter(id, UCM_PEER_CLOSING);
	ucm_report(id, DAPL_CM_DISCONNECT_REQUEST, no_data);
}

static void send_drep(struct ucm_id *id, const struct scm_message *message)
{
	(void)message;
	ucm_send(id, SCM_DREP);
}

/* The peer has given up before it had an answer from us. */
static void on_early_dreq(struct ucm_id *id, const struct scm_message *message)
{
	id->peer_end.id = message->from.id;
	ucm_enter(id, UCM_REFUSED);
	send_drep(id, message);
	ucm_report(id, DAPL_CM_REFUSED, no_data);
}

/* A DREQ that names our id shows that the peer had the REP, so it stands for the lost RTU too. */
static void on_dreq_for_rtu(struct ucm_id *id, const struct scm_message *message)
{
	if (message->to.id != id->own_end.id || id->id.datagram)
		on_early_dreq(id, message);
	else
		on_dreq(id, message);
}

static void on_drep(struct ucm_id *id, const struct scm_message *message)
{
	(void)message;
	ucm_enter(id, UCM_CLOSED);
	ucm_report(id, DAPL_CM_DISCONNECTED, no_data);
}

static void on_crossed_dreq(struct ucm_id *id, const struct scm_message *message)
{
	send_drep(id, message);
	ucm_enter(id, UCM_CLOSED);
	ucm_report(id, DAPL_CM_DISCONNECT_REQUEST, no_data);
}

/* The peer sends a DREQ only after a REP, and repeats it until it has a DREP. */
static void on_dreq_after_refusal(struct ucm_id *id, const struct scm_message *message)
{
	if (!id->passive)
		send_drep(id, message);
}

#define ON_REJECTS(action) [SCM_CONSUMER_REJECT] = (action), [SCM_PROVIDER_REJECT] = (action)

/* A REQ comes only to a passive id, and a REP to an active one. The rest is ignored. */
static ucm_action *const actions[UCM_STATES][SCM_OPS] = {
	[UCM_REQUESTING] = { [SCM_REP] = on_rep,
			     [SCM_DREQ] = on_early_dreq,
			     ON_REJECTS(on_reject) },
	[UCM_DECIDING] = { [SCM_DREQ] = on_early_dreq, ON_REJECTS(on_reject) },
	[UCM_ACCEPTING] = { [SCM_REQ] = answer_again,
			    [SCM_RTU] = on_rtu,
			    [SCM_DREQ] = on_dreq_for_rtu,
			    ON_REJECTS(on_reject) },
	[UCM_CONNECTED] = { [SCM_REP] = on_rep_again, [SCM_DREQ] = on_dreq },
	[UCM_CLOSING] = { [SCM_REP] = on_rep_again,
			  [SCM_DREQ] = on_crossed_dreq,
			  [SCM_DREP] = on_drep },
	[UCM_CLOSED] = { [SCM_REP] = on_rep_again, [SCM_DREQ] = send_drep },
	[UCM_REFUSED] = { [SCM_REQ] = answer_again,
			  [SCM_REP] = on_late_rep,
			  [SCM_DREQ] = on_dreq_after_refusal },
};

static void act(struct ucm_id *id, const struct scm_message *message)
{
	ucm_action *action = actions[id->state][message->op];

	if (action)
		action(id, message);
}

/*
 * dapl 2.1 may use an id and a QP again as soon as it is done with them, so there a REQ that is no
 * resend is a new one, unless the last is still being answered.
 */
static bool repeats_request(const struct ucm_id *id, const struct scm_message *message)
{
	if (!id->passive || id->peer_end.id != message->from.id ||
	    id->peer.qp.number != message->offer.qp.number)
		return false;
	return message->from.id & UCM_UNIQUE_ID || message->resends || id->state == UCM_DECIDING ||
	       id->state == UCM_ACCEPTING;
}

static void new_request(struct ucm_cm *cm, const struct scm_message *message)
{
	const struct dapl_cm_event event = { .type = DAPL_CM_REQUEST,
					     .data = message->data,
					     .listener = ucm_find_listener(cm, message->to.port) };
	const struct scm_qp_address *qp = &message->offer.qp;
	struct ucm_id *id;

	if (!event.listener) {
		ucm_send_no_listener(cm, message);
		return;
	}
	id = ucm_id_new(cm, true, message->to.port, qp->lid, message->from);
	if (!id) {
		dapl_no_memory("take a connection request");
		return;
	}
	id->id.remote = ucm_address(qp->gid, qp->lid, message->from.qp_number);
	id->id.remote_qualifier = message->from.port;
	id->id.datagram = qp->datagram;
	id->peer = message->offer;
	id->own = scm_own_offer(&id->id, 0, &id->peer);
	ucm_enter(id, UCM_DECIDING);
	dapl_report_cm_event(&id->id, &event);
}

/* Ids are made in order, so their numbers tell which is newer, even when they have come round. */
static struct ucm_id *newer(struct ucm_id *a, struct ucm_id *b)
{
	return !a || (int32_t)((b->own_end.id - a->own_end.id) << 1) > 0 ? b : a;
}

/* Has dapl 2.1 given the number of @id's request to one for another QP? */
static bool is_superseded(const struct ucm_id *id, const struct scm_message *request)
{
	return id->passive && id->state != UCM_REFUSED && id->state != UCM_CLOSED &&
	       !(request->from.id & UCM_UNIQUE_ID) && id->peer_end.id == request->from.id &&
	       id->peer.qp.number != request->offer.qp.number;
}

/* It ends in silence: the peer would take whatever it sent for the new connection's. */
static void end_superseded(struct ucm_id *id)
{
	const bool was_connected = id->state != UCM_DECIDING && id->state != UCM_ACCEPTING;

	dapl_list_del(&id->unsent_link);
	ucm_enter(id, was_connected ? UCM_CLOSED : UCM_REFUSED);
	ucm_report(id, was_connected ? DAPL_CM_DISCONNECTED : DAPL_CM_REFUSED, no_data);
}

static void on_req(struct ucm_cm *cm, const struct scm_message *message)
{
	struct ucm_id *superseded = NULL;
	struct ucm_id *found = NULL;

	for (struct ucm_id *id = ucm_id_next(cm, message, NULL), *next; id; id = next) {
		next = ucm_id_next(cm, message, id);
		if (repeats_request(id, message))
			found = newer(found, id);
		else if (id->passive && dapl_list_linked(&id->time_wait_link))
			ucm_id_free(id); /* the peer has moved on */
		else if (is_superseded(id, message))
			superseded = id;
	}
	if (found) {
		act(found, message);
		return;
	}
	if (superseded)
		end_superseded(superseded);
	new_request(cm, message);
}

/* A peer that has had no answer from us does not know our id, and one with no listener has none. */
static bool is_for(const struct ucm_id *id, const struct scm_message *message)
{
	if (message->op == SCM_REP && id->passive)
		return false;
	if (message->from.id && id->peer_end.id && message->from.id != id->peer_end.id)
		return false;
	return !message->to.id || message->to.id == id->own_end.id;
}

static void on_other(struct ucm_cm *cm, const struct scm_message *message)
{
	struct ucm_id *found = NULL;

	for (struct ucm_id *id = ucm_id_next(cm, message, NULL); id;
	     id = ucm_id_next(cm, message, id))
		if (is_for(id, message))
			found = newer(found, id);
	if (found)
		act(found, message);
}

/* dapl 2.1 leaves the length of its REQ's data in later messages, so the datagram's is trusted. */
static bool decode(const uint8_t *bytes, size_t size, struct scm_message *message)
{
	if (size < SCM_HEADER_SIZE || size > SCM_HEADER_SIZE + SCM_MAX_DATA ||
	    !scm_header_decode(bytes, message))
		return false;
	if (message->op == SCM_REQ && message->data.size != size - SCM_HEADER_SIZE)
		return false;
	message->data =
		(struct dapl_private_data){ bytes + SCM_HEADER_SIZE, size - SCM_HEADER_SIZE };
	if ((message->op == SCM_REQ || message->op == SCM_REP) &&
	    !scm_offer_is_valid(&message->offer))
		return false;
	return dapl_is_lid(message->offer.qp.lid) && dapl_is_qp_number(message->from.qp_number);
}

void ucm_receive(struct ucm_cm *cm, const uint8_t *bytes, size_t size)
{
	struct scm_message message;

	if (!decode(bytes, size, &message)) {
		/* A flood must not fill the log. */
		if (!cm->warned_of_datagram)
			dapl_warn(
				"dropping malformed handshake datagrams on %s (who sends to QP %u?)",
				cm->cm.hca->port.device, cm->qp_number);
		cm->warned_of_datagram = true;
		return;
	}
	dapl_log(DAPL_LOG_CM, "message %u from LID %u QP %u port %u id %#x, for port %u id %#x",
		 message.op, message.offer.qp.lid, message.from.qp_number, message.from.port,
		 message.from.id, message.to.port, message.to.id);
	if (message.to.qp_number != cm->qp_number)
		return;
	if (message.op == SCM_REQ)
		on_req(cm, &message);
	else
		on_other(cm, &message);
}
