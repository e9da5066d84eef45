// SPDX-License-Identifier: BSD-2-Clause
/* Queues that fill refuse more, or say so, and go on working. */
#include "teardown.h"

enum {
	DEPTH = 4,
	FLOOD = 300 /* more than the smallest completion queue holds */
};

static void expect_overflow(const struct side *s, DAT_EVD_HANDLE evd)
{
	const DAT_EVENT event = expect_event(s->async_evd, DAT_ASYNC_ERROR_EVD_OVERFLOW);

	ck_assert_ptr_eq(event.event_data.asynch_error_event_data.dat_handle, evd);
}

/* Sends stay queued while the peer has no receives. iWARP has no such wait, so there reads race. */
static int fill_request_queue(struct pair p)
{
	const bool reads = transport_is(p.client, "iWARP");
	const uint64_t since = now_us();

	for (int posted = 0;; posted++) {
		const DAT_RETURN ret =
			reads ? post_read(p.client, 0, remote_at(&p.server->mem, 0, SIDE_BYTES),
					  posted) :
				post_send(p.client, 0, SIDE_BYTES, posted);

		if (ret) {
			RETURNS(ret, DAT_INSUFFICIENT_RESOURCES);
			ck_assert(reads ? posted >= DEPTH : posted == DEPTH);
			return posted;
		}
		ck_assert_uint_lt(now_us() - since, PATIENCE_US);
	}
}

TEST(full_request_queue_refuses_a_post_and_loses_none)
{
	struct pair p = pair_open();

	side_renew_ep(p.client, &(DAT_EP_ATTR){ .max_request_dtos = DEPTH });
	pair_establish(p);
	for (int round = 0; round < 3; round++) {
		const int posted = fill_request_queue(p);

		for (int i = 0; i < posted; i++) {
			if (!transport_is(p.client, "iWARP")) {
				OK(post_recv(p.server, 0, SIDE_BYTES, i));
				expect_done(p.server->recv_evd, i);
			}
			expect_done(p.client->request_evd, i);
		}
		expect_empty(p.client->request_evd);
	}
	pair_ping(p);
	pair_close(p);
}

static void await_idle(DAT_EP_HANDLE ep)
{
	const uint64_t since = now_us();
	DAT_BOOLEAN recv_idle, request_idle;
	DAT_EP_STATE state;

	do {
		keep_waiting(since, "the queues to empty");
		OK(dat_ep_get_status(ep, &state, &recv_idle, &request_idle));
	} while (!recv_idle || !request_idle);
}

TEST(flooded_evds_report_each_flood_once_and_keep_every_completion)
{
	const DAT_EP_ATTR deep = { .max_recv_dtos = FLOOD, .max_request_dtos = FLOOD };
	struct pair p = pair_open();

	OK(dat_evd_resize(p.client->request_evd, 2));
	OK(dat_evd_resize(p.server->recv_evd, 2));
	side_renew_ep(p.client, &deep);
	side_renew_ep(p.server, &deep);
	pair_establish(p);
	for (int round = 0; round < 2; round++) {
		post_receives_of(p.server, FLOOD, 8);
		post_sends_of(p.client, FLOOD, 8);
		await_idle(p.client->ep);
		await_idle(p.server->ep);
		expect_overflow(p.client, p.client->request_evd);
		expect_overflow(p.server, p.server->recv_evd);
		ck_assert_int_eq(expect_settled(p.client->request_evd, FLOOD), FLOOD);
		ck_assert_int_eq(expect_settled(p.server->recv_evd, FLOOD), FLOOD);
	}
	pair_ping(p);
	expect_empty(p.client->async_evd);
	expect_empty(p.server->async_evd);
	pair_close(p);
}

TEST(full_connection_and_async_evds_lose_no_event)
{
	struct pair p = pair_open();
	struct side *s = p.client;
	DAT_EVD_HANDLE evds[3];

	OK(dat_evd_resize(s->async_evd, 1));
	for (int i = 0; i < ARRAY_SIZE(evds); i++) {
		evds[i] = s->conn_evd = evd_create(s, 1, DAT_EVD_CONNECTION_FLAG);
		side_renew_ep(s, NULL);
		OK(ep_connect(s->ep, p.server, p.server->qual));
		side_accept(p.server);
		for (const uint64_t since = now_us(); ep_state(s->ep) != DAT_EP_STATE_CONNECTED;)
			keep_waiting(since, "the connection");
		OK(dat_ep_disconnect(s->ep, DAT_CLOSE_ABRUPT_FLAG));
		expect_ended(p.server->conn_evd);
		OK(dat_ep_reset(p.server->ep));
	}
	for (int i = 0; i < ARRAY_SIZE(evds); i++) {
		expect_overflow(s, evds[i]);
		expect_event(evds[i], DAT_CONNECTION_EVENT_ESTABLISHED);
		expect_event(evds[i], DAT_CONNECTION_EVENT_DISCONNECTED);
	}
	expect_empty(s->async_evd);
	pair_close(p);
}

TEST(twelve_connects_to_a_backlog_of_eight_leave_eight_requests)
{
	struct pair p = pair_open();

	OK(dat_evd_resize(p.server->cr_evd, 8));
	for (int i = 0; i < 12; i++)
		OK(ep_connect(ep_create(p.client, NULL), p.server, p.server->qual));
	for (int i = 0; i < 4; i++)
		expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	for (int i = 0; i < 8; i++) {
		pair_accept(p, side_next_request(p.server));
		p.server->ep = ep_create(p.server, NULL);
	}
	expect_empty(p.server->cr_evd);
	expect_empty(p.server->async_evd);
	pair_establish(p);
	pair_ping(p);
	pair_close(p);
}
