// SPDX-License-Identifier: BSD-2-Clause
/* Moving requests along: into the ring or straight to the peer's memory, and out once acknowledged.
 */
#include <sys/param.h>

#include "shm/copy.h"
#include "shm/shm.h"

enum {
	/* Above this, one cross-memory copy is faster than two of our own. */
	PULL_ABOVE = 16 * 1024,
	/* Small enough that both ends copy at once. */
	CHUNK = 32 * 1024,
	/* Light traffic stays within this much of the bulk area, which is never given back. */
	WARM_BULK = 8 * 1024,
	BULK_ALIGNMENT = 64,
};

static void fail(struct shm_conn *conn, DAT_DTO_COMPLETION_STATUS status)
{
	struct shm_sender *tx = &conn->tx;

	if (dapl_load(&tx->failure))
		return;
	tx->halted = true;
	dapl_store(&tx->wanted, tx->posted);
	atomic_store(&tx->failure, status);
	shm_ring(conn, &tx->own);
	shm_break(conn);
}

static uint8_t *payload_of(const struct shm_sender *tx, uint32_t index)
{
	if (tx->sent[index].size <= SHM_INLINE)
		return tx->lane->slots[index].payload.bytes;
	return tx->bulk + tx->sent[index].offset;
}

static bool take_answer(struct shm_conn *conn, uint32_t index)
{
	struct shm_sender *tx = &conn->tx;
	const struct shm_sent *sent = &tx->sent[index];
	const struct dapl_request *request = &shm_work_of(tx, sent->seq)->request;

	if (!shm_still_registered(conn, request->iov, request->segments))
		return false;
	shm_scatter(request->iov, sent->position, payload_of(tx, index),
		    dapl_op_is_atomic(request->op) ? sizeof(uint64_t) : sent->size);
	tx->fetches--;
	return true;
}

/* The peer has lost its access to our memory. All from the first pull on was kept for this. */
static void rewind_ring(struct shm_conn *conn)
{
	struct shm_sender *tx = &conn->tx;

	if (tx->rewound)
		return;
	if (tx->head == tx->tail || !tx->sent[tx->tail % SHM_SLOTS].pull) {
		shm_violation(conn);
		return;
	}
	while (tx->head != tx->tail) {
		tx->head--;
		dapl_store(&tx->lane->slots[tx->head % SHM_SLOTS].lap, shm_lap(tx->head));
	}
	tx->issued = dapl_load(&tx->done);
	tx->position = 0;
	tx->bulk_head = tx->bulk_tail;
	tx->pulls = 0;
	tx->fetches = 0;
	tx->rewound = true;
	atomic_store(&tx->lane->rewound, 1);
}

static void take_refusal(struct shm_conn *conn, uint32_t refusal)
{
	if (refusal == SHM_REFUSED_PULL)
		rewind_ring(conn);
	else if (conn->tx.head == conn->tx.tail || refusal > SHM_REFUSED_PULL)
		shm_violation(conn);
	else if (refusal == SHM_REFUSED_ACCESS)
		fail(conn, DAT_DTO_ERR_REMOTE_ACCESS);
	else
		fail(conn, DAT_DTO_ERR_REMOTE_RESPONDER);
}

static void take_acks(struct shm_conn *conn, uint64_t ack)
{
	struct shm_sender *tx = &conn->tx;

	if ((uint32_t)ack - tx->tail > tx->head - tx->tail) {
		shm_violation(conn);
		return;
	}
	for (; tx->tail != (uint32_t)ack; tx->tail++) {
		const struct shm_sent *sent = &tx->sent[tx->tail % SHM_SLOTS];

		if (unlikely(sent->fetch) && !take_answer(conn, tx->tail % SHM_SLOTS)) {
			fail(conn, DAT_DTO_ERR_LOCAL_PROTECTION);
			return;
		}
		tx->pulls -= sent->pull;
		tx->bulk_tail = sent->bulk_end;
		dapl_store_release(&tx->done, sent->done);
	}
	if (unlikely(ack >> 32))
		take_refusal(conn, (uint32_t)(ack >> 32));
}

void shm_sender_harvest(struct shm_conn *conn)
{
	struct shm_sender *tx = &conn->tx;
	const uint64_t ack = atomic_load(&tx->lane->ack);

	if (ack == dapl_load(&tx->ack_seen))
		return;
	if (!dapl_load(&tx->failure))
		take_acks(conn, ack);
	/* Last: a poll that finds nothing new to harvest must find what this harvest got. */
	dapl_store_release(&tx->ack_seen, ack);
}

/* Find @size bytes in a row, and start again from the front whenever the area is empty. */
static bool claim_bulk(struct shm_conn *conn, uint32_t size, uint32_t *offset)
{
	struct shm_sender *tx = &conn->tx;
	uint32_t start = tx->bulk_head;

	size = roundup(size, (uint32_t)BULK_ALIGNMENT);
	if (start % SHM_BULK + size > SHM_BULK ||
	    (tx->head == tx->tail && start % SHM_BULK + size > WARM_BULK))
		start = roundup(start, (uint32_t)SHM_BULK);
	if (tx->head == tx->tail)
		tx->bulk_tail = start;
	if (start + size - tx->bulk_tail > SHM_BULK)
		return false;
	tx->bulk_head = start + size;
	*offset = start % SHM_BULK;

	if (*offset + size > WARM_BULK) {
		tx->bulk_used = true;
		if (!tx->bulk_dirty) {
			tx->bulk_dirty = true;
			dapl_store(&conn->trim, true);
			dapl_job_queue(&conn->job);
		}
	}
	return true;
}

static bool goes_by_pull(const struct shm_conn *conn, const struct dapl_request *request)
{
	const struct shm_sender *tx = &conn->tx;

	return request->length > PULL_ABOVE && !dapl_op_fetches(request->op) && !tx->position &&
	       !tx->rewound && conn->conn.hca->settings.shm_direct && dapl_load(&tx->lane->pulls);
}

static void describe(struct shm_slot *slot, const struct dapl_request *request,
		     const struct shm_sent *sent)
{
	static const uint8_t ops[] = {
		[DAPL_OP_SEND] = SHM_SEND,
		[DAPL_OP_WRITE] = SHM_WRITE,
		[DAPL_OP_WRITE_IMMEDIATE] = SHM_WRITE,
		[DAPL_OP_READ] = SHM_READ,
		[DAPL_OP_BIND] = SHM_WRITE, /* of nothing */
		[DAPL_OP_FETCH_ADD] = SHM_FETCH_ADD,
		[DAPL_OP_COMPARE_SWAP] = SHM_COMPARE_SWAP,
	};
	unsigned int flags = sent->pull ? SHM_PULL : 0;

	if (request->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG)
		flags |= SHM_SOLICITED;
	if (request->op == DAPL_OP_WRITE_IMMEDIATE)
		flags |= SHM_IMMEDIATE;
	if (request->invalidate)
		flags |= SHM_INVALIDATE;
	slot->op = ops[request->op];
	slot->flags = (uint8_t)flags;
	slot->size = sent->size;
	slot->length = request->length;
	slot->address = request->remote_address;
	slot->key = request->remote_key;
	slot->immediate = request->immediate;
	if (sent->size > SHM_INLINE)
		slot->payload.offset = sent->offset;
	if (dapl_op_is_atomic(request->op)) {
		slot->payload.operands[0] = request->operand;
		slot->payload.operands[1] = request->swap;
	}
}

/* Put the next part of @request in the ring, if there is room. */
static bool fill_slot(struct shm_conn *conn, const struct dapl_request *request)
{
	struct shm_sender *tx = &conn->tx;
	const uint32_t index = tx->head % SHM_SLOTS;
	struct shm_sent sent = {
		.pull = goes_by_pull(conn, request),
		.fetch = dapl_op_fetches(request->op),
		.size = MIN(request->length - tx->position, (uint32_t)CHUNK),
		.position = tx->position,
		.seq = tx->issued,
	};

	if (sent.pull)
		sent.size = request->segments * (uint32_t)sizeof(*request->iov);
	if (tx->head - tx->tail == SHM_SLOTS ||
	    (sent.size > SHM_INLINE && !claim_bulk(conn, sent.size, &sent.offset)))
		return false;
	tx->position += sent.size;
	if (sent.pull || tx->position == request->length) {
		tx->position = 0;
		tx->issued++;
	}
	tx->pulls += sent.pull;
	tx->fetches += sent.fetch;
	sent.done = tx->issued;
	sent.bulk_end = tx->bulk_head;
	tx->sent[index] = sent;

	if (sent.pull)
		memcpy(payload_of(tx, index), request->iov, sent.size);
	else if (!sent.fetch)
		shm_gather(payload_of(tx, index), request->iov, sent.position, sent.size);
	describe(&tx->lane->slots[index], request, &sent);
	shm_publish(conn, &tx->lane->slots[index]);
	return true;
}

static bool could_go_directly(const struct shm_conn *conn, const struct dapl_request *request)
{
	if (request->op == DAPL_OP_BIND)
		return true;
	if (!request->length || conn->tx.position)
		return false;
	if (request->op == DAPL_OP_WRITE)
		return dapl_load(&conn->writes_directly);
	return request->op == DAPL_OP_READ && dapl_load(&conn->reads_directly);
}

/* False if the oldest request of the backlog has to wait for acknowledgements. */
static bool issue(struct shm_conn *conn)
{
	struct shm_sender *tx = &conn->tx;
	const struct dapl_request *request = &shm_work_of(tx, tx->issued)->request;
	const bool direct = could_go_directly(conn, request);
	int error;

	if (!shm_still_registered(conn, request->iov, request->segments)) {
		if (tx->head == tx->tail)
			fail(conn, DAT_DTO_ERR_LOCAL_PROTECTION);
		return false;
	}
	if ((request->flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) && tx->fetches && !tx->position)
		return false;
	/* Nothing may overtake what is in the ring. A long read gains by waiting for it to empty.
	 */
	if (tx->head != tx->tail && direct && request->op == DAPL_OP_READ &&
	    request->length > PULL_ABOVE)
		return false;
	if (tx->head != tx->tail || !direct)
		return fill_slot(conn, request);

	error = request->op == DAPL_OP_BIND ? 0 : shm_access_directly(conn, request);
	if (error == EAGAIN)
		return fill_slot(conn, request);
	if (error) {
		fail(conn, DAT_DTO_ERR_REMOTE_ACCESS);
		return false;
	}
	atomic_store(&tx->done, ++tx->issued);
	shm_ring(conn, &tx->own);
	return true;
}

/* Would knowing how far the peer has come change how the next request goes? */
static bool acks_matter(const struct shm_conn *conn)
{
	const struct shm_sender *tx = &conn->tx;
	const struct dapl_request *request = &shm_work_of(tx, tx->issued)->request;

	return tx->head - tx->tail == SHM_SLOTS || could_go_directly(conn, request) || tx->needy ||
	       tx->bulk_head % SHM_BULK + request->length > WARM_BULK;
}

void shm_sender_advance(struct shm_conn *conn)
{
	struct shm_sender *tx = &conn->tx;

	if (tx->issued != tx->posted && tx->head != tx->tail && acks_matter(conn))
		shm_sender_harvest(conn);
	for (;;) {
		bool needy;

		while (!tx->halted && tx->issued != tx->posted && issue(conn))
			;
		/* Must we act on the next acknowledgement, whether or not the consumer polls? */
		needy = !tx->halted && (tx->issued != tx->posted || tx->fetches || tx->pulls);
		if (needy)
			dapl_store(&tx->wanted, tx->posted);
		if (needy == tx->needy)
			return;
		tx->needy = needy;
		/* Pairs with acknowledge(): the peer sees this, or we see what it has done. */
		atomic_store(&tx->lane->sender.needy, needy);
		if (needy)
			shm_sender_harvest(conn);
	}
}
