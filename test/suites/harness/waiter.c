// SPDX-License-Identifier: BSD-2-Clause
/* Park a thread in dat_evd_wait() or dat_cno_wait(). */
#include <linux/futex.h>
#include <stdio.h>
#include <unistd.h>

#include "harness.h"

#define POLLED_DESCRIPTORS 2

static void *wait_on_evd(void *arg)
{
	struct waiter *w = arg;

	w->tid = gettid();
	w->ret = dat_evd_wait(w->handle, DAT_TIMEOUT_INFINITE, w->threshold, &w->event, &w->nmore);
	return NULL;
}

static void *wait_on_cno(void *arg)
{
	struct waiter *w = arg;

	w->tid = gettid();
	w->ret = dat_cno_wait(w->handle, DAT_TIMEOUT_INFINITE, &w->evd);
	return NULL;
}

/*
 * On its way in, the thread may sleep on a lock: the library's, a sanitizer's or an emulator's. The
 * wait itself is a futex that is not private, or a poll of two descriptors. The second argument of
 * the system call tells them apart on any processor.
 */
static bool is_asleep(int tid)
{
	char path[64], line[256];
	const char *field;
	unsigned long second;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", tid);
	file = fopen(path, "re");
	ck_assert_msg(file, "the wait returned at once");
	field = fgets(line, sizeof(line), file) ? strchr(line, ' ') : NULL;
	fclose(file);
	field = field ? strchr(field + 1, ' ') : NULL;
	second = field ? strtoul(field, NULL, 0) : 0;
	return second == FUTEX_WAIT_BITSET || second == POLLED_DESCRIPTORS;
}

static void start(struct waiter *w, void *(*body)(void *))
{
	uint64_t since = now_us();

	ck_assert_int_eq(pthread_create(&w->thread, NULL, body, w), 0);
	while (!w->tid || !is_asleep(w->tid))
		keep_waiting(since, "the thread to sleep");
}

void waiter_start_evd(struct waiter *w, DAT_EVD_HANDLE evd, DAT_COUNT threshold)
{
	*w = (struct waiter){ .handle = evd, .threshold = threshold };
	start(w, wait_on_evd);
}

void waiter_start_cno(struct waiter *w, DAT_CNO_HANDLE cno)
{
	/* No wait returns the CNO as its EVD, so a test can tell whether evd was written. */
	*w = (struct waiter){ .handle = cno, .evd = cno };
	start(w, wait_on_cno);
}

DAT_RETURN waiter_join(struct waiter *w)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += PATIENCE_US / 1000000;
	ck_assert_msg(!pthread_timedjoin_np(w->thread, NULL, &deadline), "the wait did not end");
	return w->ret;
}
