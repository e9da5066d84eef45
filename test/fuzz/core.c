// SPDX-License-Identifier: BSD-2-Clause
/* The model's connections: it makes the calls that cm.h allows, and checks each event. */
#include <string.h>

#include "core.h"

enum {
	FIRST_QP = 100
};

struct core core;

static int qp_connect(struct dapl_qp *qp, const struct dapl_path *path)
{
	REQUIRE(qp->conn->state == HANDSHAKING && !qp->conn->peer_qp && !qp->conn->datagram);
	REQUIRE(dapl_is_qp_number(path->qp_number) && path->mtu >= 1 && path->mtu <= 5);
	if (choose(core.in, 32) == 1)
		return EINVAL;
	qp->conn->peer_qp = path->qp_number;
	return 0;
}

static const struct dapl_device_ops device = { .qp_connect = qp_connect };

static struct dapl_conn *conn_new(struct dapl_cm_id *id, enum conn_state state)
{
	struct dapl_conn *conn = &core.conns[core.conn_count];

	*conn = (struct dapl_conn){ .state = state,
				    .id = id,
				    .qp = { .number = FIRST_QP + core.conn_count++, .conn = conn },
				    .datagram = id->datagram };
	id->conn = conn;
	return conn;
}

/* Each byte of a connection's private data is its index. */
static struct dapl_private_data data_of(struct dapl_conn *conn)
{
	memset(conn->data, (int)(conn - core.conns), sizeof(conn->data));
	return (struct dapl_private_data){ conn->data, 1 + choose(core.in, SCM_MAX_DATA) };
}

static struct dapl_conn *sender_of(struct dapl_private_data data)
{
	const uint8_t *bytes = data.data;

	REQUIRE(data.size && bytes[0] < core.conn_count && bytes[data.size - 1] == bytes[0]);
	return &core.conns[bytes[0]];
}

static void release(struct dapl_conn *conn)
{
	conn->state = RELEASED;
	conn->id->cm->ops->release(conn->id);
}

static void destroy(struct dapl_conn *conn)
{
	conn->state = DESTROYED;
	conn->id->cm->ops->id_destroy(conn->id);
}

static void on_established(struct dapl_conn *conn, struct dapl_private_data data)
{
	const struct dapl_conn *peer = conn->client ?: conn->server;

	REQUIRE(conn->state == HANDSHAKING);
	if (conn->datagram)
		conn->peer_qp = conn->id->path.qp_number;
	REQUIRE(conn->peer_qp);
	REQUIRE(!core.honest || (peer && conn->peer_qp == peer->qp.number));
	REQUIRE(!core.honest || conn->client || sender_of(data) == peer);
	conn->state = CONNECTED;
	if (conn->datagram)
		release(conn);
}

static void handle(struct dapl_conn *conn, const struct dapl_cm_event *event)
{
	core.seen[event->type]++;
	if (event->type == DAPL_CM_NOTHING || conn->state == RELEASED)
		return;
	if (event->type == DAPL_CM_DISCONNECT_REQUEST && conn->state == HANDSHAKING &&
	    conn->passive)
		on_established(conn, event->data);
	if (event->type == DAPL_CM_ESTABLISHED) {
		on_established(conn, event->data);
	} else if (conn->state == REQUESTED || conn->state == WITHDRAWN) {
		conn->state = WITHDRAWN;
	} else if (event->type == DAPL_CM_DISCONNECT_REQUEST && conn->state == CONNECTED) {
		REQUIRE(!conn->peer_closing);
		conn->peer_closing = true;
	} else {
		REQUIRE(!core.honest || event->type != DAPL_CM_REJECTED ||
			sender_of(event->data) == conn->server);
		release(conn);
	}
}

static void on_outcome(struct dapl_conn *conn, enum dapl_cm_event_type type)
{
	handle(conn, &(struct dapl_cm_event){ .type = type });
}

static enum dapl_verdict on_request(struct dapl_cm_id *id, const struct dapl_cm_event *event)
{
	struct dapl_conn *conn;

	core.seen[DAPL_CM_REQUEST]++;
	REQUIRE(event->listener && event->listener->cm == id->cm);
	if (core.conn_count == CONNS) {
		id->cm->ops->release(id);
		id->cm->ops->id_destroy(id);
		return DAPL_DESTROY;
	}
	conn = conn_new(id, REQUESTED);
	if (core.honest) {
		conn->client = sender_of(event->data);
		REQUIRE(!conn->client->server && conn->client->datagram == conn->datagram);
		conn->client->server = conn;
	}
	return DAPL_KEEP;
}

enum dapl_verdict dapl_report_cm_event(struct dapl_cm_id *id, const struct dapl_cm_event *event)
{
	struct dapl_conn *conn = id->conn;
	uint8_t copy[SCM_MAX_DATA];

	REQUIRE(event->data.size <= sizeof(copy));
	if (event->data.size)
		memcpy(copy, event->data.data, event->data.size);
	if (event->type == DAPL_CM_REQUEST)
		return on_request(id, event);
	REQUIRE(conn->state != DESTROYED);
	handle(conn, event);
	if (conn->state != RELEASED || choose(core.in, 2))
		return DAPL_KEEP;
	destroy(conn);
	return DAPL_DESTROY;
}

void core_connect(struct node *node, const union dapl_address *to, DAT_CONN_QUAL qualifier)
{
	const struct dapl_cm_ops *ops = node->cm->ops;
	union dapl_address remote;
	struct dapl_conn *conn;
	struct dapl_cm_id *id;

	if (core.conn_count == CONNS)
		return;
	REQUIRE(ops->parse_address(node->cm, &to->any, qualifier, &remote));
	REQUIRE(!ops->id_create(node->cm, &remote, qualifier, &id));
	id->datagram = choose(core.in, 4) == 1;
	conn = conn_new(id, HANDSHAKING);
	id->qp = &conn->qp;
	on_outcome(conn, ops->connect(id, &(struct dapl_conn_param){ .data = data_of(conn) }));
}

static void answer(struct dapl_conn *conn)
{
	struct dapl_cm_id *id = conn->id;

	if (choose(core.in, 4) == 1) {
		id->cm->ops->reject(id, data_of(conn));
		release(conn);
		return;
	}
	conn->state = HANDSHAKING;
	conn->passive = true;
	id->qp = &conn->qp;
	on_outcome(conn,
		   id->cm->ops->accept(id, &(struct dapl_conn_param){ .data = data_of(conn) }));
}

void core_call(void)
{
	struct dapl_conn *conn = &core.conns[choose(core.in, core.conn_count ?: 1)];
	const unsigned int choice = choose(core.in, 16);
	const struct dapl_cm_ops *ops = core.nodes[0].cm->ops;

	if (conn->state == UNUSED || conn->state == DESTROYED)
		return;
	if (conn->state == RELEASED) {
		destroy(conn);
	} else if (choice == 1 || conn->state == WITHDRAWN) {
		release(conn);
	} else if (conn->state == REQUESTED) {
		answer(conn);
	} else if (conn->state == CONNECTED) {
		conn->state = DISCONNECTING;
		on_outcome(conn, ops->disconnect(conn->id));
		if (conn->state == DISCONNECTING && conn->peer_closing)
			release(conn);
	} else if (choice == 2 && ops->notify && conn->client && conn->client->peer_qp) {
		on_outcome(conn, ops->notify(conn->id));
	}
}

size_t core_spoil(uint8_t bytes[2 * SCM_MAX_MESSAGE], size_t size)
{
	core.honest = false;
	if (choose(core.in, 4) == 1)
		return take(core.in, 2) % (2 * SCM_MAX_MESSAGE);
	bytes[choose(core.in, 64)] = (uint8_t)take(core.in, 1);
	return size;
}

size_t core_forge(uint8_t bytes[2 * SCM_MAX_MESSAGE], struct scm_message message)
{
	static const uint8_t data[SCM_MAX_DATA];
	const bool long_header = choose(core.in, 8) == 1;
	size_t size;

	core.honest = false;
	message.version = (uint16_t)(SCM_VERSION - (long_header ? choose(core.in, 4) : 0));
	message.offer.qp.number = FIRST_QP;
	message.offer.qp.datagram = choose(core.in, 8) == 1;
	message.data = (struct dapl_private_data){ data, choose(core.in, SCM_MAX_DATA + 1) };
	memset(bytes, 0, (size_t)2 * SCM_MAX_MESSAGE);
	size = scm_message_encode(&message, long_header ? SCM_LONG_HEADER_SIZE : SCM_HEADER_SIZE,
				  bytes);
	return choose(core.in, 4) == 1 ? core_spoil(bytes, size) : size;
}

void core_open(struct input *in, const struct dapl_cm_ops *ops,
	       const struct dapl_settings *settings, DAT_CONN_QUAL qualifier)
{
	core = (struct core){ .in = in, .honest = true };
	for (int i = 0; i < NODES; i++) {
		struct node *node = &core.nodes[i];

		node->hca = (struct dapl_hca){ .ops = &device,
					       .settings = *settings,
					       .port_active = true,
					       .mtu = 4096,
					       .lid = (uint16_t)(i + 1) };
		REQUIRE(!ops->open(&node->hca, &node->cm));
		REQUIRE(!ops->listen(node->cm, qualifier, &node->listener));
	}
}

void core_close(void)
{
	for (unsigned int i = 0; i < core.conn_count; i++) {
		if (core.conns[i].state < RELEASED)
			release(&core.conns[i]);
		if (core.conns[i].state == RELEASED)
			destroy(&core.conns[i]);
	}
	for (int i = 0; i < NODES; i++) {
		core.nodes[i].cm->ops->unlisten(core.nodes[i].listener);
		core.nodes[i].cm->ops->close(core.nodes[i].cm);
	}
	REQUIRE(core_is_idle());
}
