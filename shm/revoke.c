// SPDX-License-Identifier: BSD-2-Clause
/* Taking memory back from a peer: wait for the piece that it is copying, or cancel that copy. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "shm/qp.h"

/* A piece takes well under a millisecond, but its copier may have to wait for a processor. */
#define FIRST_PAUSE DAPL_MSEC
#define MAX_PAUSE (32 * DAPL_MSEC)

enum {
	LIMIT_SECONDS = 2
};

/* The file at @path begins "pid (name) state". */
static bool thread_is_stopped(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	char line[128] = "";
	const char *name_end;
	ssize_t size;

	if (fd < 0)
		return false;
	size = read(fd, line, sizeof(line) - 1);
	close(fd);
	name_end = size > 0 ? strrchr(line, ')') : NULL;
	return name_end && name_end[1] && name_end[2] && strchr("TtZ", name_end[2]);
}

/* A signal or a debugger stops a thread only on its way into or out of a system call. */
static bool process_is_stopped(pid_t pid)
{
	char pattern[sizeof("/proc/-2147483648/task/*/stat")];
	glob_t threads = { 0 };
	bool stopped;

	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/stat", pid);
	stopped = !glob(pattern, GLOB_NOSORT | GLOB_ERR, NULL, &threads);
	for (size_t i = 0; stopped && i < threads.gl_pathc; i++)
		stopped = thread_is_stopped(threads.gl_pathv[i]);
	globfree(&threads);
	return stopped;
}

static bool peer_has_gone(const struct shm_channel *channel)
{
	struct pollfd socket = { .fd = channel->socket, .events = POLLRDHUP };

	return dapl_poll(&socket, 1, 0) > 0;
}

static bool is_cancelled(const struct shm_copy *copy)
{
	return !atomic_load(&copy->words[0]) && !atomic_load(&copy->words[1]);
}

/* False if the copy under @key is still in the kernel at the limit. */
static bool await_copy(const struct shm_channel *channel, struct shm_copy *copy, uint32_t key)
{
	const uint64_t deadline = dapl_now() + LIMIT_SECONDS * DAPL_SEC;

	for (uint64_t pause = FIRST_PAUSE;; pause = MIN(2 * pause, MAX_PAUSE)) {
		/* Read first, in case it is we who are stopped for a while. */
		const uint64_t now = dapl_now();

		dapl_futex_wait(&copy->key, key, now + pause);
		if (atomic_load(&copy->key) != key)
			return true;
		/* From now on, only a call that the kernel has begun can copy anything. */
		atomic_store(&copy->words[0], 0);
		atomic_store(&copy->words[1], 0);
		if (peer_has_gone(channel) || process_is_stopped(channel->pid))
			return true;
		if (now >= deadline)
			return false;
	}
}

/* Wait for those of the peer's copies that use the key @only, or with 0 for all. */
static void wait_for_copies(struct shm_qp *qp, uint32_t only)
{
	const struct shm_doorbells *doorbells = shm_hca_of(qp->qp.hca)->doorbells;

	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		struct shm_copy *copy = &qp->channel.rings->copy[!qp->channel.role][i];
		const uint32_t key = atomic_load(&copy->key);

		if (!key || (only && key != only) ||
		    !atomic_load(&doorbells->copies[key % SHM_KEYS]) ||
		    (qp->copy_overdue && is_cancelled(copy)))
			continue;
		/* Pairs with end_copy(): the peer sees this, or the futex sees its end. */
		atomic_store(&copy->awaited, 1);
		if (!await_copy(&qp->channel, copy, key)) {
			qp->copy_overdue = true;
			dapl_warn(
				"process %d has been copying to or from our memory for %d s: that piece may still land",
				qp->channel.pid, LIMIT_SECONDS);
		}
		atomic_store(&copy->awaited, 0);
	}
}

/* Pairs with begin_copy(): a peer sees that the key is revoked, or we see that it copies. */
void shm_wait_for_key(const struct shm_hca *hca, uint32_t key)
{
	const _Atomic uint32_t *copies = &hca->doorbells->copies[key % SHM_KEYS];

	dapl_list_for_each(node, &hca->qps) {
		if (!atomic_load(copies))
			return;
		wait_for_copies(container_of(node, struct shm_qp, link), key);
	}
}

/* Likewise, once our ring is closed. */
void shm_wait_for_peer(struct shm_qp *qp)
{
	wait_for_copies(qp, 0);
}
