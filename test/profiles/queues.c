// SPDX-License-Identifier: BSD-2-Clause
/* A profile's CQs, SRQs and QPs: which can be made, and what their end leaves behind. */
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "model.h"

enum {
	CQE_BYTES = 64,
	SGE_BYTES = 16,
	BLOCK_BYTES = 64,
	MLX5_REQUEST_BYTES = 192,
	MLX5_QUEUE_BYTES = 2 << 20,
	RESIZE_STEP_US = 100000,
	DESTROY_US = 2000, /* a firmware command */
	SOFTWARE_READS = 128,
	SOFTWARE_RETRIES = 6 /* rxe takes 7 to mean for ever */
};

static size_t power_of_two(size_t least)
{
	size_t power = 1;

	while (power < least)
		power *= 2;
	return power;
}

static void *refuse(int error)
{
	errno = error;
	return NULL;
}

/* Unlike the kernel, the model makes no exception for root. */
static bool can_pin(size_t bytes)
{
	struct rlimit limit;

	return !behaves(PINS_QUEUES) || getrlimit(RLIMIT_MEMLOCK, &limit) ||
	       model.pinned + bytes <= limit.rlim_cur;
}

static size_t cq_bytes(int entries)
{
	return power_of_two((size_t)entries + 1) * CQE_BYTES;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
			     struct ibv_comp_channel *channel, int comp_vector)
{
	LOCKED();
	struct ibv_cq *verbs;
	struct model_cq *cq;

	if (!can_pin(cq_bytes(cqe)))
		return refuse(ENOMEM);
	verbs = WITH_OWN_EVENTS(
		context, REAL(ibv_create_cq)(context, cqe, cq_context, channel, comp_vector));
	if (!verbs)
		return NULL;
	cq = model_alloc(sizeof(*cq));
	cq->verbs = verbs;
	cq->pinned = cq_bytes(cqe);
	model.pinned += cq->pinned;
	TAILQ_INIT(&cq->entries);
	LIST_INSERT_HEAD(&model.cqs, cq, link);
	return verbs;
}

int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	LOCKED();
	struct model_cq *record = FIND(cqs, cq);
	int error;

	if (profile->resize == RESIZE_ABSENT)
		return EOPNOTSUPP;
	if (profile->resize == RESIZE_UNMAPS) {
		usleep(RESIZE_STEP_US);
		record->unmapped = true;
		return ENOMEM;
	}
	if (cqe < record->count)
		return EINVAL;
	error = can_pin(cq_bytes(cqe)) ? REAL(ibv_resize_cq)(cq, cqe) : ENOMEM;
	if (!error) {
		model.pinned += cq_bytes(cqe) - record->pinned;
		record->pinned = cq_bytes(cqe);
	}
	return error;
}

/* The device's own destroy calls wait for acks, which need the lock. */
int ibv_destroy_cq(struct ibv_cq *cq)
{
	struct model_cq *record;
	int error;

	model_lock();
	record = FIND(cqs, cq);
	record->verbs = NULL;
	model_unlock();
	error = REAL(ibv_destroy_cq)(cq);
	if (error == EBUSY)
		model_fail("a CQ was destroyed before its QPs");

	LOCKED();
	model.pinned -= record->pinned;
	model_works_free(&record->entries);
	LIST_REMOVE(record, link);
	free(record);
	return error;
}

long profile_cq_entries(void)
{
	LOCKED();
	const struct model_cq *cq;
	long entries = 0;

	LIST_FOREACH(cq, &model.cqs, link)
	entries += cq->verbs ? cq->verbs->cqe : 0;
	return entries;
}

static void queue_init(struct model_queue *queue, uint32_t depth, uint32_t sges)
{
	*queue = (struct model_queue){ .depth = depth, .sges = sges };
	TAILQ_INIT(&queue->posted);
}

static size_t receive_bytes(uint32_t depth, uint32_t sges)
{
	return power_of_two(depth) * power_of_two(sges) * SGE_BYTES;
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
	LOCKED();
	const struct ibv_srq_attr asked = srq_init_attr->attr;
	const size_t bytes = receive_bytes(asked.max_wr, asked.max_sge + 1);
	struct model_srq *srq;
	struct ibv_srq *verbs;

	if (!profile->srqs)
		return refuse(EOPNOTSUPP);
	if (asked.max_sge > profile->sges)
		return refuse(EINVAL);
	if (!can_pin(bytes))
		return refuse(ENOMEM);
	verbs = WITH_OWN_EVENTS(pd->context, REAL(ibv_create_srq)(pd, srq_init_attr));
	if (!verbs)
		return NULL;
	srq_init_attr->attr = asked;
	srq = model_alloc(sizeof(*srq));
	srq->verbs = verbs;
	srq->pinned = bytes;
	model.pinned += bytes;
	queue_init(&srq->queue, asked.max_wr, asked.max_sge);
	LIST_INSERT_HEAD(&model.srqs, srq, link);
	return verbs;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
	struct model_srq *record;
	int error;

	model_lock();
	record = FIND(srqs, srq);
	LIST_REMOVE(record, link);
	model.pinned -= record->pinned;
	model_unlock();
	error = REAL(ibv_destroy_srq)(srq);
	if (error == EBUSY)
		model_fail("an SRQ was destroyed before its QPs");
	model_works_free(&record->queue.posted);
	free(record);
	return error;
}

/* As mlx5_calc_sq_size() has it. The other drivers have less overhead. */
static size_t send_bytes(const struct ibv_qp_cap *cap)
{
	const size_t overhead = behaves(SIZES_QUEUE_IN_BYTES) ? MLX5_REQUEST_BYTES : SGE_BYTES;
	const size_t inlined = cap->max_inline_data ? roundup(cap->max_inline_data + 4, 16) : 0;
	const size_t gathered = cap->max_send_sge * SGE_BYTES;

	return power_of_two(cap->max_send_wr *
			    roundup(overhead + MAX(gathered, inlined), BLOCK_BYTES));
}

static bool within_limits(const struct ibv_qp_cap *cap)
{
	return MAX(cap->max_send_wr, cap->max_recv_wr) <= profile->depth &&
	       MAX(cap->max_send_sge, cap->max_recv_sge) <= profile->sges &&
	       cap->max_inline_data <= profile->max_inline &&
	       (!behaves(SIZES_QUEUE_IN_BYTES) || send_bytes(cap) <= MLX5_QUEUE_BYTES);
}

static bool scatter_is_turned_off(void)
{
	const char *value = getenv("MLX5_SCATTER_TO_CQE");

	return value && !strcmp(value, "0");
}

/* The model grants just what was asked for, where a driver may round up. */
struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	LOCKED();
	struct ibv_qp_cap cap = qp_init_attr->cap;
	struct model_qp *qp;
	struct ibv_qp *verbs;
	size_t bytes;

	if (behaves(IGNORES_INLINE))
		qp_init_attr->cap.max_inline_data = cap.max_inline_data = 0;
	if (qp_init_attr->srq)
		cap.max_recv_wr = cap.max_recv_sge = 0;
	if (!within_limits(&cap))
		return behaves(LEAVES_ERRNO) ? NULL : refuse(EINVAL);
	bytes = send_bytes(&cap) + receive_bytes(cap.max_recv_wr, cap.max_recv_sge);
	if (!can_pin(bytes))
		return refuse(ENOMEM);
	verbs = WITH_OWN_EVENTS(pd->context, REAL(ibv_create_qp)(pd, qp_init_attr));
	if (!verbs)
		return NULL;
	qp_init_attr->cap = cap;

	qp = model_alloc(sizeof(*qp));
	*qp = (struct model_qp){
		.verbs = verbs,
		.context = verbs->context,
		.number = verbs->qp_num,
		.cqs = { FIND(cqs, verbs->send_cq), FIND(cqs, verbs->recv_cq) },
		.max_inline = cap.max_inline_data,
		.scatters = behaves(SCATTERS_IN_POLL) && !scatter_is_turned_off(),
		.pinned = bytes,
	};
	model.pinned += bytes;
	if (profile->receive_depth)
		cap.max_recv_wr = MIN(cap.max_recv_wr, profile->receive_depth);
	queue_init(&qp->sends, cap.max_send_wr, cap.max_send_sge);
	queue_init(&qp->receives, cap.max_recv_wr, cap.max_recv_sge);
	LIST_INSERT_HEAD(&model.qps, qp, link);
	return verbs;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	struct ibv_qp_attr lowered = *attr;

	if (((attr_mask & IBV_QP_MAX_DEST_RD_ATOMIC) &&
	     attr->max_dest_rd_atomic > profile->reads_in) ||
	    ((attr_mask & IBV_QP_MAX_QP_RD_ATOMIC) && attr->max_rd_atomic > profile->reads_out))
		return EINVAL;
	lowered.max_dest_rd_atomic = MIN(attr->max_dest_rd_atomic, SOFTWARE_READS);
	lowered.max_rd_atomic = MIN(attr->max_rd_atomic, SOFTWARE_READS);
	lowered.retry_cnt = MIN(attr->retry_cnt, SOFTWARE_RETRIES);
	if ((attr_mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_ERR) {
		LOCKED();

		model_delay_flushes(FIND(qps, qp));
	}
	return REAL(ibv_modify_qp)(qp, &lowered, attr_mask);
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	struct model_qp *record;
	int error;

	model_lock();
	record = FIND(qps, qp);
	record->verbs = NULL;
	for (int i = 0; i < 2; i++)
		record->cqs[i]->destroyers++;
	model_unlock();
	error = REAL(ibv_destroy_qp)(qp);
	if (behaves(DESTROY_RACES_POLL))
		usleep(DESTROY_US);

	LOCKED();
	for (int i = 0; i < 2; i++) {
		model_leave_completions(record->cqs[i], record);
		record->cqs[i]->destroyers--;
	}
	model_works_free(&record->sends.posted);
	model_works_free(&record->receives.posted);
	model.pinned -= record->pinned;
	LIST_REMOVE(record, link);
	free(record);
	return error;
}
