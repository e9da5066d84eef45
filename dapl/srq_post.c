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

static uint32_t pop_backlog(struct dapl_srq *srq)
{
	const uint32_t index = srq->backlog;

	srq->backlog = srq->buffers[index].next;
	srq->backlog_length--;
	return index;
}

/* A buffer counts as the device's until its completion is polled, so that no CQ overruns. */
static bool device_is_full(const struct dapl_srq *srq)
{
	return srq->backend->capacity &&
	       srq->available - srq->backlog_length >= srq->backend->capacity;
}

static void feed(struct dapl_srq *srq)
{
	while (srq->backlog_length && !device_is_full(srq) &&
	       srq->backend->post(srq->backend, srq->backlog, iov_of(srq, srq->backlog),
				  srq->buffers[srq->backlog].segments))
		pop_backlog(srq);
}

static void enqueue(struct dapl_srq *srq, uint32_t index)
{
	if (!srq->backlog_length)
		srq->backlog = index;
	else
		srq->buffers[srq->backlog_end].next = index;
	srq->backlog_end = index;
	srq->backlog_length++;
	feed(srq);
}

static DAPL_INLINE uint32_t take_free(struct dapl_srq *srq, DAT_DTO_COOKIE cookie,
				      uint32_t segments)
{
	const uint32_t index = srq->free;

	srq->free = srq->buffers[index].next;
	srq->buffers[index].cookie = cookie;
	srq->buffers[index].segments = segments;
	srq->available++;
	return index;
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
	enqueue(srq, take_free(srq, post->cookie, request.segments));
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

static DAPL_NOINLINE DAT_RETURN post_generally(struct dapl_srq *srq, DAT_COUNT segments,
					       const DAT_LMR_TRIPLET *iov, DAT_DTO_COOKIE cookie)
{
	const struct dapl_post post = dapl_post_local(DAPL_OP_RECEIVE, segments, iov, cookie, 0, 5);
	const DAT_RETURN ret = post_locked(srq, &post);

	return likely(!ret) || ret == DAPL_QUEUE_FULL ? ret : post_again(srq, &post);
}

static DAPL_NOINLINE DAT_RETURN post_to_backlog(struct dapl_srq *srq)
{
	enqueue(srq, srq->newest);
	return dapl_unlock_with(&srq->obj.lock, DAT_SUCCESS);
}

/* With the SRQ's lock, which this releases. With no buffer before it, it goes to the device. */
static DAPL_INLINE DAT_RETURN post_plain(struct dapl_srq *srq, const DAT_LMR_TRIPLET *segment,
					 DAT_DTO_COOKIE cookie)
{
	const uint32_t index = take_free(srq, cookie, 1);

	*iov_of(srq, index) = *segment;
	srq->newest = index;
	if (unlikely(srq->backlog_length) || srq->available > srq->backend->capacity ||
	    !srq->backend->post(srq->backend, index, segment, 1))
		return post_to_backlog(srq);
	return dapl_unlock_with(&srq->obj.lock, DAT_SUCCESS);
}

static DAPL_INLINE bool has_room(const struct dapl_srq *srq)
{
	return likely(dapl_object_is(&srq->obj, DAT_HANDLE_TYPE_SRQ)) &&
	       likely(srq->available < srq->depth);
}

static DAPL_NOINLINE DAT_RETURN post_looking(struct dapl_srq *srq, const DAT_LMR_TRIPLET *segment,
					     DAT_DTO_COOKIE cookie)
{
	if (has_room(srq) && dapl_shortcut_aim(&srq->shortcut, &srq->obj.ia->regions, segment,
					       srq->pz, DAT_MEM_PRIV_LOCAL_WRITE_FLAG, UINT32_MAX))
		return post_plain(srq, segment, cookie);
	dapl_unlock(&srq->obj.lock);
	return post_generally(srq, 1, segment, cookie);
}

/* Most buffers have one segment, in the region of the last. */
DAT_RETURN dapl_srq_post_recv(DAT_SRQ_HANDLE handle, DAT_COUNT segments, DAT_LMR_TRIPLET *iov,
			      DAT_DTO_COOKIE cookie)
{
	struct dapl_srq *srq = handle;

	if (unlikely(segments != 1) || unlikely(!iov) || unlikely(!dapl_trylock(&srq->obj.lock)))
		return post_generally(srq, segments, iov, cookie);
	if (!has_room(srq) || !dapl_shortcut_covers(&srq->shortcut, iov, iov->segment_length))
		return post_looking(srq, iov, cookie);
	return post_plain(srq, iov, cookie);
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

	atomic_fetch_add(&srq->taken, 1);
	free_buffer(srq, index);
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

static DAPL_NOINLINE DAT_RETURN dequeue_through_queue(struct dapl_wq *wq, DAT_EVENT *event,
						      uint32_t index, uint32_t length)
{
	uint32_t seq;

	if (dapl_srq_take(wq, index, &seq))
		dapl_report_completion(wq, (uint16_t)seq, (struct dapl_result){ .length = length });
	return dapl_dequeue_polling(wq->evd->cq, event);
}

static DAPL_NOINLINE DAT_RETURN unlock_and_queue(struct dapl_wq *wq, DAT_EVENT *event,
						 uint32_t index, uint32_t length)
{
	dapl_unlock(&wq->srq->obj.lock);
	return dequeue_through_queue(wq, event, index, length);
}

static DAPL_NOINLINE DAT_RETURN wake_and_return(struct dapl_wq *wq)
{
	dapl_unlock_contended(&wq->srq->obj.lock);
	return dapl_evd_dequeued(wq->evd);
}

/* The EP holds such a buffer for no time at all, so only a watermark that it would pass matters. */
DAT_RETURN dapl_dequeue_srq_success(struct dapl_wq *wq, DAT_EVENT *event, uint32_t index,
				    uint32_t length)
{
	const uint32_t seq = dapl_load(&wq->head);
	struct dapl_srq *srq = wq->srq;

	if (unlikely(seq != dapl_load(&wq->tail)) ||
	    unlikely(wq->deferred | wq->draining | wq->failed | wq->slot_flags) ||
	    unlikely(!dapl_ep_is_below_watermarks(wq->ep)) ||
	    unlikely(!dapl_trylock(&srq->obj.lock)))
		return dequeue_through_queue(wq, event, index, length);
	if (unlikely(srq->backlog_length) || unlikely(srq->available <= srq->low_watermark))
		return unlock_and_queue(wq, event, index, length);
	dapl_dto_dequeued(event, wq,
			  &(struct dapl_slot){ .cookie = srq->buffers[index].cookie,
					       .op = DAPL_OP_RECEIVE,
					       .length = length });
	free_buffer(srq, index);
	srq->available--;
	wq->successes++;
	dapl_store_release(&wq->head, seq + 1);
	dapl_store_release(&wq->tail, seq + 1);
	wq->bytes += length;
	if (unlikely(!dapl_lock_release(&srq->obj.lock)))
		return wake_and_return(wq);
	return dapl_evd_dequeued(wq->evd);
}

bool dapl_srq_take_oldest(struct dapl_wq *wq, uint32_t *seq, DAT_LMR_TRIPLET *iov,
			  uint32_t *segments)
{
	struct dapl_srq *srq = wq->srq;
	const uint32_t index = srq->backlog;

	if (!srq->backlog_length || !make_room(wq))
		return false;
	pop_backlog(srq);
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
