// SPDX-License-Identifier: BSD-2-Clause
/* A profile's completions. They move from the device's CQ to the model's, which decides on them. */
#include <string.h>
#include <time.h>

#include "model.h"

enum {
	FLUSH_DELAY_US = 10000
};

static bool stalling;

static uint64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static struct model_qp *qp_numbered(const struct model_cq *cq, uint32_t number)
{
	struct model_qp *qp;

	LIST_FOREACH(qp, &model.qps, link)
	if (qp->number == number && qp->cqs[1] == cq)
		return qp;
	model_fail("the device reports a QP that does not exist");
}

/* Hardware has neither of these habits of rxe's. */
static void correct_receive(struct ibv_wc *wc)
{
	if (wc->status == IBV_WC_LOC_QP_OP_ERR)
		wc->status = IBV_WC_LOC_LEN_ERR;
	if (wc->wc_flags & IBV_WC_IP_CSUM_OK)
		wc->wc_flags ^= IBV_WC_IP_CSUM_OK | IBV_WC_WITH_INV;
}

/* A request's completion stands for the unsignalled ones before it too. */
static void absorb_earlier(struct model_work *work)
{
	struct model_work *next;

	for (struct model_work *earlier = TAILQ_FIRST(&work->queue->posted); earlier != work;
	     earlier = next) {
		next = TAILQ_NEXT(earlier, link);
		work->slots += earlier->slots;
		work->reads += earlier->reads;
		TAILQ_REMOVE(&work->queue->posted, earlier, link);
		free(earlier);
	}
}

static void collect(struct model_cq *cq)
{
	struct ibv_wc wc;

	while (cq->verbs && DRIVER(cq->verbs->context)->poll_cq(cq->verbs, 1, &wc) > 0) {
		struct model_work *work = (struct model_work *)(uintptr_t)wc.wr_id;

		if (!work->qp)
			work->qp = qp_numbered(cq, wc.qp_num);
		if (work->receive)
			correct_receive(&wc);
		else
			absorb_earlier(work);
		work->wc = wc;
		work->wc.wr_id = work->wr_id;
		work->stalled = stalling && work->receive;
		TAILQ_REMOVE(&work->queue->posted, work, link);
		TAILQ_INSERT_TAIL(&cq->entries, work, link);
		if (++cq->count > cq->verbs->cqe)
			model_fail("a CQ of %d entries is overrun", cq->verbs->cqe);
	}
}

static bool shows(const struct model_work *entry, uint64_t now)
{
	if (!entry->qp)
		return true;
	if (entry->stalled)
		return entry->qp->flush_time && now >= entry->qp->flush_time;
	return entry->wc.status != IBV_WC_WR_FLUSH_ERR || now >= entry->qp->flush_time;
}

static void free_slots(const struct model_work *entry)
{
	entry->queue->used -= entry->slots;
	entry->queue->reads -= entry->reads;
}

static void entry_free(struct model_cq *cq, struct model_work *entry)
{
	TAILQ_REMOVE(&cq->entries, entry, link);
	cq->count--;
	free(entry);
}

static struct ibv_wc deliver(const struct model_work *entry)
{
	struct ibv_wc wc = entry->wc;

	if (entry->stalled)
		wc.status = IBV_WC_WR_FLUSH_ERR;
	if (behaves(FLUSH_LEAVES_FIELDS) && entry->receive && wc.status == IBV_WC_WR_FLUSH_ERR) {
		wc.opcode = IBV_WC_RDMA_READ;
		wc.wc_flags = ~0U;
	}
	if (!entry->qp) {
		if (profile->leftovers == LEFTOVERS_ARE_FATAL)
			model_fail("a poll follows a completion to a QP that is destroyed");
		return wc;
	}
	if (entry->kept)
		memcpy((void *)(uintptr_t)entry->buffer.addr, entry->message, entry->kept);
	free_slots(entry);
	return wc;
}

int model_poll_cq(struct ibv_cq *verbs, int count, struct ibv_wc *wc)
{
	LOCKED();
	struct model_cq *cq = FIND(cqs, verbs);
	struct model_work *next;
	int found = 0;
	uint64_t now;

	if (cq->unmapped)
		model_fail("a CQ is polled that a refused resize has unmapped");
	if (behaves(DESTROY_RACES_POLL) && cq->destroyers)
		model_fail("a CQ is polled while another thread destroys one of its QPs");
	collect(cq);
	now = cq->count ? now_us() : 0;
	for (struct model_work *entry = TAILQ_FIRST(&cq->entries); entry && found < count;
	     entry = next) {
		next = TAILQ_NEXT(entry, link);
		if (shows(entry, now)) {
			wc[found++] = deliver(entry);
			entry_free(cq, entry);
		}
	}
	return found;
}

/* Firmware writes the flushes some time after the move to the error state has returned. */
void model_delay_flushes(struct model_qp *qp)
{
	if (!qp->flush_time)
		qp->flush_time = now_us() + FLUSH_DELAY_US;
}

void model_show_flushes(struct model_qp *qp)
{
	qp->flush_time = 1;
}

void model_leave_completions(struct model_cq *cq, const struct model_qp *qp)
{
	struct model_work *next;

	collect(cq);
	for (struct model_work *entry = TAILQ_FIRST(&cq->entries); entry; entry = next) {
		next = TAILQ_NEXT(entry, link);
		if (entry->qp != qp)
			continue;
		free_slots(entry);
		entry->qp = NULL;
		if (profile->leftovers == LEFTOVERS_VANISH)
			entry_free(cq, entry);
	}
}

static bool is_scattered(const struct model_work *entry)
{
	return entry->qp && entry->qp->scatters && entry->receive && !entry->wc.status &&
	       entry->wc.opcode == IBV_WC_RECV && entry->wc.byte_len <= SCATTER_BYTES;
}

/* The device has placed these messages already. The poll's copy shows only from now on. */
void model_key_ended(uint32_t lkey)
{
	struct model_work *entry;
	struct model_cq *cq;

	LIST_FOREACH(cq, &model.cqs, link)
	{
		collect(cq);
		TAILQ_FOREACH(entry, &cq->entries, link)
		{
			if (!is_scattered(entry) || entry->buffer.lkey != lkey)
				continue;
			entry->kept = MIN(entry->wc.byte_len, entry->buffer.length);
			if (entry->kept)
				memcpy(entry->message, (void *)(uintptr_t)entry->buffer.addr,
				       entry->kept);
		}
	}
}

void profile_stall_arrivals(bool stall)
{
	LOCKED();

	stalling = stall;
}

int profile_stalled_arrivals(void)
{
	LOCKED();
	const struct model_work *entry;
	struct model_cq *cq;
	int count = 0;

	LIST_FOREACH(cq, &model.cqs, link)
	{
		collect(cq);
		TAILQ_FOREACH(entry, &cq->entries, link)
		count += entry->stalled;
	}
	return count;
}
