// SPDX-License-Identifier: BSD-2-Clause
/* Both ends copy a long transfer: the receiver pulls a piece while the sender pushes another. */
#include <sys/param.h>

#include "shm/qp.h"

enum {
	SHARE_ALIGNMENT = 4096,
	/* An offer that is not taken costs a system call, so each one buys more pulls without. */
	MAX_PENALTY = 15,
};

/* The share is the first half of what is left, so the tail stays with the receiver. */
static void offer(struct shm_qp *qp, const struct shm_transfer *transfer)
{
	struct shm_receiver *rx = &qp->rx;
	struct shm_share *share = &rx->ring->share;
	const uint32_t from = rx->progress.position;
	const uint32_t half = (transfer->length - from) / 2 / SHARE_ALIGNMENT * SHARE_ALIGNMENT;
	uint32_t offset = from;
	const DAT_LMR_TRIPLET *segment = shm_segment_at(transfer->local, &offset);
	const uint32_t size = MIN(MIN(half, (uint32_t)SHM_PIECE), segment->segment_length - offset);

	if (size < SHM_MIN_SHARE || transfer->remote->segment_length != transfer->length ||
	    (dapl_load(&rx->peer.doorbell->armed) & SHM_ARMED_WAITER))
		return;
	if (rx->offers_to_skip) {
		rx->offers_to_skip--;
		return;
	}
	dapl_store(&share->slot, rx->tail);
	dapl_store(&share->position, from);
	dapl_store(&share->size, size);
	dapl_store(&share->address, segment->virtual_address + offset);
	dapl_store(&share->key, segment->lmr_context);
	dapl_store_release(&share->state, SHM_SHARE_OFFERED);
	rx->offered = true;
	rx->share_from = from;
	rx->share_to = rx->progress.position = from + size;
}

bool shm_share_withdraw(struct shm_receiver *rx)
{
	_Atomic uint32_t *shared = &rx->ring->share.state;
	uint32_t state;

	if (!rx->offered)
		return true;
	state = atomic_load(shared);
	if (state == SHM_SHARE_OFFERED)
		atomic_compare_exchange_strong(shared, &state, SHM_SHARE_NONE);
	if (state == SHM_SHARE_TAKEN)
		return false;
	if (state == SHM_SHARE_PUSHED) {
		rx->share_from = rx->share_to = 0;
		rx->offer_penalty = 0;
	} else {
		rx->offers_to_skip = rx->offer_penalty;
		rx->offer_penalty = MIN(2 * rx->offer_penalty + 1, (uint32_t)MAX_PENALTY);
	}
	rx->offered = false;
	return true;
}

/* The sender has not copied its share, so we do. */
static enum shm_copy_result pull_share(struct shm_qp *qp, const struct shm_transfer *transfer)
{
	struct shm_receiver *rx = &qp->rx;
	struct shm_progress progress = { .position = rx->share_from };
	struct shm_transfer part = *transfer;
	enum shm_copy_result result;

	part.end = rx->share_to;
	result = shm_copy_piece(qp, &part, &progress, &rx->queue.cq->copied);
	rx->share_from = progress.position;
	if (!shm_share_is_open(rx))
		rx->share_from = rx->share_to = 0;
	return result;
}

enum shm_copy_result shm_pull_piece(struct shm_qp *qp, const struct shm_transfer *transfer)
{
	struct shm_receiver *rx = &qp->rx;

	if (!shm_share_is_open(rx)) {
		if (rx->may_share)
			offer(qp, transfer);
		return shm_copy_piece(qp, transfer, &rx->progress, &rx->queue.cq->copied);
	}
	if (!shm_share_withdraw(rx))
		return SHM_COPY_PENDING;
	return shm_share_is_open(rx) ? pull_share(qp, transfer) : SHM_COPY_OK;
}

/* The request that waits to be pulled from the slot numbered @slot, or NULL. */
static const struct dapl_request *request_at(const struct shm_sender *tx, uint32_t slot)
{
	const struct shm_sent *sent = &tx->sent[slot % SHM_SLOTS];

	if (tx->halted || slot - tx->tail >= tx->head - tx->tail || !sent->pull)
		return NULL;
	return &shm_work_of(tx, sent->seq)->request;
}

/* The push is checked against the receiver's keys like any write, so that a free waits for it. */
static bool push(struct shm_qp *qp, const struct shm_share *share, uint32_t *cost)
{
	const struct dapl_request *request = request_at(&qp->tx, dapl_load(&share->slot));
	const uint32_t position = dapl_load(&share->position);
	const uint32_t size = dapl_load(&share->size);
	const DAT_LMR_TRIPLET to = { .virtual_address = dapl_load(&share->address),
				     .segment_length = size,
				     .lmr_context = dapl_load(&share->key) };
	DAT_LMR_TRIPLET from = { .segment_length = size };
	struct shm_transfer transfer = {
		.queue = DAPL_REQUESTS, .write = true, .length = size, .local = &from, .remote = &to
	};
	struct shm_progress progress = { 0 };

	if (!request || request->segments != 1 || !size || size > SHM_PIECE ||
	    !dapl_range_holds(0, request->length, position, size) || !shm_request_ref(qp, request))
		return false;
	from.virtual_address = request->iov->virtual_address + position;
	transfer.rights = request->op == DAPL_OP_SEND ? DAT_MEM_PRIV_LOCAL_WRITE_FLAG :
							DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
	/* On some processors the last bytes are a piece of their own. */
	if (shm_copy_piece(qp, &transfer, &progress, cost) == SHM_COPY_OK &&
	    progress.position != size)
		shm_copy_piece(qp, &transfer, &progress, cost);
	shm_request_unref(qp, request);
	return progress.position == size;
}

uint32_t shm_share_push(struct shm_qp *qp)
{
	struct shm_share *share = &qp->tx.ring->share;
	uint32_t state = SHM_SHARE_OFFERED;
	uint32_t cost = 0;

	if (!atomic_compare_exchange_strong(&share->state, &state, SHM_SHARE_TAKEN))
		return 0;
	atomic_store(&share->state, push(qp, share, &cost) ? SHM_SHARE_PUSHED : SHM_SHARE_RETURNED);
	shm_notify(qp, &qp->tx.peer);
	return cost;
}
