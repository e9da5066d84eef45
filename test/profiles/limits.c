// SPDX-License-Identifier: BSD-2-Clause
/* Under a profile, what is advertised can be used, and the driver's traps are avoided. */
#include <sys/param.h>
#include <sys/resource.h>

#include "profile.h"
#include "teardown.h"

TEST(ia_has_at_least_the_reads_of_one_ep)
{
	struct side *s = side_open();

	ck_assert_int_eq(s->attr.max_rdma_read_per_ep_in, profile->reads_in);
	ck_assert_int_ge(s->attr.max_rdma_read_in, s->attr.max_rdma_read_per_ep_in);
	ck_assert_int_ge(s->attr.max_rdma_read_out, s->attr.max_rdma_read_per_ep_out);
	side_close(s);
}

TEST(deepest_and_widest_ep_connects_and_so_does_netpipes)
{
	struct pair p = pair_open();
	const DAT_IA_ATTR *most = &p.client->attr;

	side_renew_ep(p.client,
		      &(DAT_EP_ATTR){ .max_request_dtos = most->max_dto_per_ep,
				      .max_request_iov = most->max_iov_segments_per_dto });
	side_renew_ep(p.server,
		      &(DAT_EP_ATTR){ .request_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG,
				      .max_request_dtos = 50000,
				      .max_request_iov = 4 });
	pair_establish(p);
	pair_ping(p);
	pair_close(p);
}

/* The receives are posted before there is a QP, which may turn out to be shorter than was asked. */
TEST(every_receive_that_the_deepest_ep_took_completes)
{
	struct pair p = pair_open();
	const int depth = MIN(p.server->attr.max_dto_per_ep, 4095);

	OK(dat_evd_resize(p.server->recv_evd, depth));
	side_renew_ep(p.server, &(DAT_EP_ATTR){ .max_recv_dtos = depth, .max_recv_iov = 1 });
	post_receives_of(p.server, depth, 8);
	pair_establish(p);
	post_sends_of(p.client, 1, 8);
	expect_done(p.client->request_evd, 0);
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	ck_assert_int_eq(expect_settled(p.server->recv_evd, depth), 1);
	pair_close(p);
}

TEST(small_gathered_send_and_write_arrive_whole)
{
	const struct pair p = pair_connect();
	const struct side *c = p.client, *s = p.server;
	DAT_LMR_TRIPLET iov[] = { local_at(&c->mem, 0, 8), local_at(&c->mem, 8, 16) };
	const DAT_RMR_TRIPLET remote = remote_at(&s->mem, 64, 24);

	fill(c->mem.bytes, 24, 1);
	OK(post_recv(s, 0, 24, 0));
	OK(dat_ep_post_rdma_write(c->ep, 2, iov, cookie(0), &remote, 0));
	OK(dat_ep_post_send(c->ep, 2, iov, cookie(1), 0));
	ck_assert_uint_eq(expect_done(s->recv_evd, 0).transfered_length, 24);
	ck_assert(is_filled(s->mem.bytes, 24, 1));
	ck_assert(is_filled(s->mem.bytes + 64, 24, 1));
	pair_close(p);
}

/* Hardware frees the slot of an unsignalled request only when a later completion is polled. */
TEST(stream_of_suppressed_writes_never_runs_out_of_slots)
{
	struct pair p = pair_open();
	const DAT_RMR_TRIPLET remote = remote_at(&p.server->mem, 0, 8);
	DAT_LMR_TRIPLET local = local_at(&p.client->mem, 0, 8);
	const uint64_t since = now_us();

	side_renew_ep(p.client, &(DAT_EP_ATTR){ .max_request_dtos = 4 });
	pair_establish(p);
	for (int posted = 0; posted < 100;) {
		const DAT_RETURN ret = dat_ep_post_rdma_write(
			p.client->ep, 1, &local, cookie(0), &remote, DAT_COMPLETION_SUPPRESS_FLAG);

		if (ret)
			RETURNS(ret, DAT_INSUFFICIENT_RESOURCES);
		posted += !ret;
		expect_empty(p.client->request_evd);
		keep_waiting(since, "a free slot");
	}
	pair_close(p);
}

TEST(fenced_write_carries_what_the_read_before_it_brought)
{
	const struct pair p = pair_connect();
	const struct side *c = p.client, *s = p.server;
	const DAT_RMR_TRIPLET back = remote_at(&s->mem, 4096, 4096);
	DAT_LMR_TRIPLET local = local_at(&c->mem, 0, 4096);

	fill(s->mem.bytes, 4096, 1);
	OK(post_read(c, 0, remote_at(&s->mem, 0, 4096), 0));
	OK(dat_ep_post_rdma_write(c->ep, 1, &local, cookie(1), &back,
				  DAT_COMPLETION_BARRIER_FENCE_FLAG));
	expect_done(c->request_evd, 0);
	expect_done(c->request_evd, 1);
	OK(post_recv(s, 0, 8, 2));
	OK(post_send(c, 0, 8, 2));
	expect_done(s->recv_evd, 2);
	ck_assert(is_filled(s->mem.bytes + 4096, 4096, 1));
	pair_close(p);
}

TEST(read_into_a_local_buffer_works_or_is_refused_at_the_post)
{
	const struct pair p = pair_connect();
	const struct side *c = p.client, *s = p.server;
	struct region sink = region_create(c, c->pz, 8, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
	const DAT_RMR_TRIPLET source = remote_at(&s->mem, 0, 8);
	DAT_LMR_TRIPLET local = local_at(&sink, 0, 8);
	const DAT_RETURN ret = dat_ep_post_rdma_read(c->ep, 1, &local, cookie(0), &source, 0);

	if (ret) {
		ck_assert(c->provider.rdma_write_for_rdma_read_req);
		FAILS(ret, DAT_PRIVILEGES_VIOLATION);
	} else {
		expect_done(c->request_evd, 0);
	}
	pair_ping(p);
	/* The side that accepts may not have been told the read depths. */
	OK(post_read(s, 0, remote_at(&c->mem, 0, 8), 1));
	expect_done(s->request_evd, 1);
	region_free(&sink);
	pair_close(p);
}

static void expect_rmr_if(struct pair p, bool works,
			  DAT_RETURN create(DAT_PZ_HANDLE, DAT_RMR_HANDLE *))
{
	const struct side *s = p.server;
	const DAT_LMR_TRIPLET range = local_at(&s->mem, 0, 8);
	DAT_RMR_TRIPLET remote = remote_at(&s->mem, 0, 8);
	DAT_RMR_HANDLE rmr;

	if (!works) {
		FAILS(create(s->pz, &rmr), DAT_MODEL_NOT_SUPPORTED);
		return;
	}
	OK(create(s->pz, &rmr));
	OK(dat_rmr_bind(rmr, s->mem.lmr, &range, DAT_MEM_PRIV_REMOTE_WRITE_FLAG, DAT_VA_TYPE_VA,
			s->ep, cookie(0), 0, &remote.rmr_context));
	expect_event(s->request_evd, DAT_RMR_BIND_COMPLETION_EVENT);
	OK(post_write(p.client, 0, remote, 1));
	expect_done(p.client->request_evd, 1);
}

TEST(rmrs_are_offered_exactly_where_windows_work)
{
	struct pair p = pair_open();
	struct side *s = p.server;
	/* siw has none to lend. */
	const unsigned int working = transport_is(s, "iWARP") ? 0 : profile->windows_working;

	ck_assert_int_eq(s->attr.max_rmrs > 0, working != 0);
	s->request_evd = evd_create(s, SIDE_QLEN, DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG);
	side_renew_ep(s, NULL);
	pair_establish(p);
	expect_rmr_if(p, working & WINDOWS_1, dat_rmr_create);
	expect_rmr_if(p, working & WINDOWS_2, dat_rmr_create_for_ep);
	pair_close(p);
}

/* A CQ's size is a power of two, which can double it. */
TEST(cqs_grow_in_step_with_the_queues_that_feed_them)
{
	const DAT_EP_ATTR attr = { .max_recv_dtos = 400, .max_request_dtos = 400 };
	const struct pair p = pair_connect();
	const long before = profile_cq_entries();

	for (long connections = 1; connections <= 8; connections++) {
		const long slots = connections * 2 * (attr.max_recv_dtos + attr.max_request_dtos);

		p.client->ep = ep_create(p.client, &attr);
		p.server->ep = ep_create(p.server, &attr);
		pair_establish(p);
		pair_ping(p);
		ck_assert_int_le(profile_cq_entries() - before, 2 * slots);
	}
	pair_close(p);
}

TEST(queue_that_meets_the_locked_memory_limit_names_it)
{
	struct pair p = pair_open();
	struct rlimit usual;
	struct output out;
	DAT_RETURN ret;

	side_renew_ep(p.client, &(DAT_EP_ATTR){ .max_request_dtos = 2000 });
	ck_assert_int_eq(getrlimit(RLIMIT_MEMLOCK, &usual), 0);
	ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 65536, usual.rlim_max }), 0);
	output_capture(&out);
	ret = ep_connect(p.client->ep, p.server, p.server->qual);
	output_release(&out);
	ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &usual), 0);

	if (profile->behaviours & PINS_QUEUES) {
		FAILS(ret, DAT_INSUFFICIENT_RESOURCES);
		ck_assert_msg(output_count(&out, "ulimit -l") == 1, "it said: %s", out.text);
		ret = ep_connect(p.client->ep, p.server, p.server->qual);
	}
	OK(ret);
	pair_accept(p, side_next_request(p.server));
	pair_close(p);
}
