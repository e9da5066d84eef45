// SPDX-License-Identifier: BSD-2-Clause
/* Completion queues: room for every slot that feeds an EVD, and sleeping until one completes. */
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "openib_cma/cma.h"

/* Every ring adds to the cost of an empty dequeue, so each is much larger than the one before. */
enum {
	FIRST_RING = 255,
	GROWTH = 16,
	LARGE_RING = 65535
};

static void arm_rings(const struct cma_cq *cq)
{
	/* siw takes no receive as solicited. Waking for all is better than waking for none. */
	const int solicited_only = dapl_evd_solicited_only(cq->cq.evd) && !cq->hca->device->siw;

	for (const struct cma_ring *ring = cq->rings; ring; ring = ring->next)
		ibv_req_notify_cq(ring->verbs, solicited_only);
}

/* The waiter and the event thread may both be woken for one notification. One of them gets it. */
static int take_notification(struct cma_cq *cq)
{
	struct ibv_cq *ring;
	void *context;

	if (ibv_get_cq_event(cq->channel, &ring, &context))
		return errno;
	ibv_ack_cq_events(ring, 1);
	dapl_evd_solicited(cq->cq.evd);
	return 0;
}

static void collect_and_rearm(struct cma_cq *cq)
{
	arm_rings(cq);
	dapl_evd_drain(cq->cq.evd);
}

static void on_notification(struct dapl_watch *watch, uint32_t events)
{
	struct cma_cq *cq = container_of(watch, struct cma_cq, watch);
	int error;

	dapl_evd_lock(cq->cq.evd);
	error = take_notification(cq);
	collect_and_rearm(cq);
	dapl_evd_unlock(cq->cq.evd);
	if (error == EIO || (events & EPOLLERR))
		dapl_watch_stop(watch);
}

DAT_RETURN cma_cq_watch(struct dapl_cq *base, bool watch)
{
	struct cma_cq *cq = to_cq(base);

	if (!watch)
		dapl_watch_stop(&cq->watch);
	else if (dapl_watch_start(&cq->watch, cq->channel->fd, EPOLLIN))
		return dapl_exhausted(DAT_RESOURCE_TEVD, "watch for completions");
	else
		collect_and_rearm(cq);
	cq->watched = watch;
	return DAT_SUCCESS;
}

unsigned int cma_cq_arm(struct dapl_cq *base)
{
	struct cma_cq *cq = to_cq(base);

	cq->has_waiter = true;
	arm_rings(cq);
	return cq->channel_dead;
}

void cma_cq_sleep(struct dapl_cq *base, unsigned int ticket, uint64_t deadline)
{
	struct cma_cq *cq = to_cq(base);
	struct pollfd fds[] = { { .fd = ticket ? -1 : cq->channel->fd, .events = POLLIN },
				{ .fd = cq->wake_fd, .events = POLLIN } };

	if (dapl_poll(fds, ARRAY_SIZE(fds), deadline) > 0)
		cq->revents = fds[0].revents;
}

void cma_cq_disarm(struct dapl_cq *base)
{
	struct cma_cq *cq = to_cq(base);
	eventfd_t count;

	if (cq->woken)
		eventfd_read(cq->wake_fd, &count);
	if (cq->revents) {
		/* The channel of a device that is gone reports an error for ever. */
		if (take_notification(cq) == EIO || (cq->revents & POLLERR))
			cq->channel_dead = true;
		if (cq->watched)
			collect_and_rearm(cq);
	}
	cq->has_waiter = false;
	cq->woken = false;
	cq->revents = 0;
}

void cma_cq_wake(struct dapl_cq *base)
{
	const eventfd_t one = 1;

	to_cq(base)->woken = true;
	dapl_write(to_cq(base)->wake_fd, &one, sizeof(one));
}

DAT_RETURN cma_cq_create(struct dapl_hca *hca, struct dapl_evd *evd, struct dapl_cq **out)
{
	struct cma_cq *cq = calloc(1, sizeof(*cq));
	DAT_RETURN ret;

	if (!cq)
		return dapl_no_memory("create an EVD");
	cq->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (cq->wake_fd < 0) {
		ret = dapl_exhausted(DAT_RESOURCE_TEVD, "create an EVD");
		goto free_cq;
	}
	cq->hca = to_hca(hca);
	cq->channel = ibv_create_comp_channel(cq->hca->device->verbs);
	if (!cq->channel || cma_nonblocking(cq->channel->fd)) {
		ret = dapl_exhausted(DAT_RESOURCE_TEVD, "create a completion channel");
		goto destroy_channel;
	}
	cq->cq = (struct dapl_cq){ .poll = cma_poll_all_rings,
				   .drain = cma_drain,
				   .dequeue = dapl_evd_dequeue_polled,
				   .evd = evd };
	cq->watch.ready = on_notification;
	cq->users = 1;
	dapl_list_add(&cq->hca->cqs, &cq->link);
	*out = &cq->cq;
	return DAT_SUCCESS;

destroy_channel:
	if (cq->channel)
		ibv_destroy_comp_channel(cq->channel);
	close(cq->wake_fd);
free_cq:
	free(cq);
	return ret;
}

static void ring_destroy(struct cma_ring *ring)
{
	ibv_destroy_cq(ring->verbs);
	free(ring);
}

static void cq_put(struct cma_cq *cq)
{
	if (--cq->users)
		return;
	while (cq->rings) {
		struct cma_ring *ring = cq->rings;

		cq->rings = ring->next;
		ring_destroy(ring);
	}
	ibv_destroy_comp_channel(cq->channel);
	close(cq->wake_fd);
	dapl_list_del(&cq->link);
	free(cq);
}

void cma_cq_destroy(struct dapl_cq *base)
{
	dapl_watch_stop(&to_cq(base)->watch);
	base->evd = NULL;
	cq_put(to_cq(base));
}

static void choose_poll(struct cma_cq *cq)
{
	cq->only_ring = cq->rings && !cq->rings->next ? cq->rings->verbs : NULL;
	cq->cq.poll = cq->only_ring ? cma_poll_one_ring : cma_poll_all_rings;
	cq->cq.dequeue = cq->only_ring ? cma_dequeue_one_ring : dapl_evd_dequeue_polled;
}

static struct cma_ring *ring_add(struct cma_cq *cq, uint32_t depth)
{
	const struct cma_device *device = cq->hca->device;
	struct cma_ring *ring = calloc(1, sizeof(*ring));
	struct dapl_evd *evd = cq->cq.evd;
	uint32_t size = MAX((uint32_t)evd->length, (uint32_t)FIRST_RING);

	if (!ring)
		return NULL;
	if (cq->rings)
		size = cq->rings->size * GROWTH;
	size = MIN(MAX(size, 2 * depth), (uint32_t)MIN(device->attr.max_cqe, LARGE_RING));
	ring->verbs = ibv_create_cq(device->verbs, (int)size, NULL, cq->channel, 0);
	if (!ring->verbs) {
		free(ring);
		return NULL;
	}
	ring->size = (uint32_t)ring->verbs->cqe;

	dapl_evd_lock(evd);
	ring->next = cq->rings;
	cq->rings = ring;
	choose_poll(cq);
	if (cq->watched || cq->has_waiter)
		arm_rings(cq);
	dapl_evd_unlock(evd);
	return ring;
}

/* Where the device can do this, one ring serves the EVD for as long as its limit allows. */
static struct cma_ring *ring_grow(struct cma_cq *cq, uint32_t depth)
{
	struct cma_ring *ring = cq->rings;
	uint32_t size;
	int error;

	if (!ring)
		return NULL;
	size = MIN(4 * (ring->reserved + depth), (uint32_t)cq->hca->device->attr.max_cqe);
	if (size < ring->reserved + depth)
		return NULL;
	dapl_evd_lock(cq->cq.evd);
	error = ibv_resize_cq(ring->verbs, (int)size);
	dapl_evd_unlock(cq->cq.evd);
	if (error)
		return NULL;
	ring->size = size;
	return ring;
}

/* A CQ that overruns is dead, so there is an entry for every slot, however long the EVD is. */
DAT_RETURN cma_cq_reserve(struct cma_cq *cq, struct cma_queue *queue, uint32_t depth)
{
	struct cma_ring *ring = cq->rings;

	while (ring && ring->size - ring->reserved < depth)
		ring = ring->next;
	if (!ring)
		ring = ring_grow(cq, depth);
	if (!ring)
		ring = ring_add(cq, depth);
	if (!ring)
		return dapl_exhausted(DAT_RESOURCE_TEVD, "create a completion queue");
	ring->reserved += depth;
	cq->users++;
	queue->cq = cq;
	queue->ring = ring;
	queue->depth = depth;
	return DAT_SUCCESS;
}

void cma_cq_share(const struct cma_queue *room, struct cma_queue *queue)
{
	room->cq->users++;
	queue->cq = room->cq;
	queue->ring = room->ring;
	queue->depth = 0;
}

/* Keep the newest ring, which is the largest, and drop the others as they fall out of use. */
static void drop_if_unused(struct cma_cq *cq, struct cma_ring *ring)
{
	struct cma_ring **link = &cq->rings;

	if (ring->reserved || ring == cq->rings)
		return;
	while (*link != ring)
		link = &(*link)->next;
	*link = ring->next;
	choose_poll(cq);
	ring_destroy(ring);
}

/* The queue's QP is destroyed. Some devices leave its completions behind, and add more. */
void cma_cq_unreserve(struct cma_queue *queue)
{
	struct cma_cq *cq = queue->cq;

	if (!cq)
		return;
	queue->ring->reserved -= queue->depth;
	if (cq->cq.evd) {
		dapl_evd_lock(cq->cq.evd);
		dapl_evd_drain(cq->cq.evd);
		drop_if_unused(cq, queue->ring);
		dapl_evd_unlock(cq->cq.evd);
	} else {
		/* Nobody else polls it now, and it may hold buffers of an SRQ. */
		cma_drain(&cq->cq);
	}
	queue->cq = NULL;
	cq_put(cq);
}
