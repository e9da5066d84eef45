// SPDX-License-Identifier: BSD-2-Clause
/* Short-lived threads, for the calls that would block the event thread. */
#include "dapl/loop.h"

static void *worker_thread(void *arg)
{
	struct dapl_worker *worker = arg;

	worker->call(worker);
	dapl_job_queue(&worker->job);
	return NULL;
}

static void worker_done(struct dapl_job *job)
{
	struct dapl_worker *worker = container_of(job, struct dapl_worker, job);

	pthread_join(worker->thread, NULL);
	worker->running = false;
	worker->control->workers--;
	dapl_control_broadcast(worker->control);
	worker->done(worker);
}

int dapl_worker_start(struct dapl_worker *worker)
{
	dapl_assert_held(&worker->control->lock);
	worker->job = (struct dapl_job){ .control = worker->control, .run = worker_done };
	errno = dapl_thread_start(&worker->thread, worker_thread, worker);
	if (errno)
		return -1;
	worker->running = true;
	worker->control->workers++;
	return 0;
}
