// SPDX-License-Identifier: BSD-2-Clause
/* Shared receive queues: their buffers, their size, and the EPs that draw on them. */
#include <semaphore.h>

#include "shared.h"

static void expect_counts(DAT_SRQ_HANDLE srq, DAT_COUNT available, DAT_COUNT outstanding)
{
	const DAT_SRQ_PARAM param = srq_param(srq);

	ck_assert_int_eq(param.available_dto_count, available);
	ck_assert_int_eq(param.outstanding_dto_count, outstanding);
}

static void expect_held(DAT_EP_HANDLE ep, DAT_COUNT count)
{
	DAT_COUNT allocated, span;

	OK(dat_ep_recv_query(ep, &allocated, &span));
	ck_assert_int_eq(allocated, count);
	ck_assert_int_eq(span, count);
}

TEST(queries_follow_a_buffer_from_its_post_to_its_dequeue)
{
	struct shared q = shared_open(4, 0);
	const struct side *s = q.p.server;
	DAT_SRQ_PARAM param;

	NEED_SRQS(s);
	param = srq_param(q.srq);
	ck_assert_ptr_eq(param.ia_handle, s->ia);
	ck_assert_ptr_eq(param.pz_handle, s->pz);
	ck_assert_int_eq(param.srq_state, DAT_SRQ_STATE_OPERATIONAL);
	ck_assert_int_eq(param.max_recv_dtos, 4);
	ck_assert_int_eq(param.max_recv_iov, 2);
	ck_assert_ptr_eq(ep_param(s->ep).srq_handle, q.srq);
	shared_fill(q, 4);
	RETURNS(shared_post(q, 4), DAT_INSUFFICIENT_RESOURCES);
	expect_counts(q.srq, 4, 4);

	pair_establish(q.p);
	FAILS(post_recv(s, 0, 8, 0), DAT_INVALID_STATE);
	send_numbers(q.p.client, 10, 3);
	shared_await(q, 1);
	expect_counts(q.srq, 1, 4);
	expect_held(s->ep, 3);
	FAILS(dat_srq_resize(q.srq, 3), DAT_INVALID_STATE);
	expect_number(s, s->ep, 10);
	expect_counts(q.srq, 1, 3);
	expect_held(s->ep, 2);
	OK(dat_srq_resize(q.srq, 3));

	/* Without an SRQ, an EP has its buffers from their post. */
	OK(post_recv(q.p.client, 0, 8, 0));
	expect_held(q.p.client->ep, 1);
	pair_close(q.p);
}

TEST(buffer_scatters_or_is_empty_or_is_too_short)
{
	struct shared q = shared_open(4, 0);
	const struct side *s = q.p.server, *c = q.p.client;
	DAT_LMR_TRIPLET iov[] = { local_at(&s->mem, 9000, 100), local_at(&s->mem, 0, 8000) };

	NEED_SRQS(s);
	pair_establish(q.p);
	fill(c->mem.bytes, 8100, 1);
	OK(dat_srq_post_recv(q.srq, 2, iov, cookie(1)));
	OK(post_send(c, 0, 8100, 1));
	ck_assert_uint_eq(expect_done(s->recv_evd, 1).transfered_length, 8100);
	ck_assert(is_filled(s->mem.bytes + 9000, 100, 1));
	ck_assert(is_filled(s->mem.bytes, 8000, 101));

	OK(dat_srq_post_recv(q.srq, 0, NULL, cookie(2)));
	OK(dat_ep_post_send(c->ep, 0, NULL, cookie(2), 0));
	ck_assert_uint_eq(expect_done(s->recv_evd, 2).transfered_length, 0);

	OK(shared_post(q, 3));
	OK(post_send(c, 0, 64, 3));
	ck_assert_ptr_eq(expect_dto(s->recv_evd, 3, DAT_DTO_ERR_LOCAL_LENGTH).ep_handle, s->ep);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_BROKEN);
	expect_async(s, s->ep, DAT_EP_OTHER_ERROR);
	expect_counts(q.srq, 0, 0);
	pair_close(q.p);
}

TEST(each_receive_completes_on_the_evd_of_the_ep_that_took_it)
{
	enum {
		EPS = 3,
		EACH = 4
	};
	struct shared q = shared_open(EPS * EACH, 0);
	struct side servers[EPS], clients[EPS];
	unsigned int used = 0;

	NEED_SRQS(q.p.server);
	for (int i = 0; i < EPS; i++) {
		servers[i] = *q.p.server;
		clients[i] = *q.p.client;
		if (i == 1)
			servers[i].recv_evd = evd_create(q.p.server, EACH, DAT_EVD_DTO_FLAG);
		servers[i].ep = srq_ep_create(q.p.server, q.srq, servers[i].recv_evd);
		clients[i].ep = ep_create(q.p.client, NULL);
		pair_establish((struct pair){ &clients[i], &servers[i] });
	}
	shared_fill(q, EPS * EACH);
	for (int n = 0; n < EPS * EACH; n++) {
		const struct side *s = &servers[n % EPS];

		send_numbers(&clients[n % EPS], n, 1);
		used |= 1U << expect_number(s, s->ep, n);
	}
	ck_assert_uint_eq(used, (1U << EPS * EACH) - 1);

	/* The others carry on when one goes. */
	OK(dat_ep_free(servers[0].ep));
	OK(dat_ep_free(servers[1].ep));
	OK(dat_evd_free(servers[1].recv_evd));
	shared_fill(q, 1);
	send_numbers(&clients[2], 99, 1);
	expect_number(&servers[2], servers[2].ep, 99);
	pair_close(q.p);
}

TEST(sends_of_several_eps_wait_for_buffers_except_on_iwarp)
{
	struct shared q = shared_open(4, 0);
	struct side *s = q.p.server, *c = q.p.client;
	DAT_EP_HANDLE first = s->ep;

	NEED_SRQS(s);
	if (transport_is(s, "iWARP")) {
		pair_close(q.p);
		SKIP("iWARP has no flow control");
	}
	for (int i = 0; i < 3; i++) {
		pair_establish(q.p);
		OK(post_send(c, 0, 8, i));
		s->ep = srq_ep_create(s, q.srq, s->recv_evd);
		c->ep = ep_create(c, NULL);
	}
	RETURNS(dat_evd_wait(s->recv_evd, BRIEF_US, 1, &(DAT_EVENT){ 0 }, &(DAT_COUNT){ 0 }),
		DAT_TIMEOUT_EXPIRED);
	/* One that goes must not keep its place in the line. */
	OK(dat_ep_free(first));
	for (int i = 0; i < 2; i++) {
		OK(shared_post(q, i));
		ck_assert_ptr_ne(expect_done(s->recv_evd, i).ep_handle, first);
	}
	pair_close(q.p);
}

TEST(each_disconnect_gives_one_async_event_and_flushes_no_buffer)
{
	struct shared q = shared_open(8, 0);
	const struct side *s = q.p.server;

	NEED_SRQS(s);
	shared_fill(q, 8);
	for (int i = 0; i < 4; i++) {
		const struct pair leaving = i % 2 ? (struct pair){ q.p.server, q.p.client } : q.p;

		pair_establish(q.p);
		send_numbers(q.p.client, i, 1);
		expect_number(s, s->ep, i);
		pair_disconnect(leaving, i / 2 ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG);
		expect_async(s, s->ep, DAT_EP_OTHER_ERROR);
		OK(dat_ep_reset(s->ep));
		OK(dat_ep_reset(q.p.client->ep));
		expect_counts(q.srq, 7 - i, 7 - i);
		expect_empty(s->recv_evd);
	}
	expect_empty(s->async_evd);
	expect_empty(q.p.client->async_evd);
	pair_close(q.p);
}

struct stream {
	const struct side *from;
	int count;
};

static void *send_stream(void *arg)
{
	const struct stream *stream = arg;

	send_numbers(stream->from, 0, stream->count);
	return NULL;
}

TEST(resize_under_traffic_loses_no_buffer)
{
	enum {
		MESSAGES = 200
	};
	struct shared q = shared_open(MESSAGES, 0);
	struct stream stream = { q.p.client, MESSAGES };
	const struct side *s = q.p.server;
	pthread_t sender;

	NEED_SRQS(s);
	shared_fill(q, MESSAGES);
	pair_establish(q.p);
	ck_assert_int_eq(pthread_create(&sender, NULL, send_stream, &stream), 0);
	for (int i = 0; i < MESSAGES; i++) {
		OK(dat_srq_resize(q.srq, i % 2 ? MESSAGES : MESSAGES + i));
		OK(shared_post(q, expect_number(s, s->ep, i)));
	}
	ck_assert_int_eq(pthread_join(sender, NULL), 0);
	expect_counts(q.srq, MESSAGES, MESSAGES);
	pair_close(q.p);
}

/* A device's queue is made for 4095 buffers, and the receiver makes no call until all are sent. */
TEST(resize_goes_past_the_size_of_the_devices_queue)
{
	enum {
		MESSAGES = 4200
	};
	struct shared q = shared_open(2, 0);
	struct side *s = q.p.server;

	NEED_SRQS(s);
	if (s->attr.max_recv_per_srq < MESSAGES)
		SKIP("its SRQs are too short");
	region_free(&s->mem);
	s->mem = region_create(s, s->pz, MESSAGES * sizeof(uint64_t), DAT_MEM_PRIV_ALL_FLAG);
	OK(dat_evd_resize(s->recv_evd, MESSAGES));
	pair_establish(q.p);
	OK(dat_srq_resize(q.srq, MESSAGES));
	ck_assert_int_eq(srq_param(q.srq).max_recv_dtos, MESSAGES);
	shared_fill(q, MESSAGES);
	RETURNS(shared_post(q, 0), DAT_INSUFFICIENT_RESOURCES);
	send_numbers(q.p.client, 0, MESSAGES);
	for (int i = 0; i < MESSAGES; i++)
		expect_number(s, s->ep, i);
	expect_counts(q.srq, 0, 0);
	pair_close(q.p);
}

TEST_EACH(srq_goes_with_buffers_posted_and_events_queued, 2)
{
	struct shared q = shared_open(8, 0);
	struct side *s = q.p.server;

	NEED_SRQS(s);
	shared_fill(q, 8);
	pair_establish(q.p);
	send_numbers(q.p.client, 0, 3);
	shared_await(q, 5);
	OK(post_send(q.p.client, 0, 8, 3));
	if (_i) {
		side_close(s);
	} else {
		FAILS(dat_srq_free(q.srq), DAT_INVALID_STATE);
		OK(dat_ep_free(s->ep));
		ck_assert_int_eq(srq_param(q.srq).outstanding_dto_count,
				 srq_param(q.srq).available_dto_count);
		OK(dat_srq_free(q.srq));
		expect_number(s, s->ep, 0);
		s->ep = ep_create(s, NULL);
		side_dismantle(s);
	}
	expect_ended(q.p.client->conn_evd);
	side_dismantle(q.p.client);
}

enum {
	EARLY = 12
};

static void send_at_once(struct peer server)
{
	struct side *s = side_open();
	char done = 0;

	peer_connect(server, s);
	for (uint64_t n = 0; n < EARLY; n++) {
		memcpy(s->mem.bytes + n * sizeof(n), &n, sizeof(n));
		OK(post_send(s, n * sizeof(n), sizeof(n), n));
	}
	peer_tell(server, &done, 1);
	peer_hear(server, &done, 1);
	side_close(s);
}

struct gate {
	sem_t entered, opened;
};

static void wait_at_gate(DAT_PVOID arg, DAT_EVD_HANDLE evd)
{
	struct gate *gate = arg;

	(void)evd;
	sem_post(&gate->entered);
	sem_wait(&gate->opened);
}

/* An agent keeps the provider's thread from hearing that the connection is up. */
TEST(data_that_overtakes_established_is_reported_after_it)
{
	const struct peer client = peer_start(send_at_once);
	struct shared q = shared_open(EARLY, 0);
	struct side *s = q.p.server;
	DAT_CNO_HANDLE cno;
	struct gate gate;
	char done;

	if (!s->provider.srq_supported)
		peer_kill(client);
	NEED_SRQS(s);
	s->recv_evd = evd_create(s, 2 * EARLY, DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);
	s->conn_evd = s->recv_evd;
	s->ep = srq_ep_create(s, q.srq, s->recv_evd);
	shared_fill(q, EARLY);
	sem_init(&gate.entered, 0, 0);
	sem_init(&gate.opened, 0, 0);
	OK(dat_cno_create(s->ia, (DAT_OS_WAIT_PROXY_AGENT){ &gate, wait_at_gate }, &cno));
	OK(dat_evd_modify_cno(s->cr_evd, cno));

	peer_invite(client, s);
	sem_wait(&gate.entered);
	OK(dat_cr_accept(side_next_request(s), s->ep, 0, NULL));
	peer_hear(client, &done, 1);
	ck_assert_int_eq(srq_param(q.srq).outstanding_dto_count, EARLY);
	sem_post(&gate.opened);

	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	for (int n = 0; n < EARLY; n++)
		expect_number(s, s->ep, n);
	peer_tell(client, &done, 1);
	peer_join(client);
	pair_close(q.p);
}

TEST(bad_srq_arguments_are_refused)
{
	struct shared q = shared_open(4, 2);
	const struct side *s = q.p.server;
	const DAT_COUNT too_deep = s->attr.max_recv_per_srq + 1;
	DAT_SRQ_ATTR good = { 4, 1, 0 };
	DAT_SRQ_ATTR bad[] = { { 0, 1, 0 },  { too_deep, 1, 0 },
			       { 4, -1, 0 }, { 4, s->attr.max_iov_segments_per_dto + 1, 0 },
			       { 4, 1, -1 }, { 4, 1, 5 } };
	DAT_LMR_TRIPLET iov[3] = { local_at(&s->mem, s->mem.size - 4, 8) };
	struct region foreign, read_only;
	const DAT_EP_ATTR attr = { 0 };
	DAT_HANDLE pz, out;

	NEED_SRQS(s);
	for (int i = 0; i < ARRAY_SIZE(bad); i++)
		FAILS(dat_srq_create(s->ia, s->pz, &bad[i], &out), DAT_INVALID_PARAMETER);
	FAILS(dat_srq_create(s->ia, s->pz, NULL, &out), DAT_INVALID_PARAMETER);
	FAILS(dat_srq_create(s->ia, s->pz, &good, NULL), DAT_INVALID_PARAMETER);
	FAILS(dat_srq_query(q.srq, DAT_SRQ_FIELD_ALL, NULL), DAT_INVALID_PARAMETER);
	FAILS(dat_srq_resize(q.srq, 0), DAT_INVALID_PARAMETER);
	FAILS(dat_srq_resize(q.srq, too_deep), DAT_INVALID_PARAMETER);
	FAILS(dat_srq_resize(q.srq, 1), DAT_INVALID_STATE);
	FAILS(dat_srq_set_lw(q.srq, -1), DAT_INVALID_PARAMETER);
	FAILS(dat_srq_set_lw(q.srq, 5), DAT_INVALID_PARAMETER);
	FAILS(dat_ep_set_watermark(s->ep, -2, 1), DAT_INVALID_PARAMETER);
	FAILS(dat_ep_set_watermark(s->ep, 1, -2), DAT_INVALID_PARAMETER);
	FAILS(dat_ep_create_with_srq(s->ia, s->pz, NULL, NULL, NULL, q.srq, NULL, &out),
	      DAT_INVALID_PARAMETER);
	FAILS(dat_ep_create_with_srq(s->ia, NULL, NULL, NULL, NULL, q.srq, &attr, &out),
	      DAT_INVALID_HANDLE);

	OK(dat_pz_create(s->ia, &pz));
	ck_assert(!s->provider.srq_ep_pz_difference_supported);
	FAILS(dat_ep_create_with_srq(s->ia, pz, NULL, NULL, NULL, q.srq, &attr, &out),
	      DAT_MODEL_NOT_SUPPORTED);
	OK(dat_srq_create(s->ia, pz, &good, &out));
	FAILS(dat_pz_free(pz), DAT_INVALID_STATE);

	foreign = region_create(s, pz, 8, DAT_MEM_PRIV_ALL_FLAG);
	read_only = region_create(s, s->pz, 8, DAT_MEM_PRIV_LOCAL_READ_FLAG);
	FAILS(dat_srq_post_recv(q.srq, 1, iov, cookie(0)), DAT_INVALID_PARAMETER);
	iov[0] = local_at(&foreign, 0, 8);
	FAILS(dat_srq_post_recv(q.srq, 1, iov, cookie(0)), DAT_PROTECTION_VIOLATION);
	iov[0] = local_at(&read_only, 0, 8);
	FAILS(dat_srq_post_recv(q.srq, 1, iov, cookie(0)), DAT_PRIVILEGES_VIOLATION);
	iov[0] = local_at(&s->mem, 0, 8);
	FAILS(dat_srq_post_recv(q.srq, 3, iov, cookie(0)), DAT_INVALID_PARAMETER);
	FAILS(dat_srq_post_recv(q.srq, -1, iov, cookie(0)), DAT_INVALID_PARAMETER);
	FAILS(dat_srq_post_recv(q.srq, 1, NULL, cookie(0)), DAT_INVALID_PARAMETER);
	expect_counts(q.srq, 0, 0);
	region_free(&foreign);
	region_free(&read_only);
	pair_close(q.p);
}
