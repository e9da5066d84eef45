// SPDX-License-Identifier: BSD-2-Clause
/* The contended half of the data path's mutex. */
#include "dapl/lock.h"
#include "dapl/wait.h"

/* Most holders leave within a few hundred instructions. */
enum {
	SPINS = 64
};

void dapl_lock_contended(struct dapl_lock *lock)
{
	const unsigned int contended = DAPL_LOCK_HELD | DAPL_LOCK_SLEEPERS;

	for (int spin = 0; spin < SPINS; spin++) {
		if (!(dapl_load(&lock->word) & DAPL_LOCK_HELD) && dapl_trylock(lock))
			return;
		dapl_cpu_relax();
	}
	while (atomic_exchange_explicit(&lock->word, contended, memory_order_acquire) &
	       DAPL_LOCK_HELD)
		dapl_futex_wait(&lock->word, contended, DAPL_NEVER);
}

/* The thread that this wakes sets the flag again, on behalf of any that still sleep. */
void dapl_unlock_contended(struct dapl_lock *lock)
{
	atomic_fetch_and(&lock->word, ~(unsigned int)DAPL_LOCK_SLEEPERS);
	dapl_futex_wake(&lock->word, 1);
}

DAT_RETURN dapl_unlock_contended_with(struct dapl_lock *lock, DAT_RETURN ret)
{
	dapl_unlock_contended(lock);
	return ret;
}
