// SPDX-License-Identifier: BSD-2-Clause
/* Event dispatchers: queueing, waiting and resizing. */
#include "harness.h"

static char marks[16]; /* software events point into it */

static void post_marks(DAT_EVD_HANDLE evd, int from, int to)
{
	for (int i = from; i < to; i++)
		OK(evd_post(evd, &marks[i]));
}

static void expect_marks(DAT_EVD_HANDLE evd, int from, int to)
{
	DAT_EVENT event;

	for (int i = from; i < to; i++) {
		OK(dat_evd_dequeue(evd, &event));
		ck_assert_int_eq(event.event_number, DAT_SOFTWARE_EVENT);
		ck_assert_ptr_eq(event.evd_handle, evd);
		ck_assert_ptr_eq(event.event_data.software_event_data.pointer, &marks[i]);
	}
}

TEST(query_follows_the_evd_through_its_states)
{
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = evd_create(s, 5, DAT_EVD_SOFTWARE_FLAG | DAT_EVD_DTO_FLAG);
	DAT_EVD_PARAM param = evd_param(evd);
	const unsigned int states = DAT_EVD_STATE_ENABLED | DAT_EVD_STATE_DISABLED |
				    DAT_EVD_STATE_WAITABLE | DAT_EVD_STATE_UNWAITABLE;

	ck_assert_ptr_eq(param.ia_handle, s->ia);
	ck_assert_int_eq(param.evd_qlen, 5);
	ck_assert_int_eq(param.evd_flags, DAT_EVD_SOFTWARE_FLAG | DAT_EVD_DTO_FLAG);
	ck_assert_ptr_null(param.cno_handle);
	ck_assert_uint_eq(param.evd_state & states, DAT_EVD_STATE_ENABLED | DAT_EVD_STATE_WAITABLE);
	OK(dat_evd_disable(evd));
	OK(dat_evd_set_unwaitable(evd));
	ck_assert_uint_eq(evd_param(evd).evd_state & states,
			  DAT_EVD_STATE_DISABLED | DAT_EVD_STATE_UNWAITABLE);
	OK(dat_evd_enable(evd));
	ck_assert_uint_eq(evd_param(evd).evd_state & states,
			  DAT_EVD_STATE_ENABLED | DAT_EVD_STATE_UNWAITABLE);
	side_close(s);
}

TEST(software_events_keep_order_and_stop_at_a_full_queue)
{
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = evd_create(s, 5, DAT_EVD_SOFTWARE_FLAG);

	post_marks(evd, 0, 5);
	FAILS(evd_post(evd, NULL), DAT_QUEUE_FULL);
	expect_empty(s->async_evd);
	expect_marks(evd, 0, 3);
	post_marks(evd, 5, 8);
	expect_marks(evd, 3, 8);
	expect_empty(evd);
	post_marks(evd, 0, 1);
	OK(dat_evd_free(evd));
	side_dismantle(s);
}

TEST(wait_times_out_no_sooner_than_asked)
{
	struct side *s = side_open();
	const DAT_EVD_HANDLE evds[] = { s->recv_evd, s->conn_evd, s->cr_evd, s->async_evd };
	DAT_EVENT event;

	for (int i = 0; i < ARRAY_SIZE(evds); i++) {
		uint64_t since = now_us();
		DAT_COUNT nmore = -1;

		RETURNS(dat_evd_wait(evds[i], BRIEF_US, 1, &event, &nmore), DAT_TIMEOUT_EXPIRED);
		ck_assert_uint_ge(now_us() - since, BRIEF_US);
		ck_assert_int_eq(nmore, 0);
		RETURNS(dat_evd_wait(evds[i], 0, 1, &event, &nmore), DAT_TIMEOUT_EXPIRED);
	}
	side_close(s);
}

TEST(wait_takes_one_event_once_the_threshold_is_met)
{
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = evd_create(s, 8, DAT_EVD_SOFTWARE_FLAG);
	struct waiter w;
	DAT_EVENT event;
	DAT_COUNT nmore;

	post_marks(evd, 0, 2);
	RETURNS(dat_evd_wait(evd, BRIEF_US, 3, &event, &nmore), DAT_TIMEOUT_EXPIRED);
	ck_assert_int_eq(nmore, 2);
	waiter_start_evd(&w, evd, 4);
	post_marks(evd, 2, 4);
	OK(waiter_join(&w));
	ck_assert_ptr_eq(w.event.event_data.software_event_data.pointer, &marks[0]);
	ck_assert_int_eq(w.nmore, 3);
	OK(dat_evd_wait(evd, 0, 3, &event, &nmore));
	ck_assert_int_eq(nmore, 2);
	expect_marks(evd, 2, 4);
	side_close(s);
}

TEST(threshold_counts_completions)
{
	struct pair p = pair_connect();
	struct waiter w;

	waiter_start_evd(&w, p.server->recv_evd, 3);
	for (int i = 0; i < 3; i++) {
		OK(post_recv(p.server, 0, 8, i));
		OK(post_send(p.client, 0, 8, i));
		expect_done(p.client->request_evd, i);
	}
	OK(waiter_join(&w));
	ck_assert_uint_eq(w.event.event_data.dto_completion_event_data.user_cookie.as_64, 0);
	ck_assert_int_eq(w.nmore, 2);
	pair_close(p);
}

TEST(one_waiter_owns_the_evd_even_when_disabled)
{
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = evd_create(s, 8, DAT_EVD_SOFTWARE_FLAG);
	struct waiter w;
	DAT_EVENT event;
	DAT_COUNT nmore;

	waiter_start_evd(&w, evd, 1);
	FAILS(dat_evd_wait(evd, 0, 1, &event, &nmore), DAT_INVALID_STATE);
	FAILS(dat_evd_dequeue(evd, &event), DAT_INVALID_STATE);
	OK(dat_evd_disable(evd));
	post_marks(evd, 0, 1);
	OK(waiter_join(&w));
	expect_empty(evd);
	side_close(s);
}

TEST(unwaitable_ends_waits_but_keeps_events)
{
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = evd_create(s, 8, DAT_EVD_SOFTWARE_FLAG | DAT_EVD_DTO_FLAG);
	struct waiter w;
	DAT_EVENT event;
	DAT_COUNT nmore;

	waiter_start_evd(&w, evd, 1);
	OK(dat_evd_set_unwaitable(evd));
	FAILS(waiter_join(&w), DAT_INVALID_STATE);
	post_marks(evd, 0, 2);
	FAILS(dat_evd_wait(evd, PATIENCE_US, 1, &event, &nmore), DAT_INVALID_STATE);
	expect_marks(evd, 0, 1);
	OK(dat_evd_clear_unwaitable(evd));
	expect_event(evd, DAT_SOFTWARE_EVENT);
	side_close(s);
}

TEST(free_aborts_a_wait_but_refuses_an_evd_that_is_fed)
{
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = evd_create(s, 8, DAT_EVD_DTO_FLAG);
	struct waiter w;

	waiter_start_evd(&w, evd, 1);
	OK(dat_evd_free(evd));
	FAILS(waiter_join(&w), DAT_ABORT);

	side_listen(s);
	FAILS(dat_evd_free(s->cr_evd), DAT_INVALID_STATE);
	FAILS(dat_evd_free(s->conn_evd), DAT_INVALID_STATE);
	FAILS(dat_evd_free(s->recv_evd), DAT_INVALID_STATE);
	FAILS(dat_evd_free(s->request_evd), DAT_INVALID_STATE);
	side_dismantle(s);
}

TEST(resize_keeps_queued_events)
{
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = evd_create(s, 4, DAT_EVD_SOFTWARE_FLAG);

	post_marks(evd, 0, 4);
	expect_marks(evd, 0, 2);
	post_marks(evd, 4, 6);
	OK(dat_evd_resize(evd, 10));
	ck_assert_int_eq(evd_param(evd).evd_qlen, 10);
	post_marks(evd, 6, 12);
	FAILS(dat_evd_resize(evd, 9), DAT_INVALID_STATE);
	expect_marks(evd, 2, 9);
	OK(dat_evd_resize(evd, 3));
	FAILS(evd_post(evd, NULL), DAT_QUEUE_FULL);
	expect_marks(evd, 9, 12);
	side_close(s);
}

TEST(resize_loses_no_completion_in_flight)
{
	struct pair p = pair_connect();

	for (int i = 0; i < 12; i++) {
		OK(post_recv(p.server, 0, 8, i));
		OK(post_send(p.client, 0, 8, i));
		OK(dat_evd_resize(p.server->recv_evd, 16 + 100 * i));
	}
	for (int i = 0; i < 12; i++)
		expect_done(p.server->recv_evd, i);
	pair_close(p);
}

TEST(overflow_is_reported_once_and_loses_nothing)
{
	struct pair p = pair_open();
	const struct side *s = p.server;
	DAT_ASYNCH_ERROR_EVENT_DATA error;

	OK(dat_evd_resize(s->recv_evd, 2));
	pair_establish(p);
	for (int i = 0; i < 8; i++)
		OK(post_recv(s, 0, 8, i));
	pair_disconnect(p, DAT_CLOSE_ABRUPT_FLAG);
	error = expect_event(s->async_evd, DAT_ASYNC_ERROR_EVD_OVERFLOW)
			.event_data.asynch_error_event_data;
	ck_assert_ptr_eq(error.dat_handle, s->recv_evd);
	ck_assert_int_eq(error.reason, DAT_EVD_OVERFLOW_ERROR);
	for (int i = 0; i < 8; i++)
		expect_dto(s->recv_evd, i, DAT_DTO_ERR_FLUSHED);
	expect_empty(s->async_evd);
	pair_close(p);
}

TEST(merged_evd_puts_completions_between_the_connection_events)
{
	struct pair p = pair_open();
	struct side *s = p.server;
	DAT_EVD_HANDLE evd = evd_create(s, 16, DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG);

	OK(dat_ep_create(s->ia, s->pz, evd, evd, evd, NULL, &s->ep));
	for (int i = 0; i < 3; i++)
		OK(post_recv(s, 0, 8, i));
	OK(dat_cr_accept(pair_request(p), s->ep, 0, NULL));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	OK(post_send(p.client, 0, 8, 0));
	OK(dat_ep_disconnect(p.client->ep, DAT_CLOSE_GRACEFUL_FLAG));

	expect_event(evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	expect_done(evd, 0);
	expect_dto(evd, 1, DAT_DTO_ERR_FLUSHED);
	expect_dto(evd, 2, DAT_DTO_ERR_FLUSHED);
	expect_event(evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_empty(evd);
	pair_close(p);
}
