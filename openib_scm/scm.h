/* SPDX-License-Identifier: BSD-2-Clause */
/* The connection manager over TCP: what its files share. */
#ifndef OPENIB_SCM_SCM_H
#define OPENIB_SCM_SCM_H

#include "openib_scm/message.h"

/* All of this is guarded by the adapter's control lock. */

enum {
	SCM_MAX_ADDRESSES = 2,
	SCM_RTU_SIZE = 4,
};

/* The last step of the handshake is the start of a header: the version and the operation. */
#define SCM_RTU_BYTES "\0\x09\0\x05"

struct scm_cm {
	struct dapl_cm cm;
	/* A listener must have the first, and does without another that is taken. */
	struct in_addr addresses[SCM_MAX_ADDRESSES];
	unsigned int address_count;
	struct dapl_list listeners;
	struct dapl_list ids; /* that the core knows */

	/* Clients that have yet to send a whole request, the oldest first. */
	struct dapl_list unheard;
	unsigned int unheard_count;
	bool warned_of_client;
};

struct scm_listener;

struct scm_socket {
	struct dapl_watch watch;
	struct scm_listener *listener;
};

struct scm_listener {
	struct dapl_listener listener;
	struct dapl_list link;
	struct scm_socket sockets[2 * SCM_MAX_ADDRESSES]; /* a port and its stand-in */
	unsigned int socket_count;
	struct dapl_timer pause; /* runs while the process has no descriptor for a client */
	bool warned_of_pause;
};

enum scm_state {
	SCM_IDLE,
	SCM_DIALING, /* TCP's own handshake */
	SCM_AWAITING_REP,
	SCM_AWAITING_REQ,
	SCM_DECIDING,
	SCM_AWAITING_RTU,
	SCM_CONNECTED,
	SCM_CLOSING, /* we have said that we are done */
	SCM_CLOSED,  /* we have nothing more to say */
	SCM_STATES
};

struct scm_id {
	struct dapl_cm_id id;
	struct dapl_list link;
	enum scm_state state;
	int fd; /* -1 if it has no socket */
	bool heard_goodbye;
	struct dapl_watch watch;

	/* The message that is being read. */
	uint8_t bytes[SCM_MAX_MESSAGE + 1];
	uint8_t size;
	uint8_t header_size;

	/* Of the side that connects. */
	struct dapl_conn_param param;
	uint16_t port; /* that it is dialing */

	/* Of the side that accepts. */
	struct scm_listener *listener; /* while it awaits the request */
	struct dapl_timer patience;    /* likewise */
	struct scm_offer peer;
	uint16_t version;
};

static inline struct scm_cm *to_cm(struct dapl_cm *cm)
{
	return container_of(cm, struct scm_cm, cm);
}

static inline struct scm_id *to_id(struct dapl_cm_id *id)
{
	return container_of(id, struct scm_id, id);
}

/* A qualifier's TCP port, as dapl 2.1 has it. It may be 0, or one that only root can listen on. */
static inline uint16_t scm_port(DAT_CONN_QUAL qualifier)
{
	return (uint16_t)(qualifier + 1000);
}

/* The port that stands in for such a one, or else the same. */
static inline uint16_t scm_unprivileged_port(uint16_t port)
{
	return port < IPPORT_RESERVED ? (uint16_t)(port - IPPORT_RESERVED) : port;
}

enum scm_progress {
	SCM_PARTIAL,
	SCM_WHOLE,
	SCM_MALFORMED,
	SCM_ENDED, /* the peer has closed the socket, or it has failed */
};

/* What an id does when its socket is ready. It may report an event, and so be gone. */
typedef void scm_handler(struct scm_id *id);

/* id.c */
/* A TCP socket that never blocks, or -1 with errno set. */
int scm_socket_open(void);
struct scm_id *scm_id_new(struct scm_cm *cm, struct dapl_list *list);
void scm_close_socket(struct scm_id *id);
/* Read until the id has @size bytes. */
enum scm_progress scm_read(struct scm_id *id, size_t size);
/* The private data of a whole message points into the id. */
enum scm_progress scm_read_message(struct scm_id *id, struct scm_message *message);
/* These return false, with errno set, unless all was sent. */
bool scm_send(const struct scm_id *id, const void *bytes, size_t size);
bool scm_send_message(const struct scm_id *id, enum scm_op op, const struct scm_offer *offer,
		      struct dapl_private_data data);
/* Report an event with no data. After a failure the socket is no longer watched. */
void scm_report(struct scm_id *id, enum dapl_cm_event_type type);
enum dapl_cm_event_type scm_disconnect(struct dapl_cm_id *base);
void scm_release(struct dapl_cm_id *base);
void scm_id_destroy(struct dapl_cm_id *base);

/* active.c */
bool scm_parse_address(const struct dapl_cm *cm, const struct sockaddr *address,
		       DAT_CONN_QUAL qualifier, union dapl_address *remote);
DAT_RETURN scm_id_create(struct dapl_cm *cm, const union dapl_address *remote,
			 DAT_CONN_QUAL qualifier, struct dapl_cm_id **out);
enum dapl_cm_event_type scm_connect(struct dapl_cm_id *base, const struct dapl_conn_param *param);
scm_handler scm_on_dialed, scm_on_reply;

/* listen.c */
DAT_RETURN scm_listen(struct dapl_cm *base, DAT_CONN_QUAL qualifier, struct dapl_listener **out);
void scm_unlisten(struct dapl_listener *base);

/* passive.c */
/* Take over the socket of a new client. */
void scm_await_request(struct scm_listener *listener, int fd, const union dapl_address *from);
/* Be done with the client that has been unheard for longest. False if there is none. */
bool scm_settle_oldest(struct scm_cm *cm);
void scm_drop_unheard(struct scm_id *id);
enum dapl_cm_event_type scm_accept(struct dapl_cm_id *base, const struct dapl_conn_param *param);
void scm_reject(struct dapl_cm_id *base, struct dapl_private_data data);
void scm_send_reject(struct scm_id *id, enum scm_op op, struct dapl_private_data data);
scm_handler scm_on_request, scm_on_withdrawal, scm_on_rtu;

#endif
