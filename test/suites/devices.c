// SPDX-License-Identifier: BSD-2-Clause
/* The last user lets go of a device, and resolving an address has its limits. */
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#include "teardown.h"

TEST(device_stays_for_its_last_user_and_no_longer)
{
	const struct census before = census_at_rest();
	struct side *first = side_open();
	struct pair p = pair_open();

	side_close(first);
	pair_establish(p);
	pair_ping(p);
	side_close(p.server);
	await_threads(before.threads + 1);
	side_close(p.client);
	expect_census(before);
}

TEST(open_that_fails_late_lets_go_of_the_device)
{
	const struct census before = census_at_rest();
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = s->async_evd;
	DAT_IA_HANDLE ia;

	side_close(s);
	FAILS(dat_ia_open(test_ia_name(), 8, &evd, &ia), DAT_INVALID_HANDLE);
	expect_census(before);
	evd = DAT_HANDLE_NULL;
	FAILS(dat_ia_open(test_ia_name(), -1, &evd, &ia), DAT_INVALID_PARAMETER);
	expect_census(before);
}

/* This program links libdat2, so the one beside it does the loading. */
TEST(cycles_of_dlopen_use_and_dlclose_stay_flat)
{
	char self[PATH_MAX] = "", program[PATH_MAX], library[PATH_MAX];
	char *const argv[] = { program, library, test_ia_name(), "10", NULL };
	const char *directory;

	ck_assert_int_gt(readlink("/proc/self/exe", self, sizeof(self) - 1), 0);
	directory = dirname(self);
	snprintf(program, sizeof(program), "%s/unload/unload", directory);
	snprintf(library, sizeof(library), "%s/../.libs/libdat2.so.2", directory);
	setenv("GLIBC_TUNABLES", HEAP_UNCACHED, 1);
	run_program(program, argv);
}

static void connect_to(const struct side *s, struct sockaddr_in *host, DAT_TIMEOUT timeout)
{
	post_receives_of(s, 2, 8);
	OK(dat_ep_connect(s->ep, (struct sockaddr *)host, 7000, timeout, 0, NULL,
			  DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
}

static void expect_outcome(const struct side *s, DAT_EVENT_NUMBER number)
{
	expect_event(s->conn_evd, number);
	ck_assert_int_eq(expect_settled(s->recv_evd, 2), 0);
}

static void give_up_after_the_retries(struct sockaddr_in *host)
{
	struct output out;
	struct side *s;
	bool by_tcp;

	setenv("DAPL_CM_ARP_TIMEOUT_MS", "50", 1);
	setenv("DAPL_CM_ARP_RETRY_COUNT", "3", 1);
	setenv("DAPL_DBG_TYPE", "0xb", 1); /* with each event of the connection manager */
	output_capture(&out);
	s = side_open();
	by_tcp = manager_is(s, "SCM"); /* whose tries are the kernel's */
	connect_to(s, host, DAT_TIMEOUT_INFINITE);
	expect_outcome(s, DAT_CONNECTION_EVENT_UNREACHABLE);
	side_dismantle(s);
	output_release(&out);
	unsetenv("DAPL_DBG_TYPE");

	ck_assert_msg(output_count(&out, "ADDR_ERROR") == (by_tcp ? 0 : 3), "not 3 tries: %s",
		      out.text);
	ck_assert_msg(
		output_count(&out, "cannot reach") == 1 &&
			output_count(&out, by_tcp ? "connecting failed" :
						    "address resolution failed") == 1 &&
			strstr(strstr(out.text, "cannot reach"), ".99 port 7000 from scratch"),
		"not one line with the peer and the step: %s", out.text);
}

static void give_up_at_the_deadline(struct sockaddr_in *host)
{
	const DAT_TIMEOUT timeout = 10 * BRIEF_US;
	struct side *s = side_open();
	const uint64_t since = now_us();

	connect_to(s, host, timeout);
	expect_outcome(s, DAT_CONNECTION_EVENT_TIMED_OUT);
	ck_assert_uint_ge(now_us() - since, timeout);
	side_dismantle(s);
}

/* The attempt would last a minute. Meanwhile the event thread serves others, and close works. */
static void close_during_the_attempt(struct sockaddr_in *host)
{
	struct side *s = side_open();
	struct pair p;

	connect_to(s, host, DAT_TIMEOUT_INFINITE);
	p = pair_connect();
	pair_ping(p);
	pair_close(p);
	expect_state(s->ep, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
	side_close(s);
}

static void connect_to_silent_hosts(struct scratch_link *links)
{
	const struct census before = census_at_rest();
	struct sockaddr_in host = link_silent_host(&links[0], false);

	give_up_after_the_retries(&host);
	expect_census(before);
	setenv("DAPL_CM_ARP_RETRY_COUNT", "10000", 1);
	give_up_at_the_deadline(&host);
	expect_census(before);

	host = link_silent_host(&links[0], true);
	give_up_at_the_deadline(&host);
	close_during_the_attempt(&host);
	expect_census(before);
}

TEST(connect_to_a_silent_host_ends_at_the_retry_limit_the_deadline_or_the_close)
{
	with_scratch_links(1, connect_to_silent_hosts);
}
