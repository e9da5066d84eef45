// SPDX-License-Identifier: BSD-2-Clause
/* Ids and their sockets: reading, writing, and what the two sides of a connection do alike. */
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "openib_scm/scm.h"

enum {
	FIRST_VERSION_WITH_SHORT_HEADER = 8
};

/* Any byte would do. */
static const uint8_t goodbye[] = { 0, 0, 0xde, 0xad };

/* A listener may then take a port that a connection has, or has just had. */
int scm_socket_open(void)
{
	const int fd =
		dapl_fd_above_stdio(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	const int on = 1;

	if (fd >= 0) {
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	}
	return fd;
}

void scm_close_socket(struct scm_id *id)
{
	dapl_watch_stop(&id->watch);
	if (id->fd >= 0)
		close(id->fd);
	id->fd = -1;
}

enum scm_progress scm_read(struct scm_id *id, size_t size)
{
	ssize_t got;

	if (id->size >= size)
		return SCM_WHOLE;
	got = recv(id->fd, id->bytes + id->size, size - id->size, 0);
	if (got <= 0)
		return got && errno == EAGAIN ? SCM_PARTIAL : SCM_ENDED;
	id->size = (uint8_t)(id->size + got);
	return id->size == size ? SCM_WHOLE : SCM_PARTIAL;
}

enum scm_progress scm_read_message(struct scm_id *id, struct scm_message *message)
{
	const enum scm_progress progress = scm_read(id, SCM_HEADER_SIZE);

	if (progress != SCM_WHOLE)
		return progress;
	if (!scm_header_decode(id->bytes, message))
		return SCM_MALFORMED;
	if (message->version < FIRST_VERSION_WITH_SHORT_HEADER)
		id->header_size = SCM_LONG_HEADER_SIZE;
	message->data.data = id->bytes + id->header_size;
	return scm_read(id, id->header_size + message->data.size);
}

/* A socket carries less in all than its smallest buffer holds, so a send never has to wait. */
bool scm_send(const struct scm_id *id, const void *bytes, size_t size)
{
	struct iovec iov = { (void *)bytes, size };
	const struct msghdr header = { .msg_iov = &iov, .msg_iovlen = 1 };

	errno = ENOBUFS;
	return sendmsg(id->fd, &header, MSG_NOSIGNAL) == (ssize_t)size;
}

/* It goes in one piece: dapl 2.1 drops a header that comes in two. */
bool scm_send_message(const struct scm_id *id, enum scm_op op, const struct scm_offer *offer,
		      struct dapl_private_data data)
{
	struct scm_message message = { .version = id->version,
				       .op = op,
				       .offer = *offer,
				       .address = id->id.cm->address,
				       .data = data };
	uint8_t bytes[SCM_MAX_MESSAGE];

	dapl_address_set_port(&message.address, (uint16_t)id->id.local_qualifier);
	return scm_send(id, bytes, scm_message_encode(&message, id->header_size, bytes));
}

void scm_report(struct scm_id *id, enum dapl_cm_event_type type)
{
	const struct dapl_cm_event event = { .type = type };

	if (type == DAPL_CM_NOTHING)
		return;
	if (type != DAPL_CM_ESTABLISHED && type != DAPL_CM_DISCONNECT_REQUEST) {
		id->state = SCM_CLOSED;
		scm_close_socket(id);
	}
	dapl_report_cm_event(&id->id, &event);
}

/*
 * A byte says that the peer's requests are done, and the close that its QP is gone. dapl 2.1 sends
 * both at once. We close only when we have the peer's byte, so both ends can finish their work.
 * Either may overtake the acknowledgement of our last request, so the core first drains.
 */
static void on_goodbye(struct scm_id *id)
{
	bool ended;

	id->size = 0;
	ended = scm_read(id, sizeof(id->bytes)) == SCM_ENDED;
	if (ended && id->state == SCM_CLOSING) {
		scm_report(id, DAPL_CM_DISCONNECTED);
		return;
	}
	if (ended) {
		id->state = SCM_CLOSED;
		scm_close_socket(id);
	}
	if ((ended || id->size) && !id->heard_goodbye) {
		id->heard_goodbye = true;
		scm_report(id, DAPL_CM_DISCONNECT_REQUEST);
	}
}

static bool on_ready(struct dapl_watch *watch, uint32_t events)
{
	static scm_handler *const handlers[SCM_STATES] = {
		[SCM_DIALING] = scm_on_dialed,	     [SCM_AWAITING_REP] = scm_on_reply,
		[SCM_AWAITING_REQ] = scm_on_request, [SCM_DECIDING] = scm_on_withdrawal,
		[SCM_AWAITING_RTU] = scm_on_rtu,     [SCM_CONNECTED] = on_goodbye,
		[SCM_CLOSING] = on_goodbye,
	};
	struct scm_id *id = container_of(watch, struct scm_id, watch);

	(void)events;
	handlers[id->state](id);
	return false;
}

struct scm_id *scm_id_new(struct scm_cm *cm, struct dapl_list *list)
{
	struct scm_id *id = calloc(1, sizeof(*id));

	if (!id)
		return NULL;
	id->id.cm = &cm->cm;
	id->fd = -1;
	id->watch = (struct dapl_watch){ .control = cm->cm.hca->control, .ready = on_ready };
	id->version = SCM_VERSION;
	id->header_size = SCM_HEADER_SIZE;
	dapl_list_add(list, &id->link);
	return id;
}

enum dapl_cm_event_type scm_disconnect(struct dapl_cm_id *base)
{
	struct scm_id *id = to_id(base);

	if (id->state != SCM_CONNECTED)
		return id->state == SCM_CLOSING ? DAPL_CM_NOTHING : DAPL_CM_DISCONNECTED;
	id->state = SCM_CLOSING;
	return scm_send(id, goodbye, sizeof(goodbye)) ? DAPL_CM_NOTHING : DAPL_CM_DISCONNECTED;
}

void scm_release(struct dapl_cm_id *base)
{
	struct scm_id *id = to_id(base);

	if (id->state == SCM_DECIDING)
		scm_send_reject(id, SCM_PROVIDER_REJECT, (struct dapl_private_data){ 0 });
	else if (id->state == SCM_CONNECTED && !base->datagram)
		scm_disconnect(base);
	id->state = SCM_CLOSED;
	scm_close_socket(id);
}

void scm_id_destroy(struct dapl_cm_id *base)
{
	struct scm_id *id = to_id(base);

	dapl_list_del(&id->link);
	free(id);
}
