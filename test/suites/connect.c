// SPDX-License-Identifier: BSD-2-Clause
/* The life of a connection: how it starts, fails to start, and ends. */
#include "harness.h"

static DAT_RETURN connect_with(struct pair p, DAT_TIMEOUT timeout, DAT_COUNT size, void *data)
{
	return dat_ep_connect(p.client->ep, p.server->attr.ia_address_ptr, p.server->qual, timeout,
			      size, data, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
}

static DAT_CONNECTION_EVENT_DATA expect_outcome(const struct side *s, DAT_EVENT_NUMBER number)
{
	DAT_EVENT event = expect_event(s->conn_evd, number);

	ck_assert_ptr_eq(event.event_data.connect_event_data.ep_handle, s->ep);
	expect_state(s->ep, number == DAT_CONNECTION_EVENT_ESTABLISHED ? DAT_EP_STATE_CONNECTED :
									 DAT_EP_STATE_DISCONNECTED);
	return event.event_data.connect_event_data;
}

/* InfiniBand's connection manager pads private data with zeros, and loses its length. */
static void expect_data(const struct side *s, const char *got, DAT_COUNT got_size, DAT_COUNT size,
			unsigned int seed)
{
	if (transport_is(s, "iWARP"))
		ck_assert_int_eq(got_size, size);
	ck_assert_int_ge(got_size, size);
	if (!got_size)
		return;
	ck_assert(is_filled(got, size, seed));
	ck_assert(is_zero(got + size, got_size - size));
}

TEST_EACH(private_data_arrives_whole_with_connect_reject_and_accept, 3)
{
	struct pair p = pair_open();
	const DAT_COUNT sizes[] = { 0, 5, p.client->provider.max_private_data_size };
	const DAT_COUNT size = sizes[_i];
	void *data = p.client->mem.bytes;
	DAT_CONNECTION_EVENT_DATA reply;
	DAT_CR_PARAM param;
	DAT_CR_HANDLE cr;

	fill(data, size, 1);
	OK(connect_with(p, PATIENCE_US, size, data));
	fill(data, size, 2); /* the call has taken its copy */
	cr = side_next_request(p.server);
	OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
	expect_data(p.server, param.private_data, param.private_data_size, size, 1);
	OK(dat_cr_reject(cr, size, data));
	reply = expect_outcome(p.client, DAT_CONNECTION_EVENT_PEER_REJECTED);
	expect_data(p.client, reply.private_data, reply.private_data_size, size, 2);

	OK(dat_ep_reset(p.client->ep));
	fill(data, size, 3);
	OK(dat_cr_accept(pair_request(p), p.server->ep, size, data));
	fill(data, size, 4);
	reply = expect_outcome(p.client, DAT_CONNECTION_EVENT_ESTABLISHED);
	ck_assert_int_eq(
		expect_outcome(p.server, DAT_CONNECTION_EVENT_ESTABLISHED).private_data_size, 0);
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG); /* it lasts until the EP is reset or freed */
	expect_data(p.client, reply.private_data, reply.private_data_size, size, 3);
	pair_close(p);
}

TEST(oversized_private_data_leaves_ep_and_request_usable)
{
	struct pair p = pair_open();
	DAT_COUNT size = p.client->provider.max_private_data_size + 1;
	void *data = p.client->mem.bytes;
	DAT_CR_HANDLE cr;

	FAILS(connect_with(p, PATIENCE_US, size, data), DAT_INVALID_PARAMETER);
	cr = pair_request(p);
	FAILS(dat_cr_accept(cr, p.server->ep, size, data), DAT_INVALID_PARAMETER);
	FAILS(dat_cr_reject(cr, size, data), DAT_INVALID_PARAMETER);
	pair_accept(p, cr);
	pair_close(p);
}

TEST(no_listener_is_a_non_peer_reject_that_flushes_receives)
{
	struct pair p = pair_open();

	OK(dat_psp_free(p.server->psp));
	OK(post_recv(p.client, 0, 8, 1));
	OK(connect_with(p, DAT_TIMEOUT_INFINITE, 0, NULL));
	expect_outcome(p.client, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	expect_dto(p.client->recv_evd, 1, DAT_DTO_ERR_FLUSHED);

	side_listen(p.server);
	OK(dat_ep_reset(p.client->ep));
	pair_establish(p);
	pair_close(p);
}

TEST(unanswered_connect_times_out)
{
	const DAT_TIMEOUT timeout = 200000;
	struct pair p = pair_open();
	uint64_t since = now_us();

	OK(post_recv(p.client, 0, 8, 1));
	OK(connect_with(p, timeout, 0, NULL));
	expect_outcome(p.client, DAT_CONNECTION_EVENT_TIMED_OUT);
	ck_assert_uint_ge(now_us() - since, timeout);
	expect_dto(p.client->recv_evd, 1, DAT_DTO_ERR_FLUSHED);
	side_close(p.server);
	expect_empty(p.client->conn_evd);
	side_dismantle(p.client);
}

TEST(accept_after_the_client_gave_up_leaves_no_connection)
{
	struct pair p = pair_open();
	DAT_CR_HANDLE cr = pair_request(p);
	DAT_EVENT event;
	DAT_COUNT nmore;

	OK(dat_ep_disconnect(p.client->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_outcome(p.client, DAT_CONNECTION_EVENT_DISCONNECTED);
	OK(post_recv(p.server, 0, 8, 1));
	OK(dat_cr_accept(cr, p.server->ep, 0, NULL));

	/* The news may not have reached the server yet: iWARP cannot withdraw a request at all. */
	OK(dat_evd_wait(p.server->conn_evd, PATIENCE_US, 1, &event, &nmore));
	if (event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED)
		expect_ended(p.server->conn_evd);
	else
		ck_assert_int_eq(event.event_number, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
	expect_dto(p.server->recv_evd, 1, DAT_DTO_ERR_FLUSHED);
	expect_state(p.server->ep, DAT_EP_STATE_DISCONNECTED);
	expect_empty(p.client->conn_evd);
	pair_close(p);
}

TEST(closing_the_server_refuses_its_unanswered_request)
{
	struct pair p = pair_open();

	pair_request(p);
	side_close(p.server);
	expect_outcome(p.client, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	side_dismantle(p.client);
}

TEST_EACH(either_side_disconnects_and_receives_flush_in_order, 4)
{
	struct pair p = pair_connect();
	const struct side *sides[] = { p.client, p.server };

	for (int i = 0; i < 16; i++)
		OK(post_recv(sides[i % 2], 0, 8, i));
	OK(dat_ep_disconnect(sides[_i % 2]->ep,
			     _i / 2 ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG));
	expect_outcome(p.client, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_outcome(p.server, DAT_CONNECTION_EVENT_DISCONNECTED);
	for (int i = 0; i < 16; i++) {
		DAT_DTO_COMPLETION_EVENT_DATA dto =
			expect_dto(sides[i % 2]->recv_evd, i, DAT_DTO_ERR_FLUSHED);

		ck_assert_ptr_eq(dto.ep_handle, sides[i % 2]->ep);
	}
	expect_empty(p.client->recv_evd);
	expect_empty(p.server->recv_evd);
	pair_close(p);
}

TEST(crossing_disconnects_give_one_event_each)
{
	struct pair p = pair_connect();

	OK(dat_ep_disconnect(p.server->ep, DAT_CLOSE_GRACEFUL_FLAG));
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	expect_empty(p.server->conn_evd);
	side_dismantle(p.server);
	expect_empty(p.client->conn_evd);
	side_dismantle(p.client);
}

TEST(graceful_disconnect_lets_requests_finish)
{
	struct pair p = pair_connect();

	fill(p.client->mem.bytes, SIDE_BYTES, 1);
	for (int i = 0; i < 16; i++)
		OK(post_recv(p.server, 0, SIDE_BYTES, i));
	for (int i = 0; i < 16; i++)
		OK(post_send(p.client, 0, SIDE_BYTES, i));
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	for (int i = 0; i < 16; i++) {
		expect_done(p.client->request_evd, i);
		expect_done(p.server->recv_evd, i);
	}
	ck_assert(is_filled(p.server->mem.bytes, SIDE_BYTES, 1));
	pair_close(p);
}

TEST(abrupt_disconnect_completes_each_request_once_in_order)
{
	struct pair p = pair_connect();
	bool flushed = false;

	for (int i = 0; i < 16; i++)
		OK(post_write(p.client, 0, remote_at(&p.server->mem, 0, SIDE_BYTES), i));
	OK(dat_ep_disconnect(p.client->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_outcome(p.client, DAT_CONNECTION_EVENT_DISCONNECTED);
	for (int i = 0; i < 16; i++) {
		DAT_EVENT event;
		const DAT_DTO_COMPLETION_EVENT_DATA *dto =
			&event.event_data.dto_completion_event_data;

		OK(dat_evd_dequeue(p.client->request_evd, &event));
		ck_assert_uint_eq(dto->user_cookie.as_64, i);
		flushed |= dto->status != DAT_DTO_SUCCESS;
		ck_assert_int_eq(dto->status, flushed ? DAT_DTO_ERR_FLUSHED : DAT_DTO_SUCCESS);
	}
	expect_empty(p.client->request_evd);
	expect_ended(p.server->conn_evd);
	pair_close(p);
}

TEST(dup_connect_reaches_the_same_listener)
{
	struct pair p = pair_connect();
	DAT_EP_HANDLE first = p.client->ep;

	p.client->ep = ep_create(p.client, NULL);
	p.server->ep = ep_create(p.server, NULL);
	FAILS(dat_ep_dup_connect(p.client->ep, ep_create(p.client, NULL), PATIENCE_US, 0, NULL,
				 DAT_QOS_BEST_EFFORT),
	      DAT_INVALID_STATE);
	OK(dat_ep_dup_connect(p.client->ep, first, PATIENCE_US, 0, NULL, DAT_QOS_BEST_EFFORT));
	pair_accept(p, side_next_request(p.server));
	pair_ping(p);
	expect_state(first, DAT_EP_STATE_CONNECTED);
	pair_close(p);
}

TEST(eps_that_share_evds_keep_their_traffic_apart)
{
	struct pair p = pair_open();
	DAT_EP_HANDLE clients[8], servers[8];

	for (int i = 0; i < ARRAY_SIZE(clients); i++) {
		clients[i] = p.client->ep = ep_create(p.client, NULL);
		servers[i] = p.server->ep = ep_create(p.server, NULL);
		OK(post_recv(p.server, 0, 8, i));
		pair_establish(p);
	}
	for (int i = ARRAY_SIZE(clients) - 1; i >= 0; i--) {
		p.client->ep = clients[i];
		OK(post_send(p.client, 0, 8, i));
		ck_assert_ptr_eq(expect_done(p.server->recv_evd, i).ep_handle, servers[i]);
		ck_assert_ptr_eq(expect_done(p.client->request_evd, i).ep_handle, clients[i]);
		pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	}
	pair_close(p);
}

static void serve_one_message(struct peer parent)
{
	struct side *s = side_open();
	char done;

	OK(post_recv(s, 0, 100, 1));
	peer_serve(parent, s);
	expect_done(s->recv_evd, 1);
	OK(post_send(s, 0, 100, 2));
	peer_hear(parent, &done, 1);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	side_dismantle(s);
}

static struct side *echo_through(struct peer child)
{
	struct side *s = side_open();

	fill(s->mem.bytes, 100, 1);
	OK(post_recv(s, 100, 100, 1));
	peer_connect(child, s);
	OK(post_send(s, 0, 100, 2));
	expect_done(s->request_evd, 2);
	expect_done(s->recv_evd, 1);
	ck_assert(is_filled(s->mem.bytes + 100, 100, 1));
	return s;
}

TEST(another_process_echoes_a_message)
{
	struct peer child = peer_start(serve_one_message);
	struct side *s = echo_through(child);

	peer_tell(child, "", 1);
	OK(dat_ep_disconnect(s->ep, DAT_CLOSE_GRACEFUL_FLAG));
	expect_outcome(s, DAT_CONNECTION_EVENT_DISCONNECTED);
	peer_join(child);
	side_dismantle(s);
}

TEST(death_of_the_peer_ends_the_connection)
{
	struct peer child = peer_start(serve_one_message);
	struct side *s;

	shorten_timeouts();
	s = echo_through(child);
	OK(post_recv(s, 0, 8, 3));
	peer_kill(child);
	probe_dead_peer(s, 4);
	expect_ended(s->conn_evd);
	expect_dto(s->recv_evd, 3, DAT_DTO_ERR_FLUSHED);
	side_dismantle(s);
}
