// SPDX-License-Identifier: BSD-2-Clause
/* Queue pairs: making one, joining it to its peer, and stopping it. */
#include <stdlib.h>
#include <sys/param.h>

#include "shm/qp.h"

/* A bulk area that goes unused for this long gives its pages back. */
#define TRIM_PERIOD (100 * DAPL_MSEC)

/* No doorbell is armed with this, so the first notification looks. */
#define NEVER_ANSWERED UINT64_C(0x13579bdf2468ace0)

void shm_qp_fail(struct shm_qp *qp)
{
	if (!atomic_exchange(&qp->broken, true))
		dapl_job_queue(&qp->job);
}

void shm_protocol_error(struct shm_qp *qp)
{
	if (!atomic_exchange(&qp->violated, true))
		dapl_error(
			"process %d has corrupted the memory of its connection, which is dropped",
			qp->channel.pid);
	shm_qp_fail(qp);
}

bool shm_qp_has_failed(const struct shm_qp *qp)
{
	return dapl_load(&qp->broken) || atomic_load(&qp->rx.ring->state) > SHM_CLOSED;
}

void shm_qp_service(const struct shm_qp *qp)
{
	if (!qp->rx.queue.cq)
		return;
	if (!atomic_exchange(&qp->rx.ring->disarm, 0) || !shm_cq_leave_to_consumer(qp->rx.queue.cq))
		shm_cq_service(qp->rx.queue.cq);
	if (qp->tx.queue.cq != qp->rx.queue.cq)
		shm_cq_service(qp->tx.queue.cq);
}

static void run_job(struct dapl_job *job)
{
	struct shm_qp *qp = container_of(job, struct shm_qp, job);

	/* An accept that the peer has answered must first be seen to succeed. */
	if (!qp->established)
		return;
	if (dapl_load(&qp->broken))
		dapl_report_qp_event(&qp->qp, DAPL_QP_BROKEN);
	else if (atomic_exchange(&qp->trim, false))
		dapl_timer_start(&qp->trim_timer, dapl_now() + TRIM_PERIOD);
}

static void trim_timer_expired(struct dapl_timer *timer)
{
	if (!shm_sender_trim(container_of(timer, struct shm_qp, trim_timer)))
		dapl_timer_start(timer, dapl_now() + TRIM_PERIOD);
}

static int post(struct dapl_qp *base, const struct dapl_request *request)
{
	if (request->op != DAPL_OP_RECEIVE)
		return shm_post_request(shm_qp_of(base), request);
	shm_post_receive(shm_qp_of(base), request->iov, request->segments);
	return 0;
}

/* One less than the smallest power of two that holds @depth. */
static uint32_t mask_for(uint32_t depth)
{
	return depth > 1 ? UINT32_MAX >> __builtin_clz(depth - 1) : 0;
}

static size_t iov_size(uint32_t max_segments)
{
	return MAX(max_segments, 1U) * sizeof(DAT_LMR_TRIPLET);
}

static DAT_RETURN sender_init(struct shm_sender *tx, const struct dapl_queue_attr *attr)
{
	tx->queue.poll = shm_sender_poll;
	tx->queue.wq = attr->wq;
	tx->reported = tx->posted = tx->issued = attr->first;
	dapl_store(&tx->done, attr->first);
	dapl_store(&tx->wanted, attr->first);
	tx->halted = true;
	shm_route_init(&tx->route);
	tx->work_mask = mask_for(attr->depth);
	tx->work_size = sizeof(struct shm_work) + iov_size(attr->max_segments);
	tx->work = malloc((tx->work_mask + 1) * tx->work_size);
	return tx->work ? shm_queue_add(shm_cq_of(attr->cq), &tx->queue) :
			  dapl_no_memory("connect");
}

/* A QP holds one buffer of an SRQ at a time. */
static DAT_RETURN receiver_init(struct shm_receiver *rx, const struct dapl_queue_attr *attr,
				struct dapl_backend_srq *srq)
{
	rx->queue.poll = shm_receiver_poll;
	rx->queue.wq = attr->wq;
	rx->srq = srq;
	rx->next = attr->first;
	dapl_store(&rx->posted, attr->first);
	rx->receive_mask = srq ? 0 : mask_for(attr->depth);
	rx->receive_size =
		sizeof(struct shm_receive) + iov_size(srq ? DAPL_MAX_SEGMENTS : attr->max_segments);
	rx->receives = malloc((rx->receive_mask + 1) * rx->receive_size);
	return rx->receives ? shm_queue_add(shm_cq_of(attr->cq), &rx->queue) :
			      dapl_no_memory("connect");
}

DAT_RETURN shm_qp_create(const struct dapl_qp_attr *attr, struct dapl_qp **out)
{
	struct shm_hca *hca = shm_hca_of(attr->pd->hca);
	struct dapl_control *control = hca->hca.control;
	struct shm_qp *qp = calloc(1, sizeof(*qp));
	DAT_RETURN ret;

	if (!qp)
		return dapl_no_memory("connect");
	qp->qp = (struct dapl_qp){ .post = post,
				   .hca = &hca->hca,
				   .number = shm_new_number(hca),
				   .lock = attr->lock,
				   .conn = attr->conn };
	shm_sender_set_short_posts(&qp->qp);
	shm_receiver_set_short_posts(&qp->qp);
	qp->table = hca->table;
	qp->domain = shm_pd_of(attr->pd)->domain;
	qp->job = (struct dapl_job){ .control = control, .run = run_job };
	qp->trim_timer = (struct dapl_timer){ .control = control, .expired = trim_timer_expired };
	ret = sender_init(&qp->tx, &attr->queue[DAPL_REQUESTS]);
	if (ret)
		goto free_qp;
	ret = receiver_init(&qp->rx, &attr->queue[DAPL_RECEIVES], attr->srq);
	if (ret)
		goto remove_sender;
	*out = &qp->qp;
	return DAT_SUCCESS;

remove_sender:
	shm_queue_remove(&qp->tx.queue);
free_qp:
	shm_qp_destroy(&qp->qp);
	return ret;
}

void shm_qp_describe(const struct shm_qp *qp, struct shm_qp_address *address)
{
	const struct shm_hca *hca = shm_hca_of(qp->qp.hca);
	const struct shm_queue *queues[] = {
		[DAPL_RECEIVES] = &qp->rx.queue, [DAPL_REQUESTS] = &qp->tx.queue
	};

	if (hca->hca.settings.shm_direct) {
		address->probe_address = (uintptr_t)&hca->probe;
		address->probe_value = hca->probe;
	}
	address->domain = qp->domain;
	address->qp_number = qp->qp.number;
	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		address->doorbell[i] = queues[i]->cq->index;
		address->bit[i] = queues[i]->index % SHM_DOORBELL_BITS;
	}
}

static struct shm_doorbell_ref peer_doorbell(const struct shm_channel *channel,
					     enum dapl_direction direction,
					     const struct shm_notify_flags *flags)
{
	return (struct shm_doorbell_ref){
		.flags = flags,
		.doorbell = &channel->doorbells->doorbell[channel->peer.doorbell[direction]],
		.answered = NEVER_ANSWERED,
		.doorbells = channel->doorbells,
		.bit = channel->peer.bit[direction],
	};
}

static struct shm_doorbell_ref own_doorbell(const struct shm_queue *queue,
					    const struct shm_notify_flags *flags)
{
	return (struct shm_doorbell_ref){
		.flags = flags,
		.doorbell = queue->cq->doorbell,
		.answered = NEVER_ANSWERED,
		.doorbells = queue->cq->hca->doorbells,
		.bit = queue->index % SHM_DOORBELL_BITS,
		.job = &queue->cq->service,
	};
}

void shm_qp_connect(struct shm_qp *qp, const struct shm_channel *channel)
{
	struct shm_receiver *rx = &qp->rx;
	struct shm_sender *tx = &qp->tx;

	qp->channel = *channel;
	tx->ring = &channel->rings->ring[channel->role];
	tx->bulk = channel->rings->bulk[channel->role];
	tx->peer = peer_doorbell(channel, DAPL_RECEIVES, &tx->ring->receiver);
	tx->own = own_doorbell(&tx->queue, &tx->ring->sender);
	rx->ring = &channel->rings->ring[!channel->role];
	rx->bulk = channel->rings->bulk[!channel->role];
	rx->peer = peer_doorbell(channel, DAPL_REQUESTS, &rx->ring->sender);
	rx->own = own_doorbell(&rx->queue, &rx->ring->receiver);
	/* What the peer sends must land whether or not the consumer polls. */
	dapl_store(&rx->ring->receiver.urgent, 1);
	shm_probe(qp);
	dapl_list_add(&shm_hca_of(qp->qp.hca)->qps, &qp->link);
	shm_queue_start(&rx->queue, &rx->ring->receiver);
	shm_queue_start(&tx->queue, &tx->ring->sender);
}

void shm_qp_establish(struct shm_qp *qp)
{
	qp->established = true;
	dapl_qp_lock(&qp->qp);
	qp->tx.halted = dapl_load(&qp->tx.failure);
	shm_sender_push(qp);
	dapl_qp_unlock(&qp->qp);
	if (dapl_load(&qp->broken))
		dapl_job_queue(&qp->job);
}

/* A peer that has corrupted its rings may have erased other peers' bits from the doorbell too. */
static void poll_all_again(struct shm_cq *cq)
{
	dapl_cq_lock(&cq->cq);
	shm_cq_mark_all(cq);
	dapl_cq_unlock(&cq->cq);
	dapl_job_queue(&cq->service);
}

void shm_qp_stop(struct dapl_qp *base)
{
	struct shm_qp *qp = shm_qp_of(base);
	struct shm_cq *receive_cq = qp->rx.queue.cq;
	struct shm_cq *request_cq = qp->tx.queue.cq;

	dapl_qp_lock(base);
	qp->tx.halted = true;
	dapl_qp_unlock(base);
	if (dapl_list_linked(&qp->link)) {
		atomic_store(&qp->tx.ring->state, dapl_load(&qp->broken) ? SHM_BROKEN : SHM_CLOSED);
		shm_wait_for_peer(qp);
		dapl_list_del(&qp->link);
	}
	shm_queue_remove(&qp->tx.queue);
	shm_queue_remove(&qp->rx.queue);
	shm_srq_leave(&qp->rx);
	if (dapl_load(&qp->violated)) {
		poll_all_again(receive_cq);
		poll_all_again(request_cq);
	}
	dapl_timer_stop(&qp->trim_timer);
	dapl_job_cancel(&qp->job);
}

bool shm_qp_is_quiet(struct dapl_qp *base)
{
	(void)base;
	return true;
}

void shm_qp_destroy(struct dapl_qp *base)
{
	struct shm_qp *qp = shm_qp_of(base);

	free(qp->rx.receives);
	free(qp->tx.work);
	free(qp);
}
