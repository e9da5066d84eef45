/* SPDX-License-Identifier: BSD-2-Clause */
/* The data path's mutex: one inline instruction each way, where pthread's takes twenty. */
#ifndef DAPL_LOCK_H
#define DAPL_LOCK_H

#include "dapl/base.h"

enum {
	DAPL_LOCK_HELD = 1,
	DAPL_LOCK_SLEEPERS = 2
};

/* All zero is unlocked. */
struct dapl_lock {
	atomic_uint word;
};

DAPL_COLD void dapl_lock_contended(struct dapl_lock *lock);
DAPL_COLD void dapl_unlock_contended(struct dapl_lock *lock);

static DAPL_INLINE bool dapl_trylock(struct dapl_lock *lock)
{
	return !(atomic_fetch_or_explicit(&lock->word, DAPL_LOCK_HELD, memory_order_acquire) &
		 DAPL_LOCK_HELD);
}

static DAPL_INLINE void dapl_lock(struct dapl_lock *lock)
{
	if (unlikely(!dapl_trylock(lock)))
		dapl_lock_contended(lock);
}

static DAPL_INLINE void dapl_unlock(struct dapl_lock *lock)
{
	if (unlikely(atomic_fetch_sub_explicit(&lock->word, DAPL_LOCK_HELD, memory_order_release) !=
		     DAPL_LOCK_HELD))
		dapl_unlock_contended(lock);
}

#endif
