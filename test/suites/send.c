// SPDX-License-Identifier: BSD-2-Clause
/* Sends and receives. */
#include "teardown.h"

#define LARGE ((1 << 20) + 3)

TEST(messages_of_every_size_arrive_intact)
{
	/* Around the usual limits for inline data, packets and pages. */
	static const size_t sizes[] = { 1,   7,	  63,	64,   65,   80,	  81,	256,	       257,
					512, 513, 1024, 4095, 4096, 4097, 9000, SIDE_BYTES - 2 };
	struct pair p = pair_connect();

	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		DAT_DTO_COMPLETION_EVENT_DATA sent, received;

		fill(p.client->mem.bytes, sizes[i] + 1, i);
		OK(post_recv(p.server, 1, SIDE_BYTES - 1, UINT64_MAX - i));
		OK(post_send(p.client, 0, sizes[i], i));
		sent = expect_done(p.client->request_evd, i);
		received = expect_done(p.server->recv_evd, UINT64_MAX - i);
		ck_assert_int_eq(sent.operation, DAT_DTO_SEND);
		ck_assert_uint_eq(sent.transfered_length, sizes[i]);
		ck_assert_int_eq(received.operation, DAT_DTO_RECEIVE);
		ck_assert_uint_eq(received.transfered_length, sizes[i]);
		ck_assert(is_filled(p.server->mem.bytes + 1, sizes[i], i));
		ck_assert(!p.server->mem.bytes[0] && !p.server->mem.bytes[1 + sizes[i]]);
	}
	pair_close(p);
}

TEST(large_message_needs_only_local_write_at_the_receiver)
{
	struct pair p = pair_connect();
	struct region from = region_create(p.client, p.client->pz, LARGE, DAT_MEM_PRIV_NONE_FLAG);
	struct region to =
		region_create(p.server, p.server->pz, LARGE, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
	DAT_LMR_TRIPLET source = local_at(&from, 0, LARGE), sink = local_at(&to, 0, LARGE);

	fill(from.bytes, LARGE, 1);
	OK(dat_ep_post_recv(p.server->ep, 1, &sink, cookie(1), 0));
	OK(dat_ep_post_send(p.client->ep, 1, &source, cookie(2), 0));
	ck_assert_uint_eq(expect_done(p.server->recv_evd, 1).transfered_length, LARGE);
	expect_done(p.client->request_evd, 2);
	ck_assert(is_filled(to.bytes, LARGE, 1));
	region_free(&from);
	region_free(&to);
	pair_close(p);
}

TEST_EACH(segments_are_gathered_and_scattered, 2)
{
	const size_t unit = _i ? 1500 : 3;
	struct pair p = pair_open();
	const struct region *from = &p.client->mem, *to = &p.server->mem;
	/* An empty segment may hold anything else. */
	DAT_LMR_TRIPLET gather[] = { local_at(from, 8000, unit),
				     { 1, 0, 0xbad },
				     local_at(from, 0, 3 * unit) };
	DAT_LMR_TRIPLET scatter[] = { local_at(to, 9000, 2 * unit),
				      local_at(to, 5000, unit),
				      { 1, 0, 0xbad },
				      local_at(to, 0, 2 * unit) };

	fill(from->bytes + 8000, unit, 0);
	fill(from->bytes, 3 * unit, unit);
	OK(dat_ep_post_recv(p.server->ep, ARRAY_SIZE(scatter), scatter, cookie(1), 0));
	if (p.server->provider.iov_ownership_on_return == DAT_IOV_CONSUMER)
		memset(scatter, 0xff, sizeof(scatter));
	pair_establish(p);
	OK(dat_ep_post_send(p.client->ep, ARRAY_SIZE(gather), gather, cookie(2), 0));
	ck_assert_uint_eq(expect_done(p.server->recv_evd, 1).transfered_length, 4 * unit);
	ck_assert(is_filled(to->bytes + 9000, 2 * unit, 0));
	ck_assert(is_filled(to->bytes + 5000, unit, 2 * unit));
	ck_assert(is_filled(to->bytes, unit, 3 * unit));
	ck_assert(is_zero(to->bytes + unit, unit));
	pair_close(p);
}

TEST(empty_message_uses_up_a_receive)
{
	struct pair p = pair_connect();

	OK(dat_ep_post_recv(p.server->ep, 0, NULL, cookie(0), 0));
	OK(post_recv(p.server, 0, 8, 1));
	OK(post_send(p.client, 0, 0, 0));
	OK(dat_ep_post_send(p.client->ep, 0, NULL, cookie(1), 0));
	for (int i = 0; i < 2; i++) {
		expect_done(p.client->request_evd, i);
		ck_assert_uint_eq(expect_done(p.server->recv_evd, i).transfered_length, 0);
	}
	pair_close(p);
}

TEST(small_and_large_messages_keep_their_order)
{
	struct pair p = pair_connect();

	for (int round = 0; round < 10; round++) {
		fill(p.client->mem.bytes, SIDE_BYTES, round);
		for (int i = 0; i < 16; i++)
			OK(post_recv(p.server, 0, SIDE_BYTES, i));
		for (int i = 0; i < 16; i++)
			OK(post_send(p.client, 0, i % 3 ? i : SIDE_BYTES - i, i));
		for (int i = 0; i < 16; i++) {
			expect_done(p.client->request_evd, i);
			ck_assert_uint_eq(expect_done(p.server->recv_evd, i).transfered_length,
					  i % 3 ? i : SIDE_BYTES - i);
		}
		ck_assert(is_filled(p.server->mem.bytes, SIDE_BYTES, round));
	}
	pair_close(p);
}

TEST(suppressed_sends_give_no_event_and_free_their_slots)
{
	struct pair p = pair_connect();
	DAT_LMR_TRIPLET segment = local_at(&p.client->mem, 0, 8);

	for (int i = 1; i <= 96; i++) {
		const bool suppress = i % 8;

		OK(post_recv(p.server, 0, 8, i));
		OK(dat_ep_post_send(p.client->ep, 1, &segment, cookie(i),
				    suppress ? DAT_COMPLETION_SUPPRESS_FLAG :
					       DAT_COMPLETION_DEFAULT_FLAG));
		expect_done(p.server->recv_evd, i);
		if (!suppress)
			expect_done(p.client->request_evd, i);
	}
	expect_empty(p.client->request_evd);
	pair_close(p);
}

TEST(stream_of_only_suppressed_sends_keeps_moving)
{
	struct pair p = pair_connect();

	for (int i = 0; i < 100; i++) {
		uint64_t since = now_us();
		DAT_RETURN ret;

		OK(post_recv(p.server, 0, 8, i));
		while ((ret = dat_ep_post_send(p.client->ep, 0, NULL, cookie(i),
					       DAT_COMPLETION_SUPPRESS_FLAG)) ==
		       DAT_INSUFFICIENT_RESOURCES)
			keep_waiting(since, "a free slot");
		OK(ret);
		expect_done(p.server->recv_evd, i);
	}
	expect_empty(p.client->request_evd);
	pair_close(p);
}

TEST(full_receive_queue_refuses_until_a_receive_completes)
{
	struct pair p = pair_open();

	side_renew_ep(p.server, &(DAT_EP_ATTR){ .max_recv_dtos = 5 });
	for (int i = 0; i < 5; i++)
		OK(post_recv(p.server, 0, 8, i));
	RETURNS(post_recv(p.server, 0, 8, 99), DAT_INSUFFICIENT_RESOURCES);
	pair_establish(p);
	RETURNS(post_recv(p.server, 0, 8, 99), DAT_INSUFFICIENT_RESOURCES);
	OK(post_send(p.client, 0, 8, 0));
	expect_done(p.server->recv_evd, 0);
	OK(post_recv(p.server, 0, 8, 5));
	RETURNS(post_recv(p.server, 0, 8, 99), DAT_INSUFFICIENT_RESOURCES);
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	for (int i = 1; i <= 5; i++)
		expect_dto(p.server->recv_evd, i, DAT_DTO_ERR_FLUSHED);
	expect_empty(p.server->recv_evd);
	pair_close(p);
}

TEST(send_waits_for_a_receive_except_on_iwarp)
{
	struct pair p = pair_connect();
	DAT_EVENT event;
	DAT_COUNT nmore;
	struct output output;

	fill(p.client->mem.bytes, 8, 1);
	if (transport_is(p.client, "iWARP")) {
		output_capture(&output);
		OK(post_send(p.client, 0, 8, 1));
		expect_ended(p.server->conn_evd);
		expect_ended(p.client->conn_evd);
		output_release(&output);
		ck_assert_int_eq(output_count(&output, "had no receive posted"), 1);
	} else {
		OK(post_send(p.client, 0, 8, 1));
		RETURNS(dat_evd_wait(p.server->recv_evd, BRIEF_US, 1, &event, &nmore),
			DAT_TIMEOUT_EXPIRED);
		OK(post_recv(p.server, 0, 8, 2));
		expect_done(p.server->recv_evd, 2);
		expect_done(p.client->request_evd, 1);
		ck_assert(is_filled(p.server->mem.bytes, 8, 1));
	}
	pair_close(p);
}

/* The device may already have refused the message, and not yet have said so. */
TEST(receive_that_is_only_just_late_takes_its_message_or_a_line_says_why_not)
{
	for (int round = 0; round < 8; round++) {
		struct pair p = pair_connect();
		struct output output;
		bool delivered;

		pair_ping(p);
		output_capture(&output);
		OK(post_send(p.client, 0, 8, 1));
		OK(post_recv(p.server, 0, 8, 2));
		delivered = next_status(p.server->recv_evd) == DAT_DTO_SUCCESS;
		if (!delivered)
			expect_event(p.server->conn_evd, DAT_CONNECTION_EVENT_BROKEN);
		output_release(&output);
		ck_assert_int_eq(output_count(&output, "had no receive posted") > 0, !delivered);
		pair_close(p);
	}
}

TEST(message_longer_than_its_receive_breaks_the_connection)
{
	struct pair p = pair_connect();

	fill(p.client->mem.bytes, 101, 1);
	OK(post_recv(p.server, 0, 100, 1));
	OK(post_recv(p.server, 0, 200, 2));
	OK(post_send(p.client, 0, 101, 3));
	expect_event(p.server->conn_evd, DAT_CONNECTION_EVENT_BROKEN);
	expect_dto(p.server->recv_evd, 1, DAT_DTO_ERR_LOCAL_LENGTH);
	expect_dto(p.server->recv_evd, 2, DAT_DTO_ERR_FLUSHED);
	ck_assert(is_zero(p.server->mem.bytes + 100, 100));
	expect_ended(p.client->conn_evd);
	if (!transport_is(p.client, "iWARP"))
		expect_dto(p.client->request_evd, 3, DAT_DTO_ERR_REMOTE_RESPONDER);
	pair_close(p);
}

TEST(ep_max_message_size_is_not_enforced)
{
	struct pair p = pair_open();

	side_renew_ep(p.client, &(DAT_EP_ATTR){ .max_message_size = 8 });
	pair_establish(p);
	pair_ping(p);
	pair_close(p);
}

TEST(message_above_the_adapters_limit_is_refused)
{
	struct pair p = pair_open();
	DAT_LMR_TRIPLET segments[32];
	const DAT_COUNT most = p.client->attr.max_iov_segments_per_dto;
	const DAT_COUNT count = most < ARRAY_SIZE(segments) ? most : ARRAY_SIZE(segments);
	const size_t size = p.client->attr.max_message_size / count + 1UL;
	struct region r;

	if (size > 65 << 20) {
		pair_close(p);
		SKIP("the limit is too large to reach");
	}
	side_renew_ep(p.client, &(DAT_EP_ATTR){ .max_request_iov = count });
	pair_establish(p);
	r = region_create(p.client, p.client->pz, size, DAT_MEM_PRIV_NONE_FLAG);
	for (int i = 0; i < count; i++)
		segments[i] = local_at(&r, 0, size);
	FAILS(dat_ep_post_send(p.client->ep, count, segments, cookie(1), 0), DAT_LENGTH_ERROR);
	pair_ping(p);
	region_free(&r);
	pair_close(p);
}
