// SPDX-License-Identifier: BSD-2-Clause
/* Posting work: check it, give it a slot, and hand it to the transport. */
#include <sys/param.h>

#include "dapl/api.h"
#include "dapl/post.h"

/* Why post_checked() turned a post back, when it is not for a fault of the post's own. */
#define QUEUE_CLOSED DAPL_BAD_STATE(EP_NOTREADY)

static int keep_receive(struct dapl_conn *conn, uint32_t seq, const DAT_LMR_TRIPLET *iov,
			uint32_t segments)
{
	(void)conn, (void)seq, (void)iov, (void)segments;
	return EAGAIN;
}

static int keep_request(struct dapl_conn *conn, uint32_t seq, const struct dapl_request *request)
{
	(void)conn, (void)seq, (void)request;
	return 0;
}

/* EAGAIN asks not_posted() to keep the segments. A request that stays here can only be flushed. */
const struct dapl_post_ops dapl_post_to_slots = { .receive = keep_receive,
						  .request = keep_request };

void dapl_ep_lock(struct dapl_ep *ep)
{
	dapl_lock(&ep->obj.lock);
}

void dapl_ep_unlock(struct dapl_ep *ep)
{
	dapl_unlock(&ep->obj.lock);
}

void dapl_ep_renew_posts(struct dapl_ep *ep)
{
	if (!dapl_load(&ep->refused))
		ep->post = *ep->conn->post;
}

void dapl_ep_refuse_posts(struct dapl_ep *ep)
{
	ep->post = dapl_post_to_slots;
	dapl_ep_close_shortcuts(ep);
	dapl_store(&ep->refused, true);
	dapl_job_queue(&ep->job);
}

/* The transport did not take the post in the newest slot. */
static DAPL_NOINLINE DAT_RETURN not_posted(struct dapl_wq *wq, int error,
					   const DAT_LMR_TRIPLET *iov, uint32_t segments)
{
	const uint32_t seq = dapl_load(&wq->head) - 1;

	if (error == ENOMEM) {
		dapl_store(&wq->head, seq);
		return DAPL_QUEUE_FULL;
	}
	if (error == EAGAIN)
		dapl_wq_keep(wq, seq, iov, segments);
	else
		dapl_ep_refuse_posts(wq->ep);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_post_failed(struct dapl_conn *conn, enum dapl_direction direction, int error)
{
	return dapl_unlock_with(conn->lock, not_posted(&conn->ep->wq[direction], error, NULL, 0));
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
			    const struct dapl_post *post, struct dapl_request *request,
			    DAT_LMR_TRIPLET *iov)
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
					 pz, dapl_local_rights(request->op));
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
	max = op == DAPL_OP_READ ? (uint32_t)ep->attr.max_rdma_read_iov :
				   queue_for(ep, op)->max_segments;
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

/* Each counter of bytes follows that of its operation. */
static void count_post(struct dapl_ep *ep, enum dapl_op op, uint32_t length)
{
	static const DAT_EP_COUNTERS counters[] = {
		[DAPL_OP_SEND] = DCNT_EP_POST_SEND,
		[DAPL_OP_WRITE] = DCNT_EP_POST_WRITE,
		[DAPL_OP_READ] = DCNT_EP_POST_READ,
		[DAPL_OP_RECEIVE] = DCNT_EP_POST_RECV,
		[DAPL_OP_WRITE_IMMEDIATE] = DCNT_EP_POST_WRITE_IMM,
		[DAPL_OP_FETCH_ADD] = DCNT_EP_POST_FETCH_ADD,
		[DAPL_OP_COMPARE_SWAP] = DCNT_EP_POST_CMP_SWAP,
	};

	if (op == DAPL_OP_BIND)
		return;
	ep->counters[counters[op]]++;
	if (!dapl_op_is_atomic(op))
		ep->counters[counters[op] + 1] += length;
}

/* Every rule of posting, under the EP's lock. With @forced, a closed queue takes the post too. */
static DAT_RETURN post_checked(struct dapl_ep *ep, const struct dapl_post *post, bool forced)
{
	struct dapl_wq *wq = queue_for(ep, post->request.op);
	struct dapl_request request = post->request;
	DAT_LMR_TRIPLET iov[DAPL_MAX_SEGMENTS];
	DAT_RETURN ret = check_shape(ep, post);
	unsigned int flags;
	uint32_t seq;
	int error;

	if (ret)
		return ret;
	if (!wq->room && !forced)
		return QUEUE_CLOSED;
	ret = dapl_post_gather(ep->regions, ep->pz, post, &request, iov);
	if (ret)
		return ret;
	if (request.length > ep->max_length && request.op != DAPL_OP_RECEIVE)
		return DAPL_ERROR(DAT_LENGTH_ERROR, DAT_NO_SUBTYPE);
	if (!dapl_wq_has_room(wq))
		return DAPL_QUEUE_FULL;

	flags = (request.flags & (DAPL_SLOT_SUPPRESS | DAPL_SLOT_QUIET)) | wq->slot_flags;
	if (request.op > DAPL_OP_RECEIVE)
		flags |= DAPL_SLOT_SPECIAL;
	seq = dapl_load(&wq->head);
	if (post->binding)
		wq->extras[seq & wq->mask].binding = post->binding;
	dapl_wq_fill(wq, seq,
		     (struct dapl_slot){
			     .cookie = post->cookie,
			     .length = request.length,
			     .op = (uint8_t)request.op,
			     .flags = (uint8_t)flags,
		     });
	if (request.op == DAPL_OP_RECEIVE)
		error = ep->post.receive(ep->conn, seq, iov, request.segments);
	else
		error = DAPL_UNLOCK_IF_CANCELLED(ep->conn,
						 ep->post.request(ep->conn, seq, &request));
	ret = error ? not_posted(wq, error, iov, request.segments) : DAT_SUCCESS;
	if (!ret)
		count_post(ep, request.op, request.length);
	return ret;
}

/*
 * A slot comes free when its completion is collected. For work that makes no event, the consumer
 * has no reason to do that, so a post that finds the queue full does.
 */
static bool holds_silent_work(const struct dapl_wq *wq)
{
	const uint32_t head = dapl_load(&wq->head);

	if (wq->evd->discards)
		return true;
	for (uint32_t seq = head - wq->depth; seq != head; seq++)
		if (dapl_wq_slot(wq, seq)->flags & DAPL_SLOT_SUPPRESS)
			return true;
	return false;
}

/* If the queue is full, and collecting may help, set @evd to where. */
static DAT_RETURN post_locked(struct dapl_ep *ep, const struct dapl_post *post, bool forced,
			      struct dapl_evd **evd)
{
	const struct dapl_wq *wq = queue_for(ep, post->request.op);
	DAT_RETURN ret = DAPL_BAD_HANDLE(EP);

	dapl_lock(&ep->obj.lock);
	if (dapl_object_is(&ep->obj, DAT_HANDLE_TYPE_EP))
		ret = post_checked(ep, post, forced);
	if (ret == DAPL_QUEUE_FULL && (dapl_wq_has_room(wq) || holds_silent_work(wq)))
		*evd = wq->evd;
	dapl_unlock(&ep->obj.lock);
	return ret;
}

static DAT_RETURN try_post(struct dapl_ep *ep, const struct dapl_post *post, bool forced)
{
	struct dapl_evd *evd = NULL;
	const DAT_RETURN ret = post_locked(ep, post, forced, &evd);

	if (likely(!evd))
		return ret;
	dapl_evd_collect(evd);
	return post_locked(ep, post, forced, &evd);
}

/* With the control lock, the state stands still and no region is being moved. */
DAT_RETURN dapl_post_controlled(struct dapl_ep *ep, const struct dapl_post *post)
{
	struct dapl_wq *wq = queue_for(ep, post->request.op);
	DAT_RETURN ret = try_post(ep, post, ep->state == DAT_EP_STATE_DISCONNECTED);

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
	DAPL_CONTROL();
	struct dapl_ep *ep = dapl_ep_get(handle, NULL);

	return ep ? dapl_post_controlled(ep, post) : DAPL_BAD_HANDLE(EP);
}

/* Only the control lock can tell a closed queue's reason, or a missing key from a missed one. */
DAT_RETURN dapl_post(DAT_EP_HANDLE handle, const struct dapl_post *post)
{
	const DAT_RETURN ret = try_post(handle, post, false);

	return likely(!ret) || ret == DAPL_QUEUE_FULL ? ret : post_again(handle, post);
}

DAT_RETURN dapl_ep_post_rdma_write(DAT_EP_HANDLE handle, DAT_COUNT segments, DAT_LMR_TRIPLET *iov,
				   DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				   DAT_COMPLETION_FLAGS flags)
{
	struct dapl_post post = dapl_post_local(DAPL_OP_WRITE, segments, iov, cookie, flags, 6);

	dapl_post_aim(&post, remote);
	return dapl_post(handle, &post);
}

DAT_RETURN dapl_ep_post_rdma_read(DAT_EP_HANDLE handle, DAT_COUNT segments, DAT_LMR_TRIPLET *iov,
				  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				  DAT_COMPLETION_FLAGS flags)
{
	struct dapl_post post = dapl_post_local(DAPL_OP_READ, segments, iov, cookie, flags, 6);

	dapl_post_aim(&post, remote);
	return dapl_post(handle, &post);
}
