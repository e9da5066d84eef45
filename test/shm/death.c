// SPDX-License-Identifier: BSD-2-Clause
/* Peers that are killed or stopped. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "support.h"

static uint64_t seed;

static void die_at(uint64_t when)
{
	const struct itimerspec expiry = { .it_value = { (time_t)(when / 1000000),
							 (long)(when % 1000000 * 1000) } };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &event, &timer) ||
	    timer_settime(timer, TIMER_ABSTIME, &expiry, NULL))
		ck_abort_msg("cannot set a timer");
}

static void expect_killed(struct peer child)
{
	int status = 0;

	ck_assert_int_eq(waitpid(child.pid, &status, 0), child.pid);
	ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
	close(child.fd);
}

static void work_until_killed(struct peer parent)
{
	struct traffic t = { .end = end_join(parent, TRAFFIC_BYTES), .random = seed };
	const uint64_t death = now_us() + random_below(&seed, 5000);

	peer_tell(parent, &death, sizeof(death));
	die_at(death);
	traffic_run(&t, UINT64_MAX);
}

TEST_EACH(killed_peer_gives_one_event_and_flushes_once, 20 * PATHS)
{
	struct traffic t = { .random = 1000 + _i };
	uint64_t death;

	use_path(_i % PATHS);
	seed = _i;
	t.end = end_start(work_until_killed, TRAFFIC_BYTES);
	peer_hear(t.end.peer, &death, sizeof(death));
	traffic_finish(&t);
	printf("from the kill to the last flush: %" PRIu64 " us\n", now_us() - death);
	expect_killed(t.end.peer);
	OK(dat_lmr_free(t.end.s->mem.lmr));
	deep_close(t.end.s);
}

static void accept_until_killed(struct peer parent)
{
	struct side *s = side_open();

	side_listen(s);
	peer_tell(parent, &s->qual, sizeof(s->qual));
	meet(parent);
	die_at(now_us() + random_below(&seed, 600));
	side_accept(s);
	pause();
}

TEST_EACH(peer_killed_in_the_handshake_ends_the_attempt, 20)
{
	DAT_CONN_QUAL qual;
	struct peer child;
	DAT_EVENT event;
	DAT_COUNT nmore;
	struct side *s;

	seed = _i;
	child = peer_start(accept_until_killed);
	s = side_open();
	OK(post_recv(s, 0, 8, 1));
	peer_hear(child, &qual, sizeof(qual));
	/* The port stays the child's only while it lives. */
	OK(ep_connect(s->ep, s, qual));
	meet(child);
	OK(dat_evd_wait(s->conn_evd, PATIENCE_US, 1, &event, &nmore));
	if (event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED)
		expect_ended(s->conn_evd);
	else
		ck_assert_int_eq(event.event_number, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	expect_dto(s->recv_evd, 1, DAT_DTO_ERR_FLUSHED);
	expect_empty(s->recv_evd);
	expect_killed(child);
	side_dismantle(s);
}

static void work_and_listen(struct peer parent)
{
	struct traffic t = { .end = end_join(parent, TRAFFIC_BYTES), .random = seed };

	side_listen(t.end.s);
	peer_tell(parent, &t.end.s->qual, sizeof(t.end.s->qual));
	traffic_finish(&t);
	pause();
}

/* A call that blocked would run into the test's time limit. */
TEST_EACH(stopped_peer_blocks_no_call, 4 * PATHS)
{
	struct traffic t = { .random = _i };
	struct region other;
	DAT_CONN_QUAL qual;
	DAT_EP_HANDLE ep;
	struct side *s;

	use_path(_i % PATHS);
	seed = 1000 + _i;
	t.end = end_start(work_and_listen, TRAFFIC_BYTES);
	s = t.end.s;
	peer_hear(t.end.peer, &qual, sizeof(qual));
	traffic_run(&t, 200);
	peer_stop(t.end.peer);

	for (int i = 0; i < 1000; i++)
		traffic_step(&t);
	other = region_create(s, s->pz, KIB, DAT_MEM_PRIV_ALL_FLAG);
	region_free(&other);
	ep = ep_create(s, NULL);
	OK(dat_ep_connect(ep, s->attr.ia_address_ptr, qual, BRIEF_US, 0, NULL, DAT_QOS_BEST_EFFORT,
			  DAT_CONNECT_DEFAULT_FLAG));
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_TIMED_OUT);
	OK(dat_ep_disconnect(s->ep, DAT_CLOSE_GRACEFUL_FLAG));
	OK(dat_ep_disconnect(s->ep, DAT_CLOSE_ABRUPT_FLAG));
	traffic_finish(&t);
	OK(dat_ep_free(s->ep));
	deep_close(s);
	peer_kill(t.end.peer);
}

TEST_EACH(stopped_peer_carries_on_when_continued, PATHS)
{
	struct traffic t = { .random = _i };

	use_path(_i);
	t.end = end_start(work_and_listen, TRAFFIC_BYTES);
	for (int round = 0; round < 10; round++) {
		peer_stop(t.end.peer);
		for (int i = 0; i < 100; i++)
			traffic_step(&t);
		ck_assert_int_eq(kill(t.end.peer.pid, SIGCONT), 0);
		traffic_run(&t, t.requests.posted + DEPTH);
	}
	ck_assert(!t.requests.failed && !t.receives.failed);
	peer_kill(t.end.peer);
	deep_close(t.end.s);
}
