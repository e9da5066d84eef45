// SPDX-License-Identifier: BSD-2-Clause
/* Shared receive queues: the core keeps the buffers, and this the QPs that wait for one. */
#include <stdlib.h>

#include "shm/qp.h"

struct shm_srq {
	struct dapl_backend_srq srq;
	struct dapl_list starved; /* guarded by the SRQ's lock, as is each member's rx.own */
};

static struct shm_srq *shm_srq_of(struct dapl_backend_srq *srq)
{
	return container_of(srq, struct shm_srq, srq);
}

static void wake_one(struct shm_srq *srq)
{
	struct dapl_list *node = dapl_list_pop(&srq->starved);
	struct shm_qp *qp;

	if (!node)
		return;
	qp = container_of(node, struct shm_qp, rx.starved_link);
	atomic_store(&qp->rx.starved, false);
	shm_notify(qp, &qp->rx.own);
}

static bool post(struct dapl_backend_srq *base, uint32_t index, const DAT_LMR_TRIPLET *iov,
		 uint32_t segments)
{
	(void)index, (void)iov, (void)segments;
	wake_one(shm_srq_of(base));
	return false;
}

DAT_RETURN shm_srq_create(struct dapl_pd *pd, uint32_t depth, uint32_t max_segments,
			  struct dapl_backend_srq **out)
{
	struct shm_srq *srq = calloc(1, sizeof(*srq));

	(void)pd, (void)depth, (void)max_segments;
	if (!srq)
		return dapl_no_memory("create an SRQ");
	srq->srq.post = post;
	dapl_list_init(&srq->starved);
	*out = &srq->srq;
	return DAT_SUCCESS;
}

void shm_srq_destroy(struct dapl_backend_srq *base)
{
	free(shm_srq_of(base));
}

bool shm_srq_take(struct shm_receiver *rx)
{
	struct shm_receive *receive = shm_receive_of(rx, 0);
	uint32_t seq;
	bool found;

	dapl_srq_lock(rx->srq);
	found = dapl_srq_take_oldest(rx->queue.wq, &seq, receive->iov, &receive->segments);
	if (found) {
		rx->next = seq;
		dapl_store(&rx->posted, seq + 1);
	} else {
		dapl_store(&rx->starved, true);
		dapl_list_add(&shm_srq_of(rx->srq)->starved, &rx->starved_link);
	}
	dapl_srq_unlock(rx->srq);
	return found;
}

void shm_srq_leave(struct shm_receiver *rx)
{
	if (!rx->srq)
		return;
	dapl_srq_lock(rx->srq);
	dapl_list_del(&rx->starved_link);
	/* It may have been woken for a buffer that it will not take now. */
	wake_one(shm_srq_of(rx->srq));
	dapl_srq_unlock(rx->srq);
}
