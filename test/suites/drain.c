// SPDX-License-Identifier: BSD-2-Clause
/* A disconnect completes every post once and in order, whatever the peer is doing. */
#include "teardown.h"

enum {
	DEPTH = 16,
	HALF = SIDE_BYTES / 2,
	FROZEN_CONNECTIONS = 16
};

TEST(graceful_disconnect_delivers_writes_reads_and_sends_that_nobody_polls_for)
{
	const size_t size = 1 << 18;
	struct pair p = pair_connect();
	struct side *c = p.client;
	struct region from = region_create(c, c->pz, size, DAT_MEM_PRIV_ALL_FLAG);
	struct region back = region_create(c, c->pz, size, DAT_MEM_PRIV_ALL_FLAG);
	struct region to = region_create(p.server, p.server->pz, size, DAT_MEM_PRIV_ALL_FLAG);
	DAT_LMR_TRIPLET out = local_at(&from, 0, size), in = local_at(&back, 0, size);
	DAT_RMR_TRIPLET remote = remote_at(&to, 0, size);

	fill(from.bytes, size, 1);
	fill(c->mem.bytes, HALF, 2);
	post_receives_of(p.server, 2, HALF);
	OK(dat_ep_post_rdma_write(c->ep, 1, &out, cookie(0), &remote, 0));
	OK(dat_ep_post_rdma_read(c->ep, 1, &in, cookie(1), &remote, 0));
	OK(post_send(c, 0, HALF, 2));
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);

	ck_assert_int_eq(expect_settled(c->request_evd, 3), 3);
	ck_assert_int_eq(expect_settled(p.server->recv_evd, 2), 1);
	ck_assert(is_filled(to.bytes, size, 1));
	ck_assert(is_filled(back.bytes, size, 1));
	ck_assert(is_filled(p.server->mem.bytes, HALF, 2));
	region_free(&from);
	region_free(&back);
	region_free(&to);
	pair_close(p);
}

static DAT_CLOSE_FLAGS manner(int bit)
{
	return bit ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG;
}

TEST_EACH(disconnect_wakes_the_waiters_of_both_ends, 2)
{
	struct pair p = pair_connect();
	const struct side *sides[] = { p.client, p.server };
	struct waiter flush[2], end[2];

	for (int i = 0; i < 2; i++) {
		post_receives_of(sides[i], 1, 8);
		waiter_start_evd(&flush[i], sides[i]->recv_evd, 1);
		waiter_start_evd(&end[i], sides[i]->conn_evd, 1);
	}
	OK(dat_ep_disconnect(p.client->ep, manner(_i)));
	for (int i = 0; i < 2; i++) {
		OK(waiter_join(&flush[i]));
		ck_assert_int_eq(flush[i].event.event_data.dto_completion_event_data.status,
				 DAT_DTO_ERR_FLUSHED);
		OK(waiter_join(&end[i]));
		ck_assert_int_eq(end[i].event.event_number, DAT_CONNECTION_EVENT_DISCONNECTED);
	}
	pair_close(p);
}

struct leaver {
	const struct side *s;
	DAT_CLOSE_FLAGS flags;
	pthread_barrier_t *together;
	int sent, received;
};

static void *send_and_leave(void *arg)
{
	struct leaver *l = arg;

	post_sends_of(l->s, DEPTH, HALF);
	pthread_barrier_wait(l->together);
	OK(dat_ep_disconnect(l->s->ep, l->flags));
	expect_ended(l->s->conn_evd);
	l->sent = expect_settled(l->s->request_evd, DEPTH);
	l->received = expect_settled(l->s->recv_evd, DEPTH);
	return NULL;
}

TEST_EACH(both_ends_disconnect_at_once_with_sends_in_flight, 4)
{
	struct pair p = pair_connect();
	pthread_barrier_t together;
	struct leaver client = { p.client, manner(_i & 1), &together, 0, 0 };
	struct leaver server = { p.server, manner(_i & 2), &together, 0, 0 };
	pthread_t thread;

	pair_ping(p);
	post_receives_of(p.client, DEPTH, HALF);
	post_receives_of(p.server, DEPTH, HALF);
	pthread_barrier_init(&together, NULL, 2);
	ck_assert_int_eq(pthread_create(&thread, NULL, send_and_leave, &server), 0);
	send_and_leave(&client);
	ck_assert_int_eq(pthread_join(thread, NULL), 0);
	pthread_barrier_destroy(&together);

	/* On iWARP the first end to finish closes the stream in both directions. */
	if (!_i && !transport_is(p.client, "iWARP")) {
		ck_assert_int_eq(client.sent + server.sent, 2 * DEPTH);
		ck_assert_int_eq(client.received + server.received, 2 * DEPTH);
	}
	OK(dat_ep_reset(p.client->ep));
	OK(dat_ep_reset(p.server->ep));
	pair_establish(p);
	pair_ping(p);
	pair_close(p);
}

static void serve_until_killed(struct peer parent)
{
	struct side *s = side_open();
	char more;

	for (peer_hear(parent, &more, 1); more; peer_hear(parent, &more, 1)) {
		s->ep = ep_create(s, NULL);
		peer_serve(parent, s);
	}
}

static DAT_EP_HANDLE connect_one_more(struct peer child, struct side *s)
{
	s->ep = ep_create(s, NULL);
	peer_tell(child, "+", 1);
	peer_connect(child, s);
	return s->ep;
}

TEST(abrupt_disconnect_from_a_frozen_peer_is_over_when_it_returns)
{
	const struct peer child = peer_start(serve_until_killed);
	struct side *s = side_open();
	DAT_EP_HANDLE eps[FROZEN_CONNECTIONS];
	uint64_t spent = 0;
	DAT_EVENT event;

	for (int i = 0; i < ARRAY_SIZE(eps); i++)
		eps[i] = connect_one_more(child, s);
	peer_freeze(child);
	for (int i = 0; i < ARRAY_SIZE(eps); i++) {
		s->ep = eps[i];
		post_receives_of(s, 4, 8);
		spent -= now_us();
		OK(dat_ep_disconnect(s->ep, DAT_CLOSE_ABRUPT_FLAG));
		spent += now_us();
		ck_assert_int_eq(expect_settled(s->recv_evd, 4), 0);
		OK(dat_evd_dequeue(s->conn_evd, &event));
		ck_assert_int_eq(event.event_number, DAT_CONNECTION_EVENT_DISCONNECTED);
		ck_assert_ptr_eq(event.event_data.connect_event_data.ep_handle, s->ep);
	}
	/* A quarter of a second for each would reach this. */
	ck_assert_uint_lt(spent, UNWAITING_US);
	peer_kill(child);
	expect_silence(s->conn_evd, BRIEF_US);
	side_close(s);
}

TEST(graceful_disconnect_from_a_frozen_peer_ends_by_itself)
{
	const struct peer child = peer_start(serve_until_killed);
	struct side *s = side_open();

	connect_one_more(child, s);
	peer_freeze(child);
	post_receives_of(s, 4, 8);
	OK(dat_ep_disconnect(s->ep, DAT_CLOSE_GRACEFUL_FLAG));
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	ck_assert_int_eq(expect_settled(s->recv_evd, 4), 0);
	peer_kill(child);
	side_close(s);
}

TEST_EACH(drain_that_lacks_receives_waits_for_them_or_for_an_abrupt_disconnect, 2)
{
	struct pair p = pair_connect();

	if (transport_is(p.client, "iWARP")) {
		pair_close(p);
		SKIP("on iWARP a send needs its receive to be there");
	}
	post_sends_of(p.client, DEPTH, HALF);
	OK(dat_ep_disconnect(p.client->ep, DAT_CLOSE_GRACEFUL_FLAG));
	expect_silence(p.client->conn_evd, BRIEF_US);
	expect_state(p.client->ep, DAT_EP_STATE_DISCONNECT_PENDING);
	FAILS(post_send(p.client, 0, 8, DEPTH), DAT_INVALID_STATE);
	if (_i)
		OK(dat_ep_disconnect(p.client->ep, DAT_CLOSE_ABRUPT_FLAG));
	else
		post_receives_of(p.server, DEPTH, HALF);
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_ended(p.server->conn_evd);
	ck_assert_int_eq(expect_settled(p.client->request_evd, DEPTH), _i ? 0 : DEPTH);
	expect_settled(p.server->recv_evd, _i ? 0 : DEPTH);
	pair_close(p);
}

/* False if the timeout was too short for this machine, and came first. */
static bool outlive_timeout(DAT_TIMEOUT timeout, bool establish)
{
	struct pair p = pair_open();
	DAT_EVENT event;
	DAT_COUNT nmore;
	bool in_time;

	OK(dat_ep_connect(p.client->ep, p.server->attr.ia_address_ptr, p.server->qual, timeout, 0,
			  NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	if (!establish)
		OK(dat_ep_disconnect(p.client->ep, DAT_CLOSE_ABRUPT_FLAG));
	else if (dat_evd_wait(p.server->cr_evd, timeout, 1, &event, &nmore) == DAT_SUCCESS)
		OK(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle, p.server->ep, 0,
				 NULL));
	OK(dat_evd_wait(p.client->conn_evd, PATIENCE_US, 1, &event, &nmore));
	in_time = event.event_number != DAT_CONNECTION_EVENT_TIMED_OUT;
	if (in_time) {
		ck_assert_int_eq(event.event_number, establish ? DAT_CONNECTION_EVENT_ESTABLISHED :
								 DAT_CONNECTION_EVENT_DISCONNECTED);
		expect_silence(p.client->conn_evd, timeout + BRIEF_US);
	}
	pair_close(p);
	return in_time;
}

TEST_EACH(connect_timer_ends_with_the_attempt, 2)
{
	for (DAT_TIMEOUT timeout = 100000; !outlive_timeout(timeout, _i); timeout *= 3)
		ck_assert_uint_lt(timeout, PATIENCE_US);
}

TEST(work_of_a_freed_ep_never_shows_among_that_of_the_next)
{
	struct pair p = pair_open();

	for (int round = 0; round < 4; round++) {
		DAT_EVENT event;

		pair_establish(p);
		pair_ping(p);
		post_receives_of(p.client, DEPTH, 8);
		post_writes_to(p.client, DEPTH, remote_at(&p.server->mem, HALF, HALF));
		side_renew_ep(p.client, NULL);
		/* What had completed by then stays queued. */
		while (dat_evd_dequeue(p.client->request_evd, &event) == DAT_SUCCESS)
			continue;
		expect_ended(p.server->conn_evd);
		OK(dat_ep_reset(p.server->ep));
		expect_empty(p.client->request_evd);
		expect_empty(p.client->recv_evd);
		expect_empty(p.client->conn_evd);
	}
	side_dismantle(p.client);
	side_dismantle(p.server);
}
