/* SPDX-License-Identifier: BSD-2-Clause */
/* What a back end asks of the event thread: watch a descriptor, set a timer, queue a job. */
#ifndef DAPL_BACKEND_LOOP_H
#define DAPL_BACKEND_LOOP_H

#include <pthread.h>
#include <sys/epoll.h>

#include "dapl/backend/list.h"
#include "dapl/backend/wait.h"

/*
 * An adapter's control lock, and its share of the event thread. Each IA has its own. The lock
 * guards everything off the data path, and the thread holds it around each callback below.
 *
 * The thread serves every adapter of the process, so a callback does a bounded amount of work.
 * Unless it says otherwise, each function here needs the control lock.
 */
struct dapl_control;

/* For the few operations that are called without the lock. */
void dapl_control_lock(struct dapl_control *control);
void dapl_control_unlock(struct dapl_control *control);

/* The owner of a watch, a timer, a job or a worker sets the control and the callback. */

struct dapl_watch {
	struct dapl_control *control;
	/* True if it has stopped at its budget, so that there may be more to read. */
	bool (*ready)(struct dapl_watch *watch, uint32_t events);
	int fd;
	bool active;
};

/* Returns 0, or -1 with errno set. On a watch that is active, this changes the events. */
int dapl_watch_start(struct dapl_watch *watch, int fd, uint32_t events);
/* The callback is not called after this. It does nothing to a watch that is not active. */
void dapl_watch_stop(struct dapl_watch *watch);

/*
 * A timer looks for news first: it expires only after the adapter's watches have been served with
 * all that had arrived by its deadline, unless they keep the thread busy for a whole second.
 */
struct dapl_timer {
	struct dapl_control *control;
	void (*expired)(struct dapl_timer *timer);
	uint64_t deadline;
	struct dapl_timer *child;
	struct dapl_timer *sibling;
	struct dapl_timer **parent_link; /* NULL while it does not run */
};

void dapl_timer_start(struct dapl_timer *timer, uint64_t deadline);
void dapl_timer_stop(struct dapl_timer *timer);

static inline bool dapl_timer_running(const struct dapl_timer *timer)
{
	return timer->parent_link;
}

/* An adapter's jobs run in the order of asking. Asking again before it has run adds nothing. */
struct dapl_job {
	struct dapl_control *control;
	void (*run)(struct dapl_job *job);
	struct dapl_list link;
};

/* This needs no lock, and may be called under any. */
void dapl_job_queue(struct dapl_job *job);
void dapl_job_cancel(struct dapl_job *job);

/* A thread for one call that can block. It cannot be withdrawn: its owner must outlive done(). */
struct dapl_worker {
	struct dapl_control *control;
	/* On the worker, with no lock. It handles no event and destroys nothing. */
	void (*call)(struct dapl_worker *worker);
	void (*done)(struct dapl_worker *worker);
	bool running;
	pthread_t thread;
	struct dapl_job job;
};

/* Returns 0, or -1 with errno set. */
int dapl_worker_start(struct dapl_worker *worker);

/*
 * Pass every new descriptor through this, with no need for a lock. A daemon may have closed 0, 1
 * or 2, and a line meant for stderr must not go to one of ours. Returns @fd, or a copy of it that
 * replaces it, or -1 with errno set and @fd closed. A negative @fd passes through.
 */
int dapl_fd_above_stdio(int fd);

#endif
