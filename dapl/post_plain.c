// SPDX-License-Identifier: BSD-2-Clause
/* Sends, receives, writes and reads that have nothing unusual about them, by one short path. */
#include "dapl/api.h"
#include "dapl/post.h"

/*
 * This file only finds out that a post passes every rule. Any doubt sends it to post.c, which names
 * the errors and deals with the rest: empty segments, flags other than suppress, a full queue.
 */

static DAPL_NOINLINE DAT_RETURN post_generally(struct dapl_ep *ep, DAT_COUNT segments,
					       const DAT_LMR_TRIPLET *iov, DAT_DTO_COOKIE cookie,
					       const DAT_RMR_TRIPLET *remote,
					       DAT_COMPLETION_FLAGS flags, enum dapl_op op)
{
	const bool rdma = op == DAPL_OP_WRITE || op == DAPL_OP_READ;
	struct dapl_post post = dapl_post_local(op, segments, iov, cookie, flags, rdma ? 6 : 5);

	if (rdma)
		dapl_post_set_remote(&post, remote);
	return dapl_post(ep, &post);
}

static DAPL_INLINE bool segment_is_plain(const struct dapl_ep *ep, const DAT_LMR_TRIPLET *segment,
					 enum dapl_op op)
{
	return likely(segment->segment_length) &&
	       !dapl_region_allows(dapl_region_find(ep->regions, segment->lmr_context), segment,
				   ep->pz, dapl_local_rights(ep, op));
}

static DAPL_INLINE bool length_is_plain(const struct dapl_ep *ep, uint64_t length,
					const DAT_RMR_TRIPLET *remote, enum dapl_op op)
{
	if (op == DAPL_OP_WRITE && unlikely(!remote || length > remote->segment_length))
		return false;
	if (op == DAPL_OP_READ && unlikely(!remote || length != remote->segment_length))
		return false;
	return likely(length <= (op == DAPL_OP_RECEIVE ? UINT32_MAX : ep->max_length));
}

static DAPL_INLINE DAT_RETURN post_plain(struct dapl_ep *ep, DAT_COUNT segments,
					 const DAT_LMR_TRIPLET *iov, DAT_DTO_COOKIE cookie,
					 const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags,
					 enum dapl_op op)
{
	const unsigned int allowed = op == DAPL_OP_RECEIVE ? 0 : DAT_COMPLETION_SUPPRESS_FLAG;
	struct dapl_wq *wq = &ep->wq[dapl_op_direction(op)];
	uint64_t length = 0;
	uint32_t head;

	if (unlikely(flags & ~allowed) || unlikely(!iov) || unlikely(!dapl_trylock(&ep->obj.lock)))
		return post_generally(ep, segments, iov, cookie, remote, flags, op);
	if (unlikely(!dapl_object_is(&ep->obj, DAT_HANDLE_TYPE_EP)))
		goto unlock;
	head = dapl_load(&wq->head);
	if (unlikely(head - dapl_load_acquire(&wq->tail) >= wq->plain_room))
		goto unlock;
	/* Every EP takes one segment. */
	if (!(__builtin_constant_p(segments) && segments == 1) &&
	    unlikely((uint32_t)segments - 1 >= ep->max_segments[op]))
		goto unlock;
	for (DAT_COUNT i = 0; i < segments; i++) {
		if (unlikely(!segment_is_plain(ep, &iov[i], op)))
			goto unlock;
		length += iov[i].segment_length;
	}
	if (unlikely(!length_is_plain(ep, length, remote, op)))
		goto unlock;

	/* The two counters stand apart, or compilers would join them with slow vector code. */
	ep->counters[dapl_post_counter(op)]++;
	dapl_wq_fill(wq, head,
		     (struct dapl_slot){ .cookie = cookie,
					 .length = (uint32_t)length,
					 .op = (uint8_t)op,
					 .flags = (uint8_t)flags });
	ep->counters[dapl_post_counter(op) + 1] += length;
	return ep->qp->post_plain[op](ep->qp, (uint32_t)segments, iov, (uint32_t)length, remote,
				      flags);

unlock:
	dapl_unlock(&ep->obj.lock);
	return post_generally(ep, segments, iov, cookie, remote, flags, op);
}

static DAPL_NOINLINE DAT_RETURN post_vector(struct dapl_ep *ep, DAT_COUNT segments,
					    const DAT_LMR_TRIPLET *iov, DAT_DTO_COOKIE cookie,
					    const DAT_RMR_TRIPLET *remote,
					    DAT_COMPLETION_FLAGS flags, enum dapl_op op)
{
	return post_plain(ep, segments, iov, cookie, remote, flags, op);
}

/* One segment is the usual case, for which the compiler can drop the loop. */
static DAPL_INLINE DAT_RETURN post(struct dapl_ep *ep, DAT_COUNT segments,
				   const DAT_LMR_TRIPLET *iov, DAT_DTO_COOKIE cookie,
				   const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags,
				   enum dapl_op op)
{
	if (likely(segments == 1))
		return post_plain(ep, 1, iov, cookie, remote, flags, op);
	return post_vector(ep, segments, iov, cookie, remote, flags, op);
}

DAT_RETURN dapl_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *iov,
			     DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	return post(ep, segments, iov, cookie, NULL, flags, DAPL_OP_SEND);
}

DAT_RETURN dapl_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *iov,
			     DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	return post(ep, segments, iov, cookie, NULL, flags, DAPL_OP_RECEIVE);
}

DAT_RETURN dapl_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *iov,
				   DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				   DAT_COMPLETION_FLAGS flags)
{
	return post(ep, segments, iov, cookie, remote, flags, DAPL_OP_WRITE);
}

DAT_RETURN dapl_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *iov,
				  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				  DAT_COMPLETION_FLAGS flags)
{
	return post(ep, segments, iov, cookie, remote, flags, DAPL_OP_READ);
}
