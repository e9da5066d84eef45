/* SPDX-License-Identifier: BSD-2-Clause */
/* Deadlines, and the two ways to sleep until one: on descriptors, or on a word. */
#ifndef DAPL_BACKEND_WAIT_H
#define DAPL_BACKEND_WAIT_H

#include <poll.h>

#include "dapl/backend/base.h"

/* Times are nanoseconds of CLOCK_MONOTONIC. */
#define DAPL_USEC UINT64_C(1000)
#define DAPL_MSEC UINT64_C(1000000)
#define DAPL_SEC UINT64_C(1000000000)
#define DAPL_NEVER UINT64_MAX

uint64_t dapl_now(void);
uint64_t dapl_deadline(DAT_TIMEOUT timeout);

/* As poll(2), but a signal neither ends the wait nor prolongs it. */
int dapl_poll(struct pollfd *fds, nfds_t count, uint64_t deadline);

/* Sleep while @word, which may be in shared memory, holds @value. May return early. */
void dapl_futex_wait(atomic_uint *word, unsigned int value, uint64_t deadline);
void dapl_futex_wake(atomic_uint *word, int sleepers);

/* As write(2), but not a cancellation point, so it is safe under any lock. */
void dapl_write(int fd, const void *data, size_t size);

/* What the consumer had set before dapl_cancel_disable() put pthread_cancel() off. */
struct dapl_cancel {
	int state;
	int type;
};

struct dapl_cancel dapl_cancel_disable(void);
void dapl_cancel_restore(const struct dapl_cancel *saved);

/*
 * Run @block(@arg), which holds no lock and only sleeps, as a cancellation point. If the thread
 * is cancelled there, @cancelled(@arg) runs before it ends.
 */
void dapl_cancel_window(const struct dapl_cancel *saved, void (*block)(void *arg),
			void (*cancelled)(void *arg), void *arg);

static inline void dapl_cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

#endif
