// SPDX-License-Identifier: BSD-2-Clause
/* Bells: waking a waiter or the event thread, and sparing a busy pair the system calls for it. */
#include <limits.h>

#include "shm/shm.h"

/* While the consumer polls, the event thread only looks in this often to see that it still does. */
#define LOOK_IN_PERIOD DAPL_MSEC

/* One message may have been luck: a program that spins on memory dequeues now and then too. */
enum {
	SIGNS_OF_POLLING = 2
};

void shm_bell_mark(struct shm_bell *bell, uint32_t bit)
{
	atomic_fetch_or(&bell->words[bit / 64], UINT64_C(1) << bit % 64);
	atomic_fetch_or(&bell->summary, UINT64_C(1) << bit / 64);
}

static void wake_waiter(struct shm_bell *bell)
{
	atomic_fetch_add(&bell->futex, 1);
	dapl_futex_wake(&bell->futex, INT_MAX);
}

static void wake_thread(const struct shm_conn *conn, const struct shm_cord *cord)
{
	if (cord->job)
		dapl_job_queue(cord->job);
	else
		shm_say(conn, SHM_WAKE);
}

void shm_ring_slowly(struct shm_conn *conn, struct shm_cord *cord)
{
	const uint32_t heat = atomic_load(&cord->wishes->heat);
	uint64_t armed;

	if (heat != SHM_HOT)
		shm_bell_mark(cord->bell, cord->bit);
	if (heat != SHM_HOT && heat != SHM_COLD)
		shm_violation(conn);

	armed = atomic_load(&cord->bell->armed);
	if (armed == cord->answered)
		return;
	if ((armed & SHM_ARMED_CANARY_MASK) != SHM_ARMED_CANARY) {
		/* Some peer has scribbled on it. Its owner's thread will put it right. */
		wake_thread(conn, cord);
		return;
	}
	if (armed & SHM_ARMED_WAITER)
		wake_waiter(cord->bell);
	else if ((armed & SHM_ARMED_ALWAYS) ||
		 ((armed & SHM_ARMED_IF_NEEDY) && atomic_load(&cord->wishes->needy)))
		wake_thread(conn, cord);
	else if (armed & SHM_ARMED_IF_NEEDY)
		return;
	cord->answered = armed;
}

/* Pairs with shm_ring(): the peer sees this, or the poll that follows sees the peer's news. */
static void arm(struct shm_cq *cq, uint64_t set, uint64_t clear)
{
	const uint64_t next = (cq->armed + SHM_ARMED_STEP) & ~SHM_ARMED_CANARY_MASK;

	if (atomic_load(&cq->bell->armed) != cq->armed)
		shm_cq_mark_all(cq);
	cq->armed = ((next | set) & ~clear) | SHM_ARMED_CANARY;
	atomic_store(&cq->bell->armed, cq->armed);
}

static void take_over(struct shm_cq *cq)
{
	dapl_timer_stop(&cq->look_in);
	arm(cq, SHM_ARMED_IF_NEEDY, 0);
	dapl_evd_note_room(cq->cq.evd);
	if (shm_cq_collect(cq))
		cq->progress_seen = dapl_load(&cq->progress);
}

static void stand_back(struct shm_cq *cq)
{
	cq->progress_seen = dapl_load(&cq->progress);
	dapl_timer_start(&cq->look_in, dapl_now() + LOOK_IN_PERIOD);
}

/* This takes no lock that a polling consumer wants, until the polling stops. */
static void look_in(struct dapl_timer *timer)
{
	struct shm_cq *cq = container_of(timer, struct shm_cq, look_in);

	if (dapl_load(&cq->progress) != cq->progress_seen) {
		stand_back(cq);
		return;
	}
	dapl_evd_lock(cq->cq.evd);
	take_over(cq);
	dapl_evd_unlock(cq->cq.evd);
}

void shm_cq_attend(struct shm_cq *cq)
{
	dapl_evd_lock(cq->cq.evd);
	if ((cq->armed & SHM_ARMED_ALWAYS) || atomic_load(&cq->bell->armed) != cq->armed ||
	    dapl_load(&cq->progress) - cq->progress_seen < SIGNS_OF_POLLING) {
		take_over(cq);
	} else {
		arm(cq, 0, SHM_ARMED_IF_NEEDY);
		stand_back(cq);
	}
	dapl_evd_unlock(cq->cq.evd);
}

static void attend(struct dapl_job *job)
{
	shm_cq_attend(container_of(job, struct shm_cq, attend));
}

void shm_bell_init(struct shm_cq *cq)
{
	cq->attend.run = attend;
	cq->look_in.expired = look_in;
	arm(cq, SHM_ARMED_IF_NEEDY, 0);
}

DAT_RETURN shm_cq_watch(struct dapl_cq *base, bool watch)
{
	struct shm_cq *cq = shm_cq_of(base);

	arm(cq, watch ? SHM_ARMED_ALWAYS : 0, watch ? 0 : SHM_ARMED_ALWAYS);
	dapl_evd_drain(base->evd);
	return DAT_SUCCESS;
}

unsigned int shm_cq_arm(struct dapl_cq *base)
{
	struct shm_cq *cq = shm_cq_of(base);
	const unsigned int ticket = atomic_load(&cq->bell->futex);

	arm(cq, SHM_ARMED_WAITER, 0);
	return ticket;
}

void shm_cq_sleep(struct dapl_cq *base, unsigned int ticket, uint64_t deadline)
{
	dapl_futex_wait(&shm_cq_of(base)->bell->futex, ticket, deadline);
}

/* A peer that woke the waiter has woken nobody else, so the waiter collects even if it is leaving.
 */
void shm_cq_disarm(struct dapl_cq *base)
{
	struct shm_cq *cq = shm_cq_of(base);

	arm(cq, 0, SHM_ARMED_WAITER);
	if (shm_cq_collect(cq))
		dapl_store(&cq->progress, dapl_load(&cq->progress) + 1);
}

void shm_cq_wake(struct dapl_cq *base)
{
	wake_waiter(shm_cq_of(base)->bell);
}
