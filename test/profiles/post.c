// SPDX-License-Identifier: BSD-2-Clause
/* A profile's posts: what it refuses, and what it does to the rest. */
#include "model.h"

void model_works_free(struct model_works *works)
{
	struct model_work *next;

	for (struct model_work *work = TAILQ_FIRST(works); work; work = next) {
		next = TAILQ_NEXT(work, link);
		free(work);
	}
	TAILQ_INIT(works);
}

static struct model_work *work_new(struct model_queue *queue, struct model_qp *qp, uint64_t wr_id)
{
	struct model_work *work = model_alloc(sizeof(*work));

	*work = (struct model_work){ .queue = queue, .qp = qp, .wr_id = wr_id, .slots = 1 };
	return work;
}

/* Returns @error, which is the device's answer to the post. */
static int work_posted(struct model_work *work, int error)
{
	if (error) {
		free(work);
		return error;
	}
	TAILQ_INSERT_TAIL(&work->queue->posted, work, link);
	work->queue->used++;
	work->queue->reads += work->reads;
	return 0;
}

static int check_room(const struct model_queue *queue, int sges)
{
	if ((uint32_t)sges > queue->sges)
		return EINVAL;
	return queue->used < queue->depth ? 0 : ENOMEM;
}

static void check_read_buffer(const struct ibv_sge *sge)
{
	const struct model_mr *mr;

	LIST_FOREACH(mr, &model.mrs, link)
	if (mr->verbs->lkey == sge->lkey && !(mr->access & IBV_ACCESS_REMOTE_WRITE))
		model_fail("a read into memory without remote write access ends the connection");
}

static int check_request(const struct model_qp *qp, const struct ibv_send_wr *wr)
{
	const bool is_rdma = wr->opcode == IBV_WR_RDMA_READ || wr->opcode == IBV_WR_RDMA_WRITE ||
			     wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	uint64_t length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	if ((wr->send_flags & IBV_SEND_INLINE) && length > qp->max_inline)
		return EINVAL;
	if (behaves(FENCES_ONLY_SENDS) && is_rdma && (wr->send_flags & IBV_SEND_FENCE) &&
	    qp->sends.reads)
		model_fail("the fence is dropped from a write or a read, which overtakes a read");

	switch (wr->opcode) {
	case IBV_WR_RDMA_READ:
		if (is_iwarp(qp->context) && wr->num_sge)
			check_read_buffer(wr->sg_list);
		return (uint32_t)wr->num_sge > profile->read_sges ? EINVAL : 0;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return profile->atomics ? 0 : EINVAL;
	case IBV_WR_SEND_WITH_INV:
		return behaves(LACKS_INVALIDATE) ? EINVAL : 0;
	default:
		return 0;
	}
}

static int post_request(struct model_qp *qp, struct ibv_send_wr wr)
{
	struct model_work *work;
	struct ibv_send_wr *bad;
	int error;

	if (behaves(IGNORES_INLINE))
		wr.send_flags &= ~(unsigned int)IBV_SEND_INLINE;
	error = check_request(qp, &wr);
	if (!error)
		error = check_room(&qp->sends, wr.num_sge);
	if (!error && wr.opcode == IBV_WR_BIND_MW)
		error = model_prepare_bind(wr.bind_mw.mw, &wr.bind_mw.bind_info);
	if (error)
		return error;
	if (behaves(INLINES_FIRST_SGE) && (wr.send_flags & IBV_SEND_INLINE))
		wr.num_sge = MIN(wr.num_sge, 1);
	work = work_new(&qp->sends, qp, wr.wr_id);
	work->reads = wr.opcode == IBV_WR_RDMA_READ;
	wr.wr_id = (uintptr_t)work;
	wr.next = NULL;
	return work_posted(work, DRIVER(qp->context)->post_send(qp->verbs, &wr, &bad));
}

int model_post_send(struct ibv_qp *verbs, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	LOCKED();
	int error = 0;

	while (wr && !(error = post_request(FIND(qps, verbs), *wr)))
		wr = wr->next;
	if (error)
		*bad = wr;
	return error;
}

/* rxe gives a type 1 window the key after its last one, as the drivers do. */
int model_bind_mw(struct ibv_qp *verbs, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	LOCKED();
	struct model_qp *qp = FIND(qps, verbs);
	struct ibv_mw_bind ours = *bind;
	const int error = check_room(&qp->sends, 0) ?: model_prepare_bind(mw, &ours.bind_info);
	struct model_work *work;

	if (error)
		return error;
	work = work_new(&qp->sends, qp, bind->wr_id);
	ours.wr_id = (uintptr_t)work;
	return work_posted(work, DRIVER(verbs->context)->bind_mw(verbs, mw, &ours));
}

/* To @qp, or if that is NULL to @srq. */
static int post_receives(struct model_qp *qp, struct model_srq *srq, struct ibv_recv_wr *wr,
			 struct ibv_recv_wr **bad)
{
	const struct ibv_context_ops *driver = DRIVER(qp ? qp->context : srq->verbs->context);
	struct model_queue *queue = qp ? &qp->receives : &srq->queue;

	for (; wr; wr = wr->next) {
		int error = check_room(queue, wr->num_sge);

		if (!error) {
			struct model_work *work = work_new(queue, qp, wr->wr_id);
			struct ibv_recv_wr ours = { (uintptr_t)work, NULL, wr->sg_list,
						    wr->num_sge };

			work->receive = true;
			if (wr->num_sge)
				work->buffer = *wr->sg_list;
			error = work_posted(work,
					    qp ? driver->post_recv(qp->verbs, &ours, bad) :
						 driver->post_srq_recv(srq->verbs, &ours, bad));
		}
		if (error) {
			*bad = wr;
			return error;
		}
	}
	return 0;
}

int model_post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	LOCKED();

	return post_receives(FIND(qps, verbs), NULL, wr, bad);
}

int model_post_srq_recv(struct ibv_srq *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	LOCKED();

	return post_receives(NULL, FIND(srqs, verbs), wr, bad);
}
