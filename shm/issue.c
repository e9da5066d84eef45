// SPDX-License-Identifier: BSD-2-Clause
/* Issuing requests, into the ring or straight to the peer's memory, and taking their acks. */
#include <sys/param.h>

#include "shm/qp.h"

enum {
	/* Small enough that both ends copy at once. */
	CHUNK = 32 * 1024,
};

static void fail(struct shm_qp *qp, DAT_DTO_COMPLETION_STATUS status)
{
	struct shm_sender *tx = &qp->tx;

	if (dapl_load(&tx->failure))
		return;
	tx->halted = true;
	dapl_store(&tx->wanted, tx->posted);
	atomic_store(&tx->failure, status);
	shm_notify(qp, &tx->own);
	shm_qp_fail(qp);
}

static uint8_t *payload_of(const struct shm_sender *tx, uint32_t index)
{
	if (tx->sent[index].size <= SHM_INLINE)
		return tx->ring->slots[index].payload.bytes;
	return tx->bulk + tx->sent[index].offset;
}

static bool take_answer(struct shm_qp *qp, uint32_t index)
{
	struct shm_sender *tx = &qp->tx;
	const struct shm_sent *sent = &tx->sent[index];
	const struct dapl_request *request = &shm_work_of(tx, sent->seq)->request;

	if (!shm_request_ref(qp, request))
		return false;
	shm_scatter(request->iov, sent->position, payload_of(tx, index),
		    dapl_op_is_atomic(request->op) ? sizeof(uint64_t) : sent->size);
	shm_request_unref(qp, request);
	tx->fetches--;
	return true;
}

/* The peer cannot pull: the kernel refuses, or the key is gone. All from the first pull on was kept
 * for this. */
static void rewind_ring(struct shm_qp *qp)
{
	struct shm_sender *tx = &qp->tx;

	if (tx->rewound)
		return;
	if (tx->head == tx->tail || !tx->sent[tx->tail % SHM_SLOTS].pull) {
		shm_protocol_error(qp);
		return;
	}
	while (tx->head != tx->tail) {
		tx->head--;
		dapl_store(&tx->ring->slots[tx->head % SHM_SLOTS].lap, shm_lap(tx->head));
	}
	tx->issued = dapl_load(&tx->done);
	tx->position = 0;
	tx->bulk_head = tx->bulk_tail;
	tx->pulls = 0;
	tx->fetches = 0;
	tx->rewound = true;
	atomic_store(&tx->ring->rewound, 1);
}

static void take_nak(struct shm_qp *qp, uint32_t nak)
{
	if (nak == SHM_NAK_PULL)
		rewind_ring(qp);
	else if (qp->tx.head == qp->tx.tail || nak > SHM_NAK_PULL)
		shm_protocol_error(qp);
	else if (nak == SHM_NAK_ACCESS)
		fail(qp, DAT_DTO_ERR_REMOTE_ACCESS);
	else
		fail(qp, DAT_DTO_ERR_REMOTE_RESPONDER);
}

static void retire_slots(struct shm_qp *qp, uint64_t ack)
{
	struct shm_sender *tx = &qp->tx;

	if ((uint32_t)ack - tx->tail > tx->head - tx->tail) {
		shm_protocol_error(qp);
		return;
	}
	for (; tx->tail != (uint32_t)ack; tx->tail++) {
		const struct shm_sent *sent = &tx->sent[tx->tail % SHM_SLOTS];

		if (unlikely(sent->fetch) && !take_answer(qp, tx->tail % SHM_SLOTS)) {
			fail(qp, DAT_DTO_ERR_LOCAL_PROTECTION);
			return;
		}
		tx->pulls -= sent->pull;
		tx->bulk_tail = sent->bulk_end;
		dapl_store_release(&tx->done, sent->done);
	}
	if (unlikely(ack >> 32))
		take_nak(qp, (uint32_t)(ack >> 32));
}

void shm_sender_take_acks(struct shm_qp *qp)
{
	struct shm_sender *tx = &qp->tx;
	const uint64_t ack = atomic_load(&tx->ring->ack);

	if (ack == dapl_load(&tx->ack_seen))
		return;
	if (!dapl_load(&tx->failure))
		retire_slots(qp, ack);
	/* Last: a poll that finds no new acknowledgement must find what these completed. */
	dapl_store_release(&tx->ack_seen, ack);
}

/* This starts again from the front whenever the area is empty. */
bool shm_claim_bulk(struct shm_qp *qp, uint32_t size, uint32_t *offset)
{
	struct shm_sender *tx = &qp->tx;
	uint32_t start;

	size = roundup(size, (uint32_t)SHM_CACHE_LINE);
	start = shm_bulk_place(tx, size, tx->head == tx->tail);
	if (tx->head == tx->tail)
		tx->bulk_tail = start;
	if (start + size - tx->bulk_tail > SHM_BULK)
		return false;
	tx->bulk_head = start + size;
	*offset = start % SHM_BULK;

	if (*offset + size > SHM_RESIDENT_BULK) {
		tx->bulk_used = true;
		if (!tx->bulk_dirty) {
			tx->bulk_dirty = true;
			dapl_store(&qp->trim, true);
			dapl_job_queue(&qp->job);
		}
	}
	return true;
}

static bool goes_by_pull(const struct shm_qp *qp, const struct dapl_request *request)
{
	const struct shm_sender *tx = &qp->tx;

	return request->length > SHM_PULL_ABOVE * request->segments &&
	       !dapl_op_fetches(request->op) && !tx->position && !tx->rewound &&
	       qp->qp.hca->settings.shm_direct && dapl_load(&tx->ring->can_pull);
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
static bool fill_slot(struct shm_qp *qp, const struct dapl_request *request)
{
	struct shm_sender *tx = &qp->tx;
	const uint32_t index = tx->head % SHM_SLOTS;
	struct shm_sent sent = {
		.pull = goes_by_pull(qp, request),
		.fetch = dapl_op_fetches(request->op),
		.size = MIN(request->length - tx->position, (uint32_t)CHUNK),
		.position = tx->position,
		.seq = tx->issued,
	};
	struct shm_slot *slot;

	if (sent.pull)
		sent.size = request->segments * (uint32_t)sizeof(*request->iov);
	if (tx->head - tx->tail == SHM_SLOTS ||
	    (sent.size > SHM_INLINE && !shm_claim_bulk(qp, sent.size, &sent.offset)))
		return false;
	slot = shm_head_slot(tx);
	tx->direct.position = 0;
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
	describe(slot, request, &sent);
	shm_publish(tx, slot);
	shm_announce(qp);
	return true;
}

static bool could_go_directly(const struct shm_qp *qp, const struct dapl_request *request)
{
	if (request->op == DAPL_OP_BIND)
		return true;
	if (!request->length || qp->tx.position)
		return false;
	if (request->op == DAPL_OP_WRITE)
		return dapl_load(&qp->writes_directly);
	return request->op == DAPL_OP_READ && dapl_load(&qp->reads_directly);
}

struct budget {
	uint32_t limit;
	uint32_t spent;
};

static bool is_spent(const struct shm_qp *qp, const struct budget *budget)
{
	const bool lock_is_wanted = dapl_load(&qp->qp.lock->word) != DAPL_LOCK_HELD;

	return budget->spent >= (lock_is_wanted ? MIN(budget->limit, SHM_PIECE) : budget->limit);
}

static void complete_directly(struct shm_qp *qp)
{
	struct shm_sender *tx = &qp->tx;

	tx->direct.position = 0;
	atomic_store(&tx->done, ++tx->issued);
	shm_notify(qp, &tx->own);
}

/*
 * What cannot go directly starts again in the ring. There the peer learns of a request that its
 * keys do not allow, and a request to a peer that has closed waits for the flush.
 */
static bool copy_directly(struct shm_qp *qp, const struct dapl_request *request,
			  struct budget *budget)
{
	const bool write = request->op == DAPL_OP_WRITE;
	const DAT_LMR_TRIPLET remote = { .virtual_address = request->remote_address,
					 .segment_length = request->length,
					 .lmr_context = request->remote_key };
	const struct shm_transfer transfer = {
		.queue = DAPL_REQUESTS,
		.write = write,
		.rights = write ? DAT_MEM_PRIV_REMOTE_WRITE_FLAG : DAT_MEM_PRIV_REMOTE_READ_FLAG,
		.length = request->length,
		.local = request->iov,
		.remote = &remote,
	};

	switch (shm_copy_piece(qp, &transfer, &qp->tx.direct, &budget->spent)) {
	case SHM_COPY_OK:
		if (qp->tx.direct.position != request->length)
			return true;
		if (write)
			shm_route_learn(qp, request->length);
		else
			shm_land_tail(&transfer, &qp->tx.direct);
		complete_directly(qp);
		return true;
	case SHM_COPY_FAULT:
		fail(qp, DAT_DTO_ERR_REMOTE_ACCESS);
		return false;
	default:
		return fill_slot(qp, request);
	}
}

/* A small write is quicker through the ring, and a large one if both ends then copy it. */
static bool suits_polling_target(const struct shm_qp *qp, const struct dapl_request *request)
{
	if (request->op != DAPL_OP_WRITE || qp->tx.direct.position)
		return false;
	return request->length <= SHM_PULL_ABOVE ||
	       (request->length >= 2 * SHM_MIN_SHARE && request->segments == 1 &&
		goes_by_pull(qp, request));
}

enum step {
	ISSUED,	 /* a slot or a piece of the request */
	BLOCKED, /* until an acknowledgement comes, or for good */
	PAUSED,	 /* until there is more budget */
};

/* The request's segments are registered, and stay so meanwhile. */
static enum step issue_registered(struct shm_qp *qp, const struct dapl_request *request,
				  struct budget *budget)
{
	struct shm_sender *tx = &qp->tx;
	const bool direct = could_go_directly(qp, request);

	if ((request->flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) && tx->fetches && !tx->position)
		return BLOCKED;
	/* Nothing may overtake what is in the ring. A long read gains by waiting until it is empty.
	 */
	if (tx->head != tx->tail && direct && request->op == DAPL_OP_READ &&
	    request->length > SHM_PULL_ABOVE)
		return BLOCKED;
	if (!direct ||
	    (suits_polling_target(qp, request) && shm_route_takes_ring(tx, request->length)) ||
	    tx->head != tx->tail)
		return fill_slot(qp, request) ? ISSUED : BLOCKED;
	if (request->op == DAPL_OP_BIND) {
		complete_directly(qp);
		return ISSUED;
	}
	if (is_spent(qp, budget))
		return PAUSED;
	return copy_directly(qp, request, budget) ? ISSUED : BLOCKED;
}

static enum step issue_oldest(struct shm_qp *qp, struct budget *budget)
{
	struct shm_sender *tx = &qp->tx;
	const struct dapl_request *request = &shm_work_of(tx, tx->issued)->request;
	enum step step;

	if (!shm_request_ref(qp, request)) {
		if (tx->head == tx->tail)
			fail(qp, DAT_DTO_ERR_LOCAL_PROTECTION);
		return BLOCKED;
	}
	step = issue_registered(qp, request, budget);
	shm_request_unref(qp, request);
	return step;
}

/* Would knowing how far the peer has come change how the next request goes? */
static bool acks_matter(const struct shm_qp *qp)
{
	const struct shm_sender *tx = &qp->tx;
	const struct dapl_request *request = &shm_work_of(tx, tx->issued)->request;

	return tx->head - tx->tail == SHM_SLOTS || could_go_directly(qp, request) ||
	       tx->needs_ack || shm_bulk_may_restart(tx, request->length);
}

uint32_t shm_sender_advance(struct shm_qp *qp, uint32_t budget)
{
	struct budget direct = { .limit = budget };
	struct shm_sender *tx = &qp->tx;

	if (tx->issued != tx->posted && tx->head != tx->tail && acks_matter(qp))
		shm_sender_take_acks(qp);
	for (;;) {
		enum step step = ISSUED;
		bool needs_ack;

		while (step == ISSUED && !tx->halted && tx->issued != tx->posted)
			step = issue_oldest(qp, &direct);
		/* Must we act on the next news, whether or not the consumer polls? */
		needs_ack = !tx->halted && (tx->issued != tx->posted || tx->fetches || tx->pulls);
		if (needs_ack)
			dapl_store(&tx->wanted, tx->posted);
		if (step == PAUSED || dapl_load(&tx->paused))
			atomic_store(&tx->paused, step == PAUSED);
		if (needs_ack == tx->needs_ack)
			return direct.spent;
		tx->needs_ack = needs_ack;
		/* Pairs with shm_acknowledge(): the peer sees this, or we see what it has done. */
		atomic_store(&tx->ring->sender.urgent, needs_ack);
		if (needs_ack)
			shm_sender_take_acks(qp);
	}
}
