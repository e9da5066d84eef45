// SPDX-License-Identifier: BSD-2-Clause
/* From the core's work to a device's work requests. */
#include <endian.h>
#include <string.h>

#include "verbs/verbs.h"

static_assert(sizeof(DAT_LMR_TRIPLET) == sizeof(struct ibv_sge) &&
		      offsetof(DAT_LMR_TRIPLET, segment_length) ==
			      offsetof(struct ibv_sge, length) &&
		      offsetof(DAT_LMR_TRIPLET, lmr_context) == offsetof(struct ibv_sge, lkey),
	      "triplets go to verbs uncopied");

enum {
	/*
	 * Programs spin on a flag in the last word of a write, and clear it. Linux's memcpy() for
	 * older x86 processors stores that word last and once only at this length: a shorter copy
	 * stores some of it twice, and a longer one may go backwards.
	 */
	WRITE_TAIL = 24,
	/* With QUIRK_LENDS_UNSIGNALLED, a request that is shorter than any page is still safe. */
	MIN_LENT_LENGTH = 4096,
	/* A drain tells by completions that a run of long requests has not stalled. */
	MAX_UNSIGNALLED_LENGTH = 256 * 1024,
};

static struct ibv_sge *as_sge(const DAT_LMR_TRIPLET *iov)
{
	return (struct ibv_sge *)iov;
}

/* Drivers return an errno of either sign, or -1 after a failed doorbell. */
static int post_error(int error)
{
	return error == ENOMEM || error == -ENOMEM ? ENOMEM : EIO;
}

/* The number wraps within its 16 bits, and leaves the pointer alone. */
static DAPL_INLINE void step_wr_id(uint64_t *wr_id, int step)
{
	char *at = (char *)wr_id + (BYTE_ORDER == LITTLE_ENDIAN ? 0 : sizeof(*wr_id) - 2);
	uint16_t seq;

	memcpy(&seq, at, sizeof(seq));
	seq = (uint16_t)(seq + step);
	memcpy(at, &seq, sizeof(seq));
}

static DAPL_INLINE int post_receive(struct verbs_qp *qp)
{
	const int error = ibv_post_recv(qp->ibv, &qp->receive_wr, &qp->bad_receive);

	if (unlikely(error))
		return post_error(error);
	step_wr_id(&qp->receive_wr.wr_id, 1);
	return 0;
}

int verbs_post_receive(struct verbs_qp *qp, const struct dapl_request *request)
{
	verbs_fill_receive(&qp->receive_wr, qp->qp.hca, request->iov, request->segments);
	return post_receive(qp);
}

/* The work request keeps its flags, so a signalled request need not reset the count. */
static DAPL_INLINE uint32_t unsignalled_in_a_row(const struct verbs_qp *qp)
{
	return qp->send_wr.send_flags & IBV_SEND_SIGNALED ? 0 : qp->skipped;
}

/* A run of suppressed requests is signalled now and then, so that their slots come free. */
static DAPL_INLINE unsigned int signal_flag(struct verbs_qp *qp, DAT_COMPLETION_FLAGS flags,
					    uint32_t length)
{
	if (!(flags & DAT_COMPLETION_SUPPRESS_FLAG) || length > MAX_UNSIGNALLED_LENGTH ||
	    unsignalled_in_a_row(qp) >= qp->qp.unsignalled)
		return IBV_SEND_SIGNALED;
	qp->skipped = unsignalled_in_a_row(qp) + 1;
	qp->has_skipped = true;
	return 0;
}

/* Some drivers send only the first segment of an inline request, and report success. */
static DAPL_INLINE unsigned int inline_flag(const struct verbs_qp *qp, uint32_t segments,
					    uint32_t length)
{
	return segments == 1 && length <= qp->max_inline ? IBV_SEND_INLINE : 0;
}

/* What the refused request would have signalled is still to be signalled. */
static DAPL_COLD int request_refused(struct verbs_qp *qp, int error)
{
	step_wr_id(&qp->send_wr.wr_id, -1);
	qp->send_wr.send_flags = 0;
	qp->skipped = qp->qp.unsignalled;
	return post_error(error);
}

static int post_send(struct verbs_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	if (verbs_has_quirk(qp->qp.hca, QUIRK_POST_RAISES_SIGPIPE))
		return verbs_post_send_quietly(qp->ibv, wr, bad);
	return ibv_post_send(qp->ibv, wr, bad);
}

static DAPL_INLINE int post_outcome(struct verbs_qp *qp, int error)
{
	return unlikely(error) ? request_refused(qp, error) : 0;
}

static DAPL_INLINE void aim_datagram(struct ibv_send_wr *wr, struct dapl_ah *ah, uint32_t number)
{
	wr->wr.ud.ah = (struct ibv_ah *)ah;
	wr->wr.ud.remote_qpn = number;
	wr->wr.ud.remote_qkey = DAPL_QKEY;
}

static void fill_wr(struct verbs_qp *qp, const struct dapl_request *request)
{
	static const enum ibv_wr_opcode opcodes[] = {
		[DAPL_OP_SEND] = IBV_WR_SEND,
		[DAPL_OP_WRITE] = IBV_WR_RDMA_WRITE,
		[DAPL_OP_READ] = IBV_WR_RDMA_READ,
		[DAPL_OP_BIND] = IBV_WR_RDMA_WRITE, /* of nothing, if there is no window */
		[DAPL_OP_WRITE_IMMEDIATE] = IBV_WR_RDMA_WRITE_WITH_IMM,
		[DAPL_OP_FETCH_ADD] = IBV_WR_ATOMIC_FETCH_AND_ADD,
		[DAPL_OP_COMPARE_SWAP] = IBV_WR_ATOMIC_CMP_AND_SWP,
		[DAPL_OP_SEND_DATAGRAM] = IBV_WR_SEND,
	};
	struct ibv_send_wr *wr = &qp->send_wr;

	step_wr_id(&wr->wr_id, 1);
	wr->opcode = opcodes[request->op];
	wr->sg_list = as_sge(request->iov);
	wr->num_sge = (int)request->segments;
	/* The core must hear of a bind, suppressed or not. */
	wr->send_flags =
		signal_flag(qp, request->op == DAPL_OP_BIND ? 0 : request->flags, request->length);
	/* Inline data is copied now, and a fenced request may have to send what a read brings. */
	if (request->flags & DAT_COMPLETION_BARRIER_FENCE_FLAG)
		wr->send_flags |= IBV_SEND_FENCE;
	else if (!dapl_op_fetches(request->op))
		wr->send_flags |= inline_flag(qp, request->segments, request->length);
	if ((request->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) &&
	    (wr->opcode == IBV_WR_SEND || request->op == DAPL_OP_WRITE_IMMEDIATE))
		wr->send_flags |= IBV_SEND_SOLICITED;

	/* Not swapped to network order, either here or on arrival: dapl 2.1 peers do not. */
	wr->imm_data = request->immediate;
	if (request->invalidate) {
		wr->opcode = IBV_WR_SEND_WITH_INV;
		wr->invalidate_rkey = request->remote_key;
	} else if (request->ah) {
		aim_datagram(wr, request->ah, request->remote_key);
	} else if (dapl_op_is_atomic(request->op)) {
		wr->wr.atomic.remote_addr = request->remote_address;
		wr->wr.atomic.rkey = request->remote_key;
		wr->wr.atomic.compare_add = request->operand;
		wr->wr.atomic.swap = request->swap;
	} else {
		wr->wr.rdma.remote_addr = request->remote_address;
		wr->wr.rdma.rkey = request->remote_key;
	}
}

/* Make @request its own last WRITE_TAIL bytes, in @tail. @body gets the segments before them. */
static uint32_t cut_tail(struct dapl_request *request, DAT_LMR_TRIPLET *body, DAT_LMR_TRIPLET *tail)
{
	uint32_t left = request->length - WRITE_TAIL;
	uint32_t count = 0;

	memcpy(body, request->iov, request->segments * sizeof(*body));
	while (body[count].segment_length < left)
		left -= body[count++].segment_length;
	request->segments -= count;
	memcpy(tail, body + count, request->segments * sizeof(*tail));
	body[count].segment_length = left;
	tail->virtual_address += left;
	tail->segment_length -= left;
	if (!tail->segment_length)
		memmove(tail, tail + 1, --request->segments * sizeof(*tail));
	request->iov = tail;
	request->remote_address += request->length - WRITE_TAIL;
	request->length = WRITE_TAIL;
	return count + 1;
}

/*
 * Where the bytes of one packet land in any order, a write goes as two: its body, and then its
 * tail. Both have the post's number, and the body's completion counts only if it fails.
 */
static int post_split_write(struct verbs_qp *qp, struct dapl_request *request, DAT_LMR_TRIPLET *iov)
{
	DAT_LMR_TRIPLET body_iov[DAPL_MAX_SEGMENTS];
	const struct dapl_request whole = *request;
	struct ibv_send_wr *bad = NULL;
	struct ibv_send_wr body;
	int error;

	fill_wr(qp, request);
	body = qp->send_wr;
	body.wr_id = verbs_wr_id(&qp->queue[VERBS_BODIES], (uint32_t)body.wr_id);
	body.next = &qp->send_wr;
	body.send_flags &= ~(unsigned int)IBV_SEND_SIGNALED;
	if (whole.length >= MIN_LENT_LENGTH && verbs_has_quirk(qp->qp.hca, QUIRK_LENDS_UNSIGNALLED))
		body.send_flags |= IBV_SEND_SIGNALED;
	body.sg_list = as_sge(body_iov);
	body.num_sge = (int)cut_tail(request, body_iov, iov);
	qp->send_wr.sg_list = as_sge(iov);
	qp->send_wr.num_sge = (int)request->segments;
	qp->send_wr.wr.rdma.remote_addr = request->remote_address;

	error = post_send(qp, &body, &bad);
	if (!error)
		return 0;
	error = request_refused(qp, error);
	if (bad == &qp->send_wr)
		error = qp->backlog ? error : EIO;
	else
		*request = whole;
	return error;
}

int verbs_post_request(struct verbs_qp *qp, struct dapl_request *request, DAT_LMR_TRIPLET *iov)
{
	if (qp->splits_writes && request->op == DAPL_OP_WRITE && request->length > WRITE_TAIL)
		return post_split_write(qp, request, iov);
	fill_wr(qp, request);
	if (request->window)
		return post_outcome(qp, verbs_window_bind(qp->ibv, request->window, &qp->send_wr));
	return post_outcome(qp, post_send(qp, &qp->send_wr, &qp->bad_send));
}

static int post(struct dapl_qp *base, const struct dapl_request *request)
{
	DAT_LMR_TRIPLET iov[DAPL_MAX_SEGMENTS];
	struct dapl_request rest = *request;

	if (request->op == DAPL_OP_RECEIVE)
		return verbs_post_receive(to_qp(base), request);
	return verbs_post_request(to_qp(base), &rest, iov);
}

/* The work request is the QP's own, so only what differs from one post to the next is written. */
static DAPL_INLINE DAT_RETURN post_wr(struct verbs_qp *qp, unsigned int send_flags)
{
	qp->send_wr.send_flags = send_flags;
	return dapl_post_done(&qp->qp, DAPL_REQUESTS,
			      DAPL_UNLOCK_IF_CANCELLED(
				      &qp->qp, post_outcome(qp, ibv_post_send(qp->ibv, &qp->send_wr,
									      &qp->bad_send))));
}

/* A function of its own keeps the choice a branch, and the inline request's flags a constant. */
static DAPL_NOINLINE DAT_RETURN post_long_wr(struct verbs_qp *qp, unsigned int send_flags)
{
	return post_wr(qp, send_flags);
}

static DAPL_INLINE DAT_RETURN post_plain(struct dapl_qp *base, uint32_t segments,
					 const DAT_LMR_TRIPLET *iov, uint32_t length,
					 const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags,
					 enum ibv_wr_opcode opcode)
{
	struct verbs_qp *qp = to_qp(base);
	struct ibv_send_wr *wr = &qp->send_wr;
	const unsigned int signal = signal_flag(qp, flags, length);

	step_wr_id(&qp->send_wr.wr_id, 1);
	wr->opcode = opcode;
	wr->sg_list = as_sge(iov);
	wr->num_sge = (int)segments;
	if (opcode != IBV_WR_SEND) {
		wr->wr.rdma.remote_addr = remote->virtual_address;
		wr->wr.rdma.rkey = remote->rmr_context;
	}
	if (opcode == IBV_WR_RDMA_READ)
		return post_wr(qp, signal);
	if (unlikely(!inline_flag(qp, segments, length)))
		return post_long_wr(qp, signal);
	return post_wr(qp, signal | IBV_SEND_INLINE);
}

static DAPL_INLINE DAT_RETURN post_plain_receive(struct dapl_qp *base, uint32_t segments,
						 const DAT_LMR_TRIPLET *iov, uint32_t length,
						 const DAT_RMR_TRIPLET *remote,
						 DAT_COMPLETION_FLAGS flags,
						 enum dapl_direction direction)
{
	struct verbs_qp *qp = to_qp(base);

	(void)length, (void)remote, (void)flags;
	qp->receive_wr.sg_list = as_sge(iov);
	qp->receive_wr.num_sge = (int)segments;
	return dapl_post_done(base, direction, post_receive(qp));
}

DAPL_SHORT_POSTS(sends, post_plain, IBV_WR_SEND);
DAPL_SHORT_POSTS(writes, post_plain, IBV_WR_RDMA_WRITE);
DAPL_SHORT_POSTS(reads, post_plain, IBV_WR_RDMA_READ);
DAPL_SHORT_POSTS(receives, post_plain_receive, DAPL_RECEIVES);

/* Every datagram is signalled. */
static DAT_RETURN post_datagram(struct dapl_qp *base, uint32_t length,
				const DAT_LMR_TRIPLET *segment, struct dapl_ah *ah, uint32_t number)
{
	aim_datagram(&to_qp(base)->send_wr, ah, number);
	return post_plain(base, 1, segment, length, NULL, DAT_COMPLETION_DEFAULT_FLAG, IBV_WR_SEND);
}

void verbs_post_directly(struct verbs_qp *qp)
{
	dapl_qp_no_short_posts(&qp->qp);
	qp->qp.post = post;
	qp->qp.short_posts[DAPL_OP_RECEIVE] = receives;
	if (verbs_has_quirk(qp->qp.hca, QUIRK_POST_RAISES_SIGPIPE))
		return;
	qp->qp.post_datagram = post_datagram;
	qp->qp.short_posts[DAPL_OP_SEND] = sends;
	qp->qp.short_posts[DAPL_OP_READ] = reads;
	if (!qp->splits_writes)
		qp->qp.short_posts[DAPL_OP_WRITE] = writes;
}

void verbs_post_init(struct verbs_qp *qp, const struct dapl_qp_attr *attr)
{
	qp->receive_wr.wr_id =
		verbs_wr_id(&qp->queue[VERBS_RECEIVES], attr->queue[DAPL_RECEIVES].first);
	qp->send_wr.wr_id =
		verbs_wr_id(&qp->queue[VERBS_REQUESTS], attr->queue[DAPL_REQUESTS].first - 1);
	if (!qp->backlog)
		verbs_post_directly(qp);
}

/* The marker has the number of the last request, and completes after it. */
bool verbs_post_marker(struct verbs_qp *qp)
{
	struct ibv_send_wr wr = {
		.wr_id = verbs_wr_id(&qp->queue[VERBS_MARKERS], (uint32_t)qp->send_wr.wr_id),
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
	};
	struct ibv_send_wr *bad;

	if (!unsignalled_in_a_row(qp))
		return false;
	atomic_fetch_add(&qp->markers, 1);
	if (post_send(qp, &wr, &bad)) {
		atomic_fetch_sub(&qp->markers, 1);
		return false;
	}
	qp->skipped = 0;
	return true;
}

bool verbs_qp_signal(struct dapl_qp *base)
{
	return atomic_load(&to_qp(base)->markers) < VERBS_MAX_MARKERS - 1 &&
	       verbs_post_marker(to_qp(base));
}
