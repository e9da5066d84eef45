// SPDX-License-Identifier: BSD-2-Clause
/* The event thread: one for the process, which serves each adapter's control in turn. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "dapl/backend/log.h"
#include "dapl/loop.h"

/* What one round polls. Entry 0 is the self-pipe, and each other is a control's epoll descriptor.
 */
struct poll_set {
	struct dapl_control **controls;
	struct pollfd fds[];
};

/* Guarded by loop_lock, unless it is atomic or the thread's own. */
struct dapl_loop {
	pthread_t thread;
	int wake[2];		       /* the self-pipe */
	_Atomic uint64_t sleeps_until; /* 0 while it is sure to look for work before it sleeps */
	atomic_bool agent_waits;
	atomic_uint callbacks_run;

	unsigned int users;
	bool detached;
	struct dapl_list controls;
	struct poll_set *set;	 /* the thread's own */
	struct poll_set *larger; /* for the thread to use from its next round on */
	size_t capacity;
	struct dapl_list callbacks;
	const struct dapl_callback *running; /* a copy: the callback frees itself */
};

static struct dapl_lock loop_lock;

/* A thread that is on its way out has already given this up, so another may start at once. */
static struct dapl_loop *current;

static bool is_thread_of(const struct dapl_loop *loop)
{
	return loop && pthread_equal(pthread_self(), loop->thread);
}

bool dapl_on_event_thread(void)
{
	bool is_thread;

	dapl_lock(&loop_lock);
	is_thread = is_thread_of(current);
	dapl_unlock(&loop_lock);
	return is_thread;
}

/* A full pipe wakes the thread as well as one more byte would. */
static void wake(const struct dapl_loop *loop)
{
	dapl_write(loop->wake[1], "", 1);
}

void dapl_loop_wake(void)
{
	dapl_lock(&loop_lock);
	if (current)
		wake(current);
	dapl_unlock(&loop_lock);
}

/* Pairs with prepare_round(): it sees the work, or we see that it may sleep past it. */
void dapl_loop_wake_by(struct dapl_loop *loop, uint64_t deadline)
{
	if (deadline < atomic_load(&loop->sleeps_until) && atomic_exchange(&loop->sleeps_until, 0))
		wake(loop);
}

void dapl_loop_wake_agent(struct dapl_loop *loop)
{
	if (atomic_load(&loop->agent_waits))
		wake(loop);
}

void dapl_callback_queue(struct dapl_control *control, struct dapl_callback *callback)
{
	struct dapl_loop *loop = dapl_load(&control->loop);

	dapl_lock(&loop_lock);
	dapl_list_add(&loop->callbacks, &callback->link);
	dapl_unlock(&loop_lock);
	dapl_loop_wake_by(loop, 0);
}

static bool owned_by(const struct dapl_callback *callback, const void *owner)
{
	return callback && (callback->owners[0] == owner || callback->owners[1] == owner);
}

/* Is there a callback of @owner to wait for? On the thread there is none: they are dropped. */
static bool has_callbacks(struct dapl_loop *loop, const void *owner)
{
	const bool drop = is_thread_of(loop);
	bool found;

	dapl_lock(&loop_lock);
	found = owned_by(loop->running, owner);
	dapl_list_for_each(node, &loop->callbacks) {
		struct dapl_callback *callback = container_of(node, struct dapl_callback, link);

		if (!owned_by(callback, owner))
			continue;
		found = true;
		if (drop) {
			dapl_list_del(node);
			free(callback);
		}
	}
	dapl_unlock(&loop_lock);
	return found && !drop;
}

void dapl_callbacks_settle(struct dapl_control *control, const void *owner)
{
	struct dapl_loop *loop = dapl_load(&control->loop);

	dapl_control_get(control);
	for (;;) {
		const unsigned int ticket = atomic_load(&loop->callbacks_run);

		if (!has_callbacks(loop, owner))
			break;
		dapl_control_unlock(control);
		dapl_futex_wait(&loop->callbacks_run, ticket, DAPL_NEVER);
		dapl_control_lock(control);
	}
	dapl_control_put(control);
}

/* One at a time, between rounds: a busy agent must not keep the thread from its other work. */
static void run_callback(struct dapl_loop *loop)
{
	struct dapl_callback *callback;
	struct dapl_callback copy;
	struct dapl_list *node;

	node = dapl_list_pop(&loop->callbacks);
	if (!node)
		return;
	callback = container_of(node, struct dapl_callback, link);
	copy = *callback;
	loop->running = &copy;
	dapl_unlock(&loop_lock);
	dapl_assert_nothing_held_after(DAPL_RANK_NONE);
	callback->run(callback);
	dapl_lock(&loop_lock);
	loop->running = NULL;
	atomic_fetch_add(&loop->callbacks_run, 1);
	dapl_futex_wake(&loop->callbacks_run, INT_MAX);
}

static uint64_t due_time(const struct dapl_control *control)
{
	return atomic_load(&control->has_jobs) ? 0 : atomic_load(&control->due);
}

/* Fill in the poll set, and bring @deadline forward to the first work. Returns the set's size. */
static size_t prepare_round(struct dapl_loop *loop, uint64_t *deadline)
{
	uint64_t unknown = DAPL_NEVER;
	size_t count = 1;

	atomic_store(&loop->sleeps_until, unknown);
	dapl_lock(&loop_lock);
	if (loop->larger) {
		free(loop->set);
		loop->set = loop->larger;
		loop->larger = NULL;
	}
	loop->set->fds[0] = (struct pollfd){ .fd = loop->wake[0], .events = POLLIN };
	dapl_list_for_each(node, &loop->controls) {
		struct dapl_control *control = container_of(node, struct dapl_control, loop_link);

		if (atomic_load(&control->turn) == DAPL_TURN_WANTED)
			continue;
		loop->set->controls[count] = control;
		loop->set->fds[count++] = (struct pollfd){ .fd = control->epoll, .events = POLLIN };
		*deadline = MIN(*deadline, due_time(control));
	}
	if (!loop->running && !dapl_list_empty(&loop->callbacks))
		*deadline = 0;
	dapl_unlock(&loop_lock);
	atomic_compare_exchange_strong(&loop->sleeps_until, &unknown, *deadline);
	return count;
}

/* The control may have been freed since the poll began, or even reused. */
static void serve(const struct dapl_loop *loop, struct dapl_control *control, bool readable)
{
	if (!dapl_control_trylock(control))
		return;
	if (dapl_load(&control->loop) == loop)
		dapl_control_serve(control, readable);
	dapl_control_unlock(control);
}

/* Sleep until there is something to do, and do it. */
static void run_round(struct dapl_loop *loop, uint64_t deadline)
{
	const size_t count = prepare_round(loop, &deadline);
	struct poll_set *set = loop->set;
	char bytes[256];
	uint64_t now;

	if (dapl_poll(set->fds, count, deadline) < 0)
		dapl_error("the event thread cannot poll: %m");
	atomic_store(&loop->sleeps_until, 0);
	if (set->fds[0].revents && read(loop->wake[0], bytes, sizeof(bytes)) < 0)
		dapl_log(DAPL_LOG_UTILITY, "cannot read the event thread's pipe: %m");

	now = dapl_now();
	for (size_t i = 1; i < count; i++)
		if (set->fds[i].revents || due_time(set->controls[i]) <= now ||
		    dapl_load(&set->controls[i]->turn) == DAPL_TURN_OFFERED)
			serve(loop, set->controls[i], set->fds[i].revents);
}

bool dapl_loop_wait_as_agent(struct dapl_loop *loop, const atomic_uint *word, unsigned int value,
			     uint64_t deadline)
{
	if (!is_thread_of(loop))
		return false;
	atomic_store(&loop->agent_waits, true);
	if (atomic_load(word) == value)
		run_round(loop, deadline);
	atomic_store(&loop->agent_waits, false);
	return true;
}

static void loop_free(struct dapl_loop *loop)
{
	for (size_t i = 0; i < ARRAY_SIZE(loop->wake); i++)
		if (loop->wake[i] >= 0)
			close(loop->wake[i]);
	free(loop->set);
	free(loop->larger);
	free(loop);
}

static void *event_thread(void *arg)
{
	struct dapl_loop *loop = arg;
	bool detached;

	pthread_setname_np(pthread_self(), "dapl-events");
	dapl_lock(&loop_lock);
	while (loop->users) {
		dapl_unlock(&loop_lock);
		run_round(loop, DAPL_NEVER);
		dapl_lock(&loop_lock);
		run_callback(loop);
	}
	detached = loop->detached;
	dapl_unlock(&loop_lock);
	if (detached)
		loop_free(loop);
	return NULL;
}

int dapl_thread_start(pthread_t *thread, void *(*body)(void *arg), void *arg)
{
	sigset_t all;
	sigset_t saved;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	error = pthread_create(thread, NULL, body, arg);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return error;
}

/* The thread must never fail for want of memory, so whoever adds a control allocates for it. */
static int reserve_entry(struct dapl_loop *loop)
{
	const size_t capacity = 2 * (loop->users + 2);
	struct poll_set *set;

	if (loop->users + 2 <= loop->capacity)
		return 0;
	set = malloc(sizeof(*set) +
		     capacity * (sizeof(struct pollfd) + sizeof(struct dapl_control *)));
	if (!set)
		return ENOMEM;
	set->controls = (void *)&set->fds[capacity];
	free(loop->larger);
	loop->larger = set;
	loop->capacity = capacity;
	return 0;
}

static int open_pipe(int fds[2])
{
	if (pipe2(fds, O_CLOEXEC | O_NONBLOCK))
		return errno;
	fds[0] = dapl_fd_above_stdio(fds[0]);
	if (fds[0] >= 0)
		fds[1] = dapl_fd_above_stdio(fds[1]);
	return fds[0] < 0 || fds[1] < 0 ? errno : 0;
}

static int loop_start(void)
{
	struct dapl_loop *loop = malloc(sizeof(*loop));
	int error;

	if (!loop)
		return ENOMEM;
	*loop = (struct dapl_loop){ .wake = { -1, -1 } };
	dapl_list_init(&loop->controls);
	dapl_list_init(&loop->callbacks);
	error = reserve_entry(loop);
	if (!error)
		error = open_pipe(loop->wake);
	if (!error)
		error = dapl_thread_start(&loop->thread, event_thread, loop);
	if (error)
		loop_free(loop);
	else
		current = loop;
	return error;
}

int dapl_loop_add(struct dapl_control *control)
{
	int error;

	dapl_lock(&loop_lock);
	error = current ? reserve_entry(current) : loop_start();
	if (!error) {
		current->users++;
		dapl_store(&control->loop, current);
		dapl_list_add(&current->controls, &control->loop_link);
		dapl_loop_wake_by(current, 0);
	}
	dapl_unlock(&loop_lock);
	errno = error;
	return error ? -1 : 0;
}

struct dapl_loop *dapl_loop_remove(struct dapl_control *control)
{
	struct dapl_loop *loop = dapl_load(&control->loop);

	dapl_lock(&loop_lock);
	dapl_store(&control->loop, NULL);
	dapl_list_del(&control->loop_link);
	dapl_unlock(&loop_lock);
	return loop;
}

void dapl_loop_put(struct dapl_loop *loop)
{
	const bool is_thread = is_thread_of(loop);
	bool last;

	dapl_lock(&loop_lock);
	last = !--loop->users;
	if (last) {
		current = NULL;
		loop->detached = is_thread;
	}
	wake(loop);
	dapl_unlock(&loop_lock);
	if (last && is_thread) {
		pthread_detach(loop->thread);
	} else if (last) {
		pthread_join(loop->thread, NULL);
		loop_free(loop);
	}
}

void dapl_loop_lock(void)
{
	dapl_lock(&loop_lock);
}

void dapl_loop_unlock(void)
{
	dapl_unlock(&loop_lock);
}

void dapl_loop_abandon(void)
{
	struct dapl_loop *loop = current;

	current = NULL;
	if (is_thread_of(loop)) {
		/* An agent has forked. If it returns in the child, the thread ends there. */
		loop->users = 0;
		loop->detached = true;
	} else if (loop) {
		loop_free(loop);
	}
	dapl_unlock_in_child(&loop_lock);
}
