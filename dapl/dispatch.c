// SPDX-License-Identifier: BSD-2-Clause
/* One adapter's share of a round of the event thread: its jobs, its watches, then its timers. */
#include <sys/param.h>

#include "dapl/loop.h"

/* Jobs, watches and timers each get this long in a round, and at least one call. */
#define TIME_SLICE DAPL_MSEC
/* Timers wait this long for the watches to run out of news. */
#define NEWS_LIMIT DAPL_SEC

int dapl_watch_start(struct dapl_watch *watch, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	dapl_assert_held(&watch->control->lock);
	if (epoll_ctl(watch->control->epoll, watch->active ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd,
		      &event))
		return -1;
	watch->fd = fd;
	watch->active = true;
	return 0;
}

void dapl_watch_stop(struct dapl_watch *watch)
{
	struct dapl_control *control = watch->control;

	if (!watch->active)
		return;
	dapl_assert_held(&control->lock);
	epoll_ctl(control->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
	watch->active = false;
	for (int i = control->batch_next; i < control->batch_size; i++)
		if (control->batch[i].data.ptr == watch)
			control->batch[i].data.ptr = NULL;
}

void dapl_job_queue(struct dapl_job *job)
{
	struct dapl_control *control = job->control;

	dapl_lock(&control->jobs_lock);
	if (!dapl_list_linked(&job->link))
		dapl_list_add(&control->jobs, &job->link);
	if (!atomic_exchange(&control->has_jobs, true))
		dapl_loop_wake_by(dapl_load(&control->loop), 0);
	dapl_unlock(&control->jobs_lock);
}

void dapl_job_cancel(struct dapl_job *job)
{
	struct dapl_control *control = job->control;

	if (!control)
		return;
	dapl_assert_held(&control->lock);
	dapl_lock(&control->jobs_lock);
	dapl_list_del(&job->link);
	dapl_store(&control->has_jobs, !dapl_list_empty(&control->jobs));
	dapl_unlock(&control->jobs_lock);
}

static bool run_job(struct dapl_control *control)
{
	struct dapl_list *node;
	struct dapl_job *job;

	if (!dapl_load(&control->has_jobs))
		return false;
	dapl_lock(&control->jobs_lock);
	node = dapl_list_pop(&control->jobs);
	dapl_store(&control->has_jobs, !dapl_list_empty(&control->jobs));
	dapl_unlock(&control->jobs_lock);
	if (!node)
		return false;
	job = container_of(node, struct dapl_job, link);
	job->run(job);
	return true;
}

static void fetch_batch(struct dapl_control *control, uint64_t now)
{
	const int count = epoll_wait(control->epoll, control->batch, DAPL_WATCH_BATCH, 0);

	control->batch_time = now;
	control->batch_next = 0;
	control->batch_size = count > 0 ? count : 0;
	control->batch_is_all = count >= 0 && count < DAPL_WATCH_BATCH;
}

/* What a time slice leaves of a batch waits for the next round. */
static bool run_watch(struct dapl_control *control)
{
	const struct epoll_event *event;
	struct dapl_watch *watch;

	if (control->batch_next == control->batch_size)
		return false;
	event = &control->batch[control->batch_next++];
	watch = event->data.ptr;
	if (watch && watch->ready(watch, event->events))
		control->batch_is_all = false;
	return true;
}

static bool run_timer(struct dapl_control *control)
{
	struct dapl_timer *timer = control->timers;

	if (!timer || timer->deadline > control->news_time)
		return false;
	dapl_timer_stop(timer);
	timer->expired(timer);
	return true;
}

/* Returns the time at which it ended. */
static uint64_t run_slice(struct dapl_control *control,
			  bool (*run_one)(struct dapl_control *control), uint64_t now)
{
	const uint64_t end = now + TIME_SLICE;

	while (now < end && run_one(control))
		now = dapl_now();
	return now;
}

/* Time for which the thread was stopped or starved is no sign that the watches keep it busy. */
static void note_news(struct dapl_control *control, uint64_t spent, uint64_t now)
{
	if (control->batch_next == control->batch_size && control->batch_is_all) {
		control->news_time = control->batch_time;
		control->behind_for = 0;
		return;
	}
	control->behind_for += MIN(spent, TIME_SLICE);
	if (control->behind_for > NEWS_LIMIT) {
		control->news_time = now;
		control->behind_for = 0;
	}
}

void dapl_control_serve(struct dapl_control *control, bool readable)
{
	const uint64_t start = run_slice(control, run_job, dapl_now());
	uint64_t now;

	if (control->batch_next == control->batch_size &&
	    (readable || dapl_first_deadline(control) <= start))
		fetch_batch(control, start);
	now = run_slice(control, run_watch, start);
	note_news(control, now - start, now);
	run_slice(control, run_timer, now);
	atomic_store(&control->due,
		     control->batch_next < control->batch_size ? 0 : dapl_first_deadline(control));
}
