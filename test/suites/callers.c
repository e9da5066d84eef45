// SPDX-License-Identifier: BSD-2-Clause
/* Teardown from awkward places: a thread cancelled in its wait, and a CNO agent that frees. */
#include <semaphore.h>

#include "teardown.h"

static void cancel(const struct waiter *w)
{
	void *result = NULL;

	ck_assert_int_eq(pthread_cancel(w->thread), 0);
	ck_assert_int_eq(pthread_join(w->thread, &result), 0);
	ck_assert_ptr_eq(result, PTHREAD_CANCELED);
}

TEST(cancelled_waiters_leave_their_evds_and_cno_usable)
{
	const struct census before = census_at_rest();
	struct pair p = pair_connect();
	const struct side *s = p.server;
	DAT_CNO_HANDLE cno;
	struct waiter w;

	waiter_start_evd(&w, s->recv_evd, 1);
	cancel(&w);
	pair_ping(p);
	waiter_start_evd(&w, s->conn_evd, 1);
	cancel(&w);
	expect_empty(s->conn_evd);

	OK(dat_cno_create(s->ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
	OK(dat_evd_modify_cno(s->conn_evd, cno));
	waiter_start_cno(&w, cno);
	cancel(&w);
	waiter_start_cno(&w, cno);
	OK(dat_ep_disconnect(p.client->ep, DAT_CLOSE_GRACEFUL_FLAG));
	OK(waiter_join(&w));
	ck_assert_ptr_eq(w.evd, s->conn_evd);
	OK(dat_evd_modify_cno(s->conn_evd, DAT_HANDLE_NULL));
	OK(dat_cno_free(cno));
	side_dismantle(p.server);
	side_dismantle(p.client);
	expect_census(before);
}

static void *close_with_a_cancel_pending(void *arg)
{
	struct side **s = arg;

	pthread_cancel(pthread_self());
	if (dat_ia_close((*s)->ia, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS) {
		free((*s)->mem.bytes);
		free(*s);
		*s = NULL;
	}
	pthread_testcancel();
	return NULL;
}

TEST(cancellation_waits_until_a_close_is_done)
{
	const struct census before = census_at_rest();
	struct pair p = pair_connect();
	void *result = NULL;
	pthread_t thread;

	side_close(p.server);
	ck_assert_int_eq(pthread_create(&thread, NULL, close_with_a_cancel_pending, &p.client), 0);
	ck_assert_int_eq(pthread_join(thread, &result), 0);
	ck_assert_ptr_eq(result, PTHREAD_CANCELED);
	ck_assert_ptr_null(p.client);
	expect_census(before);
}

struct errand {
	struct side *s;
	DAT_CNO_HANDLE cno;
	void (*run)(struct errand *errand);
	sem_t done;
};

static void agent(DAT_PVOID data, DAT_EVD_HANDLE evd)
{
	struct errand *errand = data;

	(void)evd;
	errand->run(errand);
	sem_post(&errand->done);
}

static void errand_set(struct errand *errand, DAT_EVD_HANDLE evd)
{
	ck_assert_int_eq(sem_init(&errand->done, 0, 0), 0);
	OK(dat_cno_create(errand->s->ia, (DAT_OS_WAIT_PROXY_AGENT){ errand, agent }, &errand->cno));
	OK(dat_evd_modify_cno(evd, errand->cno));
}

static void errand_await(struct errand *errand)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += PATIENCE_US / 1000000;
	ck_assert_msg(!sem_timedwait(&errand->done, &deadline), "the agent did not finish");
}

static void close_abruptly(struct errand *errand)
{
	side_close(errand->s);
}

static void free_one_by_one(struct errand *errand)
{
	OK(dat_evd_modify_cno(errand->s->recv_evd, DAT_HANDLE_NULL));
	OK(dat_cno_free(errand->cno));
	side_dismantle(errand->s);
}

TEST_EACH(agent_frees_or_closes_the_connection_that_called_it, 2)
{
	const struct census before = census_at_rest();
	struct pair p = pair_connect();
	struct errand errand = { .s = p.server, .run = _i ? free_one_by_one : close_abruptly };

	post_receives_of(p.server, 4, 8);
	errand_set(&errand, p.server->recv_evd);
	post_sends_of(p.client, 1, 8);
	errand_await(&errand);
	expect_ended(p.client->conn_evd);
	side_dismantle(p.client);
	expect_census(before);
}

TEST(agent_makes_the_last_close_while_a_thread_waits)
{
	const struct census before = census_at_rest();
	struct errand errand = { .s = side_open(), .run = close_abruptly };
	DAT_EVD_HANDLE evd = evd_create(errand.s, 4, DAT_EVD_SOFTWARE_FLAG);
	struct waiter w;
	struct pair p;

	side_listen(errand.s);
	waiter_start_evd(&w, errand.s->recv_evd, 1);
	errand_set(&errand, evd);
	OK(evd_post(evd, NULL));
	errand_await(&errand);
	FAILS(waiter_join(&w), DAT_ABORT);

	/* The old thread may not have gone yet. */
	p = pair_connect();
	pair_ping(p);
	pair_close(p);
	await_census(before);
}

static void close_once_the_other_has_begun(struct errand *errand)
{
	const uint64_t since = now_us();
	DAT_HANDLE_TYPE type;

	sem_post(&errand->done);
	while (dat_get_handle_type(errand->cno, &type) == DAT_SUCCESS)
		keep_waiting(since, "the close to begin");
	side_close(errand->s);
}

TEST(agent_closes_one_ia_while_a_thread_closes_its_own)
{
	const struct census before = census_at_rest();
	struct pair p = pair_connect();
	struct errand errand = { .s = p.server, .run = close_once_the_other_has_begun };
	DAT_EVD_HANDLE evd = evd_create(p.server, 4, DAT_EVD_SOFTWARE_FLAG);

	errand_set(&errand, evd);
	errand.s = p.client;
	OK(evd_post(evd, NULL));
	errand_await(&errand);
	side_close(p.server);
	ck_assert_msg(!sem_trywait(&errand.done), "the close returned before its agent");
	expect_census(before);
}
