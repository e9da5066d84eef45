// SPDX-License-Identifier: BSD-2-Clause
/* Any request of the peer's: check it as a device would, and carry it out. */
#include "shm/qp.h"

static DAPL_NOINLINE bool find_receive(struct shm_receiver *rx)
{
	const struct dapl_qp *qp = &container_of(rx, struct shm_qp, rx)->qp;
	bool found;

	if (atomic_load(&rx->starved))
		return false;
	if (rx->srq)
		return shm_srq_take(rx);
	dapl_qp_lock(qp);
	found = rx->next != dapl_load(&rx->posted);
	dapl_store(&rx->starved, !found);
	dapl_qp_unlock(qp);
	return found;
}

/* If there is none, the message waits, and the post of one rings our own doorbell. */
static DAPL_INLINE bool has_receive(struct shm_receiver *rx)
{
	return likely(rx->next != dapl_load_acquire(&rx->posted)) || find_receive(rx);
}

static DAPL_COLD enum shm_outcome send_nak(struct shm_qp *qp, enum shm_nak nak)
{
	/* A share that is under way ends before the sender rewinds, and before the QP has stopped.
	 */
	shm_share_withdraw(&qp->rx);
	qp->rx.share_from = qp->rx.share_to = 0;
	qp->rx.nak = nak;
	qp->rx.progress.position = 0;
	shm_acknowledge(qp);
	if (nak != SHM_NAK_PULL)
		shm_qp_fail(qp);
	return SHM_STALLED;
}

static DAPL_COLD enum shm_outcome fail_receive(struct shm_qp *qp, DAT_DTO_COMPLETION_STATUS status)
{
	if (!shm_share_withdraw(&qp->rx))
		return SHM_STALLED;
	dapl_report_completion(qp->rx.queue.wq, (uint16_t)qp->rx.next++,
			       (struct dapl_result){ .status = status });
	return send_nak(qp, SHM_NAK_RECEIVE);
}

static DAPL_COLD enum shm_outcome reject_malformed(struct shm_qp *qp)
{
	shm_protocol_error(qp);
	return SHM_STALLED;
}

static void complete_receive(struct shm_receiver *rx, const struct shm_slot *slot)
{
	struct dapl_result result = { .length = slot->length };

	if (slot->op == SHM_WRITE) {
		result.op = DAPL_OP_RECEIVE_IMMEDIATE;
		result.data = slot->immediate;
	} else if (slot->flags & SHM_INVALIDATE) {
		result.op = DAPL_OP_RECEIVE_INVALIDATE;
		result.data = slot->key;
	}
	dapl_report_completion(rx->queue.wq, (uint16_t)rx->next++, result);
	rx->queue.cq->reported = true;
	if (slot->flags & SHM_SOLICITED)
		dapl_report_solicited(&rx->queue.cq->cq);
}

/* The slot is checked anew for each piece. The sender's keys need give no right but its own. */
static enum shm_outcome pull(struct shm_qp *qp, const struct shm_slot *slot, const uint8_t *payload,
			     const DAT_LMR_TRIPLET *to)
{
	const uint32_t count = slot->size / sizeof(DAT_LMR_TRIPLET);
	struct shm_receiver *rx = &qp->rx;
	DAT_LMR_TRIPLET from[DAPL_MAX_SEGMENTS];
	const struct shm_transfer transfer = {
		.queue = DAPL_RECEIVES, .length = slot->length, .local = to, .remote = from
	};

	if (count > DAPL_MAX_SEGMENTS || slot->length <= SHM_TAIL || rx->share_to > slot->length ||
	    rx->progress.position > slot->length - !shm_share_is_open(rx))
		return reject_malformed(qp);
	memcpy(from, payload, count * sizeof(*from));
	if (shm_iov_length(from, count) != slot->length)
		return reject_malformed(qp);

	switch (shm_pull_piece(qp, &transfer)) {
	case SHM_COPY_OK:
		if (rx->progress.position != slot->length || shm_share_is_open(rx))
			return SHM_UNFINISHED;
		shm_land_tail(&transfer, &rx->progress);
		return SHM_CONSUMED;
	case SHM_COPY_REFUSED:
		return send_nak(qp, SHM_NAK_PULL);
	case SHM_COPY_FAULT:
		return send_nak(qp, SHM_NAK_ACCESS);
	default:
		return SHM_STALLED;
	}
}

static enum shm_outcome place(struct shm_qp *qp, const struct shm_slot *slot,
			      const uint8_t *payload, const DAT_LMR_TRIPLET *to)
{
	if (slot->flags & SHM_PULL)
		return pull(qp, slot, payload, to);
	shm_scatter(to, qp->rx.progress.position, payload, slot->size);
	qp->rx.progress.position += slot->size;
	return SHM_CONSUMED;
}

/* As on InfiniBand, only a window that serves this QP alone. */
static bool may_invalidate(const struct shm_qp *qp, uint32_t key)
{
	return key && shm_key_in_force(qp->table->keys, key) &&
	       dapl_load(&qp->table->keys[key % SHM_KEYS].qp_number) == qp->qp.number;
}

static enum shm_outcome on_send(struct shm_qp *qp, const struct shm_slot *slot,
				const uint8_t *payload)
{
	struct shm_receiver *rx = &qp->rx;
	const struct shm_receive *receive;
	enum shm_outcome outcome;

	if ((slot->flags & SHM_INVALIDATE) && !may_invalidate(qp, slot->key))
		return send_nak(qp, SHM_NAK_ACCESS);
	if (!has_receive(rx))
		return SHM_STALLED;
	receive = shm_receive_of(rx, rx->next);
	if (slot->length > shm_iov_length(receive->iov, receive->segments))
		return fail_receive(qp, DAT_DTO_ERR_LOCAL_LENGTH);
	if (!shm_segments_registered(qp, receive->iov, receive->segments,
				     DAT_MEM_PRIV_LOCAL_WRITE_FLAG))
		return fail_receive(qp, DAT_DTO_ERR_LOCAL_PROTECTION);
	outcome = place(qp, slot, payload, receive->iov);
	if (outcome == SHM_CONSUMED && rx->progress.position == slot->length)
		complete_receive(rx, slot);
	return outcome;
}

/* Each slot is checked for the whole request. As on InfiniBand, an empty one needs no key. */
static bool allowed(const struct shm_qp *qp, const struct shm_slot *slot, uint32_t rights)
{
	const struct shm_access access = { .key = slot->key,
					   .rights = rights,
					   .domain = qp->domain,
					   .qp_number = qp->qp.number,
					   .address = slot->address,
					   .length = slot->length };

	return !slot->length || shm_key_allows(qp->table->keys, &access);
}

static enum shm_outcome on_write(struct shm_qp *qp, const struct shm_slot *slot,
				 const uint8_t *payload)
{
	const DAT_LMR_TRIPLET to = { .virtual_address = slot->address,
				     .segment_length = slot->length,
				     .lmr_context = slot->key };
	const bool immediate = slot->flags & SHM_IMMEDIATE;
	enum shm_outcome outcome;

	if (!allowed(qp, slot, DAT_MEM_PRIV_REMOTE_WRITE_FLAG))
		return send_nak(qp, SHM_NAK_ACCESS);
	if (immediate && !has_receive(&qp->rx))
		return SHM_STALLED;
	outcome = place(qp, slot, payload, &to);
	if (immediate && outcome == SHM_CONSUMED && qp->rx.progress.position == slot->length)
		complete_receive(&qp->rx, slot);
	return outcome;
}

static enum shm_outcome on_read(struct shm_qp *qp, const struct shm_slot *slot, uint8_t *payload)
{
	const DAT_LMR_TRIPLET from = { .virtual_address = slot->address,
				       .segment_length = slot->length };

	if (!allowed(qp, slot, DAT_MEM_PRIV_REMOTE_READ_FLAG))
		return send_nak(qp, SHM_NAK_ACCESS);
	shm_gather(payload, &from, qp->rx.progress.position, slot->size);
	qp->rx.progress.position += slot->size;
	return SHM_CONSUMED;
}

static enum shm_outcome on_atomic(struct shm_qp *qp, const struct shm_slot *slot, uint8_t *payload)
{
	_Atomic uint64_t *word = (_Atomic uint64_t *)(uintptr_t)slot->address;
	uint64_t old = slot->payload.operands[0];

	if (slot->length != sizeof(old) || slot->size != sizeof(old) || slot->address % sizeof(old))
		return reject_malformed(qp);
	if (!allowed(qp, slot, DAT_IB_MEM_PRIV_REMOTE_ATOMIC))
		return send_nak(qp, SHM_NAK_ACCESS);
	if (slot->op == SHM_FETCH_ADD)
		old = atomic_fetch_add(word, old);
	else
		atomic_compare_exchange_strong(word, &old, slot->payload.operands[1]);
	memcpy(payload, &old, sizeof(old));
	qp->rx.progress.position = slot->length;
	return SHM_CONSUMED;
}

static enum shm_outcome execute(struct shm_qp *qp, const struct shm_slot *slot, uint8_t *payload)
{
	switch (slot->op) {
	case SHM_SEND:
		return on_send(qp, slot, payload);
	case SHM_WRITE:
		return on_write(qp, slot, payload);
	case SHM_READ:
		return slot->flags & SHM_PULL ? reject_malformed(qp) : on_read(qp, slot, payload);
	case SHM_FETCH_ADD:
	case SHM_COMPARE_SWAP:
		return slot->flags & SHM_PULL ? reject_malformed(qp) : on_atomic(qp, slot, payload);
	default:
		return reject_malformed(qp);
	}
}

enum shm_outcome shm_consume(struct shm_qp *qp, struct shm_slot *shared)
{
	struct shm_receiver *rx = &qp->rx;
	uint8_t *payload = shared->payload.bytes;
	struct shm_slot slot;
	enum shm_outcome outcome;

	memcpy(&slot, shared, sizeof(slot));
	/* The compiler must not go back to the shared slot for what we have checked. */
	atomic_signal_fence(memory_order_seq_cst);
	if (slot.size > SHM_INLINE) {
		if (!dapl_range_holds(0, SHM_BULK, slot.payload.offset, slot.size))
			return reject_malformed(qp);
		payload = rx->bulk + slot.payload.offset;
	}
	if (!(slot.flags & SHM_PULL) &&
	    !dapl_range_holds(0, slot.length, rx->progress.position, slot.size))
		return reject_malformed(qp);
	if ((slot.size > SHM_INLINE || (slot.flags & SHM_PULL)) && !shm_cq_may_copy(rx->queue.cq)) {
		shm_queue_defer(&rx->queue);
		return SHM_STALLED;
	}
	outcome = execute(qp, &slot, payload);
	if (outcome != SHM_CONSUMED)
		return outcome;
	rx->queue.cq->copied += slot.size;
	if (rx->progress.position == slot.length)
		rx->progress.position = 0;
	return SHM_CONSUMED;
}
