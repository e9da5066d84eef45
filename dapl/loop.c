// SPDX-License-Identifier: BSD-2-Clause
/* The event thread, and the control lock under which it runs its callbacks. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "dapl/lock.h"
#include "dapl/log.h"
#include "dapl/loop.h"

enum {
	BATCH = 32,
	JOBS_AT_ONCE = 256
};

struct dapl_loop {
	pthread_t thread;
	int wake[2]; /* the self-pipe */
	int epoll;   /* every watch is behind this */

	/* Guarded by the control lock. */
	unsigned int users;
	bool detached;
	bool agent_waits;
	uint64_t sleeps_until;
	struct dapl_list timers; /* soonest first */
	struct epoll_event batch[BATCH];
	int batch_size;
	const struct dapl_callback *running; /* a copy: the callback frees itself */

	struct dapl_lock queue_lock; /* guards the rest */
	struct dapl_list jobs;
	struct dapl_list callbacks;
};

static pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t control_changed = PTHREAD_COND_INITIALIZER;

/* A thread that is on its way out has already given this up, so another may start at once. */
static struct dapl_loop *current;

void dapl_control_lock(void)
{
	pthread_mutex_lock(&control);
}

void dapl_control_unlock(void)
{
	pthread_mutex_unlock(&control);
}

struct dapl_cancel dapl_control_enter(void)
{
	const struct dapl_cancel saved = dapl_cancel_hold();

	dapl_control_lock();
	return saved;
}

void dapl_control_leave(const struct dapl_cancel *saved)
{
	dapl_control_unlock();
	dapl_cancel_restore(saved);
}

static bool on_thread(const struct dapl_loop *loop)
{
	return loop && pthread_equal(pthread_self(), loop->thread);
}

/* A full pipe wakes the thread as well as one more byte would. */
static void wake(const struct dapl_loop *loop)
{
	if (!on_thread(loop))
		dapl_write(loop->wake[1], "", 1);
}

int dapl_watch_start(struct dapl_watch *watch, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	if (epoll_ctl(current->epoll, EPOLL_CTL_ADD, fd, &event))
		return -1;
	watch->fd = fd;
	watch->active = true;
	return 0;
}

void dapl_watch_stop(struct dapl_watch *watch)
{
	if (!watch->active)
		return;
	epoll_ctl(current->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
	watch->active = false;
	for (int i = 0; i < current->batch_size; i++)
		if (current->batch[i].data.ptr == watch)
			current->batch[i].data.ptr = NULL;
}

static struct dapl_timer *timer_of(struct dapl_list *node)
{
	return container_of(node, struct dapl_timer, link);
}

static uint64_t first_deadline(const struct dapl_loop *loop)
{
	return dapl_list_empty(&loop->timers) ? DAPL_NEVER : timer_of(loop->timers.next)->deadline;
}

/* Search from both ends: short timers belong near the front, and runs of equal ones at the back. */
static struct dapl_list *timer_place(struct dapl_list *timers, uint64_t deadline)
{
	struct dapl_list *front = timers->next;
	struct dapl_list *back = timers->prev;

	while (front != timers && timer_of(front)->deadline <= deadline) {
		if (timer_of(back)->deadline <= deadline)
			return back->next;
		front = front->next;
		back = back->prev;
	}
	return front;
}

void dapl_timer_start(struct dapl_timer *timer, uint64_t deadline)
{
	dapl_timer_stop(timer);
	if (deadline == DAPL_NEVER)
		return;
	timer->deadline = deadline;
	dapl_list_add(timer_place(&current->timers, deadline), &timer->link);
	if (deadline < current->sleeps_until) {
		current->sleeps_until = deadline;
		wake(current);
	}
}

void dapl_timer_stop(struct dapl_timer *timer)
{
	dapl_list_del(&timer->link);
}

void dapl_job_queue(struct dapl_job *job)
{
	struct dapl_loop *loop = current;

	dapl_lock(&loop->queue_lock);
	if (dapl_list_empty(&loop->jobs))
		wake(loop);
	if (!dapl_list_linked(&job->link))
		dapl_list_add(&loop->jobs, &job->link);
	dapl_unlock(&loop->queue_lock);
}

void dapl_job_cancel(struct dapl_job *job)
{
	dapl_lock(&current->queue_lock);
	dapl_list_del(&job->link);
	dapl_unlock(&current->queue_lock);
}

void dapl_callback_queue(struct dapl_callback *callback)
{
	struct dapl_loop *loop = current;

	dapl_lock(&loop->queue_lock);
	dapl_list_add(&loop->callbacks, &callback->job.link);
	wake(loop);
	dapl_unlock(&loop->queue_lock);
}

static bool owned_by(const struct dapl_callback *callback, const void *owner)
{
	return callback && (callback->owners[0] == owner || callback->owners[1] == owner);
}

/* Is a callback of @owner still to run? With @drop, none is afterwards. */
static bool find_callbacks(struct dapl_loop *loop, const void *owner, bool drop)
{
	bool found = false;

	dapl_lock(&loop->queue_lock);
	dapl_list_for_each(node, &loop->callbacks) {
		struct dapl_callback *callback = container_of(node, struct dapl_callback, job.link);

		if (!owned_by(callback, owner))
			continue;
		found = true;
		if (drop) {
			dapl_list_del(node);
			free(callback);
		}
	}
	dapl_unlock(&loop->queue_lock);
	return found;
}

void dapl_callbacks_settle(const void *owner)
{
	struct dapl_loop *loop = current;

	if (on_thread(loop)) {
		find_callbacks(loop, owner, true);
		return;
	}
	while (find_callbacks(loop, owner, false) || owned_by(loop->running, owner))
		dapl_control_wait();
}

static struct dapl_job *take(struct dapl_loop *loop, struct dapl_list *queue)
{
	struct dapl_list *node;

	dapl_lock(&loop->queue_lock);
	node = dapl_list_pop(queue);
	dapl_unlock(&loop->queue_lock);
	return node ? container_of(node, struct dapl_job, link) : NULL;
}

static void run_watches(struct dapl_loop *loop)
{
	loop->batch_size = epoll_wait(loop->epoll, loop->batch, BATCH, 0);
	for (int i = 0; i < loop->batch_size; i++) {
		struct dapl_watch *watch = loop->batch[i].data.ptr;

		if (watch)
			watch->ready(watch, loop->batch[i].events);
	}
	loop->batch_size = 0;
}

static void run_timers(struct dapl_loop *loop)
{
	const uint64_t now = dapl_now();

	while (first_deadline(loop) <= now) {
		struct dapl_timer *timer = timer_of(dapl_list_pop(&loop->timers));

		timer->expired(timer);
	}
}

/* One at a time, between rounds: a busy agent must not keep the thread from its other work. */
static void run_callback(struct dapl_loop *loop)
{
	struct dapl_job *job = take(loop, &loop->callbacks);
	struct dapl_callback copy;

	if (!job)
		return;
	copy = *container_of(job, struct dapl_callback, job);
	loop->running = &copy;
	dapl_control_unlock();
	job->run(job);
	dapl_control_lock();
	loop->running = NULL;
	dapl_control_broadcast();
}

/* Sleep until there is something to do, and do it. */
static void run_round(struct dapl_loop *loop)
{
	struct pollfd fds[] = { { .fd = loop->wake[0], .events = POLLIN },
				{ .fd = loop->epoll, .events = POLLIN } };
	struct dapl_job *job;
	uint64_t deadline;
	char bytes[256];

	dapl_lock(&loop->queue_lock);
	deadline = first_deadline(loop);
	if (!dapl_list_empty(&loop->jobs) || (!loop->running && !dapl_list_empty(&loop->callbacks)))
		deadline = 0;
	dapl_unlock(&loop->queue_lock);

	loop->sleeps_until = deadline;
	dapl_control_unlock();
	if (dapl_poll(fds, ARRAY_SIZE(fds), deadline) < 0)
		dapl_error("the event thread cannot poll: %m");
	if (fds[0].revents && read(loop->wake[0], bytes, sizeof(bytes)) < 0)
		dapl_log(DAPL_LOG_UTILITY, "cannot read the event thread's pipe: %m");
	dapl_control_lock();
	loop->sleeps_until = 0;

	/* A busy consumer can queue jobs as fast as they run. */
	for (int budget = JOBS_AT_ONCE; budget && (job = take(loop, &loop->jobs)); budget--)
		job->run(job);
	if (fds[1].revents)
		run_watches(loop);
	run_timers(loop);
}

void dapl_control_wait(void)
{
	struct dapl_loop *loop = current;

	if (!on_thread(loop)) {
		pthread_cond_wait(&control_changed, &control);
		return;
	}
	loop->agent_waits = true;
	run_round(loop);
	loop->agent_waits = false;
}

void dapl_control_broadcast(void)
{
	pthread_cond_broadcast(&control_changed);
	if (current && current->agent_waits)
		wake(current);
}

static void close_descriptors(const struct dapl_loop *loop)
{
	close(loop->epoll);
	close(loop->wake[0]);
	close(loop->wake[1]);
}

static void *event_thread(void *arg)
{
	struct dapl_loop *loop = arg;
	bool detached;

	pthread_setname_np(pthread_self(), "dapl-events");
	dapl_control_lock();
	while (loop->users) {
		run_round(loop);
		run_callback(loop);
	}
	detached = loop->detached;
	dapl_control_unlock();

	if (detached) {
		close_descriptors(loop);
		free(loop);
	}
	return NULL;
}

/* The consumer's signals are for the consumer's threads. */
static int start_thread(struct dapl_loop *loop)
{
	sigset_t all;
	sigset_t saved;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	error = pthread_create(&loop->thread, NULL, event_thread, loop);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return error;
}

DAT_RETURN dapl_loop_get(void)
{
	struct dapl_loop *loop;
	int error;

	if (current) {
		dapl_loop_hold();
		return DAT_SUCCESS;
	}
	loop = calloc(1, sizeof(*loop));
	if (!loop)
		return dapl_no_memory("start the event thread");
	loop->users = 1;
	dapl_list_init(&loop->timers);
	dapl_list_init(&loop->jobs);
	dapl_list_init(&loop->callbacks);

	if (pipe2(loop->wake, O_CLOEXEC | O_NONBLOCK)) {
		error = errno;
		goto free_loop;
	}
	loop->epoll = epoll_create1(EPOLL_CLOEXEC);
	error = loop->epoll < 0 ? errno : start_thread(loop);
	if (error)
		goto close_fds;
	current = loop;
	return DAT_SUCCESS;

close_fds:
	close_descriptors(loop);
free_loop:
	free(loop);
	errno = error;
	return dapl_exhausted(DAT_RESOURCE_DEVICE, "start the event thread");
}

void dapl_loop_hold(void)
{
	current->users++;
}

void dapl_loop_put(void)
{
	struct dapl_loop *loop = current;

	if (--loop->users)
		return;
	current = NULL;
	if (on_thread(loop)) {
		loop->detached = true;
		pthread_detach(loop->thread);
		return;
	}
	wake(loop);
	dapl_control_unlock();
	pthread_join(loop->thread, NULL);
	close_descriptors(loop);
	free(loop);
	dapl_control_lock();
}

void dapl_loop_abandon(void)
{
	struct dapl_loop *loop = current;

	current = NULL;
	if (on_thread(loop)) {
		/* An agent has forked. If it returns in the child, the thread ends there. */
		loop->users = 0;
		loop->detached = true;
		loop->queue_lock = (struct dapl_lock){ 0 };
		dapl_list_init(&loop->callbacks);
	} else if (loop) {
		close_descriptors(loop);
		free(loop);
	}
	pthread_cond_init(&control_changed, NULL);
	dapl_control_unlock();
}
