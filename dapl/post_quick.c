// SPDX-License-Identifier: BSD-2-Clause
/* The usual send and receive, in as few instructions as the rules allow. */
#include "dapl/api.h"
#include "dapl/post.h"

/*
 * Most sends and receives have one segment, in the same region as the one before, and nothing wrong
 * with them. This file only finds out whether that is so. Every other case, and the naming of
 * errors, is post.c's. Each step ends in a tail call, so none needs a stack frame.
 */

static DAPL_NOINLINE DAT_RETURN post_slowly(struct dapl_ep *ep, DAT_COUNT segments,
					    const DAT_LMR_TRIPLET *iov, DAT_DTO_COOKIE cookie,
					    DAT_COMPLETION_FLAGS flags, enum dapl_op op)
{
	const struct dapl_post post = dapl_post_local(op, segments, iov, cookie, flags, 5);

	return dapl_post(ep, &post);
}

/* An empty segment is not: its last byte comes out 4 GiB away. */
static DAPL_INLINE bool within(const struct dapl_shortcut *shortcut, const DAT_LMR_TRIPLET *iov,
			       uint32_t length)
{
	uint64_t last;

	return iov->lmr_context == shortcut->key &&
	       !__builtin_add_overflow(iov->virtual_address - shortcut->start,
				       (uint64_t)(length - 1), &last) &&
	       last < shortcut->size;
}

static DAPL_INLINE DAT_RETURN go_ahead(struct dapl_ep *ep, uint32_t seq, const DAT_LMR_TRIPLET *iov,
				       uint32_t length, DAT_DTO_COOKIE cookie,
				       DAT_COMPLETION_FLAGS flags, enum dapl_op op)
{
	const DAT_EP_COUNTERS counter = op == DAPL_OP_SEND ? DCNT_EP_POST_SEND : DCNT_EP_POST_RECV;

	/* The two counters stand apart, or compilers would join them with slow vector code. */
	ep->counters[counter]++;
	dapl_wq_fill(&ep->wq[dapl_op_direction(op)], seq,
		     (struct dapl_slot){ .cookie = cookie,
					 .length = op == DAPL_OP_SEND ? length : 0,
					 .op = (uint8_t)op,
					 .flags = (uint8_t)flags });
	ep->counters[counter + 1] += length;
	return ep->conn->post_one[dapl_op_direction(op)](ep->conn, seq, iov);
}

static bool open_shortcut(struct dapl_ep *ep, const DAT_LMR_TRIPLET *iov, enum dapl_op op)
{
	struct dapl_wq *wq = &ep->wq[dapl_op_direction(op)];
	const struct dapl_region *region;

	if (!dapl_object_is(&ep->obj, DAT_HANDLE_TYPE_EP) || !wq->room || wq->slot_flags ||
	    !ep->post.allows_shortcuts)
		return false;
	region = dapl_region_find(ep->regions, iov->lmr_context);
	if (dapl_region_allows(region, iov, ep->pz, dapl_local_rights(op)) ||
	    iov->segment_length - 1 >= ep->max_length)
		return false;
	/* A region that is longer than a message may be does not vouch for a length. */
	if (region->length <= ep->max_length)
		wq->shortcut =
			(struct dapl_shortcut){ region->start, region->length, iov->lmr_context };
	else
		wq->shortcut = (struct dapl_shortcut){ iov->virtual_address, iov->segment_length,
						       iov->lmr_context };
	return true;
}

static DAPL_NOINLINE DAT_RETURN look_further(struct dapl_ep *ep, enum dapl_op op,
					     const DAT_LMR_TRIPLET *iov, DAT_DTO_COOKIE cookie,
					     DAT_COMPLETION_FLAGS flags)
{
	const struct dapl_wq *wq = &ep->wq[dapl_op_direction(op)];

	if (open_shortcut(ep, iov, op) && dapl_wq_has_room(wq))
		return go_ahead(ep, dapl_load(&wq->head), iov, iov->segment_length, cookie, flags,
				op);
	dapl_unlock(&ep->obj.lock);
	return post_slowly(ep, 1, iov, cookie, flags, op);
}

static DAPL_INLINE DAT_RETURN post_one(struct dapl_ep *ep, const DAT_LMR_TRIPLET *iov,
				       DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
				       enum dapl_op op)
{
	const struct dapl_wq *wq = &ep->wq[dapl_op_direction(op)];
	uint32_t length;
	uint32_t seq;

	if (unlikely(!iov) || unlikely(!dapl_trylock(&ep->obj.lock)))
		return post_slowly(ep, 1, iov, cookie, flags, op);
	if (unlikely(!dapl_object_is(&ep->obj, DAT_HANDLE_TYPE_EP)))
		return look_further(ep, op, iov, cookie, flags);
	seq = dapl_load(&wq->head);
	length = iov->segment_length;
	if (unlikely(!dapl_wq_has_room_at(wq, seq)) ||
	    unlikely(!within(&wq->shortcut, iov, length)))
		return look_further(ep, op, iov, cookie, flags);
	return go_ahead(ep, seq, iov, length, cookie, flags, op);
}

static DAPL_INLINE bool is_one_with(DAT_COUNT segments, DAT_COMPLETION_FLAGS flags,
				    DAT_COMPLETION_FLAGS wanted)
{
	return !(((unsigned int)segments - 1) | (flags ^ wanted));
}

DAT_RETURN dapl_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *iov,
			     DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	if (likely(is_one_with(segments, flags, DAT_COMPLETION_DEFAULT_FLAG)))
		return post_one(ep, iov, cookie, DAT_COMPLETION_DEFAULT_FLAG, DAPL_OP_SEND);
	if (is_one_with(segments, flags, DAT_COMPLETION_SUPPRESS_FLAG))
		return post_one(ep, iov, cookie, DAT_COMPLETION_SUPPRESS_FLAG, DAPL_OP_SEND);
	return post_slowly(ep, segments, iov, cookie, flags, DAPL_OP_SEND);
}

DAT_RETURN dapl_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT segments, DAT_LMR_TRIPLET *iov,
			     DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	if (likely(is_one_with(segments, flags, DAT_COMPLETION_DEFAULT_FLAG)))
		return post_one(ep, iov, cookie, DAT_COMPLETION_DEFAULT_FLAG, DAPL_OP_RECEIVE);
	return post_slowly(ep, segments, iov, cookie, flags, DAPL_OP_RECEIVE);
}

void dapl_ep_close_shortcuts(struct dapl_ep *ep)
{
	for (int i = 0; i < DAPL_DIRECTIONS; i++)
		ep->wq[i].shortcut.size = 0;
}

void dapl_pz_close_shortcuts(const struct dapl_pz *pz)
{
	dapl_list_for_each(node, &pz->obj.ia->objects[DAT_HANDLE_TYPE_EP]) {
		struct dapl_ep *ep = container_of(node, struct dapl_ep, obj.link);

		if (!ep->conn || ep->pz != pz)
			continue;
		dapl_lock(&ep->obj.lock);
		dapl_ep_close_shortcuts(ep);
		dapl_unlock(&ep->obj.lock);
	}
}
