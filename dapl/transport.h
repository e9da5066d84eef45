/* SPDX-License-Identifier: BSD-2-Clause */
/* What the core asks of a transport, and the upcalls by which a transport answers. */
#ifndef DAPL_TRANSPORT_H
#define DAPL_TRANSPORT_H

#include "dapl/address.h"
#include "dapl/lock.h"
#include "dapl/loop.h"
#include "dapl/settings.h"

struct dapl_ia;
struct dapl_ep;
struct dapl_evd;
struct dapl_sp;
struct dapl_srq;
struct dapl_wq;

enum {
	DAPL_MAX_SEGMENTS = 32,
	DAPL_MAX_PRIVATE_DATA = 256,
	/* A completion names its slot in 16 bits. */
	DAPL_MAX_DEPTH = 32768,
};

/* Each of the structures from here to dapl_conn is the first member of the transport's own. */

/* An open adapter. Each IA has its own. */
struct dapl_hca {
	const struct dapl_transport *transport;
	struct dapl_ia *ia; /* NULL once it is closing */
	struct dapl_settings settings;
	union dapl_address address;
	DAT_IA_ATTR attr; /* the core adds the adapter's name and what it implements itself */

	const char *kind; /* "InfiniBand", "RoCE", ... */
	const char *connection_manager;
	char device[64];
	unsigned int port;
	bool port_active;
	unsigned int mtu;
	uint64_t guid;
	struct in6_addr gid;
	DAT_COUNT max_private_data;
	bool reads_need_remote_write;
	bool closes_unannounced; /* the peer's disconnect can look like a failure */
	bool immediate_data;
	bool atomics;
	bool pz_windows;
	bool ep_windows; /* which a send can invalidate */
};

struct dapl_pd {
	struct dapl_hca *hca;
};

struct dapl_mr {
	struct dapl_pd *pd;
	DAT_LMR_CONTEXT lkey;
	DAT_RMR_CONTEXT rkey;
};

/* What one bind of an RMR opens. */
struct dapl_window {
	DAT_RMR_CONTEXT key;
};

/* The transport's side of an SRQ. */
struct dapl_pool {
	/* With the SRQ's lock. True if the device has the buffer now; else the core keeps it. */
	bool (*offer)(struct dapl_pool *pool, uint32_t index, const DAT_LMR_TRIPLET *iov,
		      uint32_t segments);
	uint32_t capacity; /* of the device's queue, or 0 if there is none */
};

/* Where an EVD's completions come from. */
struct dapl_cq {
	/* With the EVD's lock: report some completions. True if there may be more. */
	bool (*poll)(struct dapl_cq *cq);
	/* Likewise: report all that have come by now. */
	void (*drain)(struct dapl_cq *cq);
	/* With that lock, which it releases, and no event queued: dapl_evd_dequeue_polled() or a
	 * faster equal. */
	DAT_RETURN (*dequeue)(struct dapl_cq *cq, DAT_EVENT *event);
	uint64_t spin;	      /* how long a waiter does well to poll before it sleeps */
	struct dapl_evd *evd; /* NULL once the EVD is freed */
};

struct dapl_listener {
	struct dapl_sp *sp;
	uint16_t port;
};

enum dapl_direction {
	DAPL_RECEIVES,
	DAPL_REQUESTS,
	DAPL_DIRECTIONS
};

enum dapl_op {
	DAPL_OP_SEND = DAT_DTO_SEND,
	DAPL_OP_WRITE = DAT_DTO_RDMA_WRITE,
	DAPL_OP_READ = DAT_DTO_RDMA_READ,
	DAPL_OP_RECEIVE = DAT_DTO_RECEIVE,
	DAPL_OP_RECEIVE_INVALIDATE = DAT_DTO_RECEIVE_WITH_INVALIDATE,
	DAPL_OP_BIND = DAT_DTO_BIND_MW,
	DAPL_OP_WRITE_IMMEDIATE = DAT_IB_DTO_RDMA_WRITE_IMMED,
	DAPL_OP_RECEIVE_IMMEDIATE = DAT_IB_DTO_RECV_IMMED, /* what a receive turns out to be */
	DAPL_OP_FETCH_ADD = DAT_IB_DTO_FETCH_ADD,
	DAPL_OP_COMPARE_SWAP = DAT_IB_DTO_CMP_SWAP,
};

static inline bool dapl_op_is_atomic(enum dapl_op op)
{
	return op == DAPL_OP_FETCH_ADD || op == DAPL_OP_COMPARE_SWAP;
}

/* Does the peer answer with data? */
static inline bool dapl_op_fetches(enum dapl_op op)
{
	return op == DAPL_OP_READ || dapl_op_is_atomic(op);
}

/* A request that the core has checked. No segment is empty, and they add up to @length. */
struct dapl_request {
	enum dapl_op op;
	DAT_COMPLETION_FLAGS flags;
	const DAT_LMR_TRIPLET *iov;
	uint32_t segments;
	uint32_t length;
	DAT_VADDR remote_address;
	DAT_RMR_CONTEXT remote_key;
	uint32_t immediate;
	uint64_t operand; /* to add, or to compare with */
	uint64_t swap;
	struct dapl_window *window; /* to bind. With none, the request only takes its turn */
	bool invalidate;	    /* a send revokes @remote_key */
};

struct dapl_conn;

/*
 * The data path, called with the EP's lock. @seq names the slot in the completion. They return 0,
 * ENOMEM if the device refused the work and took none of it, or EIO if the connection is dead.
 */
struct dapl_post_ops {
	int (*receive)(struct dapl_conn *conn, uint32_t seq, const DAT_LMR_TRIPLET *iov,
		       uint32_t segments);

	int (*request)(struct dapl_conn *conn, uint32_t seq, const struct dapl_request *request);
	bool allows_shortcuts; /* plain work may go to the connection's post_one[] instead */
};

/* What a connection's callbacks return. On DAPL_DESTROY the event thread destroys the record. */
enum dapl_verdict {
	DAPL_KEEP,
	DAPL_DESTROY
};

struct dapl_conn {
	struct dapl_hca *hca;
	const struct dapl_post_ops *post;
	struct dapl_ep *ep;	/* from attach() until release() */
	struct dapl_lock *lock; /* that EP's */
	/*
	 * With that lock: a receive, or a send with no flag that concerns the transport, of one
	 * segment. These end by returning dapl_post_done().
	 */
	DAT_RETURN(*post_one[DAPL_DIRECTIONS])
	(struct dapl_conn *conn, uint32_t seq, const DAT_LMR_TRIPLET *iov);
	union dapl_address remote;
	uint16_t local_port;
};

/* What attach() joins a connection to. */
struct dapl_attachment {
	struct dapl_pd *pd;
	const DAT_EP_ATTR *attr;
	struct dapl_wq *wq[DAPL_DIRECTIONS];
	struct dapl_cq *cq[DAPL_DIRECTIONS];
	struct dapl_pool *pool; /* if the receives come from an SRQ */
};

struct dapl_private_data {
	const void *data;
	size_t size;
};

/* Called with the control lock, unless it says otherwise. None of them waits for a peer. */
struct dapl_transport {

	/* May drop the control lock. DAPL_ABSENT, with no message, if there is no such adapter. */
	DAT_RETURN(*open)
	(const char *name, unsigned int port, const struct dapl_settings *settings,
	 struct dapl_hca **hca);
	/* On the event thread, once everything that the core made is destroyed or released. */
	void (*close)(struct dapl_hca *hca);
	/* In the child of a fork(): close the child's descriptors, and tell no device or peer. */
	void (*abandon)(void);

	DAT_RETURN (*pd_create)(struct dapl_hca *hca, struct dapl_pd **pd);
	void (*pd_destroy)(struct dapl_pd *pd);

	/* These two may drop the control lock. */
	DAT_RETURN(*mr_create)
	(struct dapl_pd *pd, void *address, size_t length, DAT_MEM_PRIV_FLAGS rights,
	 struct dapl_mr **mr);
	void (*mr_destroy)(struct dapl_mr *mr);

	/* The window serves the connection @only, or with none its whole PD. */
	DAT_RETURN(*window_create)
	(struct dapl_mr *mr, const DAT_LMR_TRIPLET *range, DAT_MEM_PRIV_FLAGS rights,
	 struct dapl_conn *only, struct dapl_window **window);
	/* Once, under any lock, and before the window is destroyed. */
	void (*window_revoke)(struct dapl_window *window);
	void (*window_destroy)(struct dapl_window *window);

	DAT_RETURN(*pool_create)
	(struct dapl_pd *pd, struct dapl_srq *srq, struct dapl_pool **pool);
	void (*pool_destroy)(struct dapl_pool *pool);

	DAT_RETURN (*cq_create)(struct dapl_hca *hca, struct dapl_evd *evd, struct dapl_cq **cq);
	void (*cq_destroy)(struct dapl_cq *cq);
	/* With the EVD's lock too: should the event thread collect completions as they come? */
	DAT_RETURN (*cq_watch)(struct dapl_cq *cq, bool watch);
	/*
	 * A waiter calls cq_arm(), polls, calls cq_sleep() with the ticket, and then cq_disarm().
	 * All but cq_sleep() have the EVD's lock and no other. A completion or cq_wake() after
	 * cq_arm() ends the sleep.
	 */
	unsigned int (*cq_arm)(struct dapl_cq *cq);
	void (*cq_sleep)(struct dapl_cq *cq, unsigned int ticket, uint64_t deadline);
	void (*cq_disarm)(struct dapl_cq *cq);
	void (*cq_wake)(struct dapl_cq *cq);

	/* Port 0 is any free one. A port that is taken gives a bare DAT_CONN_QUAL_IN_USE. */
	DAT_RETURN (*listen)(struct dapl_hca *hca, uint16_t port, struct dapl_listener **listener);
	void (*unlisten)(struct dapl_listener *listener);

	/* These two acquire what a connection needs, and change nothing if they fail. */
	DAT_RETURN(*conn_create)
	(struct dapl_hca *hca, const union dapl_address *remote, struct dapl_conn **conn);
	DAT_RETURN (*attach)(struct dapl_conn *conn, const struct dapl_attachment *to);

	/* The outcome of these three is an upcall, which may come before they return. */
	void (*connect)(struct dapl_conn *conn, struct dapl_private_data data, DAT_QOS qos);
	void (*accept)(struct dapl_conn *conn, struct dapl_private_data data);
	/* Our requests are done: end the connection once the peer's are. */
	void (*disconnect)(struct dapl_conn *conn);

	void (*reject)(struct dapl_conn *conn, struct dapl_private_data data);
	/* Stop moving data, report what did complete, and never touch the work queues again. */
	void (*stop)(struct dapl_conn *conn);
	/* Mark the record for the event thread to destroy. An unanswered request is refused. */
	void (*release)(struct dapl_conn *conn);
};

extern const struct dapl_transport cma_transport;
extern const struct dapl_transport shm_transport;

/* Upcalls, with the control lock. Those for completions are in wq.h, evd.h and srq.h. */

/* True if the core took the request, and will release() it. */
bool dapl_sp_requested(struct dapl_sp *sp, struct dapl_conn *conn, struct dapl_private_data data);
/* The transport is ready for receives: hand it those that wait in their slots. */
void dapl_ep_start_receives(struct dapl_ep *ep);
/* The lock under which the post operations are called. */
void dapl_ep_lock(struct dapl_ep *ep);
void dapl_ep_unlock(struct dapl_ep *ep);
/* With that lock alone: the connection is dead, so posts stay in their slots for the flush. */
void dapl_ep_refuse_posts(struct dapl_ep *ep);
/* Likewise: the connection has other post operations from now on. */
void dapl_ep_renew_posts(struct dapl_ep *ep);
void dapl_ep_established(struct dapl_ep *ep, struct dapl_private_data data);
/* The peer wants to end the connection, and takes data until we call disconnect(). */
void dapl_ep_peer_closing(struct dapl_ep *ep);
/*
 * The connection is over, and this calls stop() and release(). The core turns @event into one that
 * the EP's state allows.
 */
void dapl_ep_ended(struct dapl_ep *ep, DAT_EVENT_NUMBER event);
void dapl_ep_rejected(struct dapl_ep *ep, struct dapl_private_data data);

void dapl_ia_port_changed(struct dapl_ia *ia, bool active);
/* The device is gone for good. */
void dapl_ia_failed(struct dapl_ia *ia);

DAT_RETURN dapl_post_failed(struct dapl_conn *conn, enum dapl_direction direction, int error);

/* Upcall, with the EP's lock, which it releases. @error is as the other post operations return it.
 */
static DAPL_INLINE DAT_RETURN dapl_post_done(struct dapl_conn *conn, enum dapl_direction direction,
					     int error)
{
	return unlikely(error) ? dapl_post_failed(conn, direction, error) :
				 dapl_unlock_with(conn->lock, DAT_SUCCESS);
}

static DAPL_INLINE void dapl_unlock_if_set(const struct dapl_conn *const *conn)
{
	if (*conn)
		dapl_ep_unlock((*conn)->ep);
}

/*
 * Evaluate @call, and let go of the EP of @conn only if the thread is cancelled in it: a soft
 * device's doorbell is a write(), which is a cancellation point. With -fexceptions this costs
 * nothing.
 */
#define DAPL_UNLOCK_IF_CANCELLED(conn, call)                         \
	({                                                           \
		__attribute__((cleanup(dapl_unlock_if_set), unused)) \
		const struct dapl_conn *held_ = (conn);              \
		const int result_ = (call);                          \
		held_ = NULL;                                        \
		result_;                                             \
	})

#endif
