// SPDX-License-Identifier: BSD-2-Clause
/* The side that accepts: from a client's socket to its request, and the consumer's answer. */
#include <string.h>
#include <unistd.h>

#include "openib_scm/scm.h"

/* Anyone can connect and say nothing. So many may do so at once, for this long each. */
#define PATIENCE (10 * DAPL_SEC)
enum {
	MAX_UNHEARD = 64
};

static void stop_waiting(struct scm_id *id)
{
	dapl_timer_stop(&id->patience);
	dapl_list_del(&id->link);
	to_cm(id->id.cm)->unheard_count--;
}

void scm_drop_unheard(struct scm_id *id)
{
	stop_waiting(id);
	scm_close_socket(id);
	scm_id_destroy(&id->id);
}

/* A flood must not fill the log, so only the first is a warning. */
static void drop_client(struct scm_id *id, const char *fault)
{
	struct scm_cm *cm = to_cm(id->id.cm);
	const struct dapl_address_text from = dapl_address_format(&id->id.remote);

	if (cm->warned_of_client)
		dapl_log(DAPL_LOG_CM, "dropping %s, which %s", from.text, fault);
	else
		dapl_warn(
			"dropping %s, which connected to qualifier %llu and %s (is it a DAT program?)",
			from.text, (unsigned long long)id->listener->listener.qualifier, fault);
	cm->warned_of_client = true;
	scm_drop_unheard(id);
}

/*
 * Nothing follows a request until it is answered, with one exception: when dapl 2.1 tries a second
 * time, it writes the long header under the new version's number.
 */
static enum scm_progress read_request(struct scm_id *id, struct scm_message *request)
{
	const size_t extra = SCM_LONG_HEADER_SIZE - id->header_size;
	const enum scm_progress progress = scm_read_message(id, request);
	const size_t size = id->size;

	if (progress != SCM_WHOLE)
		return progress;
	if (request->op != SCM_REQ || !scm_offer_is_valid(&request->offer))
		return SCM_MALFORMED;
	if (scm_read(id, SCM_LONG_HEADER_SIZE + request->data.size + 1) == SCM_ENDED)
		return SCM_ENDED;
	if (id->size == size)
		return SCM_WHOLE;
	request->data.data = id->bytes + SCM_LONG_HEADER_SIZE;
	return id->size == size + extra && id->header_size == SCM_HEADER_SIZE ? SCM_WHOLE :
										SCM_MALFORMED;
}

static void report_request(struct scm_id *id, const struct scm_message *request)
{
	const struct dapl_cm_event event = { .type = DAPL_CM_REQUEST,
					     .data = request->data,
					     .listener = &id->listener->listener };

	stop_waiting(id);
	dapl_list_add(&to_cm(id->id.cm)->ids, &id->link);
	id->state = SCM_DECIDING;
	id->peer = request->offer;
	if (id->header_size == SCM_LONG_HEADER_SIZE)
		id->version = request->version;
	id->id.datagram = request->offer.qp.datagram;
	id->id.remote_qualifier = dapl_address_port(&id->id.remote);
	if (request->address.any.sa_family == AF_INET &&
	    !dapl_address_is_wildcard(&request->address))
		id->id.remote.v4.sin_addr = request->address.v4.sin_addr;
	if (id->id.datagram)
		dapl_address_set_port(&id->id.remote, 0);
	dapl_report_cm_event(&id->id, &event);
}

/* False if the client is still unheard. */
static bool hear(struct scm_id *id)
{
	struct scm_message request;
	const enum scm_progress progress = read_request(id, &request);

	if (progress == SCM_WHOLE)
		report_request(id, &request);
	else if (progress == SCM_MALFORMED)
		drop_client(id, "sent a malformed request");
	else if (progress == SCM_ENDED)
		scm_drop_unheard(id);
	return progress != SCM_PARTIAL;
}

void scm_on_request(struct scm_id *id)
{
	hear(id);
}

static void settle(struct scm_id *id)
{
	if (!hear(id))
		drop_client(id, "sent no request");
}

static void lose_patience(struct dapl_timer *timer)
{
	settle(container_of(timer, struct scm_id, patience));
}

bool scm_settle_oldest(struct scm_cm *cm)
{
	if (!cm->unheard_count)
		return false;
	settle(container_of(cm->unheard.next, struct scm_id, link));
	return true;
}

void scm_await_request(struct scm_listener *listener, int fd, const union dapl_address *from)
{
	struct scm_cm *cm = to_cm(listener->listener.cm);
	struct scm_id *id = scm_id_new(cm, &cm->unheard);

	if (!id) {
		dapl_no_memory("take a connection request");
		close(fd);
		return;
	}
	cm->unheard_count++;
	id->id.remote = *from;
	id->state = SCM_AWAITING_REQ;
	id->fd = fd;
	id->listener = listener;
	id->patience =
		(struct dapl_timer){ .control = id->watch.control, .expired = lose_patience };
	if (dapl_watch_start(&id->watch, fd, EPOLLIN)) {
		dapl_exhausted(DAT_RESOURCE_TEP, "take a connection request");
		scm_drop_unheard(id);
		return;
	}
	dapl_timer_start(&id->patience, dapl_now() + PATIENCE);
	if (!hear(id) && cm->unheard_count > MAX_UNHEARD)
		scm_settle_oldest(cm);
}

void scm_on_withdrawal(struct scm_id *id)
{
	id->size = 0;
	if (scm_read(id, 1) != SCM_PARTIAL)
		scm_report(id, DAPL_CM_REFUSED);
}

enum dapl_cm_event_type scm_accept(struct dapl_cm_id *base, const struct dapl_conn_param *param)
{
	struct scm_id *id = to_id(base);
	const struct scm_offer offer = scm_own_offer(base, param->reads_in, &id->peer);

	if (!scm_connect_qp(base, param, &id->peer))
		return DAPL_CM_UNREACHABLE;
	if (!scm_send_message(id, SCM_REP, &offer, param->data))
		return DAPL_CM_REFUSED;
	id->state = SCM_AWAITING_RTU;
	id->size = 0;
	return DAPL_CM_NOTHING;
}

void scm_on_rtu(struct scm_id *id)
{
	const enum scm_progress progress = scm_read(id, SCM_RTU_SIZE);

	if (progress == SCM_PARTIAL)
		return;
	/* An older client has its own version in the first two bytes. */
	if (progress != SCM_WHOLE || memcmp(id->bytes + 2, &SCM_RTU_BYTES[2], 2) != 0) {
		scm_report(id, DAPL_CM_REFUSED);
		return;
	}
	id->state = SCM_CONNECTED;
	scm_report(id, DAPL_CM_ESTABLISHED);
}

/* A reject returns the client's own offer. */
void scm_send_reject(struct scm_id *id, enum scm_op op, struct dapl_private_data data)
{
	scm_send_message(id, op, &id->peer, data);
	id->state = SCM_CLOSED;
	scm_close_socket(id);
}

void scm_reject(struct dapl_cm_id *base, struct dapl_private_data data)
{
	scm_send_reject(to_id(base), SCM_CONSUMER_REJECT, data);
}
