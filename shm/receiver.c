// SPDX-License-Identifier: BSD-2-Clause
/* The receives of a QP, and polling its ring. The usual messages take a short path. */
#include "shm/qp.h"

enum {
	BATCH = 32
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

static DAPL_INLINE DAT_RETURN post_plain(struct dapl_qp *base, uint32_t segments,
					 const DAT_LMR_TRIPLET *iov, uint32_t length,
					 const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags,
					 enum dapl_direction direction)
{
	(void)length, (void)remote, (void)flags;
	post_receive(shm_qp_of(base), iov, segments);
	return dapl_post_done(base, direction, 0);
}

DAPL_SHORT_POSTS(receives, post_plain, DAPL_RECEIVES);

void shm_receiver_set_short_posts(struct dapl_qp *qp)
{
	qp->short_posts[DAPL_OP_RECEIVE] = receives;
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

/* A quicker shm_key_allows(), for the same reason. */
static DAPL_INLINE bool may_write_to(const struct shm_qp *qp, uint32_t key, uint64_t address,
				     uint32_t length)
{
	const struct shm_key *entry = &qp->table->keys[key % SHM_KEYS];

	return key && atomic_load(&entry->key) == key &&
	       (dapl_load(&entry->rights) & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) &&
	       dapl_load(&entry->domain) == qp->domain && !dapl_load(&entry->qp_number) &&
	       dapl_range_holds(dapl_load(&entry->start), dapl_load(&entry->length), address,
				length);
}

struct placed {
	enum shm_op op;
	uint32_t length;
};

/* The usual message: a plain send or write, whole in one slot. False leaves it alone. */
static DAPL_INLINE bool place_plain(struct shm_qp *qp, const struct shm_slot *shared,
				    struct placed *placed)
{
	const volatile struct shm_slot *slot = shared;
	struct shm_receiver *rx = &qp->rx;
	const struct shm_receive *receive = shm_receive_of(rx, rx->next);
	const uint8_t *payload = shared->payload.bytes;
	const uint32_t length = slot->length;
	const uint8_t op = slot->op;
	uint64_t address;

	if (unlikely(slot->flags || slot->size != length || rx->progress.position))
		return false;
	if (op == SHM_WRITE) {
		address = slot->address;
		if (unlikely(!may_write_to(qp, slot->key, address, length)))
			return false;
	} else {
		if (unlikely(op != SHM_SEND || rx->next == dapl_load_acquire(&rx->posted) ||
			     receive->segments != 1 || length > receive->iov->segment_length ||
			     !may_receive_into(qp, receive->iov, length)))
			return false;
		address = receive->iov->virtual_address;
	}
	if (length > SHM_INLINE) {
		const uint32_t offset = slot->payload.offset;

		if (unlikely(!dapl_range_holds(0, SHM_BULK, offset, length) ||
			     !shm_cq_may_copy(rx->queue.cq)))
			return false;
		payload = rx->bulk + offset;
		rx->queue.cq->copied += length;
	}
	shm_place(address, payload, length);
	*placed = (struct placed){ op, length };
	return true;
}

static DAPL_INLINE bool consume_plain(struct shm_qp *qp, const struct shm_slot *slot)
{
	struct shm_receiver *rx = &qp->rx;
	struct placed placed;

	if (!place_plain(qp, slot, &placed))
		return false;
	if (placed.op == SHM_SEND) {
		dapl_report_success(rx->queue.wq, (uint16_t)rx->next++, placed.length);
		rx->queue.cq->reported = true;
	}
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

		if (ahead != SHM_SLOTS) {
			if (unlikely(ahead))
				shm_protocol_error(qp);
			break;
		}
		if (unlikely(!consume_plain(qp, slot))) {
			enum shm_outcome outcome;

			rx->may_share = !thorough;
			while ((outcome = shm_consume(qp, slot)) == SHM_UNFINISHED)
				pieces++;
			if (outcome == SHM_STALLED)
				break;
		}
		rx->tail++;
		/* The sender may be waiting for the room, and the consumer for the event. */
		if (slot->size > SHM_BULK / SHM_SLOTS || (slot->flags & SHM_PULL)) {
			acknowledged = rx->tail;
			shm_acknowledge(qp);
			if (!thorough && !rx->progress.position)
				break;
		}
	}
	if (unlikely(rx->queue.cq->overdue) && (rx->tail != first || pieces))
		dapl_store(&rx->ring->late, dapl_load(&rx->ring->late) + 1);
	if (rx->tail != acknowledged)
		shm_acknowledge(qp);
	rx->streaming = rx->tail != first;
	return rx->tail - first + pieces;
}

static DAPL_INLINE bool has_news(struct shm_receiver *rx)
{
	const struct shm_slot *slot = &rx->ring->slots[rx->tail % SHM_SLOTS];

	/* Both of the slot's cache lines then come at once. */
	__builtin_prefetch((const char *)slot + SHM_CACHE_LINE);
	if (atomic_load(&slot->lap) != shm_lap(rx->tail))
		return true;
	rx->streaming = false;
	return false;
}

unsigned int shm_receiver_poll(struct shm_queue *queue, bool thorough)
{
	struct shm_qp *qp = container_of(queue, struct shm_qp, rx.queue);

	return has_news(&qp->rx) ? consume_some(qp, thorough) : 0;
}

/* The only news of the CQ is the first message of @qp after a pause. */
static DAPL_NOINLINE DAT_RETURN dequeue_one(struct shm_qp *qp, DAT_EVENT *event)
{
	struct shm_receiver *rx = &qp->rx;
	const struct shm_slot *slot = &rx->ring->slots[rx->tail % SHM_SLOTS];
	struct shm_cq *cq = rx->queue.cq;
	struct placed placed;

	if (unlikely(rx->nak || dapl_load(&qp->violated) ||
		     atomic_load(&slot->lap) != shm_lap(rx->tail) + SHM_SLOTS ||
		     !place_plain(qp, slot, &placed)))
		return dapl_dequeue_polling(&cq->cq, event);
	rx->tail++;
	rx->streaming = true;
	dapl_store(&cq->progress, dapl_load(&cq->progress) + 1);
	shm_acknowledge(qp);
	if (placed.op == SHM_WRITE)
		return dapl_dequeue_empty(&cq->cq);
	return dapl_dequeue_receive(rx->queue.wq, event, (uint16_t)rx->next++, placed.length);
}

DAT_RETURN shm_dequeue(struct dapl_cq *base, DAT_EVENT *event)
{
	struct shm_cq *cq = shm_cq_of(base);
	struct shm_receiver *found = NULL;

	if (unlikely(cq->copied || atomic_load(&cq->doorbell->summary)))
		return dapl_dequeue_polling(base, event);
	for (uint32_t i = 0; i < cq->poll_set_size; i++) {
		struct shm_queue *queue = cq->poll_set[i];

		if (queue->poll != shm_receiver_poll) {
			if (shm_sender_is_awaited(container_of(queue, struct shm_sender, queue)))
				return dapl_dequeue_polling(base, event);
		} else if (has_news(container_of(queue, struct shm_receiver, queue))) {
			if (found)
				return dapl_dequeue_polling(base, event);
			found = container_of(queue, struct shm_receiver, queue);
		}
	}
	if (!found) {
		shm_cq_note_empty_poll(cq);
		return dapl_dequeue_empty(base);
	}
	if (found->streaming)
		return dapl_dequeue_polling(base, event);
	return dequeue_one(container_of(found, struct shm_qp, rx), event);
}
