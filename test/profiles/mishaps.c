// SPDX-License-Identifier: BSD-2-Clause
/* Under a profile, teardown and failures do only the harm that they must. */
#include <unistd.h>

#include "datstat.h"
#include "profile.h"
#include "shared.h"
#include "teardown.h"

TEST(small_message_that_nobody_dequeued_is_not_copied_after_its_lmr_is_freed)
{
	const struct pair p = pair_connect();
	const struct side *s = p.server;
	struct region r = region_create(s, s->pz, 16, DAT_MEM_PRIV_ALL_FLAG);
	DAT_LMR_TRIPLET local = local_at(&r, 0, r.size);

	OK(dat_ep_post_recv(s->ep, 1, &local, cookie(0), 0));
	fill(p.client->mem.bytes, SIDE_BYTES, 1);
	post_sends_of(p.client, 1, r.size);
	/* The read's answer shows that the message has arrived. */
	OK(post_read(p.client, 0, remote_at(&s->mem, 0, 8), 1));
	expect_done(p.client->request_evd, 0);
	expect_done(p.client->request_evd, 1);
	OK(dat_lmr_free(r.lmr));
	memset(r.bytes, 0, r.size);
	expect_done(s->recv_evd, 0);
	ck_assert(is_zero(r.bytes, r.size));
	free(r.bytes);
	pair_close(p);
}

TEST(late_flushes_of_an_ended_connection_harm_nobody)
{
	const struct pair p = pair_connect();

	post_receives_of(p.client, 4, 8);
	post_receives_of(p.server, 4, 8);
	pair_disconnect(p, DAT_CLOSE_ABRUPT_FLAG);
	ck_assert_int_eq(expect_settled(p.client->recv_evd, 4), 0);
	ck_assert_int_eq(expect_settled(p.server->recv_evd, 4), 0);
	expect_silence(p.client->recv_evd, 2 * BRIEF_US);
	OK(dat_ep_reset(p.client->ep));
	OK(dat_ep_reset(p.server->ep));
	pair_establish(p);
	pair_ping(p);
	pair_close(p);
}

static atomic_bool polled_enough;

static void *dequeue_until_stopped(void *evd)
{
	while (!polled_enough) {
		expect_empty(evd);
		sched_yield();
	}
	return NULL;
}

TEST(qp_is_not_destroyed_while_another_thread_polls_its_cq)
{
	const struct pair p = pair_open();
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, dequeue_until_stopped, p.client->recv_evd),
			 0);
	for (int round = 0; round < 3; round++) {
		pair_establish(p);
		pair_disconnect(p, DAT_CLOSE_ABRUPT_FLAG);
		OK(dat_ep_reset(p.client->ep));
		OK(dat_ep_reset(p.server->ep));
	}
	polled_enough = true;
	ck_assert_int_eq(pthread_join(thread, NULL), 0);
	pair_close(p);
}

/* A buffer that a message had begun to fill is either reported, or back in the SRQ. */
TEST(disconnect_in_the_middle_of_a_message_loses_no_buffer_of_the_srq)
{
	const int buffers = 4;
	struct shared q = shared_open(buffers, 0);
	const struct side *s = q.p.server;
	const uint64_t since = now_us();
	int reported = 0;

	NEED_SRQS(s);
	shared_fill(q, buffers);
	pair_establish(q.p);
	profile_stall_arrivals(true);
	send_numbers(q.p.client, 0, 1);
	while (!profile_stalled_arrivals())
		keep_waiting(since, "the message");
	profile_stall_arrivals(false);
	OK(dat_ep_disconnect(s->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_ended(s->conn_evd);
	expect_ended(q.p.client->conn_evd);
	while (!dat_evd_dequeue(s->recv_evd, &(DAT_EVENT){ 0 }))
		reported++;

	OK(dat_ep_reset(q.p.client->ep));
	OK(dat_ep_reset(s->ep));
	pair_establish(q.p);
	send_numbers(q.p.client, 0, buffers - reported);
	for (int i = 0; i < buffers - reported; i++)
		expect_number(s, s->ep, i);
	pair_close(q.p);
}

TEST(slow_route_delays_only_its_own_connect)
{
	const struct pair p = pair_open();
	struct side slow = *p.client;
	const uint64_t since = now_us();

	slow.ep = ep_create(&slow, NULL);
	profile_hold_route();
	OK(ep_connect(slow.ep, p.server, p.server->qual));
	while (!profile_route_is_held())
		keep_waiting(since, "route resolution");
	pair_establish(p);
	pair_ping(p);
	datstat_until(getpid(), "waits for route resolution");

	profile_release_route();
	p.server->ep = ep_create(p.server, NULL);
	pair_accept((struct pair){ &slow, p.server }, side_next_request(p.server));
	pair_close(p);
}

TEST(request_that_is_rejected_as_stale_is_made_again)
{
	const struct pair p = pair_open();

	profile_reject_as_stale();
	pair_establish(p);
	pair_ping(p);
	pair_close(p);
}

TEST(tos_variable_wins_over_a_quality_of_service)
{
	struct pair p;

	setenv("DAPL_CM_TOS", "96", 1);
	p = pair_open();
	OK(dat_ep_connect(p.client->ep, p.server->attr.ia_address_ptr, p.server->qual, PATIENCE_US,
			  0, NULL, DAT_QOS_LOW_LATENCY, DAT_CONNECT_DEFAULT_FLAG));
	pair_accept(p, side_next_request(p.server));
	ck_assert_int_eq(profile_last_tos(), 96);
	pair_close(p);
}

static void connect_anew(struct pair p)
{
	p.client->ep = ep_create(p.client, NULL);
	p.server->ep = ep_create(p.server, NULL);
	pair_establish(p);
	pair_ping(p);
}

static DAT_HANDLE subject_of_next_error(const struct side *s)
{
	DAT_EVENT event;
	DAT_COUNT nmore;

	OK(dat_evd_wait(s->async_evd, PATIENCE_US, 1, &event, &nmore));
	return event.event_data.asynch_error_event_data.dat_handle;
}

/* In these tests the newest QP is the server's. */
TEST(errors_of_a_cq_and_an_srq_and_a_change_of_gid_reach_the_consumer)
{
	struct shared q;

	profile_enable_events();
	q = shared_open(1, 0);
	pair_establish(q.p);
	profile_raise(IBV_EVENT_GID_CHANGE);
	ck_assert_ptr_eq(subject_of_next_error(q.p.server), q.p.server->ia);
	if (q.srq) {
		profile_raise(IBV_EVENT_SRQ_ERR);
		ck_assert_ptr_eq(subject_of_next_error(q.p.server), q.srq);
		pair_close(q.p);
		q.p = pair_connect();
	}
	profile_raise(IBV_EVENT_CQ_ERR);
	ck_assert_ptr_eq(subject_of_next_error(q.p.server), q.p.server->recv_evd);
	pair_close(q.p);
}

TEST(connects_work_after_a_change_of_gid)
{
	struct pair p;

	profile_enable_events();
	p = pair_connect();
	profile_raise(IBV_EVENT_GID_CHANGE);
	subject_of_next_error(p.server);
	pair_ping(p);
	connect_anew(p);
	pair_close(p);
}

TEST(internal_error_of_one_qp_ends_its_connection_alone)
{
	struct side client, server;
	struct pair p;

	profile_enable_events();
	p = pair_connect();
	client = *p.client;
	server = *p.server;
	connect_anew(p);
	post_receives_of(p.server, 1, 8);
	profile_raise(IBV_EVENT_QP_FATAL);
	expect_ended(server.conn_evd);
	expect_ended(client.conn_evd);
	ck_assert_int_eq(expect_settled(server.recv_evd, 1), 0);
	pair_ping((struct pair){ &client, &server });
	pair_close(p);
}
