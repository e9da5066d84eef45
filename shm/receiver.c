// SPDX-License-Identifier: BSD-2-Clause
/* The peer's requests: check each as a device would, carry it out, and acknowledge it. */
#include "shm/qp.h"

enum {
	BATCH = 32,
	PREFETCH_SLOTS = 4
};

enum outcome {
	CONSUMED,
	UNFINISHED, /* a piece of the slot's pull is copied */
	STALLED, /* the slot stays at the head: for want of a receive or of budget, or for good */
};

static DAPL_INLINE void post_receive(struct shm_qp *qp, const DAT_LMR_TRIPLET *iov,
				     uint32_t segments)
{
	struct shm_receiver *rx = &qp->rx;
	const uint32_t seq = dapl_load(&rx->posted);
	struct shm_receive *receive = shm_receive_of(rx, seq);

	receive->segments = segments;
	for (uint32_t i = 0; i < segments; i++)
		receive->iov[i] = iov[i];
	dapl_store_release(&rx->posted, seq + 1);
	if (unlikely(dapl_load(&rx->starved))) {
		atomic_store(&rx->starved, false);
		shm_notify(qp, &rx->own);
	}
}

void shm_post_receive(struct shm_qp *qp, const DAT_LMR_TRIPLET *iov, uint32_t segments)
{
	post_receive(qp, iov, segments);
}

DAT_RETURN shm_post_plain_receive(struct dapl_qp *base, uint32_t segments,
				  const DAT_LMR_TRIPLET *iov, uint32_t length,
				  const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags)
{
	(void)length, (void)remote, (void)flags;
	if (likely(segments == 1))
		post_receive(shm_qp_of(base), iov, 1);
	else
		shm_post_receive(shm_qp_of(base), iov, segments);
	return dapl_post_done(base, DAPL_RECEIVES, 0);
}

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

static void acknowledge(struct shm_qp *qp)
{
	struct shm_receiver *rx = &qp->rx;

	atomic_store(&rx->ring->ack, (uint64_t)rx->nak << 32 | rx->tail);
	shm_notify(qp, &rx->peer);
}

static DAPL_COLD enum outcome send_nak(struct shm_qp *qp, enum shm_nak nak)
{
	qp->rx.nak = nak;
	qp->rx.progress.position = 0;
	acknowledge(qp);
	if (nak != SHM_NAK_PULL)
		shm_qp_fail(qp);
	return STALLED;
}

static DAPL_COLD enum outcome fail_receive(struct shm_qp *qp, DAT_DTO_COMPLETION_STATUS status)
{
	dapl_report_completion(qp->rx.queue.wq, (uint16_t)qp->rx.next++,
			       (struct dapl_result){ .status = status });
	return send_nak(qp, SHM_NAK_RECEIVE);
}

static DAPL_COLD enum outcome reject_malformed(struct shm_qp *qp)
{
	shm_protocol_error(qp);
	return STALLED;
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
static enum outcome pull(struct shm_qp *qp, const struct shm_slot *slot, const uint8_t *payload,
			 const DAT_LMR_TRIPLET *to)
{
	const uint32_t count = slot->size / sizeof(DAT_LMR_TRIPLET);
	struct shm_receiver *rx = &qp->rx;
	DAT_LMR_TRIPLET from[DAPL_MAX_SEGMENTS];
	const struct shm_transfer transfer = {
		.queue = DAPL_RECEIVES, .length = slot->length, .local = to, .remote = from
	};

	if (count > DAPL_MAX_SEGMENTS || rx->progress.position >= slot->length ||
	    slot->length <= SHM_TAIL)
		return reject_malformed(qp);
	memcpy(from, payload, count * sizeof(*from));
	if (shm_iov_length(from, count) != slot->length)
		return reject_malformed(qp);

	switch (shm_copy_piece(qp, &transfer, &rx->progress, &rx->queue.cq->copied)) {
	case SHM_COPY_OK:
		return rx->progress.position == slot->length ? CONSUMED : UNFINISHED;
	case SHM_COPY_REFUSED:
		return send_nak(qp, SHM_NAK_PULL);
	case SHM_COPY_FAULT:
		return send_nak(qp, SHM_NAK_ACCESS);
	default:
		return STALLED;
	}
}

static enum outcome place(struct shm_qp *qp, const struct shm_slot *slot, const uint8_t *payload,
			  const DAT_LMR_TRIPLET *to)
{
	if (slot->flags & SHM_PULL)
		return pull(qp, slot, payload, to);
	shm_scatter(to, qp->rx.progress.position, payload, slot->size);
	qp->rx.progress.position += slot->size;
	return CONSUMED;
}

/* As on InfiniBand, only a window that serves this QP alone. */
static bool may_invalidate(const struct shm_qp *qp, uint32_t key)
{
	return key && shm_key_in_force(qp->table->keys, key) &&
	       dapl_load(&qp->table->keys[key % SHM_KEYS].qp_number) == qp->qp.number;
}

static enum outcome on_send(struct shm_qp *qp, const struct shm_slot *slot, const uint8_t *payload)
{
	struct shm_receiver *rx = &qp->rx;
	const struct shm_receive *receive;
	enum outcome outcome;

	if ((slot->flags & SHM_INVALIDATE) && !may_invalidate(qp, slot->key))
		return send_nak(qp, SHM_NAK_ACCESS);
	if (!has_receive(rx))
		return STALLED;
	receive = shm_receive_of(rx, rx->next);
	if (slot->length > shm_iov_length(receive->iov, receive->segments))
		return fail_receive(qp, DAT_DTO_ERR_LOCAL_LENGTH);
	if (!shm_segments_registered(qp, receive->iov, receive->segments,
				     DAT_MEM_PRIV_LOCAL_WRITE_FLAG))
		return fail_receive(qp, DAT_DTO_ERR_LOCAL_PROTECTION);
	outcome = place(qp, slot, payload, receive->iov);
	if (outcome == CONSUMED && rx->progress.position == slot->length)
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

static enum outcome on_write(struct shm_qp *qp, const struct shm_slot *slot, const uint8_t *payload)
{
	const DAT_LMR_TRIPLET to = { .virtual_address = slot->address,
				     .segment_length = slot->length };
	const bool immediate = slot->flags & SHM_IMMEDIATE;
	enum outcome outcome;

	if (!allowed(qp, slot, DAT_MEM_PRIV_REMOTE_WRITE_FLAG))
		return send_nak(qp, SHM_NAK_ACCESS);
	if (immediate && !has_receive(&qp->rx))
		return STALLED;
	outcome = place(qp, slot, payload, &to);
	if (immediate && outcome == CONSUMED && qp->rx.progress.position == slot->length)
		complete_receive(&qp->rx, slot);
	return outcome;
}

static enum outcome on_read(struct shm_qp *qp, const struct shm_slot *slot, uint8_t *payload)
{
	const DAT_LMR_TRIPLET from = { .virtual_address = slot->address,
				       .segment_length = slot->length };

	if (!allowed(qp, slot, DAT_MEM_PRIV_REMOTE_READ_FLAG))
		return send_nak(qp, SHM_NAK_ACCESS);
	shm_gather(payload, &from, qp->rx.progress.position, slot->size);
	qp->rx.progress.position += slot->size;
	return CONSUMED;
}

static enum outcome on_atomic(struct shm_qp *qp, const struct shm_slot *slot, uint8_t *payload)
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
	return CONSUMED;
}

static enum outcome execute(struct shm_qp *qp, const struct shm_slot *slot, uint8_t *payload)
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

static DAPL_NOINLINE enum outcome consume(struct shm_qp *qp, struct shm_slot *shared)
{
	struct shm_receiver *rx = &qp->rx;
	uint8_t *payload = shared->payload.bytes;
	struct shm_slot slot;
	enum outcome outcome;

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
		return STALLED;
	}
	outcome = execute(qp, &slot, payload);
	if (outcome != CONSUMED)
		return outcome;
	rx->queue.cq->copied += slot.size;
	if (rx->progress.position == slot.length)
		rx->progress.position = 0;
	return CONSUMED;
}

/* A quicker shm_segments_registered(). A free waits for our poll, so the entry cannot be reused. */
static DAPL_INLINE bool may_receive_into(const struct shm_qp *qp, const DAT_LMR_TRIPLET *segment,
					 uint32_t length)
{
	const struct shm_key *entry = &qp->table->keys[segment->lmr_context % SHM_KEYS];

	return atomic_load(&entry->key) == segment->lmr_context &&
	       (dapl_load(&entry->rights) & DAT_MEM_PRIV_LOCAL_WRITE_FLAG) &&
	       dapl_range_holds(dapl_load(&entry->start), dapl_load(&entry->length),
				segment->virtual_address, length);
}

/* The usual message: small, plain, and with a receive that suits it. False leaves it alone. */
static DAPL_INLINE bool consume_small_send(struct shm_qp *qp, const struct shm_slot *slot)
{
	struct shm_receiver *rx = &qp->rx;
	const uint32_t length = *(const volatile uint32_t *)&slot->length;
	const struct shm_receive *receive = shm_receive_of(rx, rx->next);

	if (unlikely(slot->op != SHM_SEND || slot->flags || length > SHM_INLINE ||
		     slot->size != length || rx->progress.position ||
		     rx->next == dapl_load_acquire(&rx->posted) || receive->segments != 1 ||
		     length > receive->iov->segment_length ||
		     !may_receive_into(qp, receive->iov, length)))
		return false;
	shm_place(receive->iov->virtual_address, slot->payload.bytes, length);
	dapl_report_success(rx->queue.wq, (uint16_t)rx->next++, length);
	rx->queue.cq->reported = true;
	return true;
}

static bool may_consume(struct shm_qp *qp)
{
	struct shm_receiver *rx = &qp->rx;

	if (unlikely(rx->nak == SHM_NAK_PULL) && atomic_load(&rx->ring->rewound))
		rx->nak = SHM_NAK_NONE;
	return !rx->nak && !dapl_load(&qp->violated);
}

static DAPL_NOINLINE unsigned int consume_some(struct shm_qp *qp, bool thorough)
{
	struct shm_receiver *rx = &qp->rx;
	const uint32_t first = rx->tail;
	uint32_t acknowledged = first;
	unsigned int pieces = 0;
	/* After a pause, a look at the next slot would only delay this message by a cache miss. */
	const uint32_t limit = thorough ? SHM_SLOTS : rx->streaming ? BATCH : 1;

	if (unlikely(!may_consume(qp)))
		return 0;
	while (rx->tail - first < limit) {
		struct shm_slot *slot = &rx->ring->slots[rx->tail % SHM_SLOTS];
		const uint32_t ahead = atomic_load(&slot->lap) - shm_lap(rx->tail);
		enum outcome outcome;

		if (ahead != SHM_SLOTS) {
			if (unlikely(ahead))
				shm_protocol_error(qp);
			break;
		}
		if (rx->tail != first)
			__builtin_prefetch(
				&rx->ring->slots[(rx->tail + PREFETCH_SLOTS) % SHM_SLOTS]);
		if (likely(consume_small_send(qp, slot))) {
			rx->tail++;
			continue;
		}
		while ((outcome = consume(qp, slot)) == UNFINISHED)
			pieces++;
		if (outcome == STALLED)
			break;
		rx->tail++;
		/* The sender may be waiting for the room, and the consumer for the event. */
		if (slot->size > SHM_BULK / SHM_SLOTS || (slot->flags & SHM_PULL)) {
			acknowledged = rx->tail;
			acknowledge(qp);
			if (!thorough && !rx->progress.position)
				break;
		}
	}
	if (rx->tail != acknowledged)
		acknowledge(qp);
	rx->streaming = rx->tail != first;
	return rx->tail - first + pieces;
}

unsigned int shm_receiver_poll(struct shm_queue *queue, bool thorough)
{
	struct shm_qp *qp = container_of(queue, struct shm_qp, rx.queue);
	struct shm_receiver *rx = &qp->rx;

	if (atomic_load(&rx->ring->slots[rx->tail % SHM_SLOTS].lap) != shm_lap(rx->tail))
		return consume_some(qp, thorough);
	rx->streaming = false;
	return 0;
}
