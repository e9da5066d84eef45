// SPDX-License-Identifier: BSD-2-Clause
/* The peer's requests: check each as a device would, carry it out, and acknowledge it. */
#include "shm/copy.h"
#include "shm/shm.h"

enum {
	BATCH = 32,
	PREFETCH_SLOTS = 4
};

enum outcome {
	CONSUMED,
	STALLED, /* the slot stays at the head: for want of a receive, or for good */
};

static DAPL_INLINE int post_receive(struct dapl_conn *base, uint32_t seq,
				    const DAT_LMR_TRIPLET *iov, uint32_t segments)
{
	struct shm_conn *conn = shm_conn_of(base);
	struct shm_receiver *rx = &conn->rx;

	dapl_wq_keep(rx->port.wq, seq, iov, segments);
	dapl_store_release(&rx->posted, seq + 1);
	if (unlikely(dapl_load(&rx->starved))) {
		atomic_store(&rx->starved, false);
		shm_ring(conn, &rx->own);
	}
	return 0;
}

int shm_post_receive(struct dapl_conn *base, uint32_t seq, const DAT_LMR_TRIPLET *iov,
		     uint32_t segments)
{
	return post_receive(base, seq, iov, segments);
}

DAT_RETURN shm_post_one_receive(struct dapl_conn *base, uint32_t seq, const DAT_LMR_TRIPLET *iov)
{
	return dapl_post_done(base, DAPL_RECEIVES, post_receive(base, seq, iov, 1));
}

static DAPL_NOINLINE bool find_receive(struct shm_receiver *rx)
{
	bool found;

	if (atomic_load(&rx->starved))
		return false;
	if (rx->port.wq->srq)
		return shm_pool_take(rx);
	dapl_ep_lock(rx->port.wq->ep);
	found = rx->next != dapl_load(&rx->posted);
	dapl_store(&rx->starved, !found);
	dapl_ep_unlock(rx->port.wq->ep);
	return found;
}

/* If there is none, the message waits, and the post of one rings our own bell. */
static DAPL_INLINE bool has_receive(struct shm_receiver *rx)
{
	return likely(rx->next != dapl_load_acquire(&rx->posted)) || find_receive(rx);
}

static void acknowledge(struct shm_conn *conn)
{
	struct shm_receiver *rx = &conn->rx;

	atomic_store(&rx->lane->ack, (uint64_t)rx->refusal << 32 | rx->tail);
	shm_ring(conn, &rx->peer);
}

static DAPL_COLD enum outcome refuse(struct shm_conn *conn, enum shm_refusal refusal)
{
	conn->rx.refusal = refusal;
	acknowledge(conn);
	if (refusal != SHM_REFUSED_PULL)
		shm_break(conn);
	return STALLED;
}

static DAPL_COLD enum outcome fail_receive(struct shm_conn *conn, DAT_DTO_COMPLETION_STATUS status)
{
	dapl_wq_finish(conn->rx.port.wq, (uint16_t)conn->rx.next++,
		       (struct dapl_result){ .status = status });
	return refuse(conn, SHM_REFUSED_RECEIVE);
}

static DAPL_COLD enum outcome nonsense(struct shm_conn *conn)
{
	shm_violation(conn);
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
	dapl_wq_finish(rx->port.wq, (uint16_t)rx->next++, result);
	if (slot->flags & SHM_SOLICITED)
		dapl_evd_solicited(rx->port.wq->evd);
}

static enum outcome pull(struct shm_conn *conn, const struct shm_slot *slot, const uint8_t *payload,
			 const DAT_LMR_TRIPLET *to)
{
	const uint32_t count = slot->size / sizeof(DAT_LMR_TRIPLET);
	DAT_LMR_TRIPLET from[DAPL_MAX_SEGMENTS];
	int error;

	if (count > DAPL_MAX_SEGMENTS || conn->rx.position || slot->length <= SHM_TAIL)
		return nonsense(conn);
	memcpy(from, payload, count * sizeof(*from));
	if (shm_iov_length(from, count) != slot->length)
		return nonsense(conn);

	error = shm_pull(conn, to, from, slot->length);
	if (error == EAGAIN)
		return refuse(conn, SHM_REFUSED_PULL);
	if (error == EPIPE)
		return STALLED;
	if (error)
		return refuse(conn, SHM_REFUSED_ACCESS);
	conn->rx.position = slot->length;
	return CONSUMED;
}

static enum outcome place(struct shm_conn *conn, const struct shm_slot *slot,
			  const uint8_t *payload, const DAT_LMR_TRIPLET *to)
{
	if (slot->flags & SHM_PULL)
		return pull(conn, slot, payload, to);
	shm_scatter(to, conn->rx.position, payload, slot->size);
	conn->rx.position += slot->size;
	return CONSUMED;
}

/* As on InfiniBand, only a window that serves this connection alone. */
static bool may_invalidate(const struct shm_conn *conn, uint32_t key)
{
	return key && shm_key_in_force(conn->keys, key) &&
	       dapl_load(&conn->keys[key % SHM_KEYS].connection) == conn->id;
}

static enum outcome on_send(struct shm_conn *conn, const struct shm_slot *slot,
			    const uint8_t *payload)
{
	struct shm_receiver *rx = &conn->rx;
	const DAT_LMR_TRIPLET *iov;
	uint32_t segments;

	if ((slot->flags & SHM_INVALIDATE) && !may_invalidate(conn, slot->key))
		return refuse(conn, SHM_REFUSED_ACCESS);
	if (!has_receive(rx))
		return STALLED;
	iov = dapl_wq_iov(rx->port.wq, rx->next);
	segments = dapl_wq_slot(rx->port.wq, rx->next)->segments;
	if (slot->length > shm_iov_length(iov, segments))
		return fail_receive(conn, DAT_DTO_ERR_LOCAL_LENGTH);
	if (!shm_still_registered(conn, iov, segments))
		return fail_receive(conn, DAT_DTO_ERR_LOCAL_PROTECTION);
	if (place(conn, slot, payload, iov) == STALLED)
		return STALLED;
	if (rx->position == slot->length)
		complete_receive(rx, slot);
	return CONSUMED;
}

/* Each slot is checked for the whole request. As on InfiniBand, an empty one needs no key. */
static bool allowed(const struct shm_conn *conn, const struct shm_slot *slot, uint32_t rights)
{
	const struct shm_access access = { slot->key, rights,	     conn->domain,
					   conn->id,  slot->address, slot->length };

	return !slot->length || shm_key_check(conn->keys, &access);
}

static enum outcome on_write(struct shm_conn *conn, const struct shm_slot *slot,
			     const uint8_t *payload)
{
	const DAT_LMR_TRIPLET to = { .virtual_address = slot->address,
				     .segment_length = slot->length };
	const bool immediate = slot->flags & SHM_IMMEDIATE;

	if (!allowed(conn, slot, DAT_MEM_PRIV_REMOTE_WRITE_FLAG))
		return refuse(conn, SHM_REFUSED_ACCESS);
	if ((immediate && !has_receive(&conn->rx)) || place(conn, slot, payload, &to) == STALLED)
		return STALLED;
	if (immediate && conn->rx.position == slot->length)
		complete_receive(&conn->rx, slot);
	return CONSUMED;
}

static enum outcome on_read(struct shm_conn *conn, const struct shm_slot *slot, uint8_t *payload)
{
	const DAT_LMR_TRIPLET from = { .virtual_address = slot->address,
				       .segment_length = slot->length };

	if (!allowed(conn, slot, DAT_MEM_PRIV_REMOTE_READ_FLAG))
		return refuse(conn, SHM_REFUSED_ACCESS);
	shm_gather(payload, &from, conn->rx.position, slot->size);
	conn->rx.position += slot->size;
	return CONSUMED;
}

static enum outcome on_atomic(struct shm_conn *conn, const struct shm_slot *slot, uint8_t *payload)
{
	_Atomic uint64_t *word = (_Atomic uint64_t *)(uintptr_t)slot->address;
	uint64_t old = slot->payload.operands[0];

	if (slot->length != sizeof(old) || slot->size != sizeof(old) || slot->address % sizeof(old))
		return nonsense(conn);
	if (!allowed(conn, slot, DAT_IB_MEM_PRIV_REMOTE_ATOMIC))
		return refuse(conn, SHM_REFUSED_ACCESS);
	if (slot->op == SHM_FETCH_ADD)
		old = atomic_fetch_add(word, old);
	else
		atomic_compare_exchange_strong(word, &old, slot->payload.operands[1]);
	memcpy(payload, &old, sizeof(old));
	conn->rx.position = slot->length;
	return CONSUMED;
}

static enum outcome carry_out(struct shm_conn *conn, const struct shm_slot *slot, uint8_t *payload)
{
	switch (slot->op) {
	case SHM_SEND:
		return on_send(conn, slot, payload);
	case SHM_WRITE:
		return on_write(conn, slot, payload);
	case SHM_READ:
		return slot->flags & SHM_PULL ? nonsense(conn) : on_read(conn, slot, payload);
	case SHM_FETCH_ADD:
	case SHM_COMPARE_SWAP:
		return slot->flags & SHM_PULL ? nonsense(conn) : on_atomic(conn, slot, payload);
	default:
		return nonsense(conn);
	}
}

static DAPL_NOINLINE enum outcome consume(struct shm_conn *conn, struct shm_slot *shared)
{
	struct shm_receiver *rx = &conn->rx;
	uint8_t *payload = shared->payload.bytes;
	struct shm_slot slot;

	memcpy(&slot, shared, sizeof(slot));
	/* The compiler must not go back to the shared slot for what we have checked. */
	atomic_signal_fence(memory_order_seq_cst);
	if (slot.size > SHM_INLINE) {
		if (!dapl_range_holds(0, SHM_BULK, slot.payload.offset, slot.size))
			return nonsense(conn);
		payload = rx->bulk + slot.payload.offset;
	}
	if (!(slot.flags & SHM_PULL) && !dapl_range_holds(0, slot.length, rx->position, slot.size))
		return nonsense(conn);
	if (carry_out(conn, &slot, payload) == STALLED)
		return STALLED;
	if (rx->position == slot.length)
		rx->position = 0;
	return CONSUMED;
}

/* The usual message: small, plain, and with a receive that suits it. False leaves it to consume().
 */
static DAPL_INLINE bool consume_small_send(struct shm_conn *conn, const struct shm_slot *slot)
{
	struct shm_receiver *rx = &conn->rx;
	struct dapl_wq *wq = rx->port.wq;
	const uint32_t length = *(const volatile uint32_t *)&slot->length;
	const DAT_LMR_TRIPLET *iov = dapl_wq_iov(wq, rx->next);

	if (unlikely(slot->op != SHM_SEND || slot->flags || length > SHM_INLINE ||
		     slot->size != length || rx->position ||
		     rx->next == dapl_load_acquire(&rx->posted) ||
		     dapl_wq_slot(wq, rx->next)->segments != 1 || length > iov->segment_length ||
		     !shm_key_in_force(conn->keys, iov->lmr_context)))
		return false;
	shm_place(iov->virtual_address, slot->payload.bytes, length);
	dapl_wq_succeed(wq, (uint16_t)rx->next++, length);
	return true;
}

static bool may_go_on(struct shm_conn *conn)
{
	struct shm_receiver *rx = &conn->rx;

	if (unlikely(rx->refusal == SHM_REFUSED_PULL) && atomic_load(&rx->lane->rewound))
		rx->refusal = SHM_REFUSED_NOTHING;
	return !rx->refusal && !dapl_load(&conn->violated);
}

static DAPL_NOINLINE unsigned int consume_some(struct shm_conn *conn, bool thorough)
{
	struct shm_receiver *rx = &conn->rx;
	const uint32_t first = rx->tail;
	uint32_t acknowledged = first;
	/* After a quiet spell, looking at the next slot would only delay this message by a cache
	 * miss. */
	const uint32_t limit = thorough ? SHM_SLOTS : rx->streaming ? BATCH : 1;

	if (unlikely(!may_go_on(conn)))
		return 0;
	while (rx->tail - first < limit) {
		struct shm_slot *slot = &rx->lane->slots[rx->tail % SHM_SLOTS];
		const uint32_t ahead = atomic_load(&slot->lap) - shm_lap(rx->tail);

		if (ahead != SHM_SLOTS) {
			if (unlikely(ahead))
				shm_violation(conn);
			break;
		}
		if (rx->tail != first)
			__builtin_prefetch(
				&rx->lane->slots[(rx->tail + PREFETCH_SLOTS) % SHM_SLOTS]);
		if (likely(consume_small_send(conn, slot))) {
			rx->tail++;
			continue;
		}
		if (consume(conn, slot) == STALLED)
			break;
		rx->tail++;
		/* The sender may be waiting for the room, and the consumer for the event. */
		if (slot->size > SHM_BULK / SHM_SLOTS || (slot->flags & SHM_PULL)) {
			acknowledged = rx->tail;
			acknowledge(conn);
			if (!thorough && !rx->position)
				break;
		}
	}
	if (rx->tail != acknowledged)
		acknowledge(conn);
	rx->streaming = rx->tail != first;
	return rx->tail - first;
}

unsigned int shm_receiver_poll(struct shm_port *port, bool thorough)
{
	struct shm_conn *conn = container_of(port, struct shm_conn, rx.port);
	struct shm_receiver *rx = &conn->rx;

	if (atomic_load(&rx->lane->slots[rx->tail % SHM_SLOTS].lap) != shm_lap(rx->tail))
		return consume_some(conn, thorough);
	rx->streaming = false;
	return 0;
}
