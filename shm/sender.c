// SPDX-License-Identifier: BSD-2-Clause
/* The requests of a QP: taking them from the core, and reporting their completion. */
#include <sys/mman.h>
#include <sys/param.h>

#include "shm/qp.h"

enum {
	/* A post goes on for this many pieces while no other thread wants the QP's lock. */
	MAX_POST_PIECES = 8,
};

/* Reading the acknowledgements takes their line from the receiver, so polls do so only if wanted.
 */
static DAPL_INLINE void note_posted(struct shm_sender *tx, uint32_t seq, DAT_COMPLETION_FLAGS flags)
{
	tx->posted = seq + 1;
	if (!(flags & DAT_COMPLETION_SUPPRESS_FLAG))
		dapl_store(&tx->wanted, seq + 1);
}

void shm_sender_push(struct shm_qp *qp)
{
	shm_sender_advance(qp, MAX_POST_PIECES * SHM_PIECE);
	if (unlikely(dapl_load(&qp->tx.paused)))
		shm_notify(qp, &qp->tx.own);
}

int shm_post_request(struct shm_qp *qp, const struct dapl_request *request)
{
	struct shm_work *work = shm_work_of(&qp->tx, qp->tx.posted);

	work->request = *request;
	work->request.iov = work->iov;
	for (uint32_t i = 0; i < request->segments; i++)
		work->iov[i] = request->iov[i];
	note_posted(&qp->tx, qp->tx.posted, request->flags);
	shm_sender_push(qp);
	return 0;
}

static DAPL_NOINLINE DAT_RETURN post_slowly(struct dapl_qp *base, uint32_t segments,
					    const DAT_LMR_TRIPLET *iov, uint32_t length,
					    const DAT_RMR_TRIPLET *remote,
					    DAT_COMPLETION_FLAGS flags)
{
	const struct dapl_request request = { .op = remote ? DAPL_OP_WRITE : DAPL_OP_SEND,
					      .flags = flags,
					      .iov = iov,
					      .segments = segments,
					      .length = length,
					      .remote_address =
						      remote ? remote->virtual_address : 0,
					      .remote_key = remote ? remote->rmr_context : 0 };

	return dapl_post_done(base, DAPL_REQUESTS, shm_post_request(shm_qp_of(base), &request));
}

/* May a request go into the ring at once, with no record of it kept? */
static DAPL_INLINE bool ring_is_ready(const struct shm_sender *tx)
{
	return !(tx->needs_ack | tx->halted) && tx->head - tx->tail != SHM_SLOTS;
}

/* The payload of a send, or with @remote of a write, is in place: fill in the rest of its slot. */
static DAPL_INLINE void publish_plain(struct shm_qp *qp, struct shm_slot *slot, uint32_t length,
				      const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags)
{
	struct shm_sender *tx = &qp->tx;
	const uint32_t seq = tx->posted;

	note_posted(tx, seq, flags);
	tx->issued = seq + 1;
	tx->sent[tx->head % SHM_SLOTS] =
		(struct shm_sent){ .done = seq + 1, .bulk_end = tx->bulk_head };
	slot->op = remote ? SHM_WRITE : SHM_SEND;
	slot->flags = 0;
	slot->size = length;
	slot->length = length;
	if (remote) {
		slot->address = remote->virtual_address;
		slot->key = remote->rmr_context;
	}
	shm_publish(tx, slot);
	if (unlikely(tx->head % SHM_WARM_SLOTS == 0))
		shm_warm_slots(qp, length);
	if (length > SHM_INLINE)
		shm_warm_bulk(qp, length);
	shm_announce(qp);
}

/* Like a device's inline data, it is copied on the strength of the check that the post has made. */
static DAPL_INLINE DAT_RETURN post_inline(struct shm_qp *qp, const DAT_LMR_TRIPLET *segment,
					  uint32_t length, const DAT_RMR_TRIPLET *remote,
					  DAT_COMPLETION_FLAGS flags)
{
	struct shm_slot *slot = shm_head_slot(&qp->tx);

	shm_copy_short(slot->payload.bytes, (const void *)(uintptr_t)segment->virtual_address,
		       length);
	publish_plain(qp, slot, length, remote, flags);
	return dapl_post_done(&qp->qp, DAPL_REQUESTS, 0);
}

/* False if the bulk area is too full, or the LMR has just been freed. */
static bool post_in_bulk(struct shm_qp *qp, const DAT_LMR_TRIPLET *segment, uint32_t length,
			 const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags)
{
	struct shm_sender *tx = &qp->tx;
	uint32_t offset;
	const bool ready =
		shm_key_ref(qp->table, segment->lmr_context) && shm_claim_bulk(qp, length, &offset);

	if (likely(ready)) {
		struct shm_slot *slot = shm_head_slot(tx);

		memcpy(tx->bulk + offset, (const void *)(uintptr_t)segment->virtual_address,
		       length);
		slot->payload.offset = offset;
		publish_plain(qp, slot, length, remote, flags);
	}
	shm_key_unref(qp->table, segment->lmr_context);
	return ready;
}

/* What is too long for a slot, or has found the ring full. */
static DAPL_NOINLINE DAT_RETURN post_with_room(struct dapl_qp *base, uint32_t segments,
					       const DAT_LMR_TRIPLET *iov, uint32_t length,
					       const DAT_RMR_TRIPLET *remote,
					       DAT_COMPLETION_FLAGS flags)
{
	struct shm_qp *qp = shm_qp_of(base);
	struct shm_sender *tx = &qp->tx;

	if (segments != 1 || length > SHM_PULL_ABOVE || tx->needs_ack || tx->halted)
		return post_slowly(base, segments, iov, length, remote, flags);
	if (tx->head - tx->tail == SHM_SLOTS || shm_bulk_may_restart(tx, length))
		shm_sender_take_acks(qp);
	if (ring_is_ready(tx) && length <= SHM_INLINE)
		return post_inline(qp, iov, length, remote, flags);
	if (ring_is_ready(tx) && post_in_bulk(qp, iov, length, remote, flags))
		return dapl_post_done(base, DAPL_REQUESTS, 0);
	return post_slowly(base, segments, iov, length, remote, flags);
}

static DAPL_INLINE DAT_RETURN post_in_ring(struct dapl_qp *base, uint32_t segments,
					   const DAT_LMR_TRIPLET *iov, uint32_t length,
					   const DAT_RMR_TRIPLET *remote,
					   DAT_COMPLETION_FLAGS flags)
{
	struct shm_qp *qp = shm_qp_of(base);

	if (unlikely(length > SHM_INLINE || segments != 1 || !ring_is_ready(&qp->tx)))
		return post_with_room(base, segments, iov, length, remote, flags);
	return post_inline(qp, iov, length, remote, flags);
}

static DAPL_INLINE DAT_RETURN post_plain(struct dapl_qp *base, uint32_t segments,
					 const DAT_LMR_TRIPLET *iov, uint32_t length,
					 const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags,
					 enum dapl_op op)
{
	struct shm_qp *qp = shm_qp_of(base);

	if (op == DAPL_OP_SEND)
		return post_in_ring(base, segments, iov, length, NULL, flags);
	if (length > SHM_PULL_ABOVE || segments != 1 || qp->tx.needs_ack ||
	    (dapl_load(&qp->writes_directly) && !shm_route_takes_ring(&qp->tx, length)))
		return post_slowly(base, segments, iov, length, remote, flags);
	return post_in_ring(base, 1, iov, length, remote, flags);
}

DAPL_SHORT_POSTS(sends, post_plain, DAPL_OP_SEND);
DAPL_SHORT_POSTS(writes, post_plain, DAPL_OP_WRITE);

void shm_sender_set_short_posts(struct dapl_qp *qp)
{
	qp->short_posts[DAPL_OP_SEND] = sends;
	qp->short_posts[DAPL_OP_WRITE] = writes;
}

/* Take the acknowledgements, and spend what is left of the poll's budget on the backlog. */
static void advance_in_poll(struct shm_qp *qp)
{
	struct shm_cq *cq = qp->tx.queue.cq;
	bool paused;

	dapl_qp_lock(&qp->qp);
	shm_sender_take_acks(qp);
	cq->copied += shm_sender_advance(qp, shm_cq_may_copy(cq) ? SHM_PIECE - cq->copied : 0);
	paused = dapl_load(&qp->tx.paused);
	dapl_qp_unlock(&qp->qp);
	if (paused)
		shm_queue_defer(&qp->tx.queue);
}

static DAPL_NOINLINE unsigned int push_share(struct shm_qp *qp)
{
	struct shm_cq *cq = qp->tx.queue.cq;
	uint32_t cost;

	if (!shm_cq_may_copy(cq))
		return 0;
	dapl_qp_lock(&qp->qp);
	cost = shm_share_push(qp);
	dapl_qp_unlock(&qp->qp);
	cq->copied += cost;
	return cost != 0;
}

static DAPL_NOINLINE unsigned int collect(struct shm_qp *qp, bool thorough)
{
	struct shm_sender *tx = &qp->tx;
	struct dapl_wq *wq = tx->queue.wq;
	DAT_DTO_COMPLETION_STATUS failure;
	unsigned int count = 0;

	if (atomic_load(&tx->ring->ack) != dapl_load_acquire(&tx->ack_seen) ||
	    atomic_load(&tx->paused)) {
		advance_in_poll(qp);
		count++;
	}
	/* In this order: nothing more is done after a failure. */
	failure = atomic_load(&tx->failure);
	for (const uint32_t done = atomic_load(&tx->done); tx->reported != done; count++) {
		dapl_report_success(wq, (uint16_t)tx->reported++, 0);
		tx->queue.cq->reported = true;
	}
	if (unlikely(failure))
		dapl_report_completion(wq, (uint16_t)tx->reported,
				       (struct dapl_result){ .status = failure });
	else if (unlikely(dapl_load(&tx->ring->share.state) == SHM_SHARE_OFFERED) && !thorough)
		count += push_share(qp);
	return count;
}

unsigned int shm_sender_poll(struct shm_queue *queue, bool thorough)
{
	struct shm_qp *qp = container_of(queue, struct shm_qp, tx.queue);

	if (!thorough && !shm_sender_is_awaited(&qp->tx))
		return 0;
	return collect(qp, thorough);
}

bool shm_sender_trim(struct shm_qp *qp)
{
	struct shm_sender *tx = &qp->tx;
	bool idle;

	dapl_qp_lock(&qp->qp);
	idle = !tx->bulk_used && !tx->fetches && (uint32_t)atomic_load(&tx->ring->ack) == tx->head;
	if (idle) {
		madvise(tx->bulk, SHM_BULK, MADV_REMOVE);
		tx->bulk_dirty = false;
	}
	tx->bulk_used = false;
	dapl_qp_unlock(&qp->qp);
	return idle;
}
