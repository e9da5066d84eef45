// SPDX-License-Identifier: BSD-2-Clause
/* Deadlines, and the two ways to sleep until one: on descriptors, or on a word. */

/* Unwinding tables cover calls alone, so asynchronous cancellation needs the setjmp() kind of
 * cleanup. */
#undef __EXCEPTIONS

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "dapl/backend/wait.h"

static struct timespec to_timespec(uint64_t time)
{
	return (struct timespec){ .tv_sec = (time_t)(time / DAPL_SEC),
				  .tv_nsec = (long)(time % DAPL_SEC) };
}

uint64_t dapl_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * DAPL_SEC + (uint64_t)now.tv_nsec;
}

uint64_t dapl_deadline(DAT_TIMEOUT timeout)
{
	return timeout == DAT_TIMEOUT_INFINITE ? DAPL_NEVER : dapl_now() + timeout * DAPL_USEC;
}

int dapl_poll(struct pollfd *fds, nfds_t count, uint64_t deadline)
{
	int ready;

	do {
		if (deadline == DAPL_NEVER) {
			ready = ppoll(fds, count, NULL, NULL);
		} else {
			const uint64_t now = dapl_now();
			const struct timespec left =
				to_timespec(deadline > now ? deadline - now : 0);

			ready = ppoll(fds, count, &left, NULL);
		}
	} while (ready < 0 && errno == EINTR);
	return ready;
}

void dapl_futex_wait(atomic_uint *word, unsigned int value, uint64_t deadline)
{
	const struct timespec until = to_timespec(deadline);

	syscall(SYS_futex, word, FUTEX_WAIT_BITSET, value, deadline == DAPL_NEVER ? NULL : &until,
		NULL, FUTEX_BITSET_MATCH_ANY);
}

void dapl_futex_wake(atomic_uint *word, int sleepers)
{
	syscall(SYS_futex, word, FUTEX_WAKE, sleepers, NULL, NULL, 0);
}

void dapl_write(int fd, const void *data, size_t size)
{
	while (syscall(SYS_write, fd, data, size) < 0 && errno == EINTR)
		;
}

/* The type goes first: a cancellation signal already on its way looks at the type alone. */
struct dapl_cancel dapl_cancel_disable(void)
{
	struct dapl_cancel saved;

	pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &saved.type);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved.state);
	return saved;
}

void dapl_cancel_restore(const struct dapl_cancel *saved)
{
	pthread_setcancelstate(saved->state, NULL);
	if (saved->type != PTHREAD_CANCEL_DEFERRED)
		pthread_setcanceltype(saved->type, NULL);
}

void dapl_cancel_window(const struct dapl_cancel *saved, void (*block)(void *arg),
			void (*cancelled)(void *arg), void *arg)
{
	/* A futex wait is no cancellation point, so this does what the C library does for its own.
	 */
	const struct dapl_cancel open = { saved->state, PTHREAD_CANCEL_ASYNCHRONOUS };

	pthread_cleanup_push(cancelled, arg);
	dapl_cancel_restore(&open);
	block(arg);
	dapl_cancel_disable();
	pthread_cleanup_pop(0);
}
