// SPDX-License-Identifier: BSD-2-Clause
/* Which completions wake a waiter, and what else their EVD may hold. */
#include <errno.h>

#include "shared.h"

static DAT_RETURN send_with(const struct side *s, uint64_t id, DAT_COMPLETION_FLAGS flags)
{
	DAT_LMR_TRIPLET local = local_at(&s->mem, 0, 8);

	return dat_ep_post_send(s->ep, 1, &local, cookie(id), flags);
}

static void await_idle(DAT_EP_HANDLE ep, bool receives)
{
	const uint64_t since = now_us();
	DAT_BOOLEAN idle[2];
	DAT_EP_STATE state;

	do {
		keep_waiting(since, "the work to complete");
		OK(dat_ep_get_status(ep, &state, &idle[true], &idle[false]));
	} while (!idle[receives]);
}

static void expect_asleep(const struct waiter *waiter)
{
	struct timespec end;

	clock_gettime(CLOCK_REALTIME, &end);
	end.tv_nsec += BRIEF_US * 1000L;
	end.tv_sec += end.tv_nsec / 1000000000;
	end.tv_nsec %= 1000000000;
	ck_assert_int_eq(pthread_timedjoin_np(waiter->thread, NULL, &end), ETIMEDOUT);
}

static void expect_woken_with(struct waiter *waiter, uint64_t id)
{
	OK(waiter_join(waiter));
	ck_assert_uint_eq(waiter->event.event_data.dto_completion_event_data.user_cookie.as_64, id);
}

static void expect_no_threshold(DAT_EVD_HANDLE evd)
{
	FAILS(dat_evd_wait(evd, 0, 2, &(DAT_EVENT){ 0 }, &(DAT_COUNT){ 0 }), DAT_INVALID_STATE);
}

TEST(only_a_solicited_send_or_a_failure_wakes_a_solicited_receiver)
{
	const DAT_EP_ATTR attr = { .recv_completion_flags = DAT_COMPLETION_SOLICITED_WAIT_FLAG };
	struct pair p = pair_open();
	const struct side *s = p.server;
	struct waiter waiter;
	uint64_t last = 0;

	side_renew_ep(p.server, &attr);
	pair_establish(p);
	expect_no_threshold(s->recv_evd);
	waiter_start_evd(&waiter, s->recv_evd, 1);
	/* siw cannot tell the two kinds apart, so there every receive wakes the waiter. */
	if (strncmp(side_attr(s, "DAT_IB_DEVICE_NAME"), "siw", 3) != 0) {
		OK(post_recv(s, 0, 8, ++last));
		OK(send_with(p.client, 1, DAT_COMPLETION_DEFAULT_FLAG));
		await_idle(s->ep, true);
		expect_asleep(&waiter);
	}
	OK(post_recv(s, 0, 8, ++last));
	OK(send_with(p.client, 2, DAT_COMPLETION_SOLICITED_WAIT_FLAG));
	expect_woken_with(&waiter, 1);
	if (last == 2)
		expect_done(s->recv_evd, 2);

	OK(post_recv(s, 0, 8, 3));
	waiter_start_evd(&waiter, s->recv_evd, 1);
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	OK(waiter_join(&waiter));
	ck_assert_int_eq(waiter.event.event_data.dto_completion_event_data.status,
			 DAT_DTO_ERR_FLUSHED);
	pair_close(p);
}

TEST(unsignalled_completion_is_queued_and_wakes_nobody)
{
	const DAT_EP_ATTR attr = { .recv_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG,
				   .request_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG };
	struct pair p = pair_open();
	const struct side *s = p.server, *c = p.client;
	DAT_LMR_TRIPLET local = local_at(&s->mem, 0, 8);
	struct waiter waiter;
	DAT_HANDLE cno, evd;

	side_renew_ep(p.client, &attr);
	side_renew_ep(p.server, &attr);
	pair_establish(p);
	expect_no_threshold(c->request_evd);
	OK(dat_cno_create(s->ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
	OK(dat_evd_modify_cno(s->recv_evd, cno));
	waiter_start_evd(&waiter, c->request_evd, 1);

	OK(dat_ep_post_recv(s->ep, 1, &local, cookie(1), DAT_COMPLETION_UNSIGNALLED_FLAG));
	OK(send_with(c, 1, DAT_COMPLETION_UNSIGNALLED_FLAG));
	await_idle(s->ep, true);
	await_idle(c->ep, false);
	RETURNS(dat_cno_wait(cno, BRIEF_US, &evd), DAT_QUEUE_EMPTY);
	expect_asleep(&waiter);

	OK(post_recv(s, 0, 8, 2));
	OK(send_with(c, 2, DAT_COMPLETION_DEFAULT_FLAG));
	expect_woken_with(&waiter, 1);
	expect_done(c->request_evd, 2);
	OK(dat_cno_wait(cno, PATIENCE_US, &evd));
	expect_done(evd, 1);
	expect_done(evd, 2);
	pair_close(p);
}

TEST(one_evd_takes_every_stream_at_once)
{
	const DAT_EP_ATTR attr = { .recv_completion_flags = DAT_COMPLETION_EVD_THRESHOLD_FLAG };
	struct side *c = side_open(), s = *c;
	DAT_EVD_HANDLE evd = DAT_EVD_ASYNC_EXISTS;
	const struct pair p = { c, &s };
	struct waiter waiter;

	for (int i = 0; i < 6; i++)
		for (int j = 0; j < 6; j++)
			ck_assert(s.provider.evd_stream_merging_supported[i][j]);
	OK(dat_ia_open(test_ia_name(), 0, &evd, &s.ia));
	OK(dat_ia_query(s.ia, NULL, DAT_IA_FIELD_ALL, &s.attr, 0, NULL));
	OK(dat_pz_create(s.ia, &s.pz));
	evd = evd_create(&s, 8, DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG);
	s.async_evd = s.cr_evd = s.conn_evd = s.recv_evd = s.request_evd = evd;
	s.ep = ep_create(&s, &attr);
	s.mem = region_create(&s, s.pz, 64, DAT_MEM_PRIV_ALL_FLAG);
	side_listen(&s);
	pair_establish(p);

	/* Each stream counts toward a threshold: a software event, a receive and its watermark. */
	OK(dat_ep_set_watermark(s.ep, 0, DAT_WATERMARK_INFINITE));
	waiter_start_evd(&waiter, evd, 3);
	OK(evd_post(evd, NULL));
	OK(post_recv(&s, 0, 8, 0));
	send_numbers(c, 5, 1);
	OK(waiter_join(&waiter));
	ck_assert_int_eq(waiter.event.event_number, DAT_SOFTWARE_EVENT);
	expect_number(&s, s.ep, 5);
	expect_async(&s, s.ep, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);

	OK(post_write(&s, 0, remote_at(&c->mem, 0, 8), 1));
	expect_done(evd, 1);
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	OK(dat_ia_close(s.ia, DAT_CLOSE_ABRUPT_FLAG));
	free(s.mem.bytes);
	side_close(c);
}
