/* SPDX-License-Identifier: BSD-2-Clause */
/* What the core asks of a connection manager, which connects QPs and never sees a work queue. */
#ifndef DAPL_BACKEND_CM_H
#define DAPL_BACKEND_CM_H

#include "dapl/backend/device.h"

/*
 * All of this is guarded by the adapter's control lock. dapl_cm, dapl_listener and dapl_cm_id are
 * members of the manager's own structures, which it allocates and fills in, except for the fields
 * that are said to be the core's.
 */

struct dapl_sp;

enum {
	DAPL_MAX_PRIVATE_DATA = 256
};

struct dapl_private_data {
	const void *data;
	size_t size;
};

/* A manager on one adapter. */
struct dapl_cm {
	const struct dapl_cm_ops *ops;
	struct dapl_hca *hca;
	union dapl_address address; /* what peers connect to */
	struct in6_addr gid;	    /* that it sends from, if it is not the port's first */
	DAT_COUNT max_private_data;

	/* After DAPL_CM_NO_LISTENER the core asks again this often, doubling the pause each time.
	 */
	unsigned int retries;
	uint64_t first_pause;

	/* disconnect() cuts the peer off unannounced, and can look like a failure to either end. */
	bool closes_both_ways;

	bool datagrams;	     /* it resolves the peers of datagram QPs */
	uint16_t pkey_index; /* of those QPs */
};

struct dapl_listener {
	struct dapl_cm *cm;
	DAT_CONN_QUAL qualifier;
	struct dapl_sp *sp; /* the core's */
};

/* The manager's side of one connection. */
struct dapl_cm_id {
	struct dapl_cm *cm;
	union dapl_address remote;
	DAT_CONN_QUAL remote_qualifier;
	DAT_CONN_QUAL local_qualifier; /* on the side that connects, by DAPL_CM_ESTABLISHED */
	/* By DAPL_CM_NO_LISTENER: the adapter's second manager could reach @remote as it is. */
	bool next_manager_may_reach;
	/* id_destroy() would block now. The manager sends an event once it has cleared this. */
	bool parked;
	/*
	 * The handshake only resolves the peer of a datagram QP. The core sets this for a connect,
	 * and the manager for a request. The manager does not connect the QP, but fills in @path by
	 * DAPL_CM_ESTABLISHED. The core then releases the id, of which the peer is not told.
	 */
	bool datagram;
	struct dapl_path path;

	/* The core's. */
	struct dapl_conn *conn;
	struct dapl_qp *qp; /* from before connect() or accept(); destroyed before the id */
};

enum dapl_cm_event_type {
	DAPL_CM_NOTHING,     /* no outcome yet; as an event, the id may no longer be parked */
	DAPL_CM_REQUEST,     /* a new id, which is the core's to destroy from now on */
	DAPL_CM_ESTABLISHED, /* the QP is connected */
	DAPL_CM_NO_LISTENER, /* nobody listens there, or not yet */
	DAPL_CM_REJECTED,    /* by the peer's consumer */
	DAPL_CM_REFUSED,     /* by anything else at the peer's end */
	DAPL_CM_UNREACHABLE, /* the manager has said why */
	/*
	 * The peer is done, and takes data until we call disconnect(). After accept(), this stands
	 * for an ESTABLISHED that has not come too.
	 */
	DAPL_CM_DISCONNECT_REQUEST,
	DAPL_CM_DISCONNECTED, /* nothing more can cross */
	DAPL_CM_BROKEN,	      /* likewise, through a failure */
	DAPL_CM_EVENT_TYPES
};

struct dapl_cm_event {
	enum dapl_cm_event_type type;
	struct dapl_private_data data;
	struct dapl_listener *listener; /* of a request; NULL if it has gone, which refuses it */
	/* If set, it is called once the event is handled, and before anything is destroyed. */
	void (*ack)(const struct dapl_cm_event *event);
};

/* What the consumer asks of a connect or an accept. */
struct dapl_conn_param {
	struct dapl_private_data data; /* a connect's lasts as long as the id */
	DAT_QOS qos;
	uint8_t reads_in;
	uint8_t reads_out;
	bool srq; /* the QP takes its receives from one */
};

/*
 * None of these waits for a peer, and none calls dapl_report_cm_event(). Those that return an event
 * type give DAPL_CM_NOTHING, or else an outcome that is known at once.
 */
struct dapl_cm_ops {
	const char *name; /* the value of DAT_IB_PROVIDER_NAME */

	/* DAPL_ABSENT, with no message, if it cannot serve that port. */
	DAT_RETURN (*open)(struct dapl_hca *hca, struct dapl_cm **cm);
	/* The core's listeners and ids are gone. Ids that it never heard of are the manager's. */
	void (*close)(struct dapl_cm *cm);
	/* In the child of a fork(): close the child's descriptors, and tell no peer. */
	void (*abandon)(struct dapl_cm *cm);
	/* Optional: the port has a new LID, or has lost its GID. */
	void (*address_changed)(struct dapl_cm *cm);

	/* Qualifier 0 is any free one. One that is taken gives a bare DAT_CONN_QUAL_IN_USE. */
	DAT_RETURN(*listen)
	(struct dapl_cm *cm, DAT_CONN_QUAL qualifier, struct dapl_listener **listener);
	/* The qualifier is free when this returns. */
	void (*unlisten)(struct dapl_listener *listener);

	/*
	 * Copy the consumer's address, reading no more of it than is needed. False if it is not
	 * one that this manager connects to.
	 */
	bool (*parse_address)(const struct dapl_cm *cm, const struct sockaddr *address,
			      DAT_CONN_QUAL qualifier, union dapl_address *remote);
	/* An id makes one request: to ask again, the core makes another, and another QP. */
	DAT_RETURN(*id_create)
	(struct dapl_cm *cm, const union dapl_address *remote, DAT_CONN_QUAL qualifier,
	 struct dapl_cm_id **id);

	enum dapl_cm_event_type (*connect)(struct dapl_cm_id *id,
					   const struct dapl_conn_param *param);
	enum dapl_cm_event_type (*accept)(struct dapl_cm_id *id,
					  const struct dapl_conn_param *param);
	void (*reject)(struct dapl_cm_id *id, struct dapl_private_data data);
	/* Our requests are done. DAPL_CM_DISCONNECTED is to follow once the peer's are. */
	enum dapl_cm_event_type (*disconnect)(struct dapl_cm_id *id);
	/* Optional: data has come, so the peer has the accept, even if its answer was lost. */
	enum dapl_cm_event_type (*notify)(struct dapl_cm_id *id);

	/*
	 * Once, in any state: the core is done with the id, and has stopped its QP. The manager
	 * takes no further step of a handshake. Now or in id_destroy() it tells the peer, and
	 * refuses a request that had no answer. Later events are harmless.
	 */
	void (*release)(struct dapl_cm_id *id);
	/* On the event thread, after release(). */
	void (*id_destroy)(struct dapl_cm_id *id);
	/* Optional, for datstat, in any state before release(). */
	void (*inspect)(struct dapl_cm_id *id, struct dapl_conn_status *status);
};

extern const struct dapl_cm_ops cma_cm_ops;
extern const struct dapl_cm_ops scm_cm_ops;
extern const struct dapl_cm_ops ucm_cm_ops;
extern const struct dapl_cm_ops shm_cm_ops;

/* With no lock: find the RDMA port that has the IP @address. DAPL_ABSENT, quietly, if none has. */
DAT_RETURN cma_locate(const union dapl_address *address, struct dapl_port *port);

#endif
