// SPDX-License-Identifier: BSD-2-Clause
/* A consumer that overtakes a software device, whose kernel thread is preempted in mid-transfer. */
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "harness.h"

enum {
	CONNECTIONS = 4, /* siw shares them out among its threads, one for each processor */
	READ_BYTES = 256,
};

/* Debian's kernel can change its model as it runs, but under QEMU that now and then crashes it. */
static bool preempts_kernel_threads(void)
{
	const int fd = open("/proc/cmdline", O_RDONLY | O_CLOEXEC);
	char line[1024] = "";

	ck_assert_int_gt(read(fd, line, sizeof(line) - 1), 0);
	close(fd);
	return strstr(line, "preempt=full");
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
	if (!preempts_kernel_threads())
		SKIP("the guest was not booted with preempt=full");
	for (processor = 0; processor < sysconf(_SC_NPROCESSORS_ONLN); processor++)
		peer_join(peer_start(read_and_leave));
}
