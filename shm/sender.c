// SPDX-License-Identifier: BSD-2-Clause
/* The requests of a QP: taking them from the core, and reporting their completion. */
#include <sys/mman.h>

#include "shm/qp.h"

enum {
	/* The receiver has read each slot, so the sender must fetch its line back: start early. */
	PREFETCH_SLOTS = 4,
	/* A post goes on for this many pieces while no other thread wants the QP's lock. */
	MAX_POST_PIECES = 8,
};

static DAPL_INLINE void prefetch_for_writing(const void *address)
{
#ifdef __x86_64__
	/* Compilers emit this only when told that the processor has it. The others ignore it. */
	__asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
	__builtin_prefetch(address, 1);
#endif
}

/* Reading the acknowledgements takes their line from the receiver, so polls do so only if wanted.
 */
static DAPL_INLINE void note_posted(struct shm_sender *tx, uint32_t seq, DAT_COMPLETION_FLAGS flags)
{
	tx->posted = seq + 1;
	if (!(flags & DAT_COMPLETION_SUPPRESS_FLAG))
		dapl_store(&tx->wanted, seq + 1);
}

static bool lock_is_wanted(const struct dapl_lock *lock)
{
	return dapl_load(&lock->word) != DAPL_LOCK_HELD;
}

void shm_sender_push(struct shm_qp *qp)
{
	int pieces = 0;

	do {
		shm_sender_advance(qp, SHM_PIECE);
		if (likely(!dapl_load(&qp->tx.paused)))
			return;
	} while (++pieces < MAX_POST_PIECES && !lock_is_wanted(qp->qp.lock));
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

static DAPL_NOINLINE DAT_RETURN post_send_slow(struct dapl_qp *base, uint32_t segments,
					       const DAT_LMR_TRIPLET *iov, uint32_t length,
					       DAT_COMPLETION_FLAGS flags)
{
	const struct dapl_request request = { .op = DAPL_OP_SEND,
					      .flags = flags,
					      .iov = iov,
					      .segments = segments,
					      .length = length };

	return dapl_post_done(base, DAPL_REQUESTS, shm_post_request(shm_qp_of(base), &request));
}

DAT_RETURN shm_post_plain_send(struct dapl_qp *base, uint32_t segments, const DAT_LMR_TRIPLET *iov,
			       uint32_t length, const DAT_RMR_TRIPLET *remote,
			       DAT_COMPLETION_FLAGS flags)
{
	struct shm_qp *qp = shm_qp_of(base);
	struct shm_sender *tx = &qp->tx;
	const uint32_t index = tx->head % SHM_SLOTS;
	const uint32_t seq = tx->posted;
	struct shm_slot *slot;
	const void *bytes;

	(void)remote;
	if (unlikely(length > SHM_INLINE || segments != 1 || tx->issued != seq || tx->pulls ||
		     tx->halted || tx->head - tx->tail == SHM_SLOTS))
		return post_send_slow(base, segments, iov, length, flags);

	note_posted(tx, seq, flags);
	tx->issued = seq + 1;
	tx->sent[index] = (struct shm_sent){ .done = seq + 1, .bulk_end = tx->bulk_head };
	slot = &tx->ring->slots[index];
	bytes = (const void *)(uintptr_t)iov->virtual_address;
	/* A size that the compiler knows saves a call. */
	if (length == sizeof(uint64_t))
		memcpy(slot->payload.bytes, bytes, sizeof(uint64_t));
	else
		memcpy(slot->payload.bytes, bytes, length);
	slot->op = SHM_SEND;
	slot->flags = 0;
	slot->size = length;
	slot->length = length;
	prefetch_for_writing(&tx->ring->slots[(index + PREFETCH_SLOTS) % SHM_SLOTS]);
	shm_publish(qp, slot);
	return dapl_post_done(base, DAPL_REQUESTS, 0);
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

static DAPL_NOINLINE unsigned int collect(struct shm_qp *qp)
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
	return count;
}

unsigned int shm_sender_poll(struct shm_queue *queue, bool thorough)
{
	struct shm_qp *qp = container_of(queue, struct shm_qp, tx.queue);

	/* Once all that was wanted is reported, the distance is 0 or more than any queue holds. */
	if (!thorough && dapl_load(&qp->tx.wanted) - qp->tx.reported - 1 >= DAPL_MAX_DEPTH)
		return 0;
	return collect(qp);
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
