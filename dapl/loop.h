/* SPDX-License-Identifier: BSD-2-Clause */
/* The event thread: one for the process, which serves each adapter's control in turn. */
#ifndef DAPL_LOOP_H
#define DAPL_LOOP_H

#include "dapl/control.h"

/* A call into the consumer. It begins a block from malloc(), which run() frees. */
struct dapl_callback {
	void (*run)(struct dapl_callback *callback);
	struct dapl_list link;
	const void *owners[2];
};

/* With the control's lock. The first one starts the thread. Returns 0, or -1 with errno set. */
int dapl_loop_add(struct dapl_control *control);
/* Likewise. The caller owes dapl_loop_put() for what this returns. */
struct dapl_loop *dapl_loop_remove(struct dapl_control *control);
/* With no lock. The last one joins the thread, or on the thread itself detaches it. */
void dapl_loop_put(struct dapl_loop *loop);

/* The rest of these need no lock. */

bool dapl_on_event_thread(void);
void dapl_loop_wake(void);
/* Call it after a sequentially consistent store of the work that is due at @deadline. */
void dapl_loop_wake_by(struct dapl_loop *loop, uint64_t deadline);

/* False, unless this is the thread of @loop. There, run a round while @word holds @value. */
bool dapl_loop_wait_as_agent(struct dapl_loop *loop, const atomic_uint *word, unsigned int value,
			     uint64_t deadline);
/* Call it after a sequentially consistent store to such a word. */
void dapl_loop_wake_agent(struct dapl_loop *loop);

/* A callback runs with no lock held. */
void dapl_callback_queue(struct dapl_control *control, struct dapl_callback *callback);
/*
 * With the lock of @control, which this drops: wait until the callbacks of @owner have run. Called
 * from a callback, drop them instead.
 */
void dapl_callbacks_settle(struct dapl_control *control, const void *owner);

/* As pthread_create(), with all signals blocked: the consumer's are for the consumer's threads. */
int dapl_thread_start(pthread_t *thread, void *(*body)(void *arg), void *arg);

/* Around a fork(). In the child, forget the parent's thread. */
void dapl_loop_lock(void);
void dapl_loop_unlock(void);
void dapl_loop_abandon(void);

/* In the child of a fork(): release a lock that was taken for it, and forget who else waited. */
static inline void dapl_unlock_in_child(struct dapl_lock *lock)
{
	dapl_lock_note_released(lock);
	dapl_store(&lock->word, 0);
}

#endif
