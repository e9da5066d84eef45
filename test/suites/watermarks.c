// SPDX-License-Identifier: BSD-2-Clause
/* Watermarks. Their events must come to a consumer who is not polling for receives. */
#include "shared.h"

TEST(low_watermark_gives_one_event_each_time_it_is_set)
{
	struct shared q = shared_open(8, 7);
	const struct side *s = q.p.server;

	NEED_SRQS(s);
	ck_assert_int_eq(srq_param(q.srq).low_watermark, 7);
	shared_fill(q, 8);
	pair_establish(q.p);
	send_numbers(q.p.client, 0, 1);
	shared_await(q, 7);
	expect_empty(s->async_evd);
	send_numbers(q.p.client, 1, 2);
	expect_async(s, q.srq, DAT_SRQ_LOW_WATERMARK_EVENT);
	shared_await(q, 5);

	OK(dat_srq_set_lw(q.srq, 5));
	expect_empty(s->async_evd);
	send_numbers(q.p.client, 3, 1);
	expect_async(s, q.srq, DAT_SRQ_LOW_WATERMARK_EVENT);

	/* A count that is below the mark already is reported at once. */
	OK(dat_srq_set_lw(q.srq, 8));
	expect_async(s, q.srq, DAT_SRQ_LOW_WATERMARK_EVENT);
	send_numbers(q.p.client, 4, 4);
	shared_await(q, 0);
	pair_disconnect(q.p, DAT_CLOSE_GRACEFUL_FLAG);
	expect_async(s, s->ep, DAT_EP_OTHER_ERROR);
	pair_close(q.p);
}

TEST(soft_watermark_gives_one_event_and_spares_the_connection)
{
	const DAT_EP_PARAM change = { .ep_attr.srq_soft_hw = 2 };
	struct shared q = shared_open(16, 0);
	const struct side *s = q.p.server;

	NEED_SRQS(s);
	OK(dat_ep_modify(s->ep, DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW, &change));
	shared_fill(q, 16);
	pair_establish(q.p);
	/* What was dequeued does not count. */
	for (int n = 0; n < 4; n += 2) {
		send_numbers(q.p.client, n, 2);
		expect_number(s, s->ep, n);
		expect_number(s, s->ep, n + 1);
	}
	expect_empty(s->async_evd);
	send_numbers(q.p.client, 4, 5);
	expect_async(s, s->ep, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
	shared_await(q, 7);

	OK(dat_ep_set_watermark(s->ep, 4, DAT_WATERMARK_INFINITE));
	ck_assert_int_eq(ep_param(s->ep).ep_attr.srq_soft_hw, 4);
	expect_async(s, s->ep, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);

	OK(dat_ep_set_watermark(s->ep, 6, 6));
	OK(dat_ep_set_watermark(s->ep, DAT_WATERMARK_INFINITE, DAT_WATERMARK_INFINITE));
	send_numbers(q.p.client, 9, 3);
	shared_await(q, 4);
	pair_disconnect(q.p, DAT_CLOSE_GRACEFUL_FLAG);
	expect_async(s, s->ep, DAT_EP_OTHER_ERROR);
	pair_close(q.p);
}

TEST_EACH(hard_watermark_breaks_the_connection_with_or_without_an_srq, 2)
{
	struct shared q = shared_open(4, 0);
	struct side *s = q.p.server;

	if (_i) {
		NEED_SRQS(s);
		shared_fill(q, 4);
	} else {
		side_renew_ep(s, NULL);
		for (size_t i = 0; i < 4; i++)
			OK(post_recv(s, i * 8, 8, i));
	}
	OK(dat_ep_set_watermark(s->ep, DAT_WATERMARK_INFINITE, 2));
	pair_establish(q.p);
	send_numbers(q.p.client, 0, 2);
	expect_number(s, s->ep, 0);
	send_numbers(q.p.client, 2, 1);
	expect_state(s->ep, DAT_EP_STATE_CONNECTED);

	memcpy(q.p.client->mem.bytes, &(uint64_t){ 3 }, 8);
	OK(post_send(q.p.client, 0, 8, 3));
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_BROKEN);
	expect_ended(q.p.client->conn_evd);
	for (int n = 1; n < 4; n++)
		expect_number(s, s->ep, n);
	pair_close(q.p);
}
