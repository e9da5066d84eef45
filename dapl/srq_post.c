// SPDX-License-Identifier: BSD-2-Clause
/* The buffers of a shared receive queue: from their post to the EP that takes them. */
#include <stdlib.h>
#include <string.h>

#include "dapl/api.h"
#include "dapl/post.h"
#include "dapl/srq.h"

static DAT_LMR_TRIPLET *iov_of(const struct dapl_srq *srq, uint32_t index)
{
	return &srq->iov[(size_t)index * srq->max_segments];
}

static void free_buffer(struct dapl_srq *srq, uint32_t index)
{
	srq->buffers[index].next = srq->free;
	srq->free = index;
}

bool dapl_srq_grow(struct dapl_srq *srq, uint32_t capacity)
{
	struct dapl_srq_buffer *buffers;
	DAT_LMR_TRIPLET *iov;

	if (capacity <= srq->capacity)
		return true;
	buffers = realloc(srq->buffers, capacity * sizeof(*buffers));
	if (!buffers)
		return false;
	srq->buffers = buffers;
	iov = realloc(srq->iov, (size_t)capacity * srq->max_segments * sizeof(*iov));
	if (!iov)
		return false;
	srq->iov = iov;
	for (uint32_t index = capacity; index > srq->capacity; index--)
		free_buffer(srq, index - 1);
	srq->capacity = capacity;
	return true;
}

static void feed(struct dapl_srq *srq)
{
	while (srq->backlog != DAPL_NO_BUFFER &&
	       srq->backend->post(srq->backend, srq->backlog, iov_of(srq, srq->backlog),
				  srq->buffers[srq->backlog].segments))
		srq->backlog = srq->buffers[srq->backlog].next;
}

static void enqueue(struct dapl_srq *srq, uint32_t index)
{
	srq->buffers[index].next = DAPL_NO_BUFFER;
	if (srq->backlog == DAPL_NO_BUFFER)
		srq->backlog = index;
	else
		srq->buffers[srq->backlog_end].next = index;
	srq->backlog_end = index;
	feed(srq);
}

static DAT_RETURN post_checked(struct dapl_srq *srq, const struct dapl_post *post)
{
	const uint32_t index = srq->free;
	struct dapl_request request = post->request;
	DAT_RETURN ret;

	if ((uint32_t)post->segments > srq->max_segments)
		return DAPL_BAD_ARG(2);
	if (post->segments && !post->iov)
		return DAPL_BAD_ARG(3);
	if (srq->available >= srq->depth)
		return DAPL_QUEUE_FULL;
	ret = dapl_post_gather(&srq->obj.ia->regions, srq->pz, DAT_MEM_PRIV_LOCAL_WRITE_FLAG, post,
			       &request, iov_of(srq, index));
	if (ret)
		return ret;
	srq->free = srq->buffers[index].next;
	srq->buffers[index].cookie = post->cookie;
	srq->buffers[index].segments = request.segments;
	srq->available++;
	enqueue(srq, index);
	return DAT_SUCCESS;
}

static DAT_RETURN post_locked(struct dapl_srq *srq, const struct dapl_post *post)
{
	DAT_RETURN ret = DAPL_BAD_HANDLE(SRQ);

	dapl_lock(&srq->obj.lock);
	if (dapl_object_is(&srq->obj, DAT_HANDLE_TYPE_SRQ))
		ret = post_checked(srq, post);
	dapl_unlock(&srq->obj.lock);
	return ret;
}

/* Only the control lock can tell a missing key from a missed one. */
static DAPL_COLD DAT_RETURN post_again(struct dapl_srq *srq, const struct dapl_post *post)
{
	DAPL_GUARD(guard);

	return dapl_enter(&guard, srq, DAT_HANDLE_TYPE_SRQ) ? post_locked(srq, post) :
							      DAPL_BAD_HANDLE(SRQ);
}

DAT_RETURN dapl_srq_post_recv(DAT_SRQ_HANDLE handle, DAT_COUNT segments, DAT_LMR_TRIPLET *iov,
			      DAT_DTO_COOKIE cookie)
{
	const struct dapl_post post = dapl_post_local(DAPL_OP_RECEIVE, segments, iov, cookie, 0, 5);
	const DAT_RETURN ret = post_locked(handle, &post);

	return likely(!ret) || ret == DAPL_QUEUE_FULL ? ret : post_again(handle, &post);
}

/* Receives pile up in the work queue only until the connection is announced. */
static bool make_room(struct dapl_wq *wq)
{
	if (likely(dapl_wq_outstanding(wq) < wq->depth) ||
	    dapl_wq_resize(wq, 2 * wq->depth, 0, wq->max_segments, false) == DAT_SUCCESS)
		return true;
	dapl_wq_overrun(wq);
	return false;
}

static uint32_t move_to(struct dapl_wq *wq, uint32_t index)
{
	const uint32_t seq = dapl_load(&wq->head);
	struct dapl_srq *srq = wq->srq;

	*dapl_wq_slot(wq, seq) = (struct dapl_slot){ .cookie = srq->buffers[index].cookie,
						     .op = DAPL_OP_RECEIVE,
						     .flags = wq->slot_flags };
	dapl_store_release(&wq->head, seq + 1);

	free_buffer(srq, index);
	atomic_fetch_add(&srq->taken, 1);
	if (--srq->available < srq->low_watermark && srq->armed) {
		srq->armed = false;
		dapl_job_queue(&srq->low_job);
	}
	return seq;
}

bool dapl_srq_take(struct dapl_wq *wq, uint32_t index, uint32_t *seq)
{
	struct dapl_srq *srq = wq->srq;

	if (!make_room(wq)) {
		dapl_srq_give_back(srq->backend, index);
		return false;
	}
	dapl_lock(&srq->obj.lock);
	*seq = move_to(wq, index);
	feed(srq);
	dapl_unlock(&srq->obj.lock);
	return true;
}

bool dapl_srq_take_oldest(struct dapl_wq *wq, uint32_t *seq, DAT_LMR_TRIPLET *iov,
			  uint32_t *segments)
{
	struct dapl_srq *srq = wq->srq;
	const uint32_t index = srq->backlog;

	if (index == DAPL_NO_BUFFER || !make_room(wq))
		return false;
	srq->backlog = srq->buffers[index].next;
	*segments = srq->buffers[index].segments;
	memcpy(iov, iov_of(srq, index), *segments * sizeof(*iov));
	*seq = move_to(wq, index);
	return true;
}

/* The consumer may be freeing the SRQ just now. */
void dapl_srq_give_back(struct dapl_backend_srq *backend, uint32_t index)
{
	struct dapl_srq *srq = __atomic_load_n(&backend->owner, __ATOMIC_RELAXED);

	if (!srq)
		return;
	dapl_lock(&srq->obj.lock);
	if (dapl_object_is(&srq->obj, DAT_HANDLE_TYPE_SRQ) && srq->backend == backend)
		enqueue(srq, index);
	dapl_unlock(&srq->obj.lock);
}

void dapl_srq_lock(struct dapl_backend_srq *srq)
{
	if (srq->owner)
		dapl_lock(&srq->owner->obj.lock);
}

void dapl_srq_unlock(struct dapl_backend_srq *srq)
{
	if (srq->owner)
		dapl_unlock(&srq->owner->obj.lock);
}
