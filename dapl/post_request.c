// SPDX-License-Identifier: BSD-2-Clause
/* The short ways to post, for a device that has only the general one. */
#include "dapl/post.h"

static DAPL_NOINLINE DAT_RETURN post_as_request(struct dapl_qp *qp, uint32_t segments,
						const DAT_LMR_TRIPLET *iov, uint32_t length,
						const DAT_RMR_TRIPLET *remote,
						DAT_COMPLETION_FLAGS flags, enum dapl_op op)
{
	struct dapl_request request = {
		.op = op, .flags = flags, .iov = iov, .segments = segments, .length = length
	};

	if (remote) {
		request.remote_address = remote->virtual_address;
		request.remote_key = remote->rmr_context;
	}
	return dapl_post_done(qp, dapl_op_direction(op),
			      DAPL_UNLOCK_IF_CANCELLED(qp, qp->post(qp, &request)));
}

DAPL_SHORT_POSTS(sends, post_as_request, DAPL_OP_SEND);
DAPL_SHORT_POSTS(writes, post_as_request, DAPL_OP_WRITE);
DAPL_SHORT_POSTS(reads, post_as_request, DAPL_OP_READ);
DAPL_SHORT_POSTS(receives, post_as_request, DAPL_OP_RECEIVE);

static const struct dapl_short_posts *const as_requests[DAPL_PLAIN_OPS] = {
	[DAPL_OP_SEND] = &sends,
	[DAPL_OP_WRITE] = &writes,
	[DAPL_OP_READ] = &reads,
	[DAPL_OP_RECEIVE] = &receives,
};

void dapl_qp_no_short_posts(struct dapl_qp *qp)
{
	for (int op = 0; op < DAPL_PLAIN_OPS; op++)
		qp->short_posts[op] = *as_requests[op];
	qp->post_datagram = NULL;
}

void dapl_qp_complete_posts(struct dapl_qp *qp)
{
	for (int op = 0; op < DAPL_PLAIN_OPS; op++)
		if (!qp->short_posts[op].list)
			qp->short_posts[op] = *as_requests[op];
}
