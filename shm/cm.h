/* SPDX-License-Identifier: BSD-2-Clause */
/* The same-host connection manager: what its files share. All is guarded by the control lock. */
#ifndef SHM_CM_H
#define SHM_CM_H

#include <sys/un.h>

#include "shm/qp.h"

/* Ports that we choose come from TCP's ephemeral range. */
enum {
	SHM_FIRST_EPHEMERAL_PORT = 32768,
	SHM_EPHEMERAL_PORTS = 28232
};

struct shm_cm {
	struct dapl_cm cm;
	int spare_fd;		   /* given up to refuse a connection when there is no other */
	unsigned int unsent_rings; /* ids whose rings_fd is open */
	uint32_t last_port;	   /* counted from the first ephemeral one */
	bool congestion_logged;
	struct dapl_list ids;
	struct dapl_list listeners;
	struct dapl_list peers;
};

/* Another adapter's files, mapped once for all connections to it. */
struct shm_peer {
	struct dapl_list link;
	ino_t inode;
	unsigned int refs;
	const struct shm_keys *keys;
	struct shm_doorbells *doorbells;
};

/* The steps of the handshake. What a connection means to its EP is the core's to know. */
enum shm_id_state {
	SHM_ID_IDLE, /* or the listener's backlog is full */
	SHM_ID_AWAITING_CLEAR,
	SHM_ID_SENDING_REQUEST,
	SHM_ID_AWAITING_ANSWER,

	SHM_ID_AWAITING_REQUEST, /* the core does not know of it yet */
	SHM_ID_REQUESTED,
	SHM_ID_SENDING_ACCEPT,
	SHM_ID_AWAITING_READY,

	SHM_ID_CONNECTED,
	SHM_ID_CLOSED,
};

struct shm_id {
	struct dapl_cm_id id;
	struct dapl_list link;
	enum shm_id_state state;
	bool peer_closing;
	struct shm_channel channel;
	struct shm_peer *peer;
	int rings_fd;	 /* until the request has carried it */
	uint32_t thread; /* the id of our event thread */
	uint16_t port;	 /* ours */
	struct dapl_watch watch;
	struct dapl_timer timer;
	unsigned int retries;

	/* Of our request or accept, which may have to wait. */
	uint16_t private_size;
	uint8_t private_data[DAPL_MAX_PRIVATE_DATA];
};

struct shm_listener {
	struct dapl_listener listener;
	struct dapl_list link;
	struct dapl_watch watch;
	uint16_t port;
};

/* A message as it arrived. */
struct shm_delivery {
	struct shm_message message;
	int files[SHM_FILES];
	int file_count;
};

static inline struct shm_cm *shm_cm_of(struct dapl_cm *cm)
{
	return container_of(cm, struct shm_cm, cm);
}

static inline struct shm_id *shm_id_of(struct dapl_cm_id *id)
{
	return container_of(id, struct shm_id, id);
}

/* cm.c */
/* Set spare_fd, which is -1 if there is no descriptor to be had. */
void shm_cm_take_spare(struct shm_cm *cm);
uint16_t shm_next_port(struct shm_cm *cm);

/* host.c */
struct sockaddr_in shm_host_address(const struct dapl_settings *settings);
bool shm_is_this_host(const struct dapl_cm *cm, const union dapl_address *address);

/* socket.c */
socklen_t shm_socket_address(struct sockaddr_un *address, uint16_t port);
int shm_socket_open(void);
/* These return 0 or an errno. A request or an accept goes with its files. */
int shm_send_handshake(const struct shm_id *id, enum shm_message_type type);
/* End of file is EPIPE. Whatever this returns, the delivery needs closing. */
int shm_receive_message(const struct shm_channel *channel, struct shm_delivery *delivery);
void shm_delivery_close(const struct shm_delivery *delivery);

/* peer.c */
/* Learn the peer's pid. False, with a message, if it is another user's. */
bool shm_peer_authenticate(struct shm_channel *channel);
/* Map the files of a request or an accept, and note its address. Returns 0 or an errno. */
int shm_channel_open(struct shm_id *id, const struct shm_delivery *delivery);
void shm_channel_close(struct shm_id *id);

/* id.c */
/* Takes over @socket. NULL if memory has run out. */
struct shm_id *shm_id_new(struct shm_cm *cm, int socket, enum shm_role role);
int shm_id_watch(struct shm_id *id);
void shm_id_keep_private_data(struct shm_id *id, struct dapl_private_data data);
/* The kernel has no room for a connection or for descriptors now: set the timer to try again. */
enum dapl_cm_event_type shm_id_retry(struct shm_id *id, int error);
/* The handshake cannot go on. Says why, unless @error only means that the peer has gone. */
enum dapl_cm_event_type shm_id_fail(struct shm_id *id, int error, const char *what);
enum dapl_cm_event_type shm_id_established(struct shm_id *id);
enum dapl_cm_event_type shm_disconnect(struct dapl_cm_id *base);
enum dapl_cm_event_type shm_id_poll(struct dapl_cm_id *base);
void shm_release(struct dapl_cm_id *base);
void shm_id_destroy(struct dapl_cm_id *base);

/* inspect.c */
void shm_id_inspect(struct dapl_cm_id *base, struct dapl_conn_status *status);

/* active.c */
DAT_RETURN shm_id_create(struct dapl_cm *base, const union dapl_address *remote,
			 DAT_CONN_QUAL qualifier, struct dapl_cm_id **out);
enum dapl_cm_event_type shm_connect(struct dapl_cm_id *base, const struct dapl_conn_param *param);
enum dapl_cm_event_type shm_connect_socket(struct shm_id *id);
enum dapl_cm_event_type shm_on_clear_to_send(struct shm_id *id);
enum dapl_cm_event_type shm_send_request(struct shm_id *id);
enum dapl_cm_event_type shm_on_accept(struct shm_id *id);
void shm_close_rings_fd(struct shm_id *id);

/* passive.c */
DAT_RETURN shm_listen(struct dapl_cm *base, DAT_CONN_QUAL qualifier, struct dapl_listener **out);
void shm_unlisten(struct dapl_listener *base);
enum dapl_cm_event_type shm_on_request_to_send(struct shm_id *id);
enum dapl_cm_event_type shm_on_request(struct shm_id *id);
/* Fill in a request's addresses. Returns the listener that it is for, or NULL if that has gone. */
struct dapl_listener *shm_address_request(struct shm_id *id, uint16_t remote_port);
enum dapl_cm_event_type shm_accept(struct dapl_cm_id *base, const struct dapl_conn_param *param);
enum dapl_cm_event_type shm_send_accept(struct shm_id *id);
void shm_reject(struct dapl_cm_id *base, struct dapl_private_data data);

#endif
