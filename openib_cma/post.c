// SPDX-License-Identifier: BSD-2-Clause
/* From the core's work to a device's work requests. */
#include <endian.h>
#include <string.h>

#include "openib_cma/cma.h"

static_assert(sizeof(DAT_LMR_TRIPLET) == sizeof(struct ibv_sge) &&
		      offsetof(DAT_LMR_TRIPLET, segment_length) ==
			      offsetof(struct ibv_sge, length) &&
		      offsetof(DAT_LMR_TRIPLET, lmr_context) == offsetof(struct ibv_sge, lkey),
	      "triplets go to verbs uncopied");

static struct ibv_sge *as_sge(const DAT_LMR_TRIPLET *iov)
{
	return (struct ibv_sge *)iov;
}

/* Drivers return an errno of either sign, or -1 after a failed doorbell. */
static int post_error(int error)
{
	return error == ENOMEM || error == -ENOMEM ? ENOMEM : EIO;
}

int cma_post_receive(struct dapl_conn *base, uint32_t seq, const DAT_LMR_TRIPLET *iov,
		     uint32_t segments)
{
	const struct cma_conn *conn = to_conn(base);
	struct ibv_recv_wr wr = cma_receive_wr(
		base->hca, cma_wr_id(&conn->queue[DAPL_RECEIVES], seq), iov, segments);
	struct ibv_recv_wr *bad;
	const int error = ibv_post_recv(conn->qp, &wr, &bad);

	return unlikely(error) ? post_error(error) : 0;
}

/*
 * Every request is signalled, and the core swallows what the consumer suppressed. Otherwise, when a
 * connection ends, nobody could tell the last requests that succeeded from those to be flushed.
 *
 * The caller fills in the part of the union that its opcode uses. Clearing all 128 bytes would cost
 * as much as the rest of a post.
 */
static DAPL_INLINE int post(const struct cma_conn *conn, struct ibv_send_wr *wr, uint32_t seq,
			    const DAT_LMR_TRIPLET *iov, uint32_t segments)
{
	struct ibv_send_wr *bad;
	int error;

	wr->wr_id = cma_wr_id(&conn->queue[DAPL_REQUESTS], seq);
	wr->next = NULL;
	wr->sg_list = as_sge(iov);
	wr->num_sge = (int)segments;
	wr->send_flags |= IBV_SEND_SIGNALED;
	error = ibv_post_send(conn->qp, wr, &bad);
	return unlikely(error) ? post_error(error) : 0;
}

static unsigned int send_flags(const struct cma_conn *conn, const struct dapl_request *request)
{
	unsigned int flags = 0;

	/* Inline data is copied now, and a fenced request may have to send what a read brings. */
	if (request->flags & DAT_COMPLETION_BARRIER_FENCE_FLAG)
		flags |= IBV_SEND_FENCE;
	else if (!dapl_op_fetches(request->op) && request->length &&
		 request->length <= conn->max_inline)
		flags |= IBV_SEND_INLINE;
	if ((request->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) &&
	    (request->op == DAPL_OP_SEND || request->op == DAPL_OP_WRITE_IMMEDIATE))
		flags |= IBV_SEND_SOLICITED;
	return flags;
}

static int post_bind(const struct cma_conn *conn, uint32_t seq, const struct dapl_request *request)
{
	struct ibv_send_wr wr = { .wr_id = cma_wr_id(&conn->queue[DAPL_REQUESTS], seq),
				  .send_flags = send_flags(conn, request) | IBV_SEND_SIGNALED };
	const int error = cma_window_bind(conn->qp, request->window, &wr);

	return error ? post_error(error) : 0;
}

int cma_post_request(struct dapl_conn *base, uint32_t seq, const struct dapl_request *request)
{
	static const enum ibv_wr_opcode opcodes[] = {
		[DAPL_OP_SEND] = IBV_WR_SEND,
		[DAPL_OP_WRITE] = IBV_WR_RDMA_WRITE,
		[DAPL_OP_READ] = IBV_WR_RDMA_READ,
		[DAPL_OP_BIND] = IBV_WR_RDMA_WRITE, /* of nothing, if there is no window */
		[DAPL_OP_WRITE_IMMEDIATE] = IBV_WR_RDMA_WRITE_WITH_IMM,
		[DAPL_OP_FETCH_ADD] = IBV_WR_ATOMIC_FETCH_AND_ADD,
		[DAPL_OP_COMPARE_SWAP] = IBV_WR_ATOMIC_CMP_AND_SWP,
	};
	const struct cma_conn *conn = to_conn(base);
	struct ibv_send_wr wr;

	if (request->window)
		return post_bind(conn, seq, request);
	wr.opcode = opcodes[request->op];
	wr.send_flags = send_flags(conn, request);
	/* Not swapped to network order, either here or on arrival: dapl 2.1 peers do not. */
	wr.imm_data = request->immediate;
	if (request->invalidate) {
		wr.opcode = IBV_WR_SEND_WITH_INV;
		wr.invalidate_rkey = request->remote_key;
	} else if (dapl_op_is_atomic(request->op)) {
		wr.wr.atomic.remote_addr = request->remote_address;
		wr.wr.atomic.rkey = request->remote_key;
		wr.wr.atomic.compare_add = request->operand;
		wr.wr.atomic.swap = request->swap;
	} else {
		wr.wr.rdma.remote_addr = request->remote_address;
		wr.wr.rdma.rkey = request->remote_key;
	}
	return post(conn, &wr, seq, request->iov, request->segments);
}

static DAPL_INLINE void set_slot(uint64_t *wr_id, uint16_t seq)
{
	memcpy((char *)wr_id + (BYTE_ORDER == LITTLE_ENDIAN ? 0 : sizeof(*wr_id) - sizeof(seq)),
	       &seq, sizeof(seq));
}

static DAT_RETURN post_one_receive(struct dapl_conn *base, uint32_t seq, const DAT_LMR_TRIPLET *iov)
{
	struct cma_conn *conn = to_conn(base);
	int error;

	set_slot(&conn->one_receive.wr_id, (uint16_t)seq);
	conn->one_receive.sg_list = as_sge(iov);
	error = ibv_post_recv(conn->qp, &conn->one_receive, &conn->bad_receive);
	return dapl_post_done(base, DAPL_RECEIVES, unlikely(error) ? post_error(error) : 0);
}

static DAPL_NOINLINE DAT_RETURN post_one_large(struct dapl_conn *base, uint32_t seq,
					       const DAT_LMR_TRIPLET *iov)
{
	struct ibv_send_wr wr;

	wr.opcode = IBV_WR_SEND;
	wr.send_flags = 0;
	return dapl_post_done(
		base, DAPL_REQUESTS,
		DAPL_UNLOCK_IF_CANCELLED(base, post(to_conn(base), &wr, seq, iov, 1)));
}

static DAT_RETURN post_one_send(struct dapl_conn *base, uint32_t seq, const DAT_LMR_TRIPLET *iov)
{
	struct cma_conn *conn = to_conn(base);
	int error;

	if (unlikely(iov->segment_length > conn->max_inline))
		return post_one_large(base, seq, iov);
	set_slot(&conn->one_send.wr_id, (uint16_t)seq);
	conn->one_send.sg_list = as_sge(iov);

	error = DAPL_UNLOCK_IF_CANCELLED(base,
					 ibv_post_send(conn->qp, &conn->one_send, &conn->bad_send));
	return dapl_post_done(base, DAPL_REQUESTS, unlikely(error) ? post_error(error) : 0);
}

void cma_post_prepare(struct cma_conn *conn)
{
	conn->one_receive =
		(struct ibv_recv_wr){ .wr_id = cma_wr_id(&conn->queue[DAPL_RECEIVES], 0),
				      .num_sge = 1 };
	conn->one_send = (struct ibv_send_wr){ .wr_id = cma_wr_id(&conn->queue[DAPL_REQUESTS], 0),
					       .num_sge = 1,
					       .opcode = IBV_WR_SEND,
					       .send_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE };
	conn->conn.post_one[DAPL_RECEIVES] = post_one_receive;
	conn->conn.post_one[DAPL_REQUESTS] = post_one_send;
}

const struct dapl_post_ops cma_post_ops = { cma_post_receive, cma_post_request, true };
