// SPDX-License-Identifier: BSD-2-Clause
/*
 * Taking free lines of the ring back from the receiver's cache, before a post needs them. A post
 * ends in a barrier, and so would wait for each by itself. This stores to them: some processors
 * ignore a prefetch for writing when they still share the line.
 */
#include "shm/qp.h"

enum {
	/* The receiver is polling the slot at the head, and its processor reads a little ahead. */
	SLOTS_LEFT_ALONE = 4
};

/* The next messages are likely to be as long. */
void shm_warm_slots(struct shm_qp *qp, uint32_t size)
{
	struct shm_sender *tx = &qp->tx;
	const uint32_t end = tx->head + SLOTS_LEFT_ALONE + SHM_WARM_SLOTS;

	if (end - tx->tail > SHM_SLOTS)
		shm_sender_take_acks(qp);
	if (end - tx->tail > SHM_SLOTS)
		return;
	for (uint32_t count = end - SHM_WARM_SLOTS; count != end; count++) {
		volatile struct shm_slot *slot = &tx->ring->slots[count % SHM_SLOTS];

		slot->flags = 0;
		if (shm_fills_second_line(size))
			slot->payload.bytes[SHM_INLINE - 1] = 0;
	}
}

/* The wait for the peer's answer hides these stores. In a stream they would only double the work.
 */
void shm_warm_bulk(struct shm_qp *qp, uint32_t size)
{
	const uint32_t received = (uint32_t)dapl_load(&qp->rx.ring->ack);
	struct shm_sender *tx = &qp->tx;
	uint32_t start;

	if (received == tx->received_at_warm)
		return;
	tx->received_at_warm = received;
	size = roundup(size, (uint32_t)SHM_CACHE_LINE);
	/* If the receiver has kept up, it will have emptied the area by the next post. */
	if (shm_bulk_may_restart(tx, size) && tx->head - tx->tail <= SHM_RESIDENT_BULK / size + 1)
		shm_sender_take_acks(qp);
	start = shm_bulk_place(tx, size, tx->head - tx->tail <= 1);
	/* Pages beyond the first are given back only if a message has used some. */
	if (start + size - tx->bulk_tail > SHM_BULK ||
	    (start % SHM_BULK + size > SHM_RESIDENT_BULK && !tx->bulk_dirty))
		return;
	for (uint32_t at = 0; at < size; at += SHM_CACHE_LINE)
		((volatile uint8_t *)tx->bulk)[start % SHM_BULK + at] = 0;
}
