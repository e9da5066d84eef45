/* SPDX-License-Identifier: BSD-2-Clause */
/* What the core asks of a device, which moves bytes and knows no handshake. */
#ifndef DAPL_BACKEND_DEVICE_H
#define DAPL_BACKEND_DEVICE_H

#include "dapl/backend/address.h"
#include "dapl/backend/loop.h"
#include "dapl/backend/settings.h"
#include "dapl/backend/status.h"

/*
 * A device's code runs under one of three locks, which the core takes before it calls. They nest in
 * this order, and report.h lets a device take the inner ones from its own callbacks.
 *
 *   The control lock, one for each adapter: set-up, teardown, and the event thread's callbacks.
 *   A CQ's lock: polling that CQ, and reporting completions to the queues that feed it.
 *   A QP's lock: posting to that QP.
 *
 * Each structure from dapl_hca to dapl_qp is a member of the device's own, which the device
 * allocates and fills in, except for the fields that are said to be the core's.
 */

/* These belong to the core. A device only hands them back in its reports. */
struct dapl_adapter;
struct dapl_conn;
struct dapl_evd;
struct dapl_lock;
struct dapl_srq;
struct dapl_wq;

/* An address handle. Only the device knows what it is. */
struct dapl_ah;

struct ibv_context;

enum {
	DAPL_MAX_SEGMENTS = 32,
	/* A completion names its post in 16 bits. */
	DAPL_MAX_DEPTH = 32768,
	/* That of every datagram QP, as in dapl 2.1. */
	DAPL_QKEY = 0x78654321,
};

/* What ia_params resolve to. */
struct dapl_port {
	char device[64];
	unsigned int number;
	union dapl_address address; /* AF_UNSPEC if the port has no IP address */
};

enum dapl_link {
	DAPL_LINK_SHM,
	DAPL_LINK_INFINIBAND,
	DAPL_LINK_ROCE,
	DAPL_LINK_IWARP,
};

/* The quirks of a device that concern its connection manager. */
enum dapl_cm_quirk {
	DAPL_CM_QUIRK_KERNEL_TCP = 0x1,	    /* each connection is a TCP socket of the kernel's */
	DAPL_CM_QUIRK_NO_READ_DEPTHS = 0x2, /* a request does not tell the peer's read depths */
};

/* An open adapter. Each IA has its own. */
struct dapl_hca {
	/* The core's. open() copies them from the model that it is given. */
	const struct dapl_device_ops *ops;
	struct dapl_adapter *adapter;
	struct dapl_control *control;
	struct dapl_settings settings;
	struct dapl_port port;

	DAT_IA_ATTR attr; /* the core adds the adapter's name and what it implements itself */
	enum dapl_link link;
	struct ibv_context *verbs; /* for a manager that needs queues of its own; NULL on shm */
	bool port_active;	   /* after open(), the core keeps this up to date */
	unsigned int mtu;	   /* in bytes */
	uint16_t lid;
	uint64_t guid;
	struct in6_addr gid;
	unsigned int cm_quirks;

	/* How many suppressed requests in a row may finish with no completion. */
	uint32_t max_unsignalled;
	DAT_MEM_PRIV_FLAGS read_rights; /* what a read's buffer needs besides local write access */
	bool immediate_data;
	bool atomics;
	bool pz_windows;
	bool ep_windows;	  /* which a send can invalidate */
	bool revokes_before_bind; /* a window may be revoked while its bind is still queued */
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

struct dapl_backend_srq {
	/*
	 * With the SRQ's lock, which comes after a QP's. True if the device has taken the buffer
	 * numbered @index. Otherwise the core keeps it, and offers it again or lets the device take
	 * it later. A device that has a queue is never offered more than that holds.
	 */
	bool (*post)(struct dapl_backend_srq *srq, uint32_t index, const DAT_LMR_TRIPLET *iov,
		     uint32_t segments);
	uint32_t capacity;	/* of the device's queue, or 0 if there is none */
	struct dapl_srq *owner; /* the core's; NULL once the consumer has freed it */
};

/* Where an EVD's completions come from. The three functions are called with the CQ's lock. */
struct dapl_cq {
	/* Do a bounded amount of work. True if it reported completions, and there may be more. */
	bool (*poll)(struct dapl_cq *cq);
	/* Report all that has completed by now. A long copy may still be left for later. */
	void (*drain)(struct dapl_cq *cq);
	/* No event is queued. Ends in one of report.h's dapl_dequeue_*(), which release the lock.
	 */
	DAT_RETURN (*dequeue)(struct dapl_cq *cq, DAT_EVENT *event);
	uint64_t spin; /* how long a waiter does well to poll before it sleeps */

	/* The core's. */
	struct dapl_evd *evd; /* NULL once the consumer has freed it */
	bool solicited_only;  /* sleepers care only for solicited receives and for failures */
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
	DAPL_PLAIN_OPS,
	DAPL_OP_RECEIVE_INVALIDATE = DAT_DTO_RECEIVE_WITH_INVALIDATE,
	DAPL_OP_BIND = DAT_DTO_BIND_MW,
	DAPL_OP_WRITE_IMMEDIATE = DAT_IB_DTO_RDMA_WRITE_IMMED,
	DAPL_OP_RECEIVE_IMMEDIATE = DAT_IB_DTO_RECV_IMMED, /* what a receive turns out to be */
	DAPL_OP_FETCH_ADD = DAT_IB_DTO_FETCH_ADD,
	DAPL_OP_COMPARE_SWAP = DAT_IB_DTO_CMP_SWAP,
	DAPL_OP_SEND_DATAGRAM = DAT_IB_DTO_SEND_UD,
	DAPL_OP_RECEIVE_DATAGRAM = DAT_IB_DTO_RECV_UD, /* what a receive turns out to be */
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

/* Work that the core has checked. No segment is empty, and they add up to @length. */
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
	struct dapl_ah *ah;	    /* a datagram goes through it, to the QP numbered @remote_key */
	bool invalidate;	    /* a send revokes @remote_key */
};

struct dapl_qp;

/*
 * The short ways to post: at least one segment, and no flag but DAT_COMPLETION_SUPPRESS_FLAG. The
 * arguments are in the order of the consumer's own call, so that most stay in their registers.
 * @remote is set for writes and reads alone. Each ends by returning dapl_post_done().
 */
typedef DAT_RETURN dapl_post_one_fn(struct dapl_qp *qp, size_t length,
				    const DAT_LMR_TRIPLET *segment, const DAT_RMR_TRIPLET *remote);
typedef DAT_RETURN dapl_post_list_fn(struct dapl_qp *qp, uint32_t segments,
				     const DAT_LMR_TRIPLET *iov, uint32_t length,
				     const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags);
typedef DAT_RETURN dapl_post_datagram_fn(struct dapl_qp *qp, uint32_t length,
					 const DAT_LMR_TRIPLET *segment, struct dapl_ah *ah,
					 uint32_t qp_number);

/* Those for one kind of work. */
struct dapl_short_posts {
	dapl_post_one_fn *one[2]; /* the index is the flag */
	dapl_post_list_fn *list;
};

static_assert(DAT_COMPLETION_SUPPRESS_FLAG == 1, "the flag is an index");

/* Define @name from an inline function that takes list()'s arguments, and then @kind. */
#define DAPL_SHORT_POSTS(name, function, kind)                                                   \
	static DAT_RETURN name##_one(struct dapl_qp *qp, size_t length,                          \
				     const DAT_LMR_TRIPLET *segment,                             \
				     const DAT_RMR_TRIPLET *remote)                              \
	{                                                                                        \
		return function(qp, 1, segment, (uint32_t)length, remote,                        \
				DAT_COMPLETION_DEFAULT_FLAG, kind);                              \
	}                                                                                        \
	static DAT_RETURN name##_suppressed(struct dapl_qp *qp, size_t length,                   \
					    const DAT_LMR_TRIPLET *segment,                      \
					    const DAT_RMR_TRIPLET *remote)                       \
	{                                                                                        \
		return function(qp, 1, segment, (uint32_t)length, remote,                        \
				DAT_COMPLETION_SUPPRESS_FLAG, kind);                             \
	}                                                                                        \
	static DAT_RETURN name##_list(struct dapl_qp *qp, uint32_t segments,                     \
				      const DAT_LMR_TRIPLET *iov, uint32_t length,               \
				      const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags) \
	{                                                                                        \
		return function(qp, segments, iov, length, remote, flags, kind);                 \
	}                                                                                        \
	static const struct dapl_short_posts name = { { name##_one, name##_suppressed },         \
						      name##_list }

/*
 * The posts that a queue has taken are numbered in order, from dapl_qp_attr's @first on. A device
 * counts them itself, and gives the number in each completion. It may change its post functions
 * under the QP's lock.
 */
struct dapl_qp {
	/*
	 * With the QP's lock: any receive or request. Returns 0, ENOMEM if the device took none of
	 * it and may later, or EIO if the connection is dead.
	 */
	int (*post)(struct dapl_qp *qp, const struct dapl_request *request);
	struct dapl_short_posts short_posts[DAPL_PLAIN_OPS]; /* see dapl_qp_no_short_posts() */
	dapl_post_datagram_fn *post_datagram;		     /* optional */
	struct dapl_hca *hca;
	uint32_t number;
	/*
	 * At most hca->max_unsignalled. If it is not 0, a request's completion says too that the
	 * suppressed ones just before it have succeeded, and the device takes this many requests
	 * beyond its depth.
	 */
	uint32_t unsignalled;

	/* The core's. qp_create() copies them from the attributes. */
	struct dapl_lock *lock;
	struct dapl_conn *conn;
};

struct dapl_queue_attr {
	struct dapl_wq *wq; /* what its completions are reported to */
	struct dapl_cq *cq;
	uint32_t depth;
	uint32_t max_segments;
	uint32_t first; /* the number of its first post */
};

struct dapl_qp_attr {
	struct dapl_pd *pd;
	struct dapl_queue_attr queue[DAPL_DIRECTIONS];
	struct dapl_backend_srq *srq; /* if the receives come from one */
	bool datagram; /* it is ready to send at once, in the partition @pkey_index */
	uint16_t pkey_index;
	struct dapl_lock *lock;
	struct dapl_conn *conn;
};

/* How to reach a peer's QP on InfiniBand or RoCE. The values are encoded as verbs has them. */
struct dapl_path {
	uint32_t qp_number;
	uint32_t receive_psn;
	uint32_t send_psn;
	uint16_t lid;
	uint16_t pkey_index;
	uint8_t port;
	uint8_t service_level;
	uint8_t source_path_bits;
	uint8_t static_rate;
	uint8_t mtu;
	uint8_t ack_timer;
	uint8_t ack_retries;
	uint8_t rnr_retries;
	uint8_t reads_in;
	uint8_t reads_out;

	bool global; /* packets have a global route header, made from the fields below */
	struct in6_addr gid;
	uint32_t flow_label;
	uint8_t gid_index;
	uint8_t hop_limit;
	uint8_t traffic_class;
};

enum dapl_gate_state {
	DAPL_GATE_SHUT,
	DAPL_GATE_NO_SENDS, /* a send waits, and so does all that is posted after it */
	DAPL_GATE_OPEN,
};

/* A manager's say in when a QP's first requests may leave. */
struct dapl_send_gate {
	/* With the control lock, once there are requests: the state that it is now to have. */
	enum dapl_gate_state (*look)(struct dapl_send_gate *gate);
	enum dapl_gate_state state; /* the device writes it, under the QP's lock too */
	/*
	 * A program may exchange one greeting, and post its real receives only then. If it does,
	 * its next send waits this long again, or until another message has come.
	 */
	uint64_t after_greeting;
};

/*
 * With the control lock, unless it says otherwise. An operation that the device lacks is null, and
 * its attributes say so. A PD, a CQ or an SRQ may be destroyed before the stopped QPs that used it.
 *
 * Ended means ended: once mr_destroy(), window_destroy() or qp_stop() has returned, nothing reads
 * or writes the consumer's memory through that right. Each may wait for a copy that is under way,
 * up to a limit of the device's.
 */
struct dapl_device_ops {
	/* DAPL_ABSENT, with no message, if there is no such device or port. */
	DAT_RETURN (*open)(const struct dapl_hca *model, struct dapl_hca **hca);
	/* Everything that was made on the adapter is destroyed, and its managers are closed. */
	void (*close)(struct dapl_hca *hca);
	/* For a manager that is the first to hear that the device is gone. */
	void (*removed)(struct dapl_hca *hca);
	/* In the child of a fork(): close the child's descriptors, and tell no device or peer. */
	void (*abandon)(struct dapl_hca *hca);

	DAT_RETURN (*pd_create)(struct dapl_hca *hca, struct dapl_pd **pd);
	void (*pd_destroy)(struct dapl_pd *pd);

	/* With no lock, since pinning is slow. The PD stays while they run. */
	DAT_RETURN(*mr_create)
	(struct dapl_pd *pd, void *address, size_t length, DAT_MEM_PRIV_FLAGS rights,
	 struct dapl_mr **mr);
	void (*mr_destroy)(struct dapl_mr *mr);

	/* The window serves the QP @only, or with none its whole PD. */
	DAT_RETURN(*window_create)
	(struct dapl_mr *mr, const DAT_LMR_TRIPLET *range, DAT_MEM_PRIV_FLAGS rights,
	 struct dapl_qp *only, struct dapl_window **window);
	/* Once, under any lock, before the window is destroyed: no access begins after this. */
	void (*window_revoke)(struct dapl_window *window);
	void (*window_destroy)(struct dapl_window *window);

	DAT_RETURN(*srq_create)
	(struct dapl_pd *pd, uint32_t depth, uint32_t max_segments, struct dapl_backend_srq **srq);
	void (*srq_destroy)(struct dapl_backend_srq *srq);

	/* @length is the EVD's, and only a hint: a CQ must have room for every queue that feeds it.
	 */
	DAT_RETURN (*cq_create)(struct dapl_hca *hca, uint32_t length, struct dapl_cq **cq);
	void (*cq_destroy)(struct dapl_cq *cq);
	/* With the CQ's lock too: should the event thread collect completions as they come? */
	DAT_RETURN (*cq_watch)(struct dapl_cq *cq, bool watch);
	/*
	 * A waiter calls cq_arm(), polls, calls cq_sleep() with the ticket, and then cq_disarm().
	 * cq_sleep() has no lock, and the others have the CQ's alone. A completion or cq_wake()
	 * after cq_arm() ends the sleep.
	 */
	unsigned int (*cq_arm)(struct dapl_cq *cq);
	void (*cq_sleep)(struct dapl_cq *cq, unsigned int ticket, uint64_t deadline);
	void (*cq_disarm)(struct dapl_cq *cq);
	void (*cq_wake)(struct dapl_cq *cq);

	DAT_RETURN(*ah_create)
	(struct dapl_pd *pd, const struct dapl_path *path, struct dapl_ah **ah);
	void (*ah_destroy)(struct dapl_ah *ah);

	/* The QP has no connection yet, and takes receives at once. */
	DAT_RETURN (*qp_create)(const struct dapl_qp_attr *attr, struct dapl_qp **qp);
	/* For a manager. Returns 0 or an errno. */
	int (*qp_connect)(struct dapl_qp *qp, const struct dapl_path *path);
	/* For a manager: keep requests back until @gate opens, or a message has come. Likewise. */
	int (*qp_defer_sends)(struct dapl_qp *qp, struct dapl_send_gate *gate);
	/*
	 * With the QP's lock too, and only if it leaves requests unsignalled: see to it that all so
	 * far will be reported. True if that takes a completion which was not yet on its way.
	 */
	bool (*qp_signal)(struct dapl_qp *qp);
	/*
	 * Stop moving data, and report what did complete. After this the QP takes no post, and the
	 * device uses neither its work queues nor its lock.
	 */
	void (*qp_stop)(struct dapl_qp *qp);
	/* Is the device done with the stopped QP? The core asks until it is, up to a limit. */
	bool (*qp_is_quiet)(struct dapl_qp *qp);
	/* On the event thread, after qp_stop(). */
	void (*qp_destroy)(struct dapl_qp *qp);
	/* Optional, for datstat, once the QP is connected. It changes nothing, and sends nothing.
	 */
	void (*qp_inspect)(struct dapl_qp *qp, struct dapl_conn_status *status);
};

extern const struct dapl_device_ops verbs_device_ops;
extern const struct dapl_device_ops shm_device_ops;

#endif
