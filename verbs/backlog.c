// SPDX-License-Identifier: BSD-2-Clause
/*
 * Requests that wait in the library: behind a manager's gate, behind a fence that the device would
 * drop, or for room in a send queue that is shorter than the EP's.
 */
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "verbs/verbs.h"

/* While requests wait, the event thread tries them this often, whether or not the consumer polls.
 */
#define RETRY_PERIOD DAPL_MSEC

struct backlog_entry {
	struct dapl_request request;
	DAT_LMR_TRIPLET iov[];
};

/* A ring of as many entries as the EP has slots. Guarded by the QP's lock. */
struct verbs_backlog {
	struct verbs_qp *qp;
	struct dapl_job job;
	struct dapl_timer timer;
	struct dapl_send_gate *gate; /* NULL once it is open */
	uint32_t first_receive;
	uint64_t after_greeting; /* the gate's, for as long as the posts look like a greeting */
	uint64_t held_until;	 /* for the sends that follow one, or 0 */
	uint32_t posts[DAPL_DIRECTIONS];
	bool lasting; /* it is needed for as long as the QP */
	bool failed;
	uint32_t first;
	uint32_t count;
	size_t stride;
	alignas(struct backlog_entry) char entries[];
};

static struct backlog_entry *entry_at(struct verbs_backlog *backlog, uint32_t position)
{
	return (void *)(backlog->entries +
			(backlog->first + position) % backlog->qp->depth * backlog->stride);
}

static void keep(struct backlog_entry *entry, const struct dapl_request *request)
{
	if (request->segments)
		memmove(entry->iov, request->iov, request->segments * sizeof(*entry->iov));
	entry->request = *request;
	entry->request.iov = entry->iov;
}

static bool must_wait(struct verbs_backlog *backlog, const struct dapl_request *request)
{
	struct verbs_qp *qp = backlog->qp;

	if (dapl_wq_oldest(qp->wq[DAPL_RECEIVES]) != backlog->first_receive) {
		backlog->gate = NULL;
		backlog->held_until = 0;
	}
	if (backlog->held_until && request->op == DAPL_OP_SEND &&
	    backlog->count < backlog->posts[DAPL_REQUESTS] && dapl_now() < backlog->held_until)
		return true;
	if (backlog->gate &&
	    (backlog->gate->state == DAPL_GATE_SHUT || request->op == DAPL_OP_SEND))
		return true;
	return (request->flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) &&
	       request->op != DAPL_OP_SEND &&
	       verbs_has_quirk(qp->qp.hca, QUIRK_FENCES_SENDS_ONLY) &&
	       (uint16_t)dapl_wq_oldest(qp->wq[DAPL_REQUESTS]) != (uint16_t)(qp->send_wr.wr_id + 1);
}

/* A thread that was cancelled in a doorbell would leave that request to be posted again. */
static void post_waiting(struct verbs_backlog *backlog)
{
	const struct dapl_cancel cancel = dapl_cancel_disable();
	DAT_LMR_TRIPLET iov[DAPL_MAX_SEGMENTS];
	int error = 0;

	while (backlog->count && !error && !must_wait(backlog, &entry_at(backlog, 0)->request)) {
		struct dapl_request rest = entry_at(backlog, 0)->request;

		error = verbs_post_request(backlog->qp, &rest, iov);
		if (error) {
			keep(entry_at(backlog, 0), &rest);
		} else {
			backlog->first = (backlog->first + 1) % backlog->qp->depth;
			backlog->count--;
		}
	}
	backlog->failed = error == EIO;
	if (!backlog->count)
		backlog->first = 0;
	dapl_cancel_restore(&cancel);
}

/* One message has gone each way, and this receive is the second since. */
static void watch_for_greeting(struct verbs_backlog *backlog, enum dapl_direction direction)
{
	const uint32_t oldest = dapl_wq_oldest(backlog->qp->wq[DAPL_RECEIVES]);
	const uint32_t *posts = backlog->posts;

	backlog->posts[direction]++;
	if (!backlog->after_greeting || (posts[DAPL_RECEIVES] < 3 && posts[DAPL_REQUESTS] < 2))
		return;
	if (posts[DAPL_REQUESTS] == 1 && oldest == backlog->first_receive + 1) {
		backlog->gate = NULL;
		backlog->first_receive = oldest;
		backlog->held_until = dapl_now() + backlog->after_greeting;
	}
	backlog->after_greeting = 0;
}

static bool is_needed(const struct verbs_backlog *backlog)
{
	return backlog->lasting || backlog->gate || backlog->after_greeting ||
	       dapl_now() < backlog->held_until;
}

static int post(struct dapl_qp *base, const struct dapl_request *request)
{
	struct verbs_backlog *backlog = to_qp(base)->backlog;
	const bool was_empty = !backlog->count;

	watch_for_greeting(backlog, request->op == DAPL_OP_RECEIVE ? DAPL_RECEIVES : DAPL_REQUESTS);
	if (request->op == DAPL_OP_RECEIVE)
		return verbs_post_receive(to_qp(base), request);
	if (backlog->failed)
		return EIO;
	keep(entry_at(backlog, backlog->count++), request);
	post_waiting(backlog);
	if (backlog->count ? was_empty : !backlog->lasting)
		dapl_job_queue(&backlog->job);
	return backlog->failed ? EIO : 0;
}

static void retry(struct verbs_backlog *backlog)
{
	struct verbs_qp *qp = backlog->qp;
	struct dapl_send_gate *gate;
	enum dapl_gate_state state;

	/* A send queue has room again only once its completions are polled. */
	for (int i = 0; i < DAPL_DIRECTIONS; i++)
		dapl_cq_collect(&qp->room[i].set->cq);
	dapl_qp_lock(&qp->qp);
	gate = backlog->gate;
	dapl_qp_unlock(&qp->qp);
	state = gate ? gate->look(gate) : DAPL_GATE_OPEN;

	dapl_qp_lock(&qp->qp);
	if (state == DAPL_GATE_OPEN)
		backlog->gate = NULL;
	else
		gate->state = state;
	if (!backlog->failed)
		post_waiting(backlog);
	if (backlog->failed) {
		dapl_report_qp_event(&qp->qp, DAPL_QP_FLUSHED);
	} else if (backlog->count) {
		dapl_timer_start(&backlog->timer, dapl_now() + RETRY_PERIOD);
	} else if (!is_needed(backlog)) {
		verbs_backlog_destroy(qp);
		verbs_post_directly(qp);
	}
	dapl_qp_unlock(&qp->qp);
}

static void on_job(struct dapl_job *job)
{
	retry(container_of(job, struct verbs_backlog, job));
}

static void on_timer(struct dapl_timer *timer)
{
	retry(container_of(timer, struct verbs_backlog, timer));
}

int verbs_backlog_create(struct verbs_qp *qp)
{
	const size_t stride =
		sizeof(struct backlog_entry) + qp->max_segments * sizeof(DAT_LMR_TRIPLET);
	struct verbs_backlog *backlog = malloc(sizeof(*backlog) + qp->depth * stride);
	struct dapl_control *control = qp->qp.hca->control;

	if (!backlog)
		return ENOMEM;
	*backlog = (struct verbs_backlog){ .qp = qp,
					   .job = { .control = control, .run = on_job },
					   .timer = { .control = control, .expired = on_timer },
					   .lasting = true,
					   .stride = stride };
	qp->backlog = backlog;
	qp->qp.post = post;
	dapl_qp_no_short_posts(&qp->qp);
	return 0;
}

int verbs_qp_defer_sends(struct dapl_qp *base, struct dapl_send_gate *gate)
{
	struct verbs_qp *qp = to_qp(base);
	const bool lasting = qp->backlog && qp->backlog->lasting;
	int error = 0;

	dapl_qp_lock(base);
	if (!qp->backlog)
		error = verbs_backlog_create(qp);
	if (!error) {
		qp->backlog->lasting = lasting;
		qp->backlog->gate = gate;
		qp->backlog->after_greeting = gate->after_greeting;
		qp->backlog->first_receive = dapl_wq_oldest(qp->wq[DAPL_RECEIVES]);
	}
	dapl_qp_unlock(base);
	return error;
}

void verbs_backlog_destroy(struct verbs_qp *qp)
{
	if (!qp->backlog)
		return;
	dapl_timer_stop(&qp->backlog->timer);
	dapl_job_cancel(&qp->backlog->job);
	free(qp->backlog);
	qp->backlog = NULL;
}
