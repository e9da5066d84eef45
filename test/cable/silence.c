// SPDX-License-Identifier: BSD-2-Clause
/* Connecting to hosts that do not answer. */
#include <arpa/inet.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cable.h"

enum {
	ANY_QUAL = 7001
};

static void connect_to(const struct side *s, int link, enum host host, DAT_TIMEOUT timeout)
{
	struct sockaddr_in address = link_address(link, host);

	OK(post_recv(s, 0, 1, host));
	OK(dat_ep_connect(s->ep, (struct sockaddr *)&address, ANY_QUAL, timeout, 0, NULL,
			  DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
}

static void expect_unreachable(enum host host)
{
	const int log = memfd_create("stderr", MFD_CLOEXEC);
	const uint64_t since = now_us();
	struct side *sides[LINKS];
	char text[1024] = "";
	int lines = 0;

	ck_assert_int_eq(dup2(log, STDERR_FILENO), STDERR_FILENO);
	for (int link = 0; link < LINKS; link++) {
		sides[link] = link_open(link);
		connect_to(sides[link], link, host, DAT_TIMEOUT_INFINITE);
	}
	for (int link = 0; link < LINKS; link++) {
		DAT_EVENT event;
		DAT_COUNT more;

		OK(dat_evd_wait(sides[link]->conn_evd, (is_patient() ? 5 : 1) * PATIENCE_US, 1,
				&event, &more));
		ck_assert_int_eq(event.event_number, DAT_CONNECTION_EVENT_UNREACHABLE);
		printf("eth%d is unreachable within %.1f s\n", link,
		       (double)(now_us() - since) / 1e6);
		expect_dto(sides[link]->recv_evd, host, DAT_DTO_ERR_FLUSHED);
		side_dismantle(sides[link]);
	}

	ck_assert_int_gt(pread(log, text, sizeof(text) - 1, 0), 0);
	fputs(text, stdout);
	for (const char *at = text; (at = strchr(at, '\n')); at++)
		lines++;
	ck_assert_int_eq(lines, LINKS);
	for (int link = 0; link < LINKS; link++)
		ck_assert(strstr(text, inet_ntoa(link_address(link, host).sin_addr)));
}

/* Nothing shortens the minute that it takes to give up on a host whose address is known. */
TEST(host_that_does_not_answer_is_unreachable_in_one_line)
{
	if (!is_patient()) {
		setenv("DAPL_CM_ARP_TIMEOUT_MS", "300", 1);
		setenv("DAPL_CM_ARP_RETRY_COUNT", "2", 1);
	}
	expect_unreachable(is_patient() && is_near() ? HOST_SILENT : HOST_ABSENT);
}

TEST_EACH(silent_host_holds_up_nothing_else, LINKS)
{
	const struct peer other = meet();
	struct side *waiting = link_open(_i);
	struct side *hurried = link_open(_i);
	struct side *working = link_open(_i);

	connect_to(waiting, _i, HOST_SILENT, DAT_TIMEOUT_INFINITE);
	connect_to(hurried, _i, HOST_SILENT, 10 * BRIEF_US);
	/* These two need the event thread. */
	expect_event(hurried->conn_evd, DAT_CONNECTION_EVENT_TIMED_OUT);
	link_establish(other, working);
	keep_step(other);

	expect_state(waiting->ep, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
	OK(dat_ep_disconnect(waiting->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_event(waiting->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_dto(waiting->recv_evd, HOST_SILENT, DAT_DTO_ERR_FLUSHED);
	side_dismantle(waiting);
	side_dismantle(hurried);
	side_close(working);
}
