/* SPDX-License-Identifier: BSD-2-Clause */
/* The connection manager over a datagram queue pair: what its files share. */
#ifndef OPENIB_UCM_UCM_H
#define OPENIB_UCM_UCM_H

#include "openib_scm/message.h"

/* All of this is guarded by the adapter's control lock. */

enum {
	UCM_LISTENER_BUCKETS = 64,
	UCM_MAX_TIME_WAITS = 16384,
};

/* Our ids have this bit, and do not come round. Those of dapl 2.1 are small, and soon reused. */
#define UCM_UNIQUE_ID UINT32_C(0x80000000)

struct ucm_queue;
struct ucm_id;

struct ucm_cm {
	struct dapl_cm cm;
	struct ucm_queue *queue;
	uint32_t qp_number; /* the queue's */
	uint32_t next_id;
	struct dapl_list listeners[UCM_LISTENER_BUCKETS];

	/* Every id, hashed by the peer's QP and both ports. The size is a power of two. */
	struct ucm_id **table;
	uint32_t table_size;
	uint32_t id_count;

	struct dapl_list unsent; /* ids whose message waits for room in the queue */

	/* Ids that the core has destroyed, the oldest first. They still answer a peer's resends. */
	struct dapl_list time_waits;
	unsigned int time_wait_count;
	struct dapl_timer time_wait_timer;
	bool warned_of_datagram;
};

struct ucm_listener {
	struct dapl_listener listener;
	struct dapl_list link;
};

enum ucm_state {
	UCM_IDLE,
	UCM_REQUESTING, /* it resends its REQ */
	UCM_DECIDING,
	UCM_ACCEPTING, /* it resends its REP */
	UCM_CONNECTED,
	UCM_PEER_CLOSING, /* it owes a DREP */
	UCM_CLOSING,	  /* it resends its DREQ */
	UCM_CLOSED,	  /* after a REP */
	UCM_REFUSED,	  /* by either end, before that */
	UCM_STATES
};

struct ucm_id {
	struct dapl_cm_id id;
	struct ucm_id *next; /* in its bucket */
	enum ucm_state state;
	bool passive;
	bool released;
	struct scm_end own_end;
	struct scm_end peer_end; /* its id is 0 until the peer has answered */
	struct scm_offer own;
	struct scm_offer peer;

	/* What it has last sent, or is about to. */
	enum scm_op op;
	uint8_t resends;
	uint8_t data[SCM_MAX_DATA];
	struct dapl_conn_param param; /* whose private data is the above */
	struct dapl_timer timer;
	struct dapl_list unsent_link;

	struct dapl_list time_wait_link;
	uint64_t time_wait_end;
};

static inline struct ucm_cm *to_cm(struct dapl_cm *cm)
{
	return container_of(cm, struct ucm_cm, cm);
}

static inline struct ucm_id *to_id(struct dapl_cm_id *id)
{
	return container_of(id, struct ucm_id, id);
}

/* An adapter's address is that of the QP which carries its handshakes. */
static inline union dapl_address ucm_address(struct in6_addr gid, uint16_t lid, uint32_t qp_number)
{
	return scm_qp_address_pack(&(struct scm_qp_address){ gid, qp_number, lid, true }, AF_INET6);
}

/* cm.c */
struct dapl_listener *ucm_find_listener(struct ucm_cm *cm, uint16_t port);

/* id.c */
/* The id is in the table, under the ports and the peer's QP. Only a passive one takes @own_port. */
struct ucm_id *ucm_id_new(struct ucm_cm *cm, bool passive, uint16_t own_port, uint16_t lid,
			  struct scm_end peer);
/* The id after @id, or with NULL the first, that @message is addressed to by its QPs and ports. */
struct ucm_id *ucm_id_next(const struct ucm_cm *cm, const struct scm_message *message,
			   const struct ucm_id *id);
void ucm_id_free(struct ucm_id *id);
/* This begins the id's time-wait. */
void ucm_id_destroy(struct dapl_cm_id *base);
void ucm_end_time_waits(struct dapl_timer *timer);

/* send.c */
/* Send this once. Only a REQ, a REP and a consumer's reject carry the id's private data. */
void ucm_send(struct ucm_id *id, enum scm_op op);
/* Enter a state. If it is one that resends a message, send that for the first time. */
void ucm_enter(struct ucm_id *id, enum ucm_state state);
void ucm_on_timeout(struct dapl_timer *timer);
void ucm_send_no_listener(struct ucm_cm *cm, const struct scm_message *request);
/* The queue has room again. */
void ucm_send_unsent(struct ucm_cm *cm);

/* handshake.c */
/* The id may be destroyed by the time that this returns. A released id reports nothing. */
void ucm_report(struct ucm_id *id, enum dapl_cm_event_type type, struct dapl_private_data data);
DAT_RETURN ucm_id_create(struct dapl_cm *cm, const union dapl_address *remote,
			 DAT_CONN_QUAL qualifier, struct dapl_cm_id **out);
enum dapl_cm_event_type ucm_connect(struct dapl_cm_id *base, const struct dapl_conn_param *param);
enum dapl_cm_event_type ucm_accept(struct dapl_cm_id *base, const struct dapl_conn_param *param);
void ucm_reject(struct dapl_cm_id *base, struct dapl_private_data data);
enum dapl_cm_event_type ucm_disconnect(struct dapl_cm_id *base);
enum dapl_cm_event_type ucm_notify(struct dapl_cm_id *base);
void ucm_release(struct dapl_cm_id *base);

/* receive.c */
/* Any bytes at all may come. */
void ucm_receive(struct ucm_cm *cm, const uint8_t *bytes, size_t size);

/* queue.c, which alone calls libibverbs. It calls ucm_receive() and ucm_send_unsent(). */
/* Sets the manager's queue, even if it fails, and its qp_number. */
DAT_RETURN ucm_queue_open(struct ucm_cm *cm);
/* This first lets the datagrams leave that wait, in the queue or for room in it. */
void ucm_queue_close(struct ucm_queue *queue);
void ucm_queue_abandon(struct ucm_queue *queue);
/* False if the queue is full. A datagram that the device refuses counts as lost on the way. */
bool ucm_queue_send(struct ucm_queue *queue, uint16_t lid, uint32_t qp_number, const void *bytes,
		    size_t size);

#endif
