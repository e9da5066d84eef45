/* SPDX-License-Identifier: BSD-2-Clause */
/* The same-host device's queue pairs: what the files of the data path share. */
#ifndef SHM_QP_H
#define SHM_QP_H

#include <sys/param.h>
#include <sys/types.h>

#include "shm/copy.h"
#include "shm/device.h"

/* What joins a QP to its peer. The connection manager owns all of it, and outlives the QP. */
struct shm_channel {
	int socket;
	pid_t pid; /* the peer's, or 0 if it is in a pid namespace that we cannot see */
	enum shm_role role;
	struct shm_rings *rings;
	const struct shm_keys *keys; /* these are the peer's */
	struct shm_doorbells *doorbells;
	struct shm_qp_address peer;
};

/* What it takes to tell a queue of news. Guarded by the lock under which that news is made. */
struct shm_doorbell_ref {
	const struct shm_notify_flags *flags;
	struct shm_doorbell *doorbell;
	uint64_t answered; /* the arming that we last woke someone for */
	struct shm_doorbells *doorbells;
	uint32_t bit;
	struct dapl_job *job; /* what wakes the event thread, if the queue is our own */
};

/* How far a request has come. A direct read keeps its tail back until the rest has landed. */
struct shm_progress {
	uint32_t position;
	uint8_t tail[SHM_TAIL];
};

/* A request that is not wholly in the ring yet, or may be needed again. */
struct shm_work {
	struct dapl_request request;
	DAT_LMR_TRIPLET iov[];
};

/* What to do when a slot is acknowledged. */
struct shm_sent {
	uint32_t done; /* the requests before this one are complete then */
	uint32_t bulk_end;
	bool pull;
	bool fetch;
	uint32_t size;
	uint32_t position; /* of a fetch's answer in its request */
	uint32_t offset;   /* of the payload in the bulk area */
	uint32_t seq;
};

/* Whether writes go through the ring or directly. Amounts are in shm_write_weight(). */
struct shm_route {
	bool trusted;	   /* the target's consumer has been seen to poll between writes */
	uint32_t evidence; /* of that, from direct writes */
	uint32_t evidence_needed;
	uint64_t gain; /* what has gone through the ring since it was last late */
	uint32_t late_seen;
	uint32_t polls_seen;
};

/* Guarded by the QP's lock. Requests go by their numbers in the work queue. */
struct shm_sender {
	struct shm_queue queue;
	uint32_t reported; /* guarded by the CQ's lock */

	/* A poll reads the atomic fields without the QP's lock. */
	_Atomic uint32_t done;
	_Atomic uint32_t wanted; /* the consumer would not notice if those after it were done */
	_Atomic DAT_DTO_COMPLETION_STATUS failure; /* of the first that is not done */
	atomic_bool paused;			   /* the backlog waits only for more budget */
	_Atomic uint64_t ack_seen;

	struct shm_ring *ring;
	uint8_t *bulk;
	struct shm_doorbell_ref peer;
	struct shm_doorbell_ref own;
	uint32_t head; /* slots filled */
	uint32_t tail; /* slots acknowledged */
	uint32_t posted;
	uint32_t issued;	    /* the backlog is from here to posted */
	uint32_t position;	    /* how much of its oldest request is in the ring */
	struct shm_progress direct; /* or else how much of it is copied directly */
	uint32_t bulk_head;
	uint32_t bulk_tail;
	uint32_t received_at_warm; /* the peer's slots that we had consumed at the last
				      shm_warm_bulk() */
	uint32_t pulls;		   /* slots in the ring that may have to be sent again */
	uint32_t fetches;
	bool needs_ack;
	bool halted; /* not yet established, failed or stopped */
	bool rewound;
	bool bulk_used; /* beyond its first pages, since the timer last looked */
	bool bulk_dirty;
	struct shm_route route;
	char *work;
	size_t work_size;
	uint32_t work_mask;
	struct shm_sent sent[SHM_SLOTS];
};

struct shm_receive {
	uint32_t segments;
	DAT_LMR_TRIPLET iov[];
};

/* Guarded by the CQ's lock. */
struct shm_receiver {
	struct shm_queue queue;
	struct shm_ring *ring;
	uint8_t *bulk;
	struct shm_doorbell_ref peer;
	uint32_t tail;		      /* slots consumed */
	struct shm_progress progress; /* of the request at that slot */
	uint32_t next;		      /* the receive that the next message takes */
	enum shm_nak nak;
	bool streaming;	     /* the last poll found something */
	bool may_share;	     /* this poll is the consumer's own */
	bool offered;	     /* the share below, which the sender may be copying */
	uint32_t share_from; /* what the pull has skipped, and is still to be copied */
	uint32_t share_to;
	uint32_t offers_to_skip;
	uint32_t offer_penalty;
	char *receives;
	size_t receive_size;
	uint32_t receive_mask;
	struct dapl_backend_srq *srq;

	/* Written under the QP's lock, or the SRQ's if there is one. */
	_Atomic uint32_t posted;
	atomic_bool starved;
	struct dapl_list starved_link;
	struct shm_doorbell_ref own;
};

struct shm_qp {
	struct dapl_qp qp;

	/* These do not change once the QP is connected. */
	struct shm_key_table *table;
	uint32_t domain;
	struct shm_channel channel;

	atomic_bool reads_directly;
	atomic_bool writes_directly;
	atomic_bool violated; /* the peer has broken the protocol */
	atomic_bool broken;   /* that, or a request has failed at either end */
	atomic_bool trim;     /* the bulk area has pages to give back once it is idle */
	struct shm_receiver rx;
	struct shm_sender tx;

	/* Guarded by the control lock. */
	struct dapl_list link;
	bool established;
	bool copy_overdue; /* a wait for one of the peer's copies has reached its limit */
	struct dapl_timer trim_timer;
	struct dapl_job job;
};

static inline struct shm_qp *shm_qp_of(struct dapl_qp *qp)
{
	return container_of(qp, struct shm_qp, qp);
}

/* qp.c, with the control lock. */
DAT_RETURN shm_qp_create(const struct dapl_qp_attr *attr, struct dapl_qp **out);
void shm_qp_stop(struct dapl_qp *base);
bool shm_qp_is_quiet(struct dapl_qp *base);
void shm_qp_destroy(struct dapl_qp *base);
/* Fill in all of @address but the thread. */
void shm_qp_describe(const struct shm_qp *qp, struct shm_qp_address *address);
/* Start to take the peer's requests. Call it before the message that lets the peer send. */
void shm_qp_connect(struct shm_qp *qp, const struct shm_channel *channel);
/* The peer's QP is connected too, so our own requests may go. */
void shm_qp_establish(struct shm_qp *qp);
/* The peer has sent SHM_WAKE. */
void shm_qp_service(const struct shm_qp *qp);
/* Has either end seen the connection fail? */
bool shm_qp_has_failed(const struct shm_qp *qp);

/* qp.c, with any lock or none. */
DAPL_COLD void shm_qp_fail(struct shm_qp *qp);
DAPL_COLD void shm_protocol_error(struct shm_qp *qp);

/* keys.c, with no lock. An LMR may be freed under posted work, and its key given out again. */
bool shm_segments_registered(const struct shm_qp *qp, const DAT_LMR_TRIPLET *iov, uint32_t segments,
			     uint32_t rights);
/* If the segments of @request are registered, keep them so until shm_request_unref(). */
bool shm_request_ref(const struct shm_qp *qp, const struct dapl_request *request);
void shm_request_unref(const struct shm_qp *qp, const struct dapl_request *request);

/* inspect.c, with the control lock. */
void shm_qp_inspect(struct dapl_qp *base, struct dapl_conn_status *status);

/* revoke.c, with the control lock: wait for the peers' direct copies, up to a limit. */
void shm_wait_for_key(const struct shm_hca *hca, uint32_t key);
void shm_wait_for_peer(struct shm_qp *qp);

/* srq.c. With the CQ's lock: make a buffer the next receive, or else wait in line for one. */
bool shm_srq_take(struct shm_receiver *rx);
void shm_srq_leave(struct shm_receiver *rx);

/* socket.c, with any lock or none. Returns 0 or an errno. */
int shm_send_control(int socket, enum shm_message_type type);

/* doorbell.c */
void shm_notify_slow(struct shm_qp *qp, struct shm_doorbell_ref *ref);

/* Call it after a sequentially consistent store of the news. It pairs with arm() and set_polling().
 */
static DAPL_INLINE void shm_notify(struct shm_qp *qp, struct shm_doorbell_ref *ref)
{
	if (unlikely(atomic_load(&ref->flags->polling) != SHM_POLLED ||
		     atomic_load(&ref->doorbell->armed) != ref->answered))
		shm_notify_slow(qp, ref);
}

/* sender.c */
int shm_post_request(struct shm_qp *qp, const struct dapl_request *request);
void shm_sender_set_short_posts(struct dapl_qp *qp);
unsigned int shm_sender_poll(struct shm_queue *queue, bool thorough);
/* With the QP's lock, and outside a poll: move the backlog on, and leave the rest to the polls. */
void shm_sender_push(struct shm_qp *qp);
/* Give the bulk area's pages back if it is idle. False if it is not. */
bool shm_sender_trim(struct shm_qp *qp);

/* With the CQ's lock. Once all that was wanted is reported, the distance is 0 or more than any
 * queue holds. */
static DAPL_INLINE bool shm_sender_is_awaited(const struct shm_sender *tx)
{
	return dapl_load(&tx->wanted) - tx->reported - 1 < DAPL_MAX_DEPTH;
}

/* issue.c, with the QP's lock. */
void shm_sender_take_acks(struct shm_qp *qp);
/* Find @size bytes in a row of the bulk area for the slot at the head. False if it is too full. */
bool shm_claim_bulk(struct shm_qp *qp, uint32_t size, uint32_t *offset);
/*
 * Move the backlog on, and pause once direct copies have cost @budget, or one piece if another
 * thread wants the lock. Returns what they cost.
 */
uint32_t shm_sender_advance(struct shm_qp *qp, uint32_t budget);

static inline struct shm_work *shm_work_of(const struct shm_sender *tx, uint32_t seq)
{
	return (void *)(tx->work + (seq & tx->work_mask) * tx->work_size);
}

/* Light traffic stays within this much of the bulk area, which is never given back. */
#define SHM_RESIDENT_BULK (8 * 1024U)

/*
 * If the bulk area is empty, are @size bytes to go at its front again? There is room for two
 * messages before that, so that the place of one can be warmed while the peer reads the other.
 */
static DAPL_INLINE bool shm_bulk_would_restart(const struct shm_sender *tx, uint32_t size)
{
	const uint32_t offset = tx->bulk_head % SHM_BULK;

	return offset + size > SHM_RESIDENT_BULK && offset / 2 >= MIN(size, SHM_PULL_ABOVE);
}

/* Where @size bytes are to start. No message wraps around the end of the area. */
static DAPL_INLINE uint32_t shm_bulk_place(const struct shm_sender *tx, uint32_t size, bool empty)
{
	if (tx->bulk_head % SHM_BULK + size > SHM_BULK ||
	    (empty && shm_bulk_would_restart(tx, size)))
		return roundup(tx->bulk_head, (uint32_t)SHM_BULK);
	return tx->bulk_head;
}

/* Is it time to see whether the area is empty, so that @size bytes could go at its front? */
static DAPL_INLINE bool shm_bulk_may_restart(const struct shm_sender *tx, uint32_t size)
{
	return (tx->bulk_head - 1) % SHM_RESIDENT_BULK + size >= SHM_RESIDENT_BULK;
}

/* warm.c, with the QP's lock. A message of @size is published, and not yet announced. */
enum {
	SHM_WARM_SLOTS = 16
};
void shm_warm_slots(struct shm_qp *qp, uint32_t size);
void shm_warm_bulk(struct shm_qp *qp, uint32_t size);

/* Does a payload of @size reach into the second cache line of its slot? */
static DAPL_INLINE bool shm_fills_second_line(uint32_t size)
{
	return size > SHM_CACHE_LINE - offsetof(struct shm_slot, payload) && size <= SHM_INLINE;
}

static DAPL_INLINE struct shm_slot *shm_head_slot(const struct shm_sender *tx)
{
	return &tx->ring->slots[tx->head % SHM_SLOTS];
}

/* The slot at the head is filled in: hand it over. shm_announce() must follow. */
static DAPL_INLINE void shm_publish(struct shm_sender *tx, struct shm_slot *slot)
{
	/* An exchange would give a polling receiver time to take the line back before this store.
	 */
	dapl_store_release(&slot->lap, shm_lap(tx->head++) + SHM_SLOTS);
}

static DAPL_INLINE void shm_announce(struct shm_qp *qp)
{
	atomic_thread_fence(memory_order_seq_cst);
	shm_notify(qp, &qp->tx.peer);
}

/* route.c, with the QP's lock. */
void shm_route_init(struct shm_route *route);
/* Call it after each write that went directly. */
void shm_route_learn(struct shm_qp *qp, uint32_t length);

/* About how many system calls' time a direct write takes. */
static DAPL_INLINE uint32_t shm_write_weight(uint32_t length)
{
	return 1 + length / SHM_PULL_ABOVE;
}

/* Is the target's consumer polling, so that it will place a write with no wake-up? */
static DAPL_INLINE bool shm_route_takes_ring(struct shm_sender *tx, uint32_t length)
{
	if (!tx->route.trusted || dapl_load(&tx->ring->late) != tx->route.late_seen ||
	    (dapl_load(&tx->peer.doorbell->armed) & SHM_ARMED_ANY))
		return false;
	tx->route.gain += shm_write_weight(length);
	return true;
}

/* receiver.c */
void shm_post_receive(struct shm_qp *qp, const DAT_LMR_TRIPLET *iov, uint32_t segments);
void shm_receiver_set_short_posts(struct dapl_qp *qp);
unsigned int shm_receiver_poll(struct shm_queue *queue, bool thorough);

static DAPL_INLINE struct shm_receive *shm_receive_of(const struct shm_receiver *rx, uint32_t seq)
{
	return (void *)(rx->receives + (seq & rx->receive_mask) * rx->receive_size);
}

static DAPL_INLINE void shm_acknowledge(struct shm_qp *qp)
{
	struct shm_receiver *rx = &qp->rx;

	atomic_store(&rx->ring->ack, (uint64_t)rx->nak << 32 | rx->tail);
	shm_notify(qp, &rx->peer);
}

/* execute.c, with the CQ's lock. */

enum shm_outcome {
	SHM_CONSUMED,
	SHM_UNFINISHED, /* a piece of the slot's pull is copied */
	SHM_STALLED, /* the slot stays at the head: for a receive, budget or a share, or for good */
};

enum shm_outcome shm_consume(struct shm_qp *qp, struct shm_slot *shared);

/* direct.c */

/* A copy between our segments and the peer's, whose contexts are keys of the peer's. */
struct shm_transfer {
	enum dapl_direction queue; /* of ours, which makes the copy */
	bool write;
	uint32_t rights; /* that the peer's keys must give */
	uint32_t length;
	uint32_t end; /* of the part to copy now, or 0 for all */
	const DAT_LMR_TRIPLET *local;
	const DAT_LMR_TRIPLET *remote;
};

enum shm_copy_result {
	SHM_COPY_OK,
	SHM_COPY_REFUSED, /* by the peer's keys or by the kernel: the ring must carry the request */
	SHM_COPY_CLOSED,
	SHM_COPY_FAULT,
	SHM_COPY_PENDING, /* the sender is copying its share, and will tell of its end */
};

void shm_probe(struct shm_qp *qp);
/* Copy the next piece of @transfer, and add what that cost to @cost, in bytes. */
enum shm_copy_result shm_copy_piece(struct shm_qp *qp, const struct shm_transfer *transfer,
				    struct shm_progress *progress, uint32_t *cost);
/* All else of a read or a pull has landed. */
void shm_land_tail(const struct shm_transfer *transfer, const struct shm_progress *progress);

/* share.c, with the CQ's lock. */

/* Copy the next piece of a pull, or learn that the sender has. */
enum shm_copy_result shm_pull_piece(struct shm_qp *qp, const struct shm_transfer *transfer);
/* False while the sender is copying the share that it was offered. */
bool shm_share_withdraw(struct shm_receiver *rx);
/* With the QP's lock too: copy the share that the receiver offers. Returns what that cost. */
uint32_t shm_share_push(struct shm_qp *qp);

static inline bool shm_share_is_open(const struct shm_receiver *rx)
{
	return rx->share_from != rx->share_to;
}

#endif
