// SPDX-License-Identifier: BSD-2-Clause
/* The short ways to post, for a device that has only the general one. */
#include "dapl/post.h"

static DAT_RETURN post_as_request(struct dapl_qp *qp, struct dapl_request *request,
				  const DAT_RMR_TRIPLET *remote)
{
	if (remote) {
		request->remote_address = remote->virtual_address;
		request->remote_key = remote->rmr_context;
	}
	return dapl_post_done(qp, dapl_op_direction(request->op),
			      DAPL_UNLOCK_IF_CANCELLED(qp, qp->post(qp, request)));
}

#define POST_AS_REQUEST(name, which)                                                              \
	static DAT_RETURN name(struct dapl_qp *qp, uint32_t segments, const DAT_LMR_TRIPLET *iov, \
			       uint32_t length, const DAT_RMR_TRIPLET *remote,                    \
			       DAT_COMPLETION_FLAGS flags)                                        \
	{                                                                                         \
		struct dapl_request request = { .op = (which),                                    \
						.flags = flags,                                   \
						.iov = iov,                                       \
						.segments = segments,                             \
						.length = length };                               \
                                                                                                  \
		return post_as_request(qp, &request, remote);                                     \
	}

POST_AS_REQUEST(post_send, DAPL_OP_SEND)
POST_AS_REQUEST(post_write, DAPL_OP_WRITE)
POST_AS_REQUEST(post_read, DAPL_OP_READ)
POST_AS_REQUEST(post_receive, DAPL_OP_RECEIVE)

static dapl_post_fn *const as_request[DAPL_PLAIN_OPS] = {
	[DAPL_OP_SEND] = post_send,
	[DAPL_OP_WRITE] = post_write,
	[DAPL_OP_READ] = post_read,
	[DAPL_OP_RECEIVE] = post_receive,
};

void dapl_qp_no_short_posts(struct dapl_qp *qp)
{
	for (int op = 0; op < DAPL_PLAIN_OPS; op++)
		qp->post_plain[op] = as_request[op];
}

void dapl_qp_complete_posts(struct dapl_qp *qp)
{
	for (int op = 0; op < DAPL_PLAIN_OPS; op++)
		if (!qp->post_plain[op])
			qp->post_plain[op] = as_request[op];
}
