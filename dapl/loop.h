/* SPDX-License-Identifier: BSD-2-Clause */
/* The event thread, and the control lock under which it runs its callbacks. */
#ifndef DAPL_LOOP_H
#define DAPL_LOOP_H

#include <sys/epoll.h>

#include "dapl/list.h"
#include "dapl/wait.h"

/*
 * One lock guards everything off the data path: which objects exist, endpoint states, and the
 * transports' connection records. The order is control, then EVD, then EP, then any other.
 *
 * DAPL_CONTROL() takes it, and puts pthread_cancel() off, until the end of the enclosing block.
 */
#define DAPL_CONTROL()                                                                           \
	__attribute__((cleanup(dapl_control_leave), unused)) const struct dapl_cancel control_ = \
		dapl_control_enter()

struct dapl_cancel dapl_control_enter(void);
void dapl_control_leave(const struct dapl_cancel *saved);

/* Let go of the lock inside a DAPL_CONTROL() block, around something slow. */
void dapl_control_unlock(void);
void dapl_control_lock(void);

/*
 * A condition variable on the control lock. A CNO agent that waits here runs the event thread's
 * work meanwhile, since it is that thread. No callback may wait.
 */
void dapl_control_wait(void);
void dapl_control_broadcast(void);

/* A descriptor for the thread to poll. */
struct dapl_watch {
	void (*ready)(struct dapl_watch *watch, uint32_t events);
	int fd;
	bool active;
};

struct dapl_timer {
	void (*expired)(struct dapl_timer *timer);
	struct dapl_list link;
	uint64_t deadline;
};

/* Work for the thread, run in the order of asking. Asking again before it has run adds nothing. */
struct dapl_job {
	void (*run)(struct dapl_job *job);
	struct dapl_list link;
};

/* A call into the consumer. It begins a block from malloc(), which its job frees. */
struct dapl_callback {
	struct dapl_job job;
	const void *owners[2];
};

/*
 * All of these need the control lock, and a reference to the thread. The first reference starts
 * it. Dropping the last one joins it, without the lock; on the thread itself, it detaches it.
 */
DAT_RETURN dapl_loop_get(void);
void dapl_loop_hold(void);
void dapl_loop_put(void);

int dapl_watch_start(struct dapl_watch *watch, int fd, uint32_t events);
void dapl_watch_stop(struct dapl_watch *watch);

void dapl_timer_start(struct dapl_timer *timer, uint64_t deadline);
void dapl_timer_stop(struct dapl_timer *timer);

static inline bool dapl_timer_running(const struct dapl_timer *timer)
{
	return dapl_list_linked(&timer->link);
}

void dapl_job_cancel(struct dapl_job *job);

/* Wait until the callbacks of @owner have run. Called from a callback, drop them instead. */
void dapl_callbacks_settle(const void *owner);

/* These two need no lock, and may be called under any. A callback runs with no lock held. */
void dapl_job_queue(struct dapl_job *job);
void dapl_callback_queue(struct dapl_callback *callback);

/* In the child of a fork(): forget the parent's thread, and drop the control lock. */
void dapl_loop_abandon(void);

#endif
