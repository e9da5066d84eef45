// SPDX-License-Identifier: BSD-2-Clause
/* Sends, receives, writes, reads and datagrams with nothing unusual about them, by a short path. */
#include "dapl/api.h"
#include "dapl/post.h"
#include "dapl/ud.h"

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

void dapl_ep_forget_shortcuts(struct dapl_ep *ep)
{
	for (int op = 0; op < DAPL_PLAIN_OPS; op++)
		ep->shortcuts[op] = dapl_no_shortcut;
	if (ep->ud)
		ep->ud->shortcut = dapl_no_shortcut;
}

static DAPL_INLINE uint32_t max_length(const struct dapl_ep *ep, enum dapl_op op)
{
	return op == DAPL_OP_RECEIVE ? UINT32_MAX : ep->max_length;
}

static DAPL_INLINE bool segment_is_plain(struct dapl_ep *ep, const DAT_LMR_TRIPLET *segment,
					 enum dapl_op op)
{
	return dapl_shortcut_covers(&ep->shortcuts[op], segment, segment->segment_length) ||
	       dapl_shortcut_aim(&ep->shortcuts[op], ep->regions, segment, ep->pz,
				 dapl_local_rights(ep, op), max_length(ep, op));
}

static DAPL_INLINE bool remote_fits(const DAT_RMR_TRIPLET *remote, uint32_t length, enum dapl_op op)
{
	if (op == DAPL_OP_WRITE)
		return likely(remote) && likely(length <= remote->segment_length);
	return op != DAPL_OP_READ || (likely(remote) && likely(length == remote->segment_length));
}

static DAPL_INLINE void fill_slot(struct dapl_ep *ep, uint32_t head, uint64_t length,
				  DAT_DTO_COOKIE cookie, unsigned int flags, enum dapl_op op)
{
	/* The two counters stand apart, or compilers would join them with slow vector code. */
	ep->counters[dapl_post_counter(op)]++;
	dapl_wq_fill(&ep->wq[dapl_op_direction(op)], head,
		     (struct dapl_slot){ .cookie = cookie,
					 .length = op == DAPL_OP_RECEIVE ? 0 : (uint32_t)length,
					 .op = (uint8_t)op,
					 .flags = (uint8_t)flags });
	ep->counters[dapl_post_counter(op) + 1] += length;
}

/* Any number of segments, in any regions. */
static DAPL_INLINE DAT_RETURN post_looking(struct dapl_ep *ep, DAT_COUNT segments,
					   const DAT_LMR_TRIPLET *iov, DAT_DTO_COOKIE cookie,
					   const DAT_RMR_TRIPLET *remote,
					   DAT_COMPLETION_FLAGS flags, enum dapl_op op)
{
	struct dapl_wq *wq = &ep->wq[dapl_op_direction(op)];
	uint64_t length = 0;
	uint32_t head, tail;

	if (unlikely(!dapl_object_is(&ep->obj, DAT_HANDLE_TYPE_EP)))
		goto unlock;
	head = dapl_load(&wq->head);
	tail = dapl_load_acquire(&wq->tail);
	if (unlikely(head - tail >= wq->plain_room) ||
	    unlikely((uint32_t)segments - 1 >= ep->max_segments[op]))
		goto unlock;
	wq->plain_end = tail + wq->plain_room;
	for (const DAT_LMR_TRIPLET *segment = iov; segment < iov + segments; segment++) {
		if (!segment_is_plain(ep, segment, op))
			goto unlock;
		length += segment->segment_length;
	}
	if (unlikely(length > max_length(ep, op)) || !remote_fits(remote, (uint32_t)length, op))
		goto unlock;
	fill_slot(ep, head, length, cookie, flags, op);
	return ep->qp->short_posts[op].list(ep->qp, (uint32_t)segments, iov, (uint32_t)length,
					    remote, flags);

unlock:
	dapl_unlock(&ep->obj.lock);
	return post_generally(ep, segments, iov, cookie, remote, flags, op);
}

typedef DAT_RETURN post_fn(struct dapl_ep *ep, DAT_COUNT segments, const DAT_LMR_TRIPLET *iov,
			   DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
			   DAT_COMPLETION_FLAGS flags);

/* A seventh argument would go on the stack, and then no caller could end in a jump. */
#define FOR_OP(name, function, op)                                                                \
	static DAPL_NOINLINE DAT_RETURN name(                                                     \
		struct dapl_ep *ep, DAT_COUNT segments, const DAT_LMR_TRIPLET *iov,               \
		DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags) \
	{                                                                                         \
		return function(ep, segments, iov, cookie, remote, flags, op);                    \
	}

FOR_OP(send_generally, post_generally, DAPL_OP_SEND)
FOR_OP(write_generally, post_generally, DAPL_OP_WRITE)
FOR_OP(read_generally, post_generally, DAPL_OP_READ)
FOR_OP(receive_generally, post_generally, DAPL_OP_RECEIVE)
FOR_OP(send_looking, post_looking, DAPL_OP_SEND)
FOR_OP(write_looking, post_looking, DAPL_OP_WRITE)
FOR_OP(read_looking, post_looking, DAPL_OP_READ)
FOR_OP(receive_looking, post_looking, DAPL_OP_RECEIVE)

static post_fn *const generally[] = {
	[DAPL_OP_SEND] = send_generally,
	[DAPL_OP_WRITE] = write_generally,
	[DAPL_OP_READ] = read_generally,
	[DAPL_OP_RECEIVE] = receive_generally,
};

static post_fn *const looking[] = {
	[DAPL_OP_SEND] = send_looking,
	[DAPL_OP_WRITE] = write_looking,
	[DAPL_OP_READ] = read_looking,
	[DAPL_OP_RECEIVE] = receive_looking,
};

/* Most posts have one segment, in the region of the last of their kind. */
static DAPL_INLINE DAT_RETURN post_one(struct dapl_ep *ep, const DAT_LMR_TRIPLET *iov,
				       DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				       DAT_COMPLETION_FLAGS flags, enum dapl_op op)
{
	const struct dapl_wq *wq = &ep->wq[dapl_op_direction(op)];
	uint32_t head;
	size_t length;

	if (unlikely(!iov) || unlikely(!dapl_trylock(&ep->obj.lock)))
		return generally[op](ep, 1, iov, cookie, remote, flags);
	if (unlikely(!dapl_object_is(&ep->obj, DAT_HANDLE_TYPE_EP)))
		return looking[op](ep, 1, iov, cookie, remote, flags);
	head = dapl_load(&wq->head);
	length = iov->segment_length;
	if (unlikely(head == wq->plain_end) ||
	    !dapl_shortcut_covers(&ep->shortcuts[op], iov, (uint32_t)length) ||
	    !remote_fits(remote, (uint32_t)length, op))
		return looking[op](ep, 1, iov, cookie, remote, flags);
	fill_slot(ep, head, length, cookie, flags, op);
	return ep->qp->short_posts[op].one[flags](ep->qp, length, iov, remote);
}

/* Each of the two flags has its own copy of post_one(), in which it is a constant. */
static DAPL_INLINE DAT_RETURN post(struct dapl_ep *ep, DAT_COUNT segments,
				   const DAT_LMR_TRIPLET *iov, DAT_DTO_COOKIE cookie,
				   const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags,
				   enum dapl_op op)
{
	const unsigned int allowed = op == DAPL_OP_RECEIVE ? 0 : DAT_COMPLETION_SUPPRESS_FLAG;

	if (likely(!(((uint32_t)segments - 1) | flags)))
		return post_one(ep, iov, cookie, remote, DAT_COMPLETION_DEFAULT_FLAG, op);
	if (!(((uint32_t)segments - 1) | (flags ^ allowed)))
		return post_one(ep, iov, cookie, remote, allowed, op);
	if ((flags & ~allowed) || !iov || !dapl_trylock(&ep->obj.lock))
		return generally[op](ep, segments, iov, cookie, remote, flags);
	return looking[op](ep, segments, iov, cookie, remote, flags);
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

/* The address handle that a datagram of one segment is to go through, if it passes every rule. */
static DAPL_INLINE struct dapl_ah *plain_destination(struct dapl_ep *ep,
						     const DAT_LMR_TRIPLET *segment,
						     const DAT_IB_ADDR_HANDLE *destination)
{
	const struct dapl_wq *wq = &ep->wq[DAPL_REQUESTS];

	if (unlikely(!dapl_object_is(&ep->obj, DAT_HANDLE_TYPE_EP)) || unlikely(!ep->ud) ||
	    unlikely(!wq->open) || unlikely(!ep->qp->post_datagram) ||
	    unlikely(dapl_load(&ep->refused)) || unlikely(!dapl_wq_has_room(wq)))
		return NULL;
	if (!dapl_shortcut_covers(&ep->ud->shortcut, segment, segment->segment_length) &&
	    (segment->segment_length > ep->max_length ||
	     !dapl_shortcut_aim(&ep->ud->shortcut, ep->regions, segment, ep->pz,
				DAT_MEM_PRIV_NONE_FLAG, ep->max_length)))
		return NULL;
	return dapl_ud_ah_find(ep->ud, destination);
}

static DAPL_NOINLINE DAT_RETURN datagram_generally(struct dapl_ep *ep, DAT_COUNT segments,
						   const DAT_LMR_TRIPLET *iov,
						   const DAT_IB_ADDR_HANDLE *destination,
						   DAT_DTO_COOKIE cookie,
						   DAT_COMPLETION_FLAGS flags)
{
	struct dapl_post post =
		dapl_post_local(DAPL_OP_SEND_DATAGRAM, segments, iov, cookie, flags, 6);

	post.destination = destination;
	post.remote_position = 4;
	return dapl_post(ep, &post);
}

DAT_RETURN dapl_ep_post_datagram(DAT_EP_HANDLE handle, DAT_COUNT segments,
				 const DAT_LMR_TRIPLET *iov, const DAT_IB_ADDR_HANDLE *destination,
				 DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	struct dapl_ep *ep = handle;
	struct dapl_ah *ah;

	if (unlikely(segments != 1) || unlikely(flags & ~DAT_COMPLETION_SUPPRESS_FLAG) ||
	    unlikely(!iov) || unlikely(!dapl_trylock(&ep->obj.lock)))
		return datagram_generally(ep, segments, iov, destination, cookie, flags);
	ah = plain_destination(ep, iov, destination);
	if (unlikely(!ah)) {
		dapl_unlock(&ep->obj.lock);
		return datagram_generally(ep, segments, iov, destination, cookie, flags);
	}
	fill_slot(ep, dapl_load(&ep->wq[DAPL_REQUESTS].head), iov->segment_length, cookie, flags,
		  DAPL_OP_SEND_DATAGRAM);
	return ep->qp->post_datagram(ep->qp, iov->segment_length, iov, ah, destination->qpn);
}
