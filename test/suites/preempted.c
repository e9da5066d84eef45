// SPDX-License-Identifier: BSD-2-Clause
/* A consumer that overtakes a software device, whose kernel thread is preempted in mid-transfer. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

#include "harness.h"

#define DEBUGFS "/sys/kernel/debug"

enum {
	CONNECTIONS = 4, /* siw shares them out among its threads, one for each processor */
	READ_BYTES = 256,
};

static void set_preemption(const char *model)
{
	const int fd = open(DEBUGFS "/sched/preempt", O_WRONLY | O_CLOEXEC);

	ck_assert_int_gt(dprintf(fd, "%s", model), 0);
	close(fd);
}

static int processor;

/* The event thread inherits the processor and the priority. */
static void read_and_leave(struct peer parent)
{
	const struct sched_param priority = { .sched_priority = 1 };
	cpu_set_t one;

	(void)parent;
	CPU_ZERO(&one);
	CPU_SET(processor, &one);
	ck_assert_int_eq(sched_setaffinity(0, sizeof(one), &one), 0);
	ck_assert_int_eq(sched_setscheduler(0, SCHED_FIFO, &priority), 0);
	for (int i = 0; i < CONNECTIONS; i++) {
		const struct pair p = pair_connect();

		OK(post_read(p.client, 0, remote_at(&p.server->mem, 0, READ_BYTES), 1));
		expect_done(p.client->request_evd, 1);
		pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
		pair_close(p);
	}
}

TEST(disconnect_straight_after_a_read_does_not_break_its_target)
{
	if (!in_guest())
		SKIP("only a guest's scheduler may be changed");
	mount("debugfs", DEBUGFS, "debugfs", 0, NULL);
	for (processor = 0; processor < sysconf(_SC_NPROCESSORS_ONLN); processor++) {
		struct peer child;
		char byte;

		set_preemption("full");
		child = peer_start(read_and_leave);
		/* The child's end of the socket closes when it exits, whatever its verdict. */
		ck_assert_int_eq(read(child.fd, &byte, 1), 0);
		set_preemption("voluntary");
		peer_join(child);
	}
}
