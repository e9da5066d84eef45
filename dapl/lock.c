// SPDX-License-Identifier: BSD-2-Clause
/* The contended half of the mutex, and the checks of test builds. */
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "dapl/backend/lock.h"
#include "dapl/backend/wait.h"

enum {
	SLEEPERS = 2,
	STARVING = 4, /* one sleeper has lost its turn, and is next */
	GRANTED = 8,  /* the lock is held on that sleeper's behalf */
	/* Most holders leave within a few hundred instructions. */
	SPINS = 64,
};

/* @queue is SLEEPERS or STARVING: each kind of waiter is woken by itself. */
static void sleep_in(struct dapl_lock *lock, unsigned int queue, unsigned int word)
{
	syscall(SYS_futex, &lock->word, FUTEX_WAIT_BITSET_PRIVATE, word, NULL, NULL, queue);
}

static void wake_from(struct dapl_lock *lock, unsigned int queue)
{
	syscall(SYS_futex, &lock->word, FUTEX_WAKE_BITSET_PRIVATE, 1, NULL, NULL, queue);
}

static void await_handoff(struct dapl_lock *lock)
{
	unsigned int word = atomic_load(&lock->word);

	for (;;) {
		if ((word & DAPL_LOCK_HELD) && !(word & GRANTED)) {
			sleep_in(lock, STARVING, word);
			word = atomic_load(&lock->word);
		} else if (atomic_compare_exchange_weak(&lock->word, &word,
							DAPL_LOCK_HELD | SLEEPERS)) {
			return;
		}
	}
}

void dapl_lock_contended(struct dapl_lock *lock)
{
	const unsigned int contended = DAPL_LOCK_HELD | SLEEPERS;
	unsigned int word;

	for (int spin = 0; spin < SPINS; spin++) {
		if (!(dapl_load(&lock->word) & DAPL_LOCK_HELD) && dapl_trylock(lock))
			return;
		dapl_cpu_relax();
	}
	for (bool slept = false; (word = atomic_fetch_or(&lock->word, contended)) & DAPL_LOCK_HELD;
	     slept = true) {
		if (slept && !(atomic_fetch_or(&lock->word, STARVING) & STARVING)) {
			await_handoff(lock);
			break;
		}
		sleep_in(lock, SLEEPERS, word | contended);
	}
	dapl_lock_note_taken(lock);
}

/* The thread that this wakes sets SLEEPERS again, on behalf of any that still sleep. */
void dapl_unlock_contended(struct dapl_lock *lock)
{
	unsigned int word = atomic_load(&lock->word);

	while (word & STARVING) {
		/* Another thread has slipped in, and will hand the lock over itself. */
		if (word & DAPL_LOCK_HELD)
			return;
		if (atomic_compare_exchange_weak(&lock->word, &word,
						 word | DAPL_LOCK_HELD | GRANTED)) {
			wake_from(lock, STARVING);
			return;
		}
	}
	atomic_fetch_and(&lock->word, ~(unsigned int)SLEEPERS);
	wake_from(lock, SLEEPERS);
}

DAT_RETURN dapl_unlock_contended_with(struct dapl_lock *lock, DAT_RETURN ret)
{
	dapl_unlock_contended(lock);
	return ret;
}

#ifdef DAPL_CHECK_LOCKS

/* How many locks of each rank this thread holds. Its address names the thread. */
static _Thread_local unsigned int held[DAPL_RANKS] __attribute__((tls_model("initial-exec")));

void dapl_lock_set_rank(struct dapl_lock *lock, enum dapl_lock_rank rank)
{
	dapl_store(&lock->rank, rank);
}

void dapl_assert_nothing_held_after(enum dapl_lock_rank rank)
{
	assert(!held[DAPL_RANK_NONE]);
	for (unsigned int later = rank + 1; later < DAPL_RANKS; later++)
		assert(!held[later]);
}

void dapl_lock_note_taken(struct dapl_lock *lock)
{
	const enum dapl_lock_rank rank = dapl_load(&lock->rank);

	for (unsigned int later = rank + 1; rank && later < DAPL_RANKS; later++)
		assert(!held[later]);
	held[rank]++;
	dapl_store(&lock->owner, held);
}

void dapl_assert_held(const struct dapl_lock *lock)
{
	assert(dapl_load(&lock->owner) == held);
}

void dapl_lock_note_released(struct dapl_lock *lock)
{
	dapl_assert_held(lock);
	dapl_store(&lock->owner, NULL);
	held[dapl_load(&lock->rank)]--;
}

#endif
