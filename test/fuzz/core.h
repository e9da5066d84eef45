/* SPDX-License-Identifier: BSD-2-Clause */
/* A model of the core and a device, under which a connection manager runs on one thread. */
#ifndef FUZZ_CORE_H
#define FUZZ_CORE_H

#include "fuzz.h"
#include "openib_scm/message.h"

enum {
	NODES = 2,
	CONNS = 32, /* in a run */
	QUALIFIER = 7
};

enum conn_state {
	UNUSED,
	REQUESTED,
	WITHDRAWN,
	HANDSHAKING,
	CONNECTED,
	DISCONNECTING,
	RELEASED,
	DESTROYED
};

struct dapl_conn {
	enum conn_state state;
	struct dapl_cm_id *id;
	struct dapl_qp qp;
	uint32_t peer_qp; /* once the manager has connected ours */
	bool datagram;
	bool passive;
	bool peer_closing;
	uint8_t data[SCM_MAX_DATA];
	struct dapl_conn *client; /* of a request, in an honest run */
	struct dapl_conn *server;
};

struct node {
	struct dapl_hca hca;
	struct dapl_cm *cm;
	struct dapl_listener *listener;
};

extern struct core {
	struct input *in;
	struct node nodes[NODES];
	struct dapl_conn conns[CONNS];
	unsigned int conn_count;
	bool honest; /* every message so far is one that a manager has sent */
	unsigned int seen[DAPL_CM_EVENT_TYPES];
} core;

/* Open the nodes, which listen on @qualifier, or with 0 on any. */
void core_open(struct input *in, const struct dapl_cm_ops *ops,
	       const struct dapl_settings *settings, DAT_CONN_QUAL qualifier);
/* Release and destroy everything, and require that no timer or watch is left. */
void core_close(void);
void core_connect(struct node *node, const union dapl_address *to, DAT_CONN_QUAL qualifier);
/* Make one call of the consumer's on some connection. */
void core_call(void);
/* Has it no timer and no watch? */
bool core_is_idle(void);
/* Serve the watches that are ready. False if none is. */
bool core_poll(void);
/* Go forward to the next timer, and run it. False if none is due within @limit. */
bool core_tick(uint64_t limit);
/* A REQ or another message, as bytes that are mostly right. Returns their number. */
size_t core_forge(uint8_t bytes[2 * SCM_MAX_MESSAGE], struct scm_message message);
/* Change a byte or the size. */
size_t core_spoil(uint8_t bytes[2 * SCM_MAX_MESSAGE], size_t size);

#endif
