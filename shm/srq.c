// SPDX-License-Identifier: BSD-2-Clause
/* Shared receive queues: the core keeps the buffers, and this the connections that wait for one. */
#include <stdlib.h>

#include "dapl/srq.h"
#include "shm/shm.h"

struct shm_pool {
	struct dapl_pool pool;
	struct dapl_list starved; /* guarded by the SRQ's lock, as are its members' own cords */
};

static void wake_one(struct shm_pool *pool)
{
	struct dapl_list *node = dapl_list_pop(&pool->starved);
	struct shm_conn *conn;

	if (!node)
		return;
	conn = container_of(node, struct shm_conn, rx.starved_link);
	atomic_store(&conn->rx.starved, false);
	shm_ring(conn, &conn->rx.own);
}

static bool offer(struct dapl_pool *pool, uint32_t index, const DAT_LMR_TRIPLET *iov,
		  uint32_t segments)
{
	(void)index, (void)iov, (void)segments;
	wake_one(container_of(pool, struct shm_pool, pool));
	return false;
}

DAT_RETURN shm_pool_create(struct dapl_pd *pd, struct dapl_srq *srq, struct dapl_pool **out)
{
	struct shm_pool *pool = calloc(1, sizeof(*pool));

	(void)pd, (void)srq;
	if (!pool)
		return dapl_no_memory("create an SRQ");
	pool->pool.offer = offer;
	dapl_list_init(&pool->starved);
	*out = &pool->pool;
	return DAT_SUCCESS;
}

void shm_pool_destroy(struct dapl_pool *pool)
{
	free(container_of(pool, struct shm_pool, pool));
}

bool shm_pool_take(struct shm_receiver *rx)
{
	struct dapl_srq *srq = rx->port.wq->srq;
	bool found;

	dapl_lock(&srq->obj.lock);
	found = dapl_srq_take_oldest(rx->port.wq);
	if (found) {
		dapl_store(&rx->posted, rx->next + 1);
	} else {
		dapl_store(&rx->starved, true);
		dapl_list_add(&container_of(srq->pool, struct shm_pool, pool)->starved,
			      &rx->starved_link);
	}
	dapl_unlock(&srq->obj.lock);
	return found;
}

void shm_pool_leave(struct shm_receiver *rx)
{
	struct dapl_srq *srq = rx->port.wq->srq;

	if (!srq)
		return;
	dapl_lock(&srq->obj.lock);
	dapl_list_del(&rx->starved_link);
	/* It may have been woken for a buffer that it will not take now. */
	wake_one(container_of(srq->pool, struct shm_pool, pool));
	dapl_unlock(&srq->obj.lock);
}
