// SPDX-License-Identifier: BSD-2-Clause
/* Many connections start or end at once, or at an awkward moment, and none is lost. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "teardown.h"

enum {
	MOST = 300,
	PAUSE_SECONDS = 11 /* longer than a handshake may take with a peer that does not answer */
};

static const DAT_EP_ATTR shallow = { .max_recv_dtos = 2, .max_request_dtos = 2 };

static struct side *side_open_for_a_crowd(void)
{
	struct side *s = side_open();

	OK(dat_evd_resize(s->cr_evd, MOST));
	OK(dat_evd_resize(s->conn_evd, 2 * MOST));
	OK(dat_evd_resize(s->recv_evd, 2 * MOST));
	OK(dat_evd_resize(s->request_evd, MOST));
	return s;
}

static void expect_each(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number, int count)
{
	for (int i = 0; i < count; i++)
		expect_event(evd, number);
}

/* So many are accepted before the pause. */
#define EARLY SCALED(MOST / 2, 16)

/* So many ask during it. On iWARP the kernel gives those up after 10 s. */
static int late_count(const struct side *s)
{
	return transport_is(s, "iWARP") ? 0 : EARLY;
}

static void accept_and_stop(struct peer parent)
{
	struct side *s = side_open_for_a_crowd();
	DAT_CR_HANDLE requests[MOST];
	const int early = EARLY;

	peer_invite(parent, s);
	for (int i = 0; i < early; i++)
		requests[i] = side_next_request(s);
	peer_signal(parent);
	peer_await(parent);
	for (int i = 0; i < early; i++)
		OK(dat_cr_accept(requests[i], ep_create(s, &shallow), 0, NULL));
	raise(SIGSTOP);

	for (int i = 0; i < late_count(s); i++)
		OK(dat_cr_accept(side_next_request(s), ep_create(s, &shallow), 0, NULL));
	expect_each(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED, early + late_count(s));
	peer_signal(parent);
	peer_await(parent);
	side_close(s);
}

static void ask_before_and_during_the_pause(struct peer parent)
{
	struct side *s = side_open_for_a_crowd();
	const struct invitation server = peer_invitation(parent);

	for (int i = 0; i < EARLY; i++)
		ep_dial(ep_create(s, &shallow), server, DAT_TIMEOUT_INFINITE);
	peer_await(parent);
	for (int i = 0; i < late_count(s); i++)
		ep_dial(ep_create(s, &shallow), server, DAT_TIMEOUT_INFINITE);
	peer_await(parent);
	expect_each(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED, EARLY + late_count(s));
	expect_empty(s->conn_evd);
	peer_signal(parent);
	peer_await(parent);
	side_close(s);
}

/* The client is held only so that its answers come once the server has stopped. */
TEST(paused_server_loses_neither_answered_handshakes_nor_new_requests)
{
	const struct peer server = peer_start(accept_and_stop);
	const struct peer client = peer_start(ask_before_and_during_the_pause);
	const struct invitation invitation = peer_invitation(server);
	int status = 0;

	peer_tell(client, &invitation, sizeof(invitation));
	peer_await(server);
	peer_freeze(client);
	peer_signal(server);
	ck_assert_int_eq(waitpid(server.pid, &status, WUNTRACED), server.pid);
	ck_assert(WIFSTOPPED(status));
	peer_thaw(client);
	peer_signal(client);
	sleep(PAUSE_SECONDS);
	peer_thaw(server);

	peer_await(server);
	peer_signal(client);
	peer_await(client);
	peer_signal(server);
	peer_signal(client);
	peer_join(server);
	peer_join(client);
}

#define LEAVERS SCALED(MOST, 100)

static DAT_EP_HANDLE ep_with_receives(struct side *s)
{
	s->ep = ep_create(s, &shallow);
	post_receives_of(s, 2, 8);
	return s->ep;
}

static int count_successes(DAT_EVD_HANDLE evd)
{
	DAT_EVENT event;
	int count = 0;

	while (!dat_evd_dequeue(evd, &event))
		count += !event.event_data.dto_completion_event_data.status;
	return count;
}

static void serve_leavers(struct peer parent)
{
	struct side *s = side_open_for_a_crowd();

	peer_invite(parent, s);
	for (int i = 0; i < LEAVERS; i++) {
		ep_with_receives(s);
		side_accept(s);
	}
	peer_signal(parent);
	expect_each(s->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED, LEAVERS);
	ck_assert_int_eq(count_successes(s->recv_evd), LEAVERS);
	peer_await(parent);
	side_close(s);
}

TEST(many_graceful_disconnects_at_once_deliver_every_message_and_break_nothing)
{
	const struct peer server = peer_start(serve_leavers);
	const struct invitation invitation = peer_invitation(server);
	struct side *s = side_open_for_a_crowd();
	const int count = LEAVERS;
	DAT_EP_HANDLE eps[MOST];

	for (int i = 0; i < count; i++) {
		eps[i] = ep_with_receives(s);
		ep_dial(eps[i], invitation, PATIENCE_US);
		expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	}
	peer_await(server);
	for (int i = 0; i < count; i++) {
		s->ep = eps[i];
		post_sends_of(s, 1, 8);
		OK(dat_ep_disconnect(s->ep, DAT_CLOSE_GRACEFUL_FLAG));
	}
	expect_each(s->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED, count);
	ck_assert_int_eq(count_successes(s->request_evd), count);
	peer_signal(server);
	peer_join(server);
	side_close(s);
}

TEST(only_waiting_requests_count_against_the_backlog_of_a_merged_evd)
{
	const int backlog = 4;
	const struct pair p = { side_open(), side_open() };
	struct side *s = p.server;

	s->cr_evd = evd_create(s, backlog, DAT_EVD_CR_FLAG | DAT_EVD_SOFTWARE_FLAG);
	side_listen(s);
	for (int i = 0; i < backlog; i++)
		OK(evd_post(s->cr_evd, NULL));
	for (int i = 0; i <= backlog; i++)
		OK(ep_connect(ep_create(p.client, NULL), s, s->qual));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);

	expect_each(s->cr_evd, DAT_SOFTWARE_EVENT, backlog);
	for (int i = 0; i < backlog; i++) {
		s->ep = ep_create(s, NULL);
		pair_accept(p, side_next_request(s));
	}
	expect_empty(s->cr_evd);
	pair_close(p);
}

/* A connect that starts later, and has arrived, shows that the first one has found nobody. */
static bool connects_before_the_listen(struct pair p)
{
	struct side late = *p.server, scout = *p.client;
	DAT_EVENT event;
	DAT_COUNT nmore;
	DAT_RETURN ret;

	late.cr_evd = evd_create(&late, 1, DAT_EVD_CR_FLAG);
	side_listen(&late);
	OK(dat_psp_free(late.psp));
	scout.conn_evd = evd_create(&scout, 2, DAT_EVD_CONNECTION_FLAG);
	scout.ep = ep_create(&scout, NULL);

	OK(ep_connect(p.client->ep, &late, late.qual));
	pair_request((struct pair){ &scout, p.server });
	ret = dat_psp_create(late.ia, late.qual, late.cr_evd, DAT_PSP_CONSUMER_FLAG, &late.psp);
	if (ret == DAT_CONN_QUAL_IN_USE)
		return false;
	OK(ret);
	for (const uint64_t since = now_us(); dat_evd_wait(late.cr_evd, 1000, 1, &event, &nmore);) {
		if (ep_state(p.client->ep) == DAT_EP_STATE_DISCONNECTED)
			return false;
		keep_waiting(since, "the request or its refusal");
	}
	pair_accept(p, event.event_data.cr_arrival_event_data.cr_handle);
	pair_ping(p);
	return true;
}

/* On a busy machine the listen can come too late, so one success is enough. */
TEST(connect_that_comes_just_before_the_listen_succeeds)
{
	bool connected = false;

	for (int tries = 0; tries < 20 && !connected; tries++) {
		const struct pair p = pair_open();

		connected = connects_before_the_listen(p);
		pair_close(p);
	}
	ck_assert(connected);
}
