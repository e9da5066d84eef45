// SPDX-License-Identifier: BSD-2-Clause
/* datstat on shm: turning the log on, and what only this transport can tell. */
#include <glob.h>
#include <linux/capability.h>
#include <regex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "datstat.h"
#include "in_flight.h"
#include "teardown.h"

static void connect_and_capture(struct output *out)
{
	output_capture(out);
	pair_close(pair_connect());
	output_release(out);
}

TEST(log_is_turned_on_and_off_and_its_lines_say_who_and_when)
{
	struct output out;
	struct side *s;
	regex_t line;

	setenv("OMPI_COMM_WORLD_RANK", "5", 1);
	s = side_open();
	expect_words(datstat("--timeout 20 --log 0x104 %d", getpid()), "now logs with mask 0x104");
	connect_and_capture(&out);
	ck_assert_int_eq(output_count(&out, "event DAT_CONNECTION_EVENT_ESTABLISHED on"), 2);
	ck_assert_int_eq(regcomp(&line,
				 "^dapl-ng\\[([0-9]+)]: open .*: DAT_SUCCESS \\[host [^ ]+ pid \\1 "
				 "rank 5 at [0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}\\.[0-9]{6}Z]$",
				 REG_EXTENDED | REG_NEWLINE),
			 0);
	ck_assert_msg(!regexec(&line, out.text, 0, NULL, 0), "%.500s", out.text);
	regfree(&line);

	expect_status(datstat("--timeout 20 --log 0 %d", getpid()), 0);
	connect_and_capture(&out);
	ck_assert_str_eq(out.text, "");
	side_close(s);
}

static void expect_fallback(const char *cause)
{
	const struct report *report = datstat(QUICKLY "%d", getpid());

	expect_words(report, "1 connection has fallen back to the ring, because %s", cause);
	expect_status(report, 0);
}

TEST(fallback_by_a_setting_is_named_at_both_ends)
{
	struct pair p;

	p.client = side_open();
	setenv("DAPL_SHM_DIRECT", "0", 1);
	p.server = side_open();
	side_listen(p.server);
	pair_establish(p);
	expect_fallback("DAPL_SHM_DIRECT is 0\n");
	expect_fallback("DAPL_SHM_DIRECT is 0 in the peer");
	pair_close(p);
}

static void serve_untraceably(struct peer parent)
{
	prctl(PR_SET_DUMPABLE, 0L);
	peer_serve(parent, side_open());
	peer_await(parent);
}

TEST(fallback_by_the_kernel_is_named)
{
	struct peer server;
	struct side *s;
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	const struct __user_cap_data_struct no_capabilities[_LINUX_CAPABILITY_U32S_3] = { { 0 } };

	/* Root may trace anything. */
	ck_assert_int_eq(syscall(SYS_capset, &header, no_capabilities), 0);
	server = peer_start(serve_untraceably);
	s = side_open();
	peer_connect(server, s);
	expect_fallback("the kernel refuses cross-memory access: Operation not permitted");
	peer_kill(server);
	side_close(s);
}

static void serve(struct peer parent)
{
	struct side *s = side_open();

	peer_serve(parent, s);
	peer_await(parent);
}

/* The other process blocks outside DAT, and its event thread answers. */
TEST(missing_receive_of_another_process_is_certain)
{
	const struct peer server = peer_start(serve);
	struct side *s = side_open();
	char words[64];

	peer_connect(server, s);
	OK(post_send(s, 0, 8, 1));
	snprintf(words, sizeof(words), "process %d has posted no receive", server.pid);
	expect_status(datstat_until(getpid(), words), 1);
	peer_kill(server);
	side_close(s);
}

static void serve_in_a_pid_namespace(struct peer parent)
{
	const bool entered = !unshare(CLONE_NEWPID);
	pid_t first;

	peer_tell(parent, &entered, sizeof(entered));
	if (!entered)
		return;
	first = fork();
	if (first)
		ck_assert_int_eq(waitpid(first, NULL, 0), first);
	else
		serve(parent);
}

TEST(fallback_for_another_pid_namespace_is_named)
{
	const struct peer server = peer_start(serve_in_a_pid_namespace);
	struct side *s;
	bool entered;

	peer_hear(server, &entered, sizeof(entered));
	if (!entered)
		SKIP("it takes root to make a pid namespace");
	s = side_open();
	peer_connect(server, s);
	expect_fallback("the peer is in another pid namespace");
	peer_signal(server);
	peer_join(server);
	side_close(s);
}

static void connect_through_congestion(struct peer parent)
{
	const struct pair p = { side_open(), side_open() };

	become_ordinary_user();
	side_listen(p.server);
	fill_the_kernel();
	OK(dat_ep_connect(p.client->ep, p.server->attr.ia_address_ptr, p.server->qual,
			  DAT_TIMEOUT_INFINITE, 0, NULL, DAT_QOS_BEST_EFFORT,
			  DAT_CONNECT_DEFAULT_FLAG));
	peer_signal(parent);
	peer_await(parent);
}

TEST(connect_that_waits_for_room_for_its_descriptors_is_named)
{
	const struct peer child = peer_start(connect_through_congestion);

	peer_await(child);
	expect_status(datstat_until(child.pid, "waits for room to pass descriptors"), 1);
	peer_kill(child);
}

/* As a debugger does. */
static void stop_each_thread(pid_t pid)
{
	char pattern[32];
	glob_t tasks;

	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*", pid);
	ck_assert_int_eq(glob(pattern, 0, NULL, &tasks), 0);
	for (size_t i = 0; i < tasks.gl_pathc; i++) {
		const pid_t thread = (pid_t)strtol(basename(tasks.gl_pathv[i]), NULL, 10);

		ck_assert_int_eq(ptrace(PTRACE_ATTACH, thread, NULL, NULL), 0);
		ck_assert_int_eq(waitpid(thread, NULL, __WALL), thread);
	}
	globfree(&tasks);
}

TEST(process_that_a_debugger_has_stopped_is_named)
{
	const struct peer server = peer_start(serve);
	struct side *s = side_open();
	const struct report *report;

	peer_connect(server, s);
	stop_each_thread(server.pid);
	report = datstat("%d", server.pid);
	expect_words(report, "is stopped by a debugger");
	expect_status(report, 1);
	ck_assert_int_eq(kill(server.pid, SIGKILL), 0);
	while (waitpid(-1, NULL, __WALL) > 0)
		continue;
	side_close(s);
}
