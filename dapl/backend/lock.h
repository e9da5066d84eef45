/* SPDX-License-Identifier: BSD-2-Clause */
/* A fair mutex that costs one inline instruction each way, where pthread's costs twenty. */
#ifndef DAPL_BACKEND_LOCK_H
#define DAPL_BACKEND_LOCK_H

#include "dapl/backend/base.h"

/* Locks are taken in this order. A lock with no rank is taken last, or by a rule of its owner's. */
enum dapl_lock_rank {
	DAPL_RANK_NONE,
	DAPL_RANK_CONTROL,
	DAPL_RANK_CQ,
	DAPL_RANK_QP,
	DAPL_RANK_SRQ,
	DAPL_RANK_CNO,
	DAPL_RANKS
};

enum {
	DAPL_LOCK_HELD = 1
};

/* All zero is unlocked. */
struct dapl_lock {
	atomic_uint word;
#ifdef DAPL_CHECK_LOCKS
	_Atomic enum dapl_lock_rank rank;
	_Atomic(const void *) owner;
#endif
};

/* Test builds define DAPL_CHECK_LOCKS, and assert the order and the ownership of every lock. */
#ifdef DAPL_CHECK_LOCKS
void dapl_lock_set_rank(struct dapl_lock *lock, enum dapl_lock_rank rank);
void dapl_lock_note_taken(struct dapl_lock *lock);
void dapl_lock_note_released(struct dapl_lock *lock);
void dapl_assert_held(const struct dapl_lock *lock);
/* The thread is about to block, and may hold no lock that comes after @rank. */
void dapl_assert_nothing_held_after(enum dapl_lock_rank rank);
#else
#define dapl_lock_set_rank(lock, rank) ((void)(lock), (void)(rank))
#define dapl_lock_note_taken(lock) ((void)(lock))
#define dapl_lock_note_released(lock) ((void)(lock))
#define dapl_assert_held(lock) ((void)(lock))
#define dapl_assert_nothing_held_after(rank) ((void)(rank))
#endif

void dapl_lock_contended(struct dapl_lock *lock);
void dapl_unlock_contended(struct dapl_lock *lock);
DAT_RETURN dapl_unlock_contended_with(struct dapl_lock *lock, DAT_RETURN ret);

static DAPL_INLINE bool dapl_trylock(struct dapl_lock *lock)
{
	if (atomic_fetch_or_explicit(&lock->word, DAPL_LOCK_HELD, memory_order_acquire) &
	    DAPL_LOCK_HELD)
		return false;
	dapl_lock_note_taken(lock);
	return true;
}

/* A thread that is woken, and finds the lock taken again, gets it handed over the next time. */
static DAPL_INLINE void dapl_lock(struct dapl_lock *lock)
{
	if (unlikely(!dapl_trylock(lock)))
		dapl_lock_contended(lock);
}

/* False if there are sleepers to wake. */
static DAPL_INLINE bool dapl_lock_release(struct dapl_lock *lock)
{
	dapl_lock_note_released(lock);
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
