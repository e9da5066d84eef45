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

void dapl_lock_contended(struct dapl_lock *lock);
void dapl_unlock_contended(struct dapl_lock *lock);
DAT_RETURN dapl_unlock_contended_with(struct dapl_lock *lock, DAT_RETURN ret);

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

/* False if there are sleepers to wake. */
static DAPL_INLINE bool dapl_lock_release(struct dapl_lock *lock)
{
	return atomic_fetch_sub_explicit(&lock->word, DAPL_LOCK_HELD, memory_order_release) ==
	       DAPL_LOCK_HELD;
}

static DAPL_INLINE void dapl_unlock(struct dapl_lock *lock)
{
	if (unlikely(!dapl_lock_release(lock)))
		dapl_unlock_contended(lock);
}

/* Unlock and return @ret, with no need for the caller to keep anything across a call. */
static DAPL_INLINE DAT_RETURN dapl_unlock_with(struct dapl_lock *lock, DAT_RETURN ret)
{
	return likely(dapl_lock_release(lock)) ? ret : dapl_unlock_contended_with(lock, ret);
}

#endif
