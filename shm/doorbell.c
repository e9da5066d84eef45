// SPDX-License-Identifier: BSD-2-Clause
/* Doorbells: waking a waiter or the event thread, and sparing a busy pair the system calls. */
#include <limits.h>

#include "shm/qp.h"

/* While the consumer polls, the event thread only checks this often that it still does. */
#define POLL_CHECK_PERIOD DAPL_MSEC

/* One message may have been luck: a program that spins on memory dequeues now and then too. */
enum {
	MIN_POLLING_PROGRESS = 2
};

void shm_doorbell_mark(struct shm_doorbells *doorbells, struct shm_doorbell *doorbell, uint32_t bit)
{
	const size_t index = (size_t)(doorbell - doorbells->doorbell);
	_Atomic uint64_t *rung = &doorbells->rung[index / 64];

	atomic_fetch_or(&doorbell->words[bit / 64], UINT64_C(1) << bit % 64);
	atomic_fetch_or(&doorbell->summary, UINT64_C(1) << bit / 64);
	/* Pairs with shm_place_arrivals(), which clears this bit before it polls. */
	if (!(atomic_load(rung) >> index % 64 & 1))
		atomic_fetch_or(rung, UINT64_C(1) << index % 64);
}

static void wake_waiter(struct shm_doorbell *doorbell)
{
	atomic_fetch_add(&doorbell->futex, 1);
	dapl_futex_wake(&doorbell->futex, INT_MAX);
}

static void wake_thread(const struct shm_qp *qp, const struct shm_doorbell_ref *ref)
{
	if (ref->job)
		dapl_job_queue(ref->job);
	else
		shm_send_control(qp->channel.socket, SHM_WAKE);
}

void shm_notify_slow(struct shm_qp *qp, struct shm_doorbell_ref *ref)
{
	const uint32_t polling = atomic_load(&ref->flags->polling);
	uint64_t armed;

	if (polling != SHM_POLLED)
		shm_doorbell_mark(ref->doorbells, ref->doorbell, ref->bit);
	if (polling != SHM_POLLED && polling != SHM_NOT_POLLED)
		shm_protocol_error(qp);

	armed = atomic_load(&ref->doorbell->armed);
	if (armed == ref->answered)
		return;
	if ((armed & SHM_ARMED_CANARY_MASK) != SHM_ARMED_CANARY) {
		/* Some peer has overwritten it. Its owner's event thread will arm it again. */
		wake_thread(qp, ref);
		return;
	}
	if (armed & SHM_ARMED_WAITER)
		wake_waiter(ref->doorbell);
	else if ((armed & SHM_ARMED_ALWAYS) ||
		 ((armed & SHM_ARMED_IF_URGENT) && atomic_load(&ref->flags->urgent)))
		wake_thread(qp, ref);
	else if (armed & SHM_ARMED_IF_URGENT)
		return;
	ref->answered = armed;
}

/* If nothing is armed, the consumer is polling, and the timer notices when it stops. */
void shm_cq_reschedule(struct shm_cq *cq)
{
	if (cq->armed & SHM_ARMED_WAITER)
		wake_waiter(cq->doorbell);
	else if (cq->armed & (SHM_ARMED_ALWAYS | SHM_ARMED_IF_URGENT))
		dapl_job_queue(&cq->service);
}

/* Pairs with shm_notify(): the peer sees this, or the poll that follows sees the peer's news. */
static void arm(struct shm_cq *cq, uint64_t set, uint64_t clear)
{
	const uint64_t next = (cq->armed + SHM_ARMED_STEP) & ~SHM_ARMED_CANARY_MASK;

	if (atomic_load(&cq->doorbell->armed) != cq->armed)
		shm_cq_mark_all(cq);
	cq->armed = ((next | set) & ~clear) | SHM_ARMED_CANARY;
	atomic_store(&cq->doorbell->armed, cq->armed);
}

static void collect_on_thread(struct shm_cq *cq)
{
	dapl_timer_stop(&cq->poll_check);
	arm(cq, SHM_ARMED_IF_URGENT, 0);
	if (shm_cq_collect(cq))
		cq->progress_seen = dapl_load(&cq->progress);
}

static void start_poll_check(struct shm_cq *cq)
{
	cq->progress_seen = dapl_load(&cq->progress);
	dapl_timer_start(&cq->poll_check, dapl_now() + POLL_CHECK_PERIOD);
}

/* This takes no lock that a polling consumer wants, until the polling stops. */
static void poll_check_expired(struct dapl_timer *timer)
{
	struct shm_cq *cq = container_of(timer, struct shm_cq, poll_check);

	if (dapl_load(&cq->progress) != cq->progress_seen) {
		start_poll_check(cq);
		return;
	}
	dapl_cq_lock(&cq->cq);
	cq->overdue = true;
	collect_on_thread(cq);
	cq->overdue = false;
	dapl_cq_unlock(&cq->cq);
}

/* The timer then stands in for the peers' wake-ups. */
static void leave_to_consumer(struct shm_cq *cq)
{
	arm(cq, 0, SHM_ARMED_IF_URGENT);
	start_poll_check(cq);
}

bool shm_cq_leave_to_consumer(struct shm_cq *cq)
{
	bool news;

	dapl_cq_lock(&cq->cq);
	news = (cq->armed & SHM_ARMED_ANY) == SHM_ARMED_IF_URGENT;
	if (news)
		leave_to_consumer(cq);
	dapl_cq_unlock(&cq->cq);
	return news;
}

void shm_cq_service(struct shm_cq *cq)
{
	dapl_cq_lock(&cq->cq);
	if ((cq->armed & SHM_ARMED_ALWAYS) || atomic_load(&cq->doorbell->armed) != cq->armed ||
	    dapl_load(&cq->progress) - cq->progress_seen < MIN_POLLING_PROGRESS)
		collect_on_thread(cq);
	else
		leave_to_consumer(cq);
	dapl_cq_unlock(&cq->cq);
}

static void run_service(struct dapl_job *job)
{
	shm_cq_service(container_of(job, struct shm_cq, service));
}

void shm_doorbell_init(struct shm_cq *cq)
{
	struct dapl_control *control = cq->hca->hca.control;

	cq->doorbell = &cq->hca->doorbells->doorbell[cq->index];
	cq->service = (struct dapl_job){ .control = control, .run = run_service };
	cq->poll_check = (struct dapl_timer){ .control = control, .expired = poll_check_expired };
	arm(cq, SHM_ARMED_IF_URGENT, 0);
}

DAT_RETURN shm_cq_watch(struct dapl_cq *base, bool watch)
{
	struct shm_cq *cq = shm_cq_of(base);

	arm(cq, watch ? SHM_ARMED_ALWAYS : 0, watch ? 0 : SHM_ARMED_ALWAYS);
	shm_cq_collect(cq);
	return DAT_SUCCESS;
}

unsigned int shm_cq_arm(struct dapl_cq *base)
{
	struct shm_cq *cq = shm_cq_of(base);
	const unsigned int ticket = atomic_load(&cq->doorbell->futex);

	arm(cq, SHM_ARMED_WAITER, 0);
	return ticket;
}

void shm_cq_sleep(struct dapl_cq *base, unsigned int ticket, uint64_t deadline)
{
	dapl_futex_wait(&shm_cq_of(base)->doorbell->futex, ticket, deadline);
}

/* A peer that woke the waiter has woken nobody else, so even a waiter that leaves collects. */
void shm_cq_disarm(struct dapl_cq *base)
{
	struct shm_cq *cq = shm_cq_of(base);

	arm(cq, 0, SHM_ARMED_WAITER);
	if (shm_cq_collect(cq))
		dapl_store(&cq->progress, dapl_load(&cq->progress) + 1);
}

void shm_cq_wake(struct dapl_cq *base)
{
	wake_waiter(shm_cq_of(base)->doorbell);
}
