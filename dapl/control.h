/* SPDX-License-Identifier: BSD-2-Clause */
/* An adapter's control lock, and the watches, timers and jobs that run under it. */
#ifndef DAPL_CONTROL_H
#define DAPL_CONTROL_H

#include "dapl/backend/lock.h"
#include "dapl/backend/loop.h"

enum {
	DAPL_WATCH_BATCH = 32
};

/* The event thread never blocks on a control lock: other adapters would wait with it. */
enum dapl_turn {
	DAPL_TURN_NONE,
	DAPL_TURN_WANTED, /* the thread found the lock taken, and waits to be told of its release */
	DAPL_TURN_OFFERED, /* it was told, and other threads let it go first */
};

struct dapl_loop;

/* Never unmapped, and reused: a call with a stale handle may still take the lock. */
struct dapl_control {
	struct dapl_lock lock;
	atomic_uint turn; /* enum dapl_turn */
	atomic_bool in_use;
	struct dapl_control *next; /* in the list of all that were ever made */

	/* Written under the lock, and read by the event thread without it. */
	_Atomic(struct dapl_loop *) loop;
	_Atomic uint64_t due; /* when the thread has work, jobs and descriptors aside */
	int epoll;	      /* every watch is behind this */
	struct dapl_list loop_link;

	/* Guarded by the lock. */
	unsigned int users;
	unsigned int workers;
	unsigned int waiters;
	atomic_uint changes; /* what the waiters sleep on */
	struct dapl_timer *timers;
	struct epoll_event batch[DAPL_WATCH_BATCH];
	int batch_next;
	int batch_size;
	bool batch_is_all;   /* no watch had news that the batch does not cover */
	uint64_t batch_time; /* when it was fetched */
	uint64_t news_time;  /* all that had arrived by then has been served */
	uint64_t behind_for; /* how long the watches have been served without catching up */

	struct dapl_lock jobs_lock; /* guards jobs, and writes to has_jobs */
	struct dapl_list jobs;
	atomic_bool has_jobs;
};

/* control.c */

/* With no lock. Returns it locked, with one user, and with the event thread running. */
DAT_RETURN dapl_control_create(struct dapl_control **out);

static inline void dapl_control_get(struct dapl_control *control)
{
	dapl_assert_held(&control->lock);
	control->users++;
}

/* After the last one, the next unlock frees it, and joins the event thread if it has no other. */
static inline void dapl_control_put(struct dapl_control *control)
{
	dapl_assert_held(&control->lock);
	control->users--;
}

/*
 * A condition variable on the lock. A CNO agent that waits here runs the event thread's work
 * meanwhile, since it is that thread. No watch, timer or job may wait.
 */
void dapl_control_wait(struct dapl_control *control, uint64_t deadline);
void dapl_control_broadcast(struct dapl_control *control);

/* For the event thread. If this fails, the thread is woken when the lock is released. */
bool dapl_control_trylock(struct dapl_control *control);

/* Around a fork(): lock every control; then unlock them, or in the child give them up. */
void dapl_controls_lock_all(void);
void dapl_controls_unlock_all(void);
void dapl_controls_abandon_all(void);

/* Holds pthread_cancel() off to the end of the block, where it unlocks the control that it names.
 */
struct dapl_guard {
	struct dapl_cancel cancel;
	struct dapl_control *control;
};

#define DAPL_GUARD(name)        \
	__attribute__((cleanup( \
		dapl_guard_leave))) struct dapl_guard name = { dapl_cancel_disable(), NULL }

void dapl_guard_leave(const struct dapl_guard *guard);

/* dispatch.c: on the event thread, with the lock. Do one round's share of the adapter's work. */
void dapl_control_serve(struct dapl_control *control, bool readable);

/* timer.c */
static inline uint64_t dapl_first_deadline(const struct dapl_control *control)
{
	return control->timers ? control->timers->deadline : DAPL_NEVER;
}

#endif
