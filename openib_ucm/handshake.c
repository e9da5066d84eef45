// SPDX-License-Identifier: BSD-2-Clause
/* The steps of a handshake that the core asks for. */
#include <string.h>

#include "openib_ucm/ucm.h"

void ucm_report(struct ucm_id *id, enum dapl_cm_event_type type, struct dapl_private_data data)
{
	const struct dapl_cm_event event = { .type = type, .data = data };

	if (!id->released)
		dapl_report_cm_event(&id->id, &event);
}

DAT_RETURN ucm_id_create(struct dapl_cm *cm, const union dapl_address *remote,
			 DAT_CONN_QUAL qualifier, struct dapl_cm_id **out)
{
	const struct scm_end peer = { .qp_number = dapl_address_qp_number(remote),
				      .port = (uint16_t)qualifier };
	struct ucm_id *id = ucm_id_new(to_cm(cm), false, 0, dapl_address_lid(remote), peer);

	if (!id)
		return dapl_no_memory("connect");
	id->id.remote = *remote;
	id->id.remote_qualifier = qualifier;
	id->peer.qp.gid = remote->v6.sin6_addr;
	*out = &id->id;
	return DAT_SUCCESS;
}

static void keep_data(struct ucm_id *id, struct dapl_private_data data)
{
	if (data.size)
		memcpy(id->data, data.data, data.size);
	id->param.data = (struct dapl_private_data){ id->data, data.size };
}

enum dapl_cm_event_type ucm_connect(struct dapl_cm_id *base, const struct dapl_conn_param *param)
{
	struct ucm_id *id = to_id(base);

	if (!base->cm->hca->port_active)
		return scm_unreachable(base, "connecting", ENETDOWN);
	id->param = *param;
	keep_data(id, param->data);
	id->own = scm_own_offer(base, param->reads_in, NULL);
	id->peer.qp.datagram = base->datagram;
	ucm_enter(id, UCM_REQUESTING);
	return DAPL_CM_NOTHING;
}

enum dapl_cm_event_type ucm_accept(struct dapl_cm_id *base, const struct dapl_conn_param *param)
{
	struct ucm_id *id = to_id(base);

	if (!scm_connect_qp(base, param, &id->peer))
		return DAPL_CM_UNREACHABLE;
	keep_data(id, param->data);
	id->own = scm_own_offer(base, param->reads_in, &id->peer);
	ucm_enter(id, UCM_ACCEPTING);
	return DAPL_CM_NOTHING;
}

/* A reject is not resent by a timer, but whenever the peer's REQ or REP comes again. */
static void refuse(struct ucm_id *id, enum scm_op op)
{
	ucm_enter(id, UCM_REFUSED);
	ucm_send(id, op);
}

void ucm_reject(struct dapl_cm_id *base, struct dapl_private_data data)
{
	keep_data(to_id(base), data);
	refuse(to_id(base), SCM_CONSUMER_REJECT);
}

static enum dapl_cm_event_type say_goodbye(struct ucm_id *id)
{
	const bool answer = id->state == UCM_PEER_CLOSING;

	if (!answer && id->id.cm->hca->settings.ucm_dreq_retries) {
		ucm_enter(id, UCM_CLOSING);
		return DAPL_CM_NOTHING;
	}
	ucm_enter(id, UCM_CLOSED);
	ucm_send(id, answer ? SCM_DREP : SCM_DREQ);
	return DAPL_CM_DISCONNECTED;
}

enum dapl_cm_event_type ucm_disconnect(struct dapl_cm_id *base)
{
	struct ucm_id *id = to_id(base);

	if (id->state == UCM_CONNECTED || id->state == UCM_PEER_CLOSING)
		return say_goodbye(id);
	return id->state == UCM_CLOSING ? DAPL_CM_NOTHING : DAPL_CM_DISCONNECTED;
}

enum dapl_cm_event_type ucm_notify(struct dapl_cm_id *base)
{
	struct ucm_id *id = to_id(base);

	if (id->state != UCM_ACCEPTING)
		return DAPL_CM_NOTHING;
	ucm_enter(id, UCM_CONNECTED);
	return DAPL_CM_ESTABLISHED;
}

/* Once the REP has gone out, the peer may count itself connected, and then takes only a DREQ. */
void ucm_release(struct dapl_cm_id *base)
{
	struct ucm_id *id = to_id(base);

	id->released = true;
	switch (id->state) {
	case UCM_REQUESTING:
	case UCM_DECIDING:
		refuse(id, SCM_PROVIDER_REJECT);
		break;
	case UCM_ACCEPTING:
		if (base->datagram)
			refuse(id, SCM_PROVIDER_REJECT);
		else
			say_goodbye(id);
		break;
	case UCM_CONNECTED:
	case UCM_PEER_CLOSING:
		if (base->datagram)
			ucm_enter(id, UCM_CLOSED);
		else
			say_goodbye(id);
		break;
	default:
		break;
	}
}
