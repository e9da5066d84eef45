/* SPDX-License-Identifier: BSD-2-Clause */
/* A post as the consumer gave it, before it is checked. */
#ifndef DAPL_POST_H
#define DAPL_POST_H

#include "dapl/ep.h"

/* The code is bare: programs compare it without DAT_GET_TYPE(). */
#define DAPL_QUEUE_FULL ((DAT_RETURN)DAT_INSUFFICIENT_RESOURCES)

struct dapl_post {
	struct dapl_request request; /* all but its segments and its length */
	const DAT_LMR_TRIPLET *iov;
	DAT_COUNT segments;
	DAT_DTO_COOKIE cookie;
	struct dapl_binding *binding;
	const DAT_IB_ADDR_HANDLE *destination; /* of a datagram */
	bool has_remote;
	bool remote_missing;
	DAT_SEG_LENGTH remote_length;

	/* Places among the call's arguments, for naming the one at fault. */
	int iov_position;
	int remote_position;
	int flags_position;
};

static inline struct dapl_post dapl_post_local(enum dapl_op op, DAT_COUNT segments,
					       const DAT_LMR_TRIPLET *iov, DAT_DTO_COOKIE cookie,
					       DAT_COMPLETION_FLAGS flags, int flags_position)
{
	return (struct dapl_post){
		.request = { .op = op, .flags = flags },
		.iov = iov,
		.segments = segments,
		.cookie = cookie,
		.iov_position = 3,
		.remote_position = flags_position - 1,
		.flags_position = flags_position,
	};
}

static inline void dapl_post_set_remote(struct dapl_post *post, const DAT_RMR_TRIPLET *remote)
{
	post->has_remote = remote;
	post->remote_missing = !remote;
	if (remote) {
		post->request.remote_address = remote->virtual_address;
		post->request.remote_key = remote->rmr_context;
		post->remote_length = remote->segment_length;
	}
}

static DAPL_INLINE enum dapl_direction dapl_op_direction(enum dapl_op op)
{
	return op == DAPL_OP_RECEIVE ? DAPL_RECEIVES : DAPL_REQUESTS;
}

static DAPL_INLINE DAT_MEM_PRIV_FLAGS dapl_local_rights(const struct dapl_ep *ep, enum dapl_op op)
{
	if (op == DAPL_OP_READ)
		return ep->read_rights;
	return op == DAPL_OP_RECEIVE || dapl_op_is_atomic(op) ? DAT_MEM_PRIV_LOCAL_WRITE_FLAG :
								DAT_MEM_PRIV_NONE_FLAG;
}

/* The counter of @op's posts. That of its bytes follows it. */
static DAPL_INLINE DAT_EP_COUNTERS dapl_post_counter(enum dapl_op op)
{
	static const uint8_t counters[] = {
		[DAPL_OP_SEND] = DCNT_EP_POST_SEND,
		[DAPL_OP_WRITE] = DCNT_EP_POST_WRITE,
		[DAPL_OP_READ] = DCNT_EP_POST_READ,
		[DAPL_OP_RECEIVE] = DCNT_EP_POST_RECV,
		[DAPL_OP_WRITE_IMMEDIATE] = DCNT_EP_POST_WRITE_IMM,
		[DAPL_OP_FETCH_ADD] = DCNT_EP_POST_FETCH_ADD,
		[DAPL_OP_COMPARE_SWAP] = DCNT_EP_POST_CMP_SWAP,
		[DAPL_OP_SEND_DATAGRAM] = DCNT_EP_POST_SEND_UD,
	};

	return (DAT_EP_COUNTERS)counters[op];
}

/* Check the segments of @post, and copy those that carry bytes into @iov, for @request. */
DAT_RETURN dapl_post_gather(struct dapl_regions *regions, const struct dapl_pz *pz,
			    DAT_MEM_PRIV_FLAGS rights, const struct dapl_post *post,
			    struct dapl_request *request, DAT_LMR_TRIPLET *iov);

/* With the EP's lock: make the next short post of each kind check everything. */
void dapl_ep_forget_shortcuts(struct dapl_ep *ep);
/* Likewise: the connection is dead, so posts stay in their slots for the flush. */
void dapl_ep_refuse_posts(struct dapl_ep *ep);
/* Likewise: fill in the short ways to post that the device has left null. */
void dapl_qp_complete_posts(struct dapl_qp *qp);

/* With no lock: dat_ib_post_send_ud(). */
DAT_RETURN dapl_ep_post_datagram(DAT_EP_HANDLE handle, DAT_COUNT segments,
				 const DAT_LMR_TRIPLET *iov, const DAT_IB_ADDR_HANDLE *destination,
				 DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags);

/* With no lock, and with the control lock. */
DAT_RETURN dapl_post(DAT_EP_HANDLE handle, const struct dapl_post *post);
DAT_RETURN dapl_post_controlled(struct dapl_ep *ep, const struct dapl_post *post);

#endif
