// SPDX-License-Identifier: BSD-2-Clause
/* Posting work: check it, give it a slot, and hand it to the device. */
#include <string.h>
#include <sys/param.h>

#include "dapl/api.h"
#include "dapl/post.h"
#include "dapl/ud.h"

/* Why post_checked() turned a post back, when it is not for a fault of the post's own. */
#define QUEUE_CLOSED DAPL_BAD_STATE(EP_NOTREADY)

void dapl_ep_refuse_posts(struct dapl_ep *ep)
{
	dapl_assert_held(&ep->obj.lock);
	for (int i = 0; i < DAPL_DIRECTIONS; i++)
		ep->wq[i].plain_room = 0;
	dapl_ep_forget_shortcuts(ep);
	dapl_store(&ep->refused, true);
	dapl_job_queue(&ep->job);
}

bool dapl_ep_signal(struct dapl_ep *ep)
{
	bool asked;

	if (!ep->qp || !ep->qp->unsignalled)
		return false;
	dapl_lock(&ep->obj.lock);
	asked = ep->qp->hca->ops->qp_signal(ep->qp);
	dapl_unlock(&ep->obj.lock);
	return asked;
}

/* The device did not take the post in the newest slot. */
static DAPL_NOINLINE DAT_RETURN not_posted(struct dapl_wq *wq, int error)
{
	if (error == ENOMEM) {
		dapl_store(&wq->head, dapl_load(&wq->head) - 1);
		return DAPL_QUEUE_FULL;
	}
	dapl_ep_refuse_posts(wq->ep);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_post_failed(struct dapl_qp *qp, enum dapl_direction direction, int error)
{
	struct dapl_ep *ep = container_of(qp->lock, struct dapl_ep, obj.lock);

	return dapl_unlock_with(qp->lock, not_posted(&ep->wq[direction], error));
}

static DAT_RETURN check_flags(const struct dapl_ep *ep, const struct dapl_post *post)
{
	const bool receive = post->request.op == DAPL_OP_RECEIVE;
	const DAT_COMPLETION_FLAGS mode =
		receive ? ep->attr.recv_completion_flags : ep->attr.request_completion_flags;
	unsigned int allowed = DAPL_COMPLETION_FLAGS;

	if (!(mode & DAT_COMPLETION_UNSIGNALLED_FLAG))
		allowed &= ~(unsigned int)DAT_COMPLETION_UNSIGNALLED_FLAG;
	if (receive)
		allowed &= ~(unsigned int)DAT_COMPLETION_SUPPRESS_FLAG;
	return post->request.flags & ~allowed ? DAPL_BAD_ARG(post->flags_position) : DAT_SUCCESS;
}

/* An empty segment may hold garbage. */
DAT_RETURN dapl_post_gather(struct dapl_regions *regions, const struct dapl_pz *pz,
			    DAT_MEM_PRIV_FLAGS rights, const struct dapl_post *post,
			    struct dapl_request *request, DAT_LMR_TRIPLET *iov)
{
	/* A read moves what the remote triplet holds, and all else what the local segments hold. */
	const bool reads = dapl_op_fetches(request->op);
	uint64_t length = 0;

	request->iov = iov;
	request->segments = 0;
	for (DAT_COUNT i = 0; i < post->segments; i++) {
		DAT_LMR_TRIPLET segment = post->iov[i];
		DAT_RETURN ret;

		if (!segment.segment_length)
			continue;
		ret = dapl_region_allows(dapl_region_find(regions, segment.lmr_context), &segment,
					 pz, rights);
		if (ret)
			return DAT_GET_TYPE(ret) == DAT_INVALID_PARAMETER ?
				       DAPL_BAD_ARG(post->iov_position) :
				       ret;
		if (reads && segment.segment_length > post->remote_length - length)
			segment.segment_length = (uint32_t)(post->remote_length - length);
		length += segment.segment_length;
		if (segment.segment_length)
			iov[request->segments++] = segment;
	}
	if (reads ? length < post->remote_length : post->has_remote && length > post->remote_length)
		return DAPL_ERROR(DAT_LENGTH_ERROR, DAT_NO_SUBTYPE);
	request->length = (uint32_t)MIN(length, UINT32_MAX);
	return DAT_SUCCESS;
}

static struct dapl_wq *queue_for(struct dapl_ep *ep, enum dapl_op op)
{
	return &ep->wq[dapl_op_direction(op)];
}

static DAT_RETURN check_shape(struct dapl_ep *ep, const struct dapl_post *post)
{
	const struct dapl_hca *hca = ep->obj.ia->hca;
	const enum dapl_op op = post->request.op;
	uint32_t max;

	if (op == DAPL_OP_RECEIVE && ep->wq[DAPL_RECEIVES].srq)
		return DAPL_BAD_STATE(SRQ_IN_USE);
	if (op == DAPL_OP_SEND_DATAGRAM && !ep->ud)
		return dapl_ia_cm(ep->obj.ia)->datagrams ? DAPL_BAD_HANDLE(EP) : DAPL_UNSUPPORTED;
	if (op != DAPL_OP_SEND_DATAGRAM && op != DAPL_OP_RECEIVE && ep->ud)
		return DAPL_BAD_STATE(EP_UNCONNECTED);
	max = ep->max_segments[op < DAPL_PLAIN_OPS ? op : DAPL_OP_WRITE];
	if ((uint32_t)post->segments > max)
		return DAPL_BAD_ARG(2);
	if (post->segments && !post->iov)
		return DAPL_BAD_ARG(post->iov_position);
	if (post->remote_missing)
		return DAPL_BAD_ARG(post->remote_position);
	if ((op == DAPL_OP_WRITE_IMMEDIATE && !hca->immediate_data) ||
	    (dapl_op_is_atomic(op) && !hca->atomics) ||
	    (post->request.invalidate && !hca->ep_windows))
		return DAPL_UNSUPPORTED;
	if (dapl_op_is_atomic(op) && post->request.remote_address % sizeof(uint64_t))
		return DAPL_BAD_ARG(post->remote_position);
	return check_flags(ep, post);
}

static void count_post(struct dapl_ep *ep, enum dapl_op op, uint32_t length)
{
	if (op == DAPL_OP_BIND)
		return;
	ep->counters[dapl_post_counter(op)]++;
	if (!dapl_op_is_atomic(op))
		ep->counters[dapl_post_counter(op) + 1] += length;
}

/*
 * Suppressed requests at the front of the queue may have finished with no completion to say so. A
 * program may know that they have, so as many more are let in.
 */
static bool has_spare_room(const struct dapl_wq *wq)
{
	const uint32_t tail = dapl_load_acquire(&wq->tail);
	const uint32_t outstanding = dapl_load(&wq->head) - tail;

	if (outstanding >= wq->depth + wq->unsignalled)
		return false;
	for (uint32_t i = 0; i + wq->depth <= outstanding; i++)
		if (!(dapl_wq_slot(wq, tail + i)->flags & DAPL_SLOT_SUPPRESS))
			return false;
	return true;
}

enum post_mode {
	POST_FORCED = 0x1,    /* a closed queue takes the post too */
	POST_COLLECTED = 0x2, /* the queue was full, and its completions have been collected */
};

/* Every rule of posting, under the EP's lock. */
static DAT_RETURN post_checked(struct dapl_ep *ep, const struct dapl_post *post, unsigned int mode)
{
	struct dapl_wq *wq = queue_for(ep, post->request.op);
	struct dapl_request request = post->request;
	DAT_LMR_TRIPLET iov[DAPL_MAX_SEGMENTS];
	DAT_RETURN ret = check_shape(ep, post);
	unsigned int flags;
	uint32_t seq;
	int error = 0;

	if (ret)
		return ret;
	if (!wq->open && !(mode & POST_FORCED))
		return QUEUE_CLOSED;
	if (request.op == DAPL_OP_SEND_DATAGRAM) {
		request.ah = dapl_ud_ah_find(ep->ud, post->destination);
		if (!request.ah)
			return DAPL_BAD_ARG(post->remote_position);
		request.remote_key = post->destination->qpn;
	}
	ret = dapl_post_gather(ep->regions, ep->pz, dapl_local_rights(ep, request.op), post,
			       &request, iov);
	if (ret)
		return ret;
	if (request.length > ep->max_length && request.op != DAPL_OP_RECEIVE)
		return DAPL_ERROR(DAT_LENGTH_ERROR, DAT_NO_SUBTYPE);
	if (mode & POST_COLLECTED ? !has_spare_room(wq) : !dapl_wq_has_room(wq))
		return DAPL_QUEUE_FULL;

	flags = (request.flags & (DAPL_SLOT_SUPPRESS | DAPL_SLOT_QUIET)) | wq->slot_flags;
	if (request.op > DAPL_OP_RECEIVE && !ep->ud)
		flags |= DAPL_SLOT_SPECIAL;
	seq = dapl_load(&wq->head);
	wq->plain_end = seq + 1;
	if (post->binding)
		wq->extras[seq & wq->mask].binding = post->binding;
	/* Until the EP is connected, a receive may have to be posted to a QP that is made later. */
	if (request.op == DAPL_OP_RECEIVE && !wq->plain_room)
		memcpy(dapl_wq_iov(wq, seq), iov, request.segments * sizeof(*iov));
	dapl_wq_fill(wq, seq,
		     (struct dapl_slot){
			     .cookie = post->cookie,
			     .length = request.length,
			     .op = (uint8_t)request.op,
			     .flags = (uint8_t)flags,
			     .segments = (uint8_t)request.segments,
		     });
	if (ep->qp && !dapl_load(&ep->refused))
		error = DAPL_UNLOCK_IF_CANCELLED(ep->qp, ep->qp->post(ep->qp, &request));
	ret = error ? not_posted(wq, error) : DAT_SUCCESS;
	if (!ret)
		count_post(ep, request.op, request.length);
	return ret;
}

/*
 * A slot comes free when its completion is collected. For work that makes no event, the consumer
 * has no reason to do that, so a post that finds the queue full does.
 */
static bool has_silent_work(const struct dapl_wq *wq)
{
	const uint32_t head = dapl_load(&wq->head);

	if (wq->evd->discards)
		return true;
	for (uint32_t seq = dapl_load(&wq->tail); seq != head; seq++)
		if (dapl_wq_slot(wq, seq)->flags & DAPL_SLOT_SUPPRESS)
			return true;
	return false;
}

/* If the queue is full, and collecting may help, set @evd to where. */
static DAT_RETURN post_locked(struct dapl_ep *ep, const struct dapl_post *post, unsigned int mode,
			      struct dapl_evd **evd)
{
	const struct dapl_wq *wq = queue_for(ep, post->request.op);
	DAT_RETURN ret = DAPL_BAD_HANDLE(EP);

	dapl_lock(&ep->obj.lock);
	if (dapl_object_is(&ep->obj, DAT_HANDLE_TYPE_EP))
		ret = post_checked(ep, post, mode);
	if (ret == DAPL_QUEUE_FULL && (dapl_wq_has_room(wq) || has_silent_work(wq)))
		*evd = wq->evd;
	dapl_unlock(&ep->obj.lock);
	return ret;
}

static DAT_RETURN try_post(struct dapl_ep *ep, const struct dapl_post *post, unsigned int mode)
{
	struct dapl_evd *evd = NULL;
	const DAT_RETURN ret = post_locked(ep, post, mode, &evd);

	if (likely(!evd))
		return ret;
	dapl_evd_collect(evd);
	return post_locked(ep, post, mode | POST_COLLECTED, &evd);
}

/* With the control lock, the state stands still and no region is being moved. */
DAT_RETURN dapl_post_controlled(struct dapl_ep *ep, const struct dapl_post *post)
{
	struct dapl_wq *wq = queue_for(ep, post->request.op);
	DAT_RETURN ret =
		try_post(ep, post, ep->state == DAT_EP_STATE_DISCONNECTED ? POST_FORCED : 0);

	if (ret == QUEUE_CLOSED)
		return dapl_ep_allows(ep, DAPL_EP_REQUEST);
	if (!ret && ep->state == DAT_EP_STATE_DISCONNECTED) {
		dapl_evd_lock(wq->evd);
		dapl_wq_flush(wq, true);
		dapl_evd_unlock(wq->evd);
	}
	return ret;
}

static DAPL_COLD DAT_RETURN post_again(DAT_EP_HANDLE handle, const struct dapl_post *post)
{
	DAPL_GUARD(guard);
	struct dapl_ep *ep = dapl_enter(&guard, handle, DAT_HANDLE_TYPE_EP);

	if (!ep || (post->request.op != DAPL_OP_RECEIVE && !dapl_ep_await_handshake(ep)))
		return DAPL_BAD_HANDLE(EP);
	return dapl_post_controlled(ep, post);
}

/* Only the control lock can tell a closed queue's reason, or a missing key from a missed one. */
DAT_RETURN dapl_post(DAT_EP_HANDLE handle, const struct dapl_post *post)
{
	const DAT_RETURN ret = try_post(handle, post, 0);

	return likely(!ret) || ret == DAPL_QUEUE_FULL ? ret : post_again(handle, post);
}
