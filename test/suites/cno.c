// SPDX-License-Identifier: BSD-2-Clause
/* Consumer notification objects: waiting for any of several EVDs. */
#include "harness.h"

struct watch {
	struct side *side;
	DAT_CNO_HANDLE cno;
	DAT_EVD_HANDLE evd; /* takes software events, and triggers cno */
};

static struct watch watch(struct side *s)
{
	struct watch w = { .side = s };

	OK(dat_cno_create(s->ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &w.cno));
	OK(dat_evd_create(s->ia, 8, w.cno, DAT_EVD_SOFTWARE_FLAG, &w.evd));
	return w;
}

static void expect_trigger(DAT_CNO_HANDLE cno, DAT_EVD_HANDLE from)
{
	DAT_EVD_HANDLE evd;

	OK(dat_cno_wait(cno, PATIENCE_US, &evd));
	ck_assert_ptr_eq(evd, from);
}

static void expect_no_trigger(DAT_CNO_HANDLE cno)
{
	DAT_EVD_HANDLE evd = cno;

	RETURNS(dat_cno_wait(cno, BRIEF_US, &evd), DAT_QUEUE_EMPTY);
	ck_assert_ptr_null(evd);
}

TEST(trigger_is_remembered_once)
{
	struct watch w = watch(side_open());

	expect_no_trigger(w.cno);
	OK(evd_post(w.evd, NULL));
	OK(evd_post(w.evd, NULL));
	expect_trigger(w.cno, w.evd);
	expect_no_trigger(w.cno);
	side_close(w.side);
}

TEST(only_an_enabled_evd_without_a_waiter_triggers)
{
	struct watch w = watch(side_open());
	struct waiter waiter;

	waiter_start_evd(&waiter, w.evd, 1);
	OK(evd_post(w.evd, NULL));
	OK(waiter_join(&waiter));
	expect_no_trigger(w.cno);

	OK(dat_evd_disable(w.evd));
	OK(evd_post(w.evd, NULL));
	expect_no_trigger(w.cno);
	expect_event(w.evd, DAT_SOFTWARE_EVENT);

	OK(dat_evd_enable(w.evd));
	OK(dat_evd_set_unwaitable(w.evd));
	OK(evd_post(w.evd, NULL));
	expect_trigger(w.cno, w.evd);
	side_close(w.side);
}

TEST(requests_and_completions_wake_a_sleeping_waiter)
{
	struct pair p = pair_open();
	struct watch w = watch(p.server);
	struct waiter waiter;

	OK(dat_evd_modify_cno(p.server->cr_evd, w.cno));
	OK(dat_evd_modify_cno(p.server->recv_evd, w.cno));
	OK(ep_connect(p.client->ep, p.server, p.server->qual));
	expect_trigger(w.cno, p.server->cr_evd);
	pair_accept(p, side_next_request(p.server));

	for (int i = 0; i < 5; i++) {
		DAT_EVENT event;

		OK(post_recv(p.server, 0, 8, i));
		waiter_start_cno(&waiter, w.cno);
		OK(post_send(p.client, 0, 8, i));
		OK(waiter_join(&waiter));
		ck_assert_ptr_eq(waiter.evd, p.server->recv_evd);
		OK(dat_evd_dequeue(waiter.evd, &event));
		ck_assert_uint_eq(event.event_data.dto_completion_event_data.user_cookie.as_64, i);
		expect_empty(waiter.evd);
	}
	pair_close(p);
}

TEST(modify_cno_moves_the_evd_and_releases_the_old_cno)
{
	struct watch old = watch(side_open()), new = watch(old.side);
	DAT_CNO_PARAM param;

	OK(dat_cno_query(old.cno, DAT_CNO_FIELD_ALL, &param));
	ck_assert_ptr_eq(param.ia_handle, old.side->ia);
	ck_assert_int_eq(param.proxy_type, DAT_PROXY_TYPE_NONE);
	FAILS(dat_cno_free(old.cno), DAT_INVALID_STATE);

	OK(dat_evd_modify_cno(old.evd, new.cno));
	ck_assert_ptr_eq(evd_param(old.evd).cno_handle, new.cno);
	OK(dat_cno_free(old.cno));
	OK(evd_post(old.evd, NULL));
	expect_trigger(new.cno, old.evd);

	OK(dat_evd_modify_cno(old.evd, DAT_HANDLE_NULL));
	OK(evd_post(old.evd, NULL));
	expect_no_trigger(new.cno);
	side_close(old.side);
}

TEST(freeing_the_last_evd_releases_the_waiter)
{
	struct watch w = watch(side_open());
	struct waiter waiter;

	waiter_start_cno(&waiter, w.cno);
	OK(dat_evd_free(w.evd));
	waiter_join(&waiter);
	ck_assert_ptr_null(waiter.evd);
	OK(dat_cno_free(w.cno));
	side_dismantle(w.side);
}

TEST(closing_the_ia_releases_every_waiter)
{
	struct watch w = watch(side_open());
	struct waiter waiters[2];

	for (int i = 0; i < ARRAY_SIZE(waiters); i++)
		waiter_start_cno(&waiters[i], w.cno);
	side_close(w.side);
	for (int i = 0; i < ARRAY_SIZE(waiters); i++) {
		waiter_join(&waiters[i]);
		ck_assert_ptr_null(waiters[i].evd);
	}
}
