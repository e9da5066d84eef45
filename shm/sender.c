// SPDX-License-Identifier: BSD-2-Clause
/* The requests of a connection: taking them from the core, and reporting their completion. */
#include <sys/mman.h>

#include "shm/copy.h"
#include "shm/shm.h"

/* The receiver has read each slot, so the sender must fetch its line back: start on that early. */
enum {
	PREFETCH_SLOTS = 4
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

/* Reading the acknowledgements takes their line from the receiver, so a poll does only if it must.
 */
static DAPL_INLINE void note_posted(struct shm_sender *tx, uint32_t seq)
{
	tx->posted = seq + 1;
	if (!(dapl_wq_slot(tx->port.wq, seq)->flags & DAPL_SLOT_SUPPRESS))
		dapl_store(&tx->wanted, seq + 1);
}

static int post_request(struct dapl_conn *base, uint32_t seq, const struct dapl_request *request)
{
	struct shm_conn *conn = shm_conn_of(base);
	struct shm_work *work = shm_work_of(&conn->tx, seq);

	work->request = *request;
	work->request.iov = work->iov;
	for (uint32_t i = 0; i < request->segments; i++)
		work->iov[i] = request->iov[i];
	note_posted(&conn->tx, seq);
	shm_sender_advance(conn);
	return 0;
}

static DAPL_NOINLINE DAT_RETURN post_any_send(struct dapl_conn *base, uint32_t seq,
					      const DAT_LMR_TRIPLET *iov)
{
	const struct dapl_request request = {
		.op = DAPL_OP_SEND, .iov = iov, .segments = 1, .length = iov->segment_length
	};

	return dapl_post_done(base, DAPL_REQUESTS, post_request(base, seq, &request));
}

DAT_RETURN shm_post_one_send(struct dapl_conn *base, uint32_t seq, const DAT_LMR_TRIPLET *iov)
{
	const uint32_t length = iov->segment_length;
	struct shm_conn *conn = shm_conn_of(base);
	struct shm_sender *tx = &conn->tx;
	const uint32_t index = tx->head % SHM_SLOTS;
	struct shm_slot *slot = &tx->lane->slots[index];
	const void *bytes;

	if (unlikely(length > SHM_INLINE || tx->issued != seq || tx->pulls || tx->halted ||
		     tx->head - tx->tail == SHM_SLOTS))
		return post_any_send(base, seq, iov);

	note_posted(tx, seq);
	tx->issued = seq + 1;
	tx->sent[index] = (struct shm_sent){ .done = seq + 1, .bulk_end = tx->bulk_head };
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
	prefetch_for_writing(&tx->lane->slots[(index + PREFETCH_SLOTS) % SHM_SLOTS]);
	shm_publish(conn, slot);
	return dapl_post_done(base, DAPL_REQUESTS, 0);
}

const struct dapl_post_ops shm_post_ops = { shm_post_receive, post_request, true };

static DAPL_NOINLINE unsigned int collect(struct shm_conn *conn)
{
	struct shm_sender *tx = &conn->tx;
	struct dapl_wq *wq = tx->port.wq;
	DAT_DTO_COMPLETION_STATUS failure;
	unsigned int count = 0;

	if (atomic_load(&tx->lane->ack) != dapl_load_acquire(&tx->ack_seen)) {
		dapl_ep_lock(wq->ep);
		shm_sender_harvest(conn);
		shm_sender_advance(conn);
		dapl_ep_unlock(wq->ep);
		count++;
	}
	/* In this order: nothing more is done after a failure. */
	failure = atomic_load(&tx->failure);
	for (const uint32_t done = atomic_load(&tx->done); tx->reported != done; count++)
		dapl_wq_succeed(wq, (uint16_t)tx->reported++, 0);
	if (unlikely(failure))
		dapl_wq_finish(wq, (uint16_t)tx->reported,
			       (struct dapl_result){ .status = failure });
	return count;
}

unsigned int shm_sender_poll(struct shm_port *port, bool thorough)
{
	struct shm_conn *conn = container_of(port, struct shm_conn, tx.port);

	/* Once all that was wanted is reported, the distance is 0 or more than any queue holds. */
	if (!thorough && dapl_load(&conn->tx.wanted) - conn->tx.reported - 1 >= DAPL_MAX_DEPTH)
		return 0;
	return collect(conn);
}

bool shm_sender_trim(struct shm_conn *conn)
{
	struct shm_sender *tx = &conn->tx;
	bool idle;

	dapl_ep_lock(conn->conn.ep);
	idle = !tx->bulk_used && !tx->fetches && (uint32_t)atomic_load(&tx->lane->ack) == tx->head;
	if (idle) {
		madvise(tx->bulk, SHM_BULK, MADV_REMOVE);
		tx->bulk_dirty = false;
	}
	tx->bulk_used = false;
	dapl_ep_unlock(conn->conn.ep);
	return idle;
}
