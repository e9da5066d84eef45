// SPDX-License-Identifier: BSD-2-Clause
/* The manager's side of a connection: turning the messages on its socket into events. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm/cm.h"

enum {
	MESSAGE_BUDGET = 8,
	/* The pauses between retries double from 1 ms this many times. */
	MAX_DOUBLINGS = 5,
	/* By this retry, some 8 s have passed. */
	RETRIES_BEFORE_WARNING = 256,
};

static enum dapl_verdict report(struct shm_id *id, const struct dapl_cm_event *event)
{
	if (event->type == DAPL_CM_NOTHING)
		return DAPL_KEEP;
	if (id->id.conn || event->type == DAPL_CM_REQUEST)
		return dapl_report_cm_event(&id->id, event);
	/* The core never heard of it. */
	shm_id_destroy(&id->id);
	return DAPL_DESTROY;
}

/* Take no further step. The peer sees end of file. */
static void id_close(struct shm_id *id)
{
	id->state = SHM_ID_CLOSED;
	dapl_watch_stop(&id->watch);
	dapl_timer_stop(&id->timer);
	shm_close_rings_fd(id);
}

enum dapl_cm_event_type shm_id_fail(struct shm_id *id, int error, const char *what)
{
	const bool connected = id->state == SHM_ID_CONNECTED;
	const bool peer_left = error == EPIPE || error == ECONNRESET;

	if (error == EPROTO) {
		dapl_error("process %d does not speak the shm protocol: its connection is dropped",
			   id->channel.pid);
	} else if (!peer_left && error != EPROTONOSUPPORT) {
		errno = error;
		dapl_exhausted(DAT_RESOURCE_TEP, what);
	}
	id_close(id);
	if (!connected)
		return DAPL_CM_REFUSED;
	return peer_left && !shm_qp_has_failed(shm_qp_of(id->id.qp)) ? DAPL_CM_DISCONNECTED :
								       DAPL_CM_BROKEN;
}

/* Only the client's own timeout ends this: it closes the socket. */
enum dapl_cm_event_type shm_id_retry(struct shm_id *id, int error)
{
	struct shm_cm *cm = shm_cm_of(id->id.cm);

	if (id->retries == RETRIES_BEFORE_WARNING && error == ETOOMANYREFS &&
	    !cm->congestion_logged) {
		cm->congestion_logged = true;
		dapl_warn(
			"connections are waiting: this user has too many descriptors in flight (raise `ulimit -n`)");
	}
	dapl_timer_start(&id->timer,
			 dapl_now() + (DAPL_MSEC << MIN(id->retries, (unsigned int)MAX_DOUBLINGS)));
	id->retries++;
	return DAPL_CM_NOTHING;
}

static enum dapl_cm_event_type on_timer(struct shm_id *id)
{
	switch (id->state) {
	case SHM_ID_IDLE:
		return shm_connect_socket(id);
	case SHM_ID_SENDING_REQUEST:
		return shm_send_request(id);
	case SHM_ID_SENDING_ACCEPT:
		return shm_send_accept(id);
	default:
		dapl_log(DAPL_LOG_CM, "process %d has connected and sends nothing",
			 id->channel.pid);
		return shm_id_fail(id, EPIPE, "take a connection");
	}
}

static void timer_expired(struct dapl_timer *timer)
{
	struct shm_id *id = container_of(timer, struct shm_id, timer);
	const struct dapl_cm_event event = { .type = on_timer(id) };

	report(id, &event);
}

enum dapl_cm_event_type shm_id_established(struct shm_id *id)
{
	id->state = SHM_ID_CONNECTED;
	shm_qp_establish(shm_qp_of(id->id.qp));
	return DAPL_CM_ESTABLISHED;
}

static enum dapl_cm_event_type on_reject(struct shm_id *id)
{
	id_close(id);
	return DAPL_CM_REJECTED;
}

static enum dapl_cm_event_type on_wake(struct shm_id *id)
{
	shm_qp_service(shm_qp_of(id->id.qp));
	return DAPL_CM_NOTHING;
}

static enum dapl_cm_event_type on_closing(struct shm_id *id)
{
	id->peer_closing = true;
	return DAPL_CM_DISCONNECT_REQUEST;
}

/* The one state in which each message may come. */
static const struct {
	enum shm_id_state state;
	enum dapl_cm_event_type (*handle)(struct shm_id *id);
} on_message[SHM_MESSAGE_TYPES] = {
	[SHM_REQUEST_TO_SEND] = { SHM_ID_AWAITING_REQUEST, shm_on_request_to_send },
	[SHM_CLEAR_TO_SEND] = { SHM_ID_AWAITING_CLEAR, shm_on_clear_to_send },
	[SHM_REQUEST] = { SHM_ID_AWAITING_REQUEST, shm_on_request },
	[SHM_ACCEPT] = { SHM_ID_AWAITING_ANSWER, shm_on_accept },
	[SHM_REJECT] = { SHM_ID_AWAITING_ANSWER, on_reject },
	[SHM_READY] = { SHM_ID_AWAITING_READY, shm_id_established },
	[SHM_WAKE] = { SHM_ID_CONNECTED, on_wake },
	[SHM_CLOSING] = { SHM_ID_CONNECTED, on_closing },
};

/* Act on what shm_receive_message() gave, and close its files. The event points into @delivery. */
static struct dapl_cm_event handle_message(struct shm_id *id, const struct shm_delivery *delivery,
					   int error)
{
	const struct shm_message *message = &delivery->message;
	struct dapl_cm_event event = { .type = DAPL_CM_NOTHING };

	if (!error && (message->type >= SHM_MESSAGE_TYPES || !on_message[message->type].handle ||
		       on_message[message->type].state != id->state))
		error = EPROTO;
	if (!error && delivery->file_count)
		error = shm_channel_open(id, delivery);
	shm_delivery_close(delivery);
	if (error) {
		event.type = shm_id_fail(id, error, "take a connection");
		return event;
	}
	event.type = on_message[message->type].handle(id);
	if (message->type < SHM_READY)
		event.data =
			(struct dapl_private_data){ message->private_data, message->private_size };
	if (event.type == DAPL_CM_REQUEST)
		event.listener = shm_address_request(id, message->port);
	return event;
}

/* The answer to an accept is sent before any data, so it is in the socket if data has come. */
enum dapl_cm_event_type shm_id_poll(struct dapl_cm_id *base)
{
	struct shm_id *id = shm_id_of(base);
	struct shm_delivery delivery;
	int error;

	if (id->state != SHM_ID_AWAITING_READY)
		return DAPL_CM_NOTHING;
	error = shm_receive_message(&id->channel, &delivery);
	return error == EAGAIN ? DAPL_CM_NOTHING : handle_message(id, &delivery, error).type;
}

static bool on_readable(struct dapl_watch *watch, uint32_t events)
{
	struct shm_id *id = container_of(watch, struct shm_id, watch);

	(void)events;
	if (unlikely(!id->thread))
		id->thread = (uint32_t)syscall(SYS_gettid);
	for (int budget = MESSAGE_BUDGET; budget; budget--) {
		struct shm_delivery delivery;
		const int error = shm_receive_message(&id->channel, &delivery);
		struct dapl_cm_event event;

		if (error == EAGAIN)
			return false;
		event = handle_message(id, &delivery, error);
		if (report(id, &event) == DAPL_DESTROY || !watch->active)
			return false;
	}
	return true;
}

int shm_id_watch(struct shm_id *id)
{
	return dapl_watch_start(&id->watch, id->channel.socket, EPOLLIN);
}

void shm_id_keep_private_data(struct shm_id *id, struct dapl_private_data data)
{
	id->private_size = (uint16_t)data.size;
	if (data.size)
		memcpy(id->private_data, data.data, data.size);
}

enum dapl_cm_event_type shm_disconnect(struct dapl_cm_id *base)
{
	const struct shm_id *id = shm_id_of(base);

	return id->peer_closing || shm_send_control(id->channel.socket, SHM_CLOSING) ?
		       DAPL_CM_DISCONNECTED :
		       DAPL_CM_NOTHING;
}

void shm_release(struct dapl_cm_id *base)
{
	struct shm_id *id = shm_id_of(base);

	id_close(id);
	shutdown(id->channel.socket, SHUT_WR);
}

void shm_id_destroy(struct dapl_cm_id *base)
{
	struct shm_id *id = shm_id_of(base);

	dapl_log(DAPL_LOG_CM, "destroying the connection with process %d", id->channel.pid);
	id_close(id);
	shm_channel_close(id);
	dapl_list_del(&id->link);
	free(id);
}

struct shm_id *shm_id_new(struct shm_cm *cm, int socket, enum shm_role role)
{
	struct dapl_control *control = cm->cm.hca->control;
	struct shm_id *id = calloc(1, sizeof(*id));

	if (!id) {
		close(socket);
		return NULL;
	}
	id->id.cm = &cm->cm;
	id->state = role == SHM_ACTIVE ? SHM_ID_IDLE : SHM_ID_AWAITING_REQUEST;
	id->channel.socket = socket;
	id->channel.role = role;
	id->rings_fd = -1;
	id->watch = (struct dapl_watch){ .control = control, .ready = on_readable };
	id->timer = (struct dapl_timer){ .control = control, .expired = timer_expired };
	dapl_list_add(&cm->ids, &id->link);
	return id;
}
