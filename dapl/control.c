// SPDX-License-Identifier: BSD-2-Clause
/* Control locks: their life, and how the event thread and the consumer's threads share them. */
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "dapl/backend/log.h"
#include "dapl/loop.h"

/* How long a call lets the event thread go first. The thread may be busy with a CNO agent. */
#define TURN_LIMIT (2 * DAPL_MSEC)

static struct dapl_lock controls_lock; /* guards the list; taken before any control's lock */
static struct dapl_control *controls;

static struct dapl_control *control_claim(void)
{
	struct dapl_control *control;

	dapl_lock(&controls_lock);
	for (control = controls; control && atomic_load(&control->in_use);)
		control = control->next;
	if (!control) {
		control = mmap(NULL, sizeof(*control), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (control == MAP_FAILED) {
			dapl_unlock(&controls_lock);
			return NULL;
		}
		dapl_lock_set_rank(&control->lock, DAPL_RANK_CONTROL);
		dapl_list_init(&control->jobs);
		control->next = controls;
		controls = control;
	}
	atomic_store(&control->in_use, true);
	dapl_unlock(&controls_lock);
	return control;
}

DAT_RETURN dapl_control_create(struct dapl_control **out)
{
	struct dapl_control *control = control_claim();
	DAT_RETURN ret;

	if (!control)
		return dapl_no_memory("open an adapter");
	dapl_lock(&control->lock);
	control->users = 1;
	control->batch_next = 0;
	control->batch_size = 0;
	control->behind_for = 0;
	dapl_store(&control->due, DAPL_NEVER);
	control->epoll = dapl_fd_above_stdio(epoll_create1(EPOLL_CLOEXEC));
	if (control->epoll >= 0 && !dapl_loop_add(control)) {
		*out = control;
		return DAT_SUCCESS;
	}
	ret = dapl_exhausted(DAT_RESOURCE_DEVICE, "start the event thread");
	if (control->epoll >= 0)
		close(control->epoll);
	dapl_unlock(&control->lock);
	atomic_store(&control->in_use, false);
	return ret;
}

bool dapl_control_trylock(struct dapl_control *control)
{
	const unsigned int turn = atomic_exchange(&control->turn, DAPL_TURN_WANTED);
	bool locked;

	/* Pairs with offer_turn(): we find the lock free, or its holder finds that we want it. */
	atomic_thread_fence(memory_order_seq_cst);
	locked = dapl_trylock(&control->lock);
	if (locked)
		atomic_store(&control->turn, DAPL_TURN_NONE);
	if (turn == DAPL_TURN_OFFERED)
		dapl_futex_wake(&control->turn, INT_MAX);
	return locked;
}

static void offer_turn(struct dapl_control *control)
{
	unsigned int wanted = DAPL_TURN_WANTED;

	if (atomic_compare_exchange_strong(&control->turn, &wanted, DAPL_TURN_OFFERED))
		dapl_loop_wake();
}

/* Whoever gets the lock while the event thread waits for it lets the thread go first, once. */
void dapl_control_lock(struct dapl_control *control)
{
	unsigned int offered = DAPL_TURN_OFFERED;

	dapl_assert_nothing_held_after(DAPL_RANK_NONE);
	dapl_lock(&control->lock);
	if (likely(dapl_load(&control->turn) == DAPL_TURN_NONE) || dapl_on_event_thread())
		return;
	dapl_unlock(&control->lock);
	offer_turn(control);
	dapl_futex_wait(&control->turn, offered, dapl_now() + TURN_LIMIT);
	atomic_compare_exchange_strong(&control->turn, &offered, DAPL_TURN_NONE);
	dapl_lock(&control->lock);
}

static void control_free(struct dapl_control *control)
{
	struct dapl_loop *loop = dapl_loop_remove(control);

	close(control->epoll);
	dapl_unlock(&control->lock);
	atomic_store(&control->turn, DAPL_TURN_NONE);
	atomic_store(&control->in_use, false);
	dapl_loop_put(loop);
}

void dapl_control_unlock(struct dapl_control *control)
{
	if (unlikely(!control->users && dapl_load(&control->loop))) {
		control_free(control);
		return;
	}
	dapl_unlock(&control->lock);
	offer_turn(control);
}

void dapl_guard_leave(const struct dapl_guard *guard)
{
	if (guard->control)
		dapl_control_unlock(guard->control);
	dapl_cancel_restore(&guard->cancel);
}

void dapl_control_wait(struct dapl_control *control, uint64_t deadline)
{
	const unsigned int ticket = dapl_load(&control->changes);
	struct dapl_loop *loop = dapl_load(&control->loop);

	control->waiters++;
	dapl_control_unlock(control);
	if (!dapl_loop_wait_as_agent(loop, &control->changes, ticket, deadline))
		dapl_futex_wait(&control->changes, ticket, deadline);
	dapl_control_lock(control);
	control->waiters--;
}

void dapl_control_broadcast(struct dapl_control *control)
{
	dapl_assert_held(&control->lock);
	if (!control->waiters)
		return;
	atomic_fetch_add(&control->changes, 1);
	dapl_futex_wake(&control->changes, INT_MAX);
	dapl_loop_wake_agent(dapl_load(&control->loop));
}

void dapl_controls_lock_all(void)
{
	dapl_lock(&controls_lock);
	for (struct dapl_control *control = controls; control; control = control->next)
		dapl_lock(&control->lock);
}

void dapl_controls_unlock_all(void)
{
	for (struct dapl_control *control = controls; control; control = control->next) {
		dapl_unlock(&control->lock);
		offer_turn(control);
	}
	dapl_unlock(&controls_lock);
}

/* Those in use stay so for ever: the parent's objects still name them. */
void dapl_controls_abandon_all(void)
{
	for (struct dapl_control *control = controls; control; control = control->next) {
		if (dapl_load(&control->loop))
			close(control->epoll);
		dapl_store(&control->loop, NULL);
		dapl_store(&control->turn, DAPL_TURN_NONE);
		dapl_unlock_in_child(&control->lock);
	}
	dapl_unlock_in_child(&controls_lock);
}
