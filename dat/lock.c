// SPDX-License-Identifier: BSD-2-Clause
/* The registry's lock, which survives cancellation and fork. */
#include <pthread.h>

#include "internal.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int fork_cancel_state;

int dat_lock(void)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&mutex);
	return cancel_state;
}

void dat_unlock(int cancel_state)
{
	pthread_mutex_unlock(&mutex);
	pthread_setcancelstate(cancel_state, NULL);
}

void dat_wait_for_change(void)
{
	/* NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions,cert-con*): the callers loop */
	pthread_cond_wait(&changed, &mutex);
}

void dat_announce_change(void)
{
	pthread_cond_broadcast(&changed);
}

static void before_fork(void)
{
	fork_cancel_state = dat_lock();
}

static void in_parent(void)
{
	dat_unlock(fork_cancel_state);
}

static void in_child(void)
{
	/* Its waiters were threads of the parent. */
	pthread_cond_init(&changed, NULL);
	dat_provider_after_fork();
	dat_unlock(fork_cancel_state);
}

/* Registered before any provider's handlers, so a fork takes their locks first, as they do. */
__attribute__((constructor)) static void watch_forks(void)
{
	if (pthread_atfork(before_fork, in_parent, in_child))
		dat_log(DAT_LOG_ERROR, "libdat2: out of memory: a forked child must not use DAT");
}
