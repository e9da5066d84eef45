// SPDX-License-Identifier: BSD-2-Clause
/* Connection records: the messages that drive them, and their one way to die. */
#include <stdlib.h>
#include <unistd.h>

#include "shm/shm.h"

/* Let the thread attend to others between bursts. */
enum {
	MESSAGES_AT_ONCE = 8
};

/* A bulk area that goes unused for this long gives its pages back. */
#define TRIM_PERIOD (100 * DAPL_MSEC)

/* On the event thread only. */
void shm_conn_destroy(struct shm_conn *conn)
{
	dapl_log(DAPL_LOG_CM, "destroying the connection with process %d", conn->pid);
	dapl_job_cancel(&conn->job);
	dapl_timer_stop(&conn->timer);
	dapl_watch_stop(&conn->watch);
	shm_unmap_all(conn);
	if (conn->segment_fd >= 0)
		close(conn->segment_fd);
	close(conn->socket);
	dapl_list_del(&conn->link);
	free(conn);
	dapl_control_broadcast();
}

uint32_t shm_conn_visitor(const struct shm_conn *conn)
{
	if (!conn->peer || !conn->watch.active || dapl_load(&conn->violated))
		return 0;
	return atomic_load(&conn->rx.lane->busy);
}

/* While the peer is inside our memory the record lingers, so that the free of that LMR can wait. */
enum dapl_verdict shm_conn_verdict(const struct shm_conn *conn)
{
	return conn->released && !shm_conn_visitor(conn) ? DAPL_DESTROY : DAPL_KEEP;
}

enum dapl_verdict shm_conn_end(struct shm_conn *conn, DAT_EVENT_NUMBER event)
{
	const enum shm_state state = conn->state;

	conn->state = SHM_ENDED;
	if (conn->conn.ep)
		dapl_ep_ended(conn->conn.ep, event);
	else if (state == SHM_GREETING)
		conn->released = true;
	return shm_conn_verdict(conn);
}

void shm_release(struct dapl_conn *base)
{
	struct shm_conn *conn = shm_conn_of(base);

	conn->state = SHM_ENDED;
	conn->released = true;
	shutdown(conn->socket, SHUT_WR);
	dapl_list_del(&conn->accepting_link);
	dapl_timer_stop(&conn->timer);
	dapl_job_queue(&conn->job);
}

void shm_disconnect(struct dapl_conn *base)
{
	struct shm_conn *conn = shm_conn_of(base);

	conn->state = SHM_DISCONNECTING;
	if (conn->peer_closing || shm_say(conn, SHM_CLOSING))
		shm_conn_end(conn, DAT_CONNECTION_EVENT_DISCONNECTED);
}

void shm_break(struct shm_conn *conn)
{
	if (!atomic_exchange(&conn->broken, true))
		dapl_job_queue(&conn->job);
}

void shm_violation(struct shm_conn *conn)
{
	if (!atomic_exchange(&conn->violated, true))
		dapl_error(
			"process %d has corrupted the memory of its connection, which is dropped",
			conn->pid);
	shm_break(conn);
}

static bool established(const struct shm_conn *conn)
{
	return conn->state == SHM_CONNECTED || conn->state == SHM_DISCONNECTING;
}

static void attend_both(const struct shm_conn *conn)
{
	if (conn->rx.port.cq)
		shm_cq_attend(conn->rx.port.cq);
	if (conn->tx.port.cq && conn->tx.port.cq != conn->rx.port.cq)
		shm_cq_attend(conn->tx.port.cq);
}

/* Whoever scribbles on a segment may have erased other peers' bits from the bell as well. */
static void recheck(struct shm_cq *cq)
{
	if (!cq)
		return;
	dapl_evd_lock(cq->cq.evd);
	shm_cq_mark_all(cq);
	dapl_evd_unlock(cq->cq.evd);
	dapl_job_queue(&cq->attend);
}

/* Something happened on the data path, or the core has let go. */
static void run_job(struct dapl_job *job)
{
	struct shm_conn *conn = container_of(job, struct shm_conn, job);

	if (dapl_load(&conn->violated)) {
		recheck(conn->rx.port.cq);
		recheck(conn->tx.port.cq);
	}
	/* An accept that the peer has answered must first be seen to succeed. */
	if (dapl_load(&conn->broken) && established(conn))
		shm_conn_end(conn, DAT_CONNECTION_EVENT_BROKEN);
	else if (established(conn) && atomic_exchange(&conn->trim, false))
		dapl_timer_start(&conn->timer, dapl_now() + TRIM_PERIOD);
	if (shm_conn_verdict(conn) == DAPL_DESTROY)
		shm_conn_destroy(conn);
}

static void timer_expired(struct dapl_timer *timer)
{
	struct shm_conn *conn = container_of(timer, struct shm_conn, timer);

	if (established(conn)) {
		if (!shm_sender_trim(conn))
			dapl_timer_start(timer, dapl_now() + TRIM_PERIOD);
		return;
	}
	if (conn->state == SHM_IDLE) {
		if (shm_knock(conn) == DAPL_DESTROY)
			shm_conn_destroy(conn);
		return;
	}
	dapl_log(DAPL_LOG_CM, "process %d does not finish its handshake", conn->pid);
	if (shm_conn_end(conn, DAT_CONNECTION_EVENT_BROKEN) == DAPL_DESTROY)
		shm_conn_destroy(conn);
}

static enum dapl_verdict on_wake(struct shm_conn *conn, const struct shm_delivery *delivery)
{
	(void)delivery;
	attend_both(conn);
	if (dapl_load(&shm_hca_of(conn->conn.hca)->published_keys->revoking))
		dapl_control_broadcast();
	return shm_conn_verdict(conn);
}

static enum dapl_verdict on_closing(struct shm_conn *conn, const struct shm_delivery *delivery)
{
	(void)delivery;
	conn->peer_closing = true;
	dapl_ep_peer_closing(conn->conn.ep);
	return shm_conn_verdict(conn);
}

/* The peer has closed its socket, died, or said something that we cannot take. */
static enum dapl_verdict on_failure(struct shm_conn *conn, int error)
{
	bool broken = error != EPIPE || dapl_load(&conn->broken);

	if (error == EPROTO) {
		dapl_error("process %d does not speak the shm protocol: its connection is dropped",
			   conn->pid);
	} else if (error != EPIPE && error != EPROTONOSUPPORT) {
		errno = error;
		dapl_exhausted(DAT_RESOURCE_TEP, "take a connection");
	}
	dapl_watch_stop(&conn->watch);
	dapl_control_broadcast();
	if (!established(conn))
		return shm_conn_end(conn, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	broken |= atomic_load(&conn->rx.lane->closure) > SHM_CLOSED;
	return shm_conn_end(conn, broken ? DAT_CONNECTION_EVENT_BROKEN :
					   DAT_CONNECTION_EVENT_DISCONNECTED);
}

#define WHEN(state) (1U << (state))

static const struct {
	unsigned int states;
	enum dapl_verdict (*handle)(struct shm_conn *conn, const struct shm_delivery *delivery);
} on_message[] = {
	[SHM_REQUEST] = { WHEN(SHM_GREETING), shm_on_request },
	[SHM_ACCEPT] = { WHEN(SHM_CONNECTING), shm_on_accept },
	[SHM_REJECT] = { WHEN(SHM_CONNECTING), shm_on_reject },
	[SHM_READY] = { WHEN(SHM_ACCEPTING), shm_on_ready },
	[SHM_WAKE] = { WHEN(SHM_CONNECTED) | WHEN(SHM_DISCONNECTING) | WHEN(SHM_ENDED), on_wake },
	[SHM_CLOSING] = { WHEN(SHM_CONNECTED) | WHEN(SHM_DISCONNECTING), on_closing },
};

static enum dapl_verdict dispatch(struct shm_conn *conn, const struct shm_delivery *delivery)
{
	const uint16_t type = delivery->message.type;

	if (type >= ARRAY_SIZE(on_message) || !(on_message[type].states & WHEN(conn->state)))
		return conn->state == SHM_ENDED ? shm_conn_verdict(conn) : on_failure(conn, EPROTO);
	if (type == SHM_REQUEST || type == SHM_ACCEPT) {
		const int error = shm_meet(conn, delivery);

		if (error)
			return on_failure(conn, error == EPERM || error == EACCES ? EPROTO : error);
	}
	return on_message[type].handle(conn, delivery);
}

/* False if there is no more to hear, which may be because the record is gone. */
static bool take_message(struct shm_conn *conn, struct shm_delivery *delivery, int error)
{
	const enum dapl_verdict verdict =
		error ? on_failure(conn, error) : dispatch(conn, delivery);

	shm_delivery_close(delivery);
	if (verdict == DAPL_KEEP)
		return conn->watch.active;
	shm_conn_destroy(conn);
	return false;
}

/*
 * A device reports all connections on one channel, so a peer that makes several and then ends one
 * is seen to do so in that order, and programs count on it. Here each has a socket of its own.
 */
static void finish_accepts(struct shm_hca *hca)
{
	dapl_list_for_each(node, &hca->accepting) {
		struct shm_conn *conn = container_of(node, struct shm_conn, accepting_link);
		struct shm_delivery delivery;
		const int error = shm_hear(conn, &delivery);

		if (error != EAGAIN)
			take_message(conn, &delivery, error);
	}
}

static void on_readable(struct dapl_watch *watch, uint32_t events)
{
	struct shm_conn *conn = container_of(watch, struct shm_conn, watch);

	(void)events;
	for (int budget = MESSAGES_AT_ONCE; budget; budget--) {
		struct shm_delivery delivery;
		const int error = shm_hear(conn, &delivery);

		if (error == EAGAIN)
			return;
		if (established(conn) && (error || delivery.message.type == SHM_CLOSING))
			finish_accepts(shm_hca_of(conn->conn.hca));
		if (!take_message(conn, &delivery, error))
			return;
	}
}

int shm_conn_watch(struct shm_conn *conn)
{
	return dapl_watch_start(&conn->watch, conn->socket, EPOLLIN);
}

struct shm_conn *shm_conn_new(struct shm_hca *hca, int socket)
{
	struct shm_conn *conn = calloc(1, sizeof(*conn));

	if (!conn)
		return NULL;
	conn->conn.hca = &hca->hca;
	conn->conn.post = &shm_post_ops;
	conn->conn.post_one[DAPL_RECEIVES] = shm_post_one_receive;
	conn->conn.post_one[DAPL_REQUESTS] = shm_post_one_send;
	conn->socket = socket;
	conn->segment_fd = -1;
	conn->id = shm_new_id(hca);
	conn->keys = hca->keys;
	conn->watch.ready = on_readable;
	conn->timer.expired = timer_expired;
	conn->job.run = run_job;
	dapl_list_add(&hca->conns, &conn->link);
	return conn;
}
