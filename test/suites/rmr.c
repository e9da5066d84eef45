// SPDX-License-Identifier: BSD-2-Clause
/* Remote memory regions: what a context opens, and each way in which it ends. */
#include "harness.h"

enum {
	START = 4096,
	SIZE = 64,
	BIND = 77 /* a cookie */
};

#define READ_WRITE (DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG)

/* A connection, and an RMR at its server. Nothing but the RMR opens @memory to a peer. */
static struct pair p;
static struct region memory;
static DAT_RMR_SCOPE scope;
static DAT_RMR_HANDLE rmr;

static const DAT_RMR_SCOPE scopes[] = { DAT_RMR_SCOPE_PZ, DAT_RMR_SCOPE_EP };

static void create_rmr(void)
{
	OK((scope == DAT_RMR_SCOPE_EP ? dat_rmr_create_for_ep : dat_rmr_create)(p.server->pz,
										&rmr));
}

static bool set_up(DAT_RMR_SCOPE wanted)
{
	struct side *s = side_open();
	const DAT_RMR_SCOPE offered = s->provider.rmr_scope_supported;

	if (!s->attr.max_rmrs || (offered != wanted && offered != DAT_RMR_SCOPE_ANY)) {
		side_close(s);
		return false;
	}
	OK(dat_ep_free(s->ep));
	OK(dat_evd_free(s->request_evd));
	s->request_evd = evd_create(s, SIDE_QLEN, DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG);
	s->ep = ep_create(s, NULL);
	side_listen(s);
	p = (struct pair){ side_open(), s };
	pair_establish(p);
	pair_ping(p);
	memory = region_create(s, s->pz, SIDE_BYTES,
			       DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
	scope = wanted;
	create_rmr();
	return true;
}

#define SET_UP(wanted)                              \
	do {                                        \
		if (!set_up(wanted))                \
			SKIP("it has no such RMR"); \
	} while (0)

static void tear_down(void)
{
	OK(dat_rmr_free(rmr));
	region_free(&memory);
	side_dismantle(p.client);
	side_dismantle(p.server);
}

static DAT_RMR_TRIPLET post_bind(size_t size, DAT_MEM_PRIV_FLAGS rights, DAT_COMPLETION_FLAGS flags)
{
	const DAT_LMR_TRIPLET range = local_at(&memory, START, size);
	DAT_RMR_TRIPLET remote = remote_at(&memory, START, size);

	OK(dat_rmr_bind(rmr, memory.lmr, &range, rights, DAT_VA_TYPE_VA, p.server->ep, cookie(BIND),
			flags, &remote.rmr_context));
	return remote;
}

static void expect_bind(DAT_RMR_BIND_COMPLETION_STATUS status)
{
	const DAT_EVENT event = expect_event(p.server->request_evd, DAT_RMR_BIND_COMPLETION_EVENT);

	ck_assert_ptr_eq(event.event_data.rmr_completion_event_data.rmr_handle, rmr);
	ck_assert_uint_eq(event.event_data.rmr_completion_event_data.user_cookie.as_64, BIND);
	ck_assert_int_eq(event.event_data.rmr_completion_event_data.status, status);
}

static DAT_RMR_TRIPLET bind_rmr(size_t size, DAT_MEM_PRIV_FLAGS rights)
{
	const DAT_RMR_TRIPLET remote = post_bind(size, rights, DAT_COMPLETION_DEFAULT_FLAG);

	expect_bind(DAT_RMR_BIND_SUCCESS);
	return remote;
}

static DAT_RMR_PARAM rmr_param(void)
{
	DAT_RMR_PARAM param;

	OK(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &param));
	return param;
}

static void expect_open(const struct side *c, DAT_RMR_TRIPLET remote)
{
	fill(c->mem.bytes, SIZE, 1);
	memset(c->mem.bytes + SIZE, 0, SIZE);
	OK(post_write(c, 0, remote, 1));
	OK(post_read(c, SIZE, remote, 2));
	expect_done(c->request_evd, 1);
	expect_done(c->request_evd, 2);
	ck_assert(is_filled(memory.bytes + START, SIZE, 1));
	ck_assert(is_filled(c->mem.bytes + SIZE, SIZE, 1));
	memset(memory.bytes + START, 0, SIZE);
}

static void reconnect(struct pair on)
{
	OK(dat_ep_reset(on.client->ep));
	OK(dat_ep_reset(on.server->ep));
	pair_establish(on);
	pair_ping(on);
}

/* A write moves nothing and breaks the connection, which is then made again. */
static void expect_shut(struct pair on, DAT_RMR_TRIPLET remote)
{
	DAT_EVENT event;

	fill(on.client->mem.bytes, remote.segment_length, 2);
	OK(post_write(on.client, 0, remote, 3));
	event = expect_event(on.client->request_evd, DAT_DTO_COMPLETION_EVENT);
	/* On iWARP a write is complete once it has left. */
	if (!transport_is(on.client, "iWARP"))
		ck_assert_int_eq(event.event_data.dto_completion_event_data.status,
				 DAT_DTO_ERR_REMOTE_ACCESS);
	expect_ended(on.client->conn_evd);
	expect_ended(on.server->conn_evd);
	ck_assert(is_zero(memory.bytes, memory.size));
	reconnect(on);
}

TEST_EACH(context_can_be_sent_at_once_and_opens_only_what_was_bound, 2)
{
	DAT_RMR_TRIPLET remote;
	DAT_RMR_PARAM param;

	SET_UP(scopes[_i]);
	ck_assert_uint_eq(rmr_param().lmr_triplet.segment_length, 0);
	OK(post_recv(p.client, 0, 8, 1));
	remote = post_bind(SIZE, READ_WRITE, DAT_COMPLETION_SUPPRESS_FLAG);
	OK(post_send(p.server, 0, 8, 1));
	expect_done(p.client->recv_evd, 1);
	expect_open(p.client, remote);
	expect_done(p.server->request_evd, 1);

	param = rmr_param();
	ck_assert_ptr_eq(param.ia_handle, p.server->ia);
	ck_assert_ptr_eq(param.pz_handle, p.server->pz);
	ck_assert_int_eq(param.rmr_scope, scope);
	ck_assert_uint_eq(param.rmr_context, remote.rmr_context);
	ck_assert_uint_eq(param.mem_priv, READ_WRITE);
	ck_assert_uint_eq(param.lmr_triplet.virtual_address, remote.virtual_address);
	ck_assert_uint_eq(param.lmr_triplet.segment_length, SIZE);
	FAILS(dat_lmr_free(memory.lmr), DAT_INVALID_STATE);

	remote.virtual_address += refused_overshoot(p.client);
	expect_shut(p, remote);
	expect_shut(p, bind_rmr(SIZE, DAT_MEM_PRIV_REMOTE_READ_FLAG));
	tear_down();
}

TEST_EACH(rebind_unbind_and_free_each_end_the_context, 2)
{
	DAT_RMR_TRIPLET remotes[8];

	SET_UP(scopes[_i]);
	for (int i = 0; i < ARRAY_SIZE(remotes); i++)
		remotes[i] = post_bind(SIZE, READ_WRITE, DAT_COMPLETION_DEFAULT_FLAG);
	for (int i = 0; i < ARRAY_SIZE(remotes); i++)
		expect_bind(DAT_RMR_BIND_SUCCESS);
	expect_open(p.client, remotes[7]);
	expect_shut(p, remotes[6]);

	remotes[0] = bind_rmr(SIZE, READ_WRITE);
	bind_rmr(0, DAT_MEM_PRIV_NONE_FLAG);
	ck_assert_uint_eq(rmr_param().lmr_triplet.segment_length, 0);
	expect_shut(p, remotes[0]);

	remotes[0] = bind_rmr(SIZE, READ_WRITE);
	OK(dat_rmr_free(rmr));
	expect_shut(p, remotes[0]);
	create_rmr();
	tear_down();
}

static DAT_DTO_COMPLETION_STATUS read_status(DAT_RMR_TRIPLET remote)
{
	OK(post_read(p.client, 0, remote, 0));
	return expect_event(p.client->request_evd, DAT_DTO_COMPLETION_EVENT)
		.event_data.dto_completion_event_data.status;
}

/* The bind waits behind a send that has no receive yet. Then its owner makes no further call. */
TEST_EACH(rmr_that_is_freed_with_its_bind_pending_ends_by_itself, 2)
{
	const uint64_t since = now_us();
	DAT_RMR_TRIPLET remote;

	SET_UP(scopes[_i]);
	if (transport_is(p.server, "iWARP"))
		SKIP("iWARP has no flow control");
	if (!strncmp(side_attr(p.server, "DAT_IB_DEVICE_NAME"), "rxe", 3))
		SKIP("rxe fails a bind when it repeats the send before it");
	OK(post_send(p.server, 0, 8, 1));
	remote = post_bind(SIZE, READ_WRITE, DAT_COMPLETION_DEFAULT_FLAG);
	OK(post_send(p.server, 0, 8, 2));
	OK(dat_rmr_free(rmr));
	for (int id = 1; id <= 2; id++) {
		OK(post_recv(p.client, 0, 8, id));
		expect_done(p.client->recv_evd, id);
	}
	while (read_status(remote) == DAT_DTO_SUCCESS)
		keep_waiting(since, "the context to end");
	expect_done(p.server->request_evd, 1);
	expect_bind(DAT_RMR_BIND_SUCCESS);
	create_rmr();
	tear_down();
}

TEST_EACH(scope_decides_whether_other_and_later_connections_are_served, 2)
{
	struct side client, server;
	const struct pair other = { &client, &server };
	DAT_RMR_TRIPLET remote;

	SET_UP(scopes[_i]);
	client = *p.client;
	server = *p.server;
	client.ep = ep_create(&client, NULL);
	server.ep = ep_create(&server, NULL);
	pair_establish(other);
	remote = bind_rmr(SIZE, READ_WRITE);
	if (scope == DAT_RMR_SCOPE_PZ)
		expect_open(&client, remote);
	else
		expect_shut(other, remote);
	expect_open(p.client, remote);

	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	reconnect(p);
	if (scope == DAT_RMR_SCOPE_PZ) {
		expect_open(p.client, remote);
	} else {
		ck_assert_uint_eq(rmr_param().lmr_triplet.segment_length, 0);
		expect_shut(p, remote);
	}

	/* Close with one bind in force and one under way. */
	bind_rmr(SIZE, READ_WRITE);
	create_rmr();
	post_bind(SIZE, READ_WRITE, DAT_COMPLETION_DEFAULT_FLAG);
	side_close(p.server);
	expect_ended(p.client->conn_evd);
	side_close(p.client);
	free(memory.bytes);
}

static DAT_DTO_COMPLETION_EVENT_DATA send_invalidating(DAT_BOOLEAN invalidate,
						       DAT_RMR_CONTEXT context)
{
	DAT_LMR_TRIPLET local = local_at(&p.client->mem, 0, 8);

	OK(post_recv(p.server, 0, 8, 5));
	OK(dat_ep_post_send_with_invalidate(p.client->ep, 1, &local, cookie(5), 0, invalidate,
					    context));
	expect_done(p.client->request_evd, 5);
	return expect_done(p.server->recv_evd, 5);
}

TEST(send_with_invalidate_ends_the_context_and_says_so)
{
	DAT_DTO_COMPLETION_EVENT_DATA dto;
	DAT_RMR_TRIPLET remote;

	SET_UP(DAT_RMR_SCOPE_EP);
	remote = bind_rmr(SIZE, READ_WRITE);
	ck_assert_int_eq(send_invalidating(DAT_FALSE, remote.rmr_context).operation,
			 DAT_DTO_RECEIVE);
	expect_open(p.client, remote);

	dto = send_invalidating(DAT_TRUE, remote.rmr_context);
	ck_assert_int_eq(dto.operation, DAT_DTO_RECEIVE_WITH_INVALIDATE);
	ck_assert_uint_eq(dto.rmr_context, remote.rmr_context);
	ck_assert_uint_eq(dto.transfered_length, 8);
	ck_assert_uint_eq(rmr_param().lmr_triplet.segment_length, 0);
	expect_shut(p, remote);
	expect_open(p.client, bind_rmr(SIZE, READ_WRITE));
	tear_down();
}

TEST(send_cannot_invalidate_an_rmr_of_the_pz)
{
	DAT_RMR_TRIPLET remote;

	SET_UP(DAT_RMR_SCOPE_PZ);
	if (p.server->provider.rmr_scope_supported != DAT_RMR_SCOPE_ANY)
		SKIP("it has no send with invalidate");
	remote = bind_rmr(SIZE, READ_WRITE);
	OK(post_recv(p.server, 0, 8, 5));
	OK(dat_ep_post_send_with_invalidate(p.client->ep, 0, NULL, cookie(5), 0, DAT_TRUE,
					    remote.rmr_context));
	expect_ended(p.client->conn_evd);
	expect_ended(p.server->conn_evd);
	expect_event(p.client->request_evd, DAT_DTO_COMPLETION_EVENT);
	ck_assert(expect_event(p.server->recv_evd, DAT_DTO_COMPLETION_EVENT)
			  .event_data.dto_completion_event_data.status);
	reconnect(p);
	expect_open(p.client, remote);
	tear_down();
}

TEST_EACH(read_to_rmr_fills_the_bound_range, 2)
{
	DAT_RMR_TRIPLET sink, source;

	SET_UP(scopes[_i]);
	source = remote_at(&p.client->mem, 0, SIZE);
	fill(p.client->mem.bytes, SIZE, 4);
	sink = bind_rmr(SIZE, READ_WRITE);
	OK(dat_ep_post_rdma_read_to_rmr(p.server->ep, &sink, cookie(1), &source, 0));
	ck_assert_uint_eq(expect_done(p.server->request_evd, 1).transfered_length, SIZE);
	ck_assert(is_filled(memory.bytes + START, SIZE, 4));

	sink.virtual_address++;
	FAILS(dat_ep_post_rdma_read_to_rmr(p.server->ep, &sink, cookie(2), &source, 0),
	      DAT_INVALID_PARAMETER);
	sink = bind_rmr(SIZE, DAT_MEM_PRIV_REMOTE_READ_FLAG);
	FAILS(dat_ep_post_rdma_read_to_rmr(p.server->ep, &sink, cookie(2), &source, 0),
	      DAT_PRIVILEGES_VIOLATION);
	bind_rmr(0, DAT_MEM_PRIV_NONE_FLAG);
	FAILS(dat_ep_post_rdma_read_to_rmr(p.server->ep, &sink, cookie(2), &source, 0),
	      DAT_INVALID_PARAMETER);
	tear_down();
}

static DAT_RETURN try_bind(const struct region *r, size_t size, DAT_MEM_PRIV_FLAGS rights,
			   DAT_VA_TYPE va_type, DAT_EP_HANDLE ep)
{
	const DAT_LMR_TRIPLET range = local_at(r, 0, size);

	return dat_rmr_bind(rmr, r->lmr, &range, rights, va_type, ep, cookie(0), 0,
			    &(DAT_RMR_CONTEXT){ 0 });
}

TEST(refused_bind_leaves_the_context_and_a_flushed_one_gives_none)
{
	const DAT_VA_TYPE va = DAT_VA_TYPE_VA;
	struct region foreign, no_rights;
	DAT_RMR_TRIPLET remote;
	DAT_LMR_TRIPLET range;
	DAT_HANDLE pz, ep, stranger;

	SET_UP(DAT_RMR_SCOPE_PZ);
	ep = p.server->ep;
	remote = bind_rmr(SIZE, READ_WRITE);
	range = local_at(&memory, 0, 8);
	OK(dat_pz_create(p.server->ia, &pz));
	OK(dat_ep_create(p.server->ia, pz, NULL, NULL, NULL, NULL, &stranger));
	foreign = region_create(p.server, pz, 8, DAT_MEM_PRIV_ALL_FLAG);
	no_rights = region_create(p.server, p.server->pz, 8, DAT_MEM_PRIV_NONE_FLAG);

	FAILS(try_bind(&foreign, 8, READ_WRITE, va, ep), DAT_PROTECTION_VIOLATION);
	FAILS(try_bind(&memory, 8, READ_WRITE, va, stranger), DAT_PROTECTION_VIOLATION);
	FAILS(try_bind(&no_rights, 8, DAT_MEM_PRIV_REMOTE_READ_FLAG, va, ep),
	      DAT_PRIVILEGES_VIOLATION);
	FAILS(try_bind(&no_rights, 8, DAT_MEM_PRIV_REMOTE_WRITE_FLAG, va, ep),
	      DAT_PRIVILEGES_VIOLATION);
	FAILS(try_bind(&memory, memory.size + 1, READ_WRITE, va, ep), DAT_INVALID_PARAMETER);
	FAILS(try_bind(&memory, 8, 0x4000, va, ep), DAT_INVALID_PARAMETER);
	FAILS(try_bind(&memory, 8, READ_WRITE, DAT_VA_TYPE_ZB, ep), DAT_MODEL_NOT_SUPPORTED);
	FAILS(try_bind(&memory, 8, READ_WRITE, va, ep_create(p.server, NULL)), DAT_INVALID_STATE);
	FAILS(dat_rmr_bind(rmr, memory.lmr, NULL, 0, va, ep, cookie(0), 0, &remote.rmr_context),
	      DAT_INVALID_PARAMETER);
	FAILS(dat_rmr_bind(rmr, memory.lmr, &range, 0, va, ep, cookie(0), 0, NULL),
	      DAT_INVALID_PARAMETER);
	FAILS(dat_rmr_bind(rmr, memory.lmr, &range, 0, va, ep, cookie(0),
			   DAT_COMPLETION_UNSIGNALLED_FLAG, &remote.rmr_context),
	      DAT_INVALID_PARAMETER);
	FAILS(dat_rmr_create(pz, NULL), DAT_INVALID_PARAMETER);
	FAILS(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, NULL), DAT_INVALID_PARAMETER);
	expect_open(p.client, remote);

	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	post_bind(SIZE, READ_WRITE, DAT_COMPLETION_SUPPRESS_FLAG);
	expect_bind(DAT_RMR_BIND_FAILURE);
	region_free(&memory);
	region_free(&foreign);
	region_free(&no_rights);
	pair_close(p);
}
