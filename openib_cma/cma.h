/* SPDX-License-Identifier: BSD-2-Clause */
/* The connection manager over librdmacm: what its files share. */
#ifndef OPENIB_CMA_CMA_H
#define OPENIB_CMA_CMA_H

#include <rdma/rdma_cma.h>

#include "dapl/backend/report.h"

/* All of this is guarded by the adapter's control lock. */

struct cma_cm {
	struct dapl_cm cm;
	struct rdma_event_channel *channel;
	struct dapl_watch events;
	struct rdma_cm_id *anchor; /* bound to the port, to hear of its removal */
	struct dapl_list ids;
	struct dapl_list listeners;
	struct dapl_timer peer_check;
	bool channel_failed; /* it gives no more events */
	bool removed;
};

struct cma_listener {
	struct dapl_listener listener;
	struct dapl_list link;
	struct rdma_cm_id *rdma;
};

enum cma_state {
	CMA_IDLE, /* nothing has been sent: resolving, or a request not yet accepted */
	CMA_CONNECTING,
	CMA_ACCEPTING,
	CMA_CONNECTED,
	CMA_CLOSED, /* no step of a handshake is still to come */
};

/* What a connection needs if the device runs it over a TCP socket of the kernel's. */
struct cma_tcp {
	struct dapl_watch probe; /* its socket is open for as long as it has a callback */
	uint32_t oldest_request;
	unsigned int seconds_stalled;
};

struct cma_first_send {
	struct dapl_send_gate gate;
	uint64_t established;
	bool had_receives;
	unsigned int stretch; /* of its waits, if it had none */
};

struct cma_id {
	struct dapl_cm_id id;
	struct rdma_cm_id *rdma;
	struct dapl_list link;
	enum cma_state state;
	bool passive;
	bool released;
	struct rdma_conn_param param;
	uint8_t tos;
	unsigned int retries;
	struct dapl_worker worker; /* for rdma_resolve_route(), or on iWARP rdma_connect() */
	bool worker_wanted;	   /* its call is to be made again */
	int worker_error;
	struct cma_first_send first_send;
	struct cma_tcp tcp;
};

/* What a consumer's reject begins with: DAT 2.0, provider 2.0. */
#define CMA_REJECT_HEADER "\2\0\2\0"
/* What a refusal of our own carries, so that a DAT 1.2 client does not take it for a reject. */
#define CMA_REFUSAL "\0\0\2\0"
enum {
	CMA_REJECT_HEADER_SIZE = 4
};

static inline struct cma_cm *to_cm(struct dapl_cm *cm)
{
	return container_of(cm, struct cma_cm, cm);
}

static inline struct cma_id *to_id(struct dapl_cm_id *id)
{
	return container_of(id, struct cma_id, id);
}

static inline struct dapl_hca *cma_hca(const struct cma_id *id)
{
	return id->id.cm->hca;
}

static inline bool cma_is_iwarp(const struct cma_id *id)
{
	return cma_hca(id)->link == DAPL_LINK_IWARP;
}

static inline bool cma_uses_kernel_tcp(const struct cma_id *id)
{
	return cma_hca(id)->cm_quirks & DAPL_CM_QUIRK_KERNEL_TCP;
}

static inline bool cma_peer_is_local(const struct cma_id *id)
{
	return dapl_address_same_host(&id->id.remote, &id->id.cm->address);
}

/* What one of librdmacm's events comes to. */
typedef enum dapl_cm_event_type cma_handler(struct cma_id *id, const struct rdma_cm_event *event);

/* cm.c */
/* The address has moved to another port, as when a bond fails over. */
void cma_rebind(struct cma_cm *cm);

/* id.c */
struct cma_id *cma_id_new(struct cma_cm *cm);
bool cma_parse_address(const struct dapl_cm *cm, const struct sockaddr *address,
		       DAT_CONN_QUAL qualifier, union dapl_address *remote);
DAT_RETURN cma_id_create(struct dapl_cm *cm, const union dapl_address *remote,
			 DAT_CONN_QUAL qualifier, struct dapl_cm_id **out);
void cma_set_param(struct cma_id *id, const struct dapl_conn_param *param);
/* Returns 0 or an errno. */
int cma_connect_qp(struct cma_id *id);
/* Bring the id's state and its being parked up to date, for an outcome on its way to the core. */
enum dapl_cm_event_type cma_outcome(struct cma_id *id, enum dapl_cm_event_type type);
/* Report an outcome that comes with no event of librdmacm's. The id may be gone afterwards. */
void cma_report(struct cma_id *id, enum dapl_cm_event_type type);
enum dapl_cm_event_type cma_disconnect(struct dapl_cm_id *base);
enum dapl_cm_event_type cma_notify(struct dapl_cm_id *base);
void cma_release(struct dapl_cm_id *base);
void cma_id_destroy(struct dapl_cm_id *base);

/* inspect.c */
void cma_inspect(struct dapl_cm_id *base, struct dapl_conn_status *status);

/* event.c */
bool cma_dispatch_events(struct dapl_watch *watch, uint32_t events);

/* active.c */
enum dapl_cm_event_type cma_connect(struct dapl_cm_id *base, const struct dapl_conn_param *param);
enum dapl_cm_event_type cma_send_request(struct cma_id *id);
enum dapl_cm_event_type cma_connect_failed(struct cma_id *id, const char *step, int error);
/* What follows the header of a reject. */
struct dapl_private_data cma_reject_data(const struct rdma_cm_event *event);
cma_handler cma_on_address, cma_on_route, cma_on_response, cma_on_rejected, cma_on_unreachable;

/* passive.c */
DAT_RETURN cma_listen(struct dapl_cm *cm, DAT_CONN_QUAL qualifier, struct dapl_listener **out);
void cma_unlisten(struct dapl_listener *base);
struct dapl_listener *cma_find_listener(const struct cma_cm *cm, const struct rdma_cm_id *rdma);
void cma_listen_again(struct cma_cm *cm);
cma_handler cma_on_request;
enum dapl_cm_event_type cma_accept(struct dapl_cm_id *base, const struct dapl_conn_param *param);
void cma_reject(struct dapl_cm_id *base, struct dapl_private_data data);

/* For DAPL_CM_QUIRK_KERNEL_TCP, from the files that are named for its driver. */
enum dapl_cm_event_type cma_tcp_probe(struct cma_id *id);
void cma_tcp_stop_probe(struct cma_id *id);
void cma_tcp_check_peers(struct dapl_timer *timer);
void cma_tcp_start_checks(struct cma_cm *cm);
/* For a peer on this host. */
bool cma_tcp_peer_has_unread(const struct cma_id *id);
/* Was it our end that closed the connection, and not the peer? */
bool cma_tcp_closed_first(const struct cma_id *id);

/* first_send.c. Returns 0 or an errno. */
int cma_defer_sends(struct cma_id *id);

static inline struct dapl_private_data cma_event_data(const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;

	return (struct dapl_private_data){ param->private_data,
					   param->private_data ? param->private_data_len : 0 };
}

#endif
