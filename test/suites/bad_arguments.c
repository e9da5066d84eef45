// SPDX-License-Identifier: BSD-2-Clause
/* Bad arguments: each gets its DAT code, and nothing changes. */
#include <sys/un.h>

#include "harness.h"

#define INVALID(call) FAILS(call, DAT_INVALID_PARAMETER)

TEST(null_outputs_are_refused)
{
	struct side *s = side_open();
	DAT_COUNT nmore;
	DAT_HANDLE out;

	side_listen(s);
	INVALID(dat_pz_create(s->ia, NULL));
	INVALID(dat_cno_create(s->ia, DAT_OS_WAIT_PROXY_AGENT_NULL, NULL));
	INVALID(dat_evd_create(s->ia, 8, DAT_HANDLE_NULL, DAT_EVD_DTO_FLAG, NULL));
	INVALID(dat_ep_create(s->ia, s->pz, s->recv_evd, s->request_evd, s->conn_evd, NULL, NULL));
	INVALID(dat_psp_create(s->ia, s->qual, s->cr_evd, DAT_PSP_CONSUMER_FLAG, NULL));
	INVALID(dat_psp_create_any(s->ia, NULL, s->cr_evd, DAT_PSP_CONSUMER_FLAG, &out));
	INVALID(dat_rsp_create(s->ia, s->qual, s->ep, s->cr_evd, NULL));
	/* Here a null output is one that the caller does not want, whatever the mask says. */
	OK(dat_ia_query(s->ia, &out, DAT_IA_FIELD_ALL, NULL, DAT_PROVIDER_FIELD_ALL, NULL));
	ck_assert_ptr_eq(out, s->async_evd);
	INVALID(dat_pz_query(s->pz, DAT_PZ_FIELD_ALL, NULL));
	INVALID(dat_lmr_query(s->mem.lmr, DAT_LMR_FIELD_ALL, NULL));
	INVALID(dat_evd_query(s->cr_evd, DAT_EVD_FIELD_ALL, NULL));
	INVALID(dat_ep_query(s->ep, DAT_EP_FIELD_ALL, NULL));
	INVALID(dat_psp_query(s->psp, DAT_PSP_FIELD_ALL, NULL));
	INVALID(dat_evd_dequeue(s->cr_evd, NULL));
	INVALID(dat_evd_wait(s->cr_evd, 0, 1, NULL, &nmore));
	INVALID(dat_get_handle_type(s->pz, NULL));
	INVALID(dat_get_consumer_context(s->pz, NULL));
	side_dismantle(s);
}

TEST(bad_ia_arguments_are_refused)
{
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;

	FAILS(dat_ia_open("no such adapter", 8, &evd, &ia), DAT_PROVIDER_NOT_FOUND);
	INVALID(dat_ia_open(test_ia_name(), -1, &evd, &ia));
	INVALID(dat_ia_open(test_ia_name(), 8, NULL, &ia));
	INVALID(dat_ia_open(test_ia_name(), 8, &evd, NULL));
	FAILS(dat_ia_open(test_ia_name(), 8, &s->pz, &ia), DAT_INVALID_HANDLE);
	INVALID(dat_ia_close(s->ia, (DAT_CLOSE_FLAGS)7));
	side_dismantle(s);
}

TEST(bad_evd_arguments_are_refused)
{
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = evd_create(s, 4, DAT_EVD_SOFTWARE_FLAG), out;
	const DAT_COUNT lengths[] = { -1, 0, (DAT_COUNT)(s->attr.max_evd_qlen + 1U) };
	const DAT_COUNT thresholds[] = { -1, 0, 5 };
	DAT_EVENT event = { .event_number = DAT_DTO_COMPLETION_EVENT };
	DAT_COUNT nmore;

	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		INVALID(dat_evd_create(s->ia, lengths[i], DAT_HANDLE_NULL, DAT_EVD_DTO_FLAG, &out));
		INVALID(dat_evd_resize(evd, lengths[i]));
	}
	for (int i = 0; i < ARRAY_SIZE(thresholds); i++)
		RETURNS(dat_evd_wait(evd, 0, thresholds[i], &event, &nmore),
			DAT_CLASS_ERROR | DAT_INVALID_PARAMETER | DAT_INVALID_ARG3);
	INVALID(dat_evd_create(s->ia, 4, DAT_HANDLE_NULL, (DAT_EVD_FLAGS)0x4000, &out));
	INVALID(dat_evd_post_se(evd, NULL));
	INVALID(dat_evd_post_se(evd, &event));
	ck_assert(evd_post(s->recv_evd, NULL) & DAT_CLASS_ERROR);
	expect_empty(s->recv_evd);
	expect_empty(evd);
	ck_assert_int_eq(evd_param(evd).evd_qlen, 4);
	OK(dat_evd_free(evd));
	side_dismantle(s);
}

TEST(bad_lmr_arguments_are_refused)
{
	struct side *s = side_open();
	void *bytes = s->mem.bytes;
	DAT_LMR_HANDLE lmr;
	const struct {
		void *address;
		DAT_VLEN length;
		DAT_LMR_HANDLE *out;
		unsigned int privileges;
	} rows[] = {
		{ NULL, 8, &lmr, DAT_MEM_PRIV_ALL_FLAG },
		{ bytes, 0, &lmr, DAT_MEM_PRIV_ALL_FLAG },
		{ bytes, UINT64_MAX, &lmr, DAT_MEM_PRIV_ALL_FLAG },
		{ bytes, 8, NULL, DAT_MEM_PRIV_ALL_FLAG },
		{ bytes, 8, &lmr, 0x4000 },
	};

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		DAT_REGION_DESCRIPTION where = { .for_va = rows[i].address };
		DAT_RETURN ret = dat_lmr_create(s->ia, DAT_MEM_TYPE_VIRTUAL, where, rows[i].length,
						s->pz, rows[i].privileges, DAT_VA_TYPE_VA,
						rows[i].out, NULL, NULL, NULL, NULL);

		ck_assert_msg(DAT_GET_TYPE(ret) == DAT_INVALID_PARAMETER, "row %d gave %#x", i,
			      ret);
	}
	side_dismantle(s);
}

TEST(bad_ep_attributes_are_refused_by_create_and_modify)
{
	struct side *s = side_open();
	const DAT_EP_ATTR rows[] = {
		{ .max_recv_dtos = -1 },
		{ .max_request_dtos = -1 },
		{ .max_recv_iov = -1 },
		{ .max_request_iov = -1 },
		{ .max_rdma_read_in = -1 },
		{ .max_recv_dtos = s->attr.max_dto_per_ep + 1 },
		{ .max_request_dtos = s->attr.max_dto_per_ep + 1 },
		{ .max_recv_iov = s->attr.max_iov_segments_per_dto + 1 },
		{ .max_request_iov = s->attr.max_iov_segments_per_dto + 1 },
	};
	DAT_EP_HANDLE ep;

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		DAT_EP_PARAM param = { .ep_attr = rows[i] };
		DAT_RETURN created = dat_ep_create(s->ia, s->pz, s->recv_evd, s->request_evd,
						   s->conn_evd, &rows[i], &ep);
		DAT_RETURN modified = dat_ep_modify(s->ep, DAT_EP_FIELD_EP_ATTR_ALL, &param);

		ck_assert_msg(DAT_GET_TYPE(created) == DAT_INVALID_PARAMETER &&
				      DAT_GET_TYPE(modified) == DAT_INVALID_PARAMETER,
			      "row %d gave %#x and %#x", i, created, modified);
	}
	ck_assert_int_eq(ep_param(s->ep).ep_attr.max_recv_dtos, 16);
	side_dismantle(s);
}

TEST(fixed_ep_fields_cannot_be_modified)
{
	static const DAT_EP_PARAM_MASK fixed[] = {
		DAT_EP_FIELD_IA_HANDLE,
		DAT_EP_FIELD_EP_STATE,
		DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR,
		DAT_EP_FIELD_LOCAL_PORT_QUAL,
		DAT_EP_FIELD_REMOTE_IA_ADDRESS_PTR,
		DAT_EP_FIELD_REMOTE_PORT_QUAL,
	};
	struct side *s = side_open();
	DAT_EP_PARAM param = ep_param(s->ep);

	param.ep_attr.max_recv_dtos = 20;
	for (int i = 0; i < ARRAY_SIZE(fixed); i++)
		INVALID(dat_ep_modify(s->ep, fixed[i] | DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS,
				      &param));
	INVALID(dat_ep_modify(s->ep, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, NULL));
	ck_assert_int_eq(ep_param(s->ep).ep_attr.max_recv_dtos, 16);
	side_dismantle(s);
}

TEST(bad_connection_arguments_are_refused)
{
	struct pair p = pair_open();
	const struct side *s = p.server;
	struct sockaddr *address = s->attr.ia_address_ptr;
	struct sockaddr_un not_ip = { .sun_family = AF_UNIX };
	DAT_EP_HANDLE ep = p.client->ep;
	DAT_CONN_QUAL qual;
	DAT_CR_HANDLE cr;
	DAT_HANDLE out;

	INVALID(dat_psp_create(s->ia, 0, s->cr_evd, DAT_PSP_CONSUMER_FLAG, &out));
	INVALID(dat_psp_create_any(s->ia, &qual, s->cr_evd, (DAT_PSP_FLAGS)7, &out));
	INVALID(dat_rsp_create(s->ia, 0, s->ep, s->cr_evd, &out));
	INVALID(ep_connect(ep, s, 0));
	INVALID(dat_ep_connect(ep, address, s->qual, 0, 0, NULL, 0, 0));
	INVALID(dat_ep_connect(ep, address, s->qual, PATIENCE_US, -1, &qual, 0, 0));
	INVALID(dat_ep_connect(ep, address, s->qual, PATIENCE_US, 4, NULL, 0, 0));
	ck_assert(dat_ep_connect(ep, NULL, s->qual, PATIENCE_US, 0, NULL, 0, 0) & DAT_CLASS_ERROR);
	FAILS(dat_ep_connect(ep, (struct sockaddr *)&not_ip, s->qual, PATIENCE_US, 0, NULL, 0, 0),
	      DAT_INVALID_ADDRESS);

	cr = pair_request(p);
	INVALID(dat_cr_query(cr, DAT_CR_FIELD_ALL, NULL));
	INVALID(dat_cr_accept(cr, s->ep, -1, &qual));
	INVALID(dat_cr_accept(cr, s->ep, 4, NULL));
	INVALID(dat_cr_reject(cr, -1, &qual));
	INVALID(dat_cr_reject(cr, 4, NULL));
	pair_accept(p, cr);
	INVALID(dat_ep_disconnect(ep, (DAT_CLOSE_FLAGS)7));
	pair_ping(p);
	side_dismantle(p.client);
	side_dismantle(p.server);
}

TEST(unfit_ep_cannot_connect_accept_or_be_reserved)
{
	struct pair p = pair_connect();
	struct side *s = p.server;
	DAT_EP_HANDLE busy = s->ep, deaf;
	DAT_RSP_HANDLE rsp;
	DAT_CR_HANDLE cr;

	OK(dat_ep_create(s->ia, s->pz, s->recv_evd, s->request_evd, DAT_HANDLE_NULL, NULL, &deaf));
	ck_assert(ep_connect(deaf, s, s->qual) & DAT_CLASS_ERROR);
	expect_state(deaf, DAT_EP_STATE_UNCONNECTED);

	p.client->ep = ep_create(p.client, NULL);
	s->ep = ep_create(s, NULL);
	cr = pair_request(p);
	FAILS(dat_cr_accept(cr, busy, 0, NULL), DAT_INVALID_STATE);
	pair_accept(p, cr);
	OK(dat_psp_free(s->psp));
	FAILS(dat_rsp_create(s->ia, s->qual, busy, s->cr_evd, &rsp), DAT_INVALID_STATE);
	expect_state(busy, DAT_EP_STATE_CONNECTED);
	pair_close(p);
}

/* Every kind of post refuses these segments with an error of this type. */
static void expect_posts_fail(struct pair p, DAT_COUNT count, DAT_LMR_TRIPLET *segments,
			      DAT_COMPLETION_FLAGS flags, DAT_RETURN_TYPE type)
{
	DAT_RMR_TRIPLET remote = remote_at(&p.server->mem, 0, 8);
	DAT_EP_HANDLE ep = p.client->ep;

	FAILS(dat_ep_post_recv(ep, count, segments, cookie(0), flags), type);
	FAILS(dat_ep_post_rdma_read(ep, count, segments, cookie(0), &remote, flags), type);
	if (type == DAT_PRIVILEGES_VIOLATION) /* the others only read local memory */
		return;
	FAILS(dat_ep_post_send(ep, count, segments, cookie(0), flags), type);
	FAILS(dat_ep_post_rdma_write(ep, count, segments, cookie(0), &remote, flags), type);
}

static void expect_nothing_was_posted(struct pair p)
{
	pair_ping(p);
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	expect_empty(p.client->recv_evd);
	expect_empty(p.client->request_evd);
}

static struct region region_in_new_pz(const struct side *s)
{
	DAT_PZ_HANDLE pz;

	OK(dat_pz_create(s->ia, &pz));
	return region_create(s, pz, 8, DAT_MEM_PRIV_ALL_FLAG);
}

TEST(posts_refuse_memory_they_may_not_use)
{
	struct pair p = pair_connect();
	const struct side *s = p.client;
	struct region foreign = region_in_new_pz(s);
	struct region read_only = region_create(s, s->pz, 8, DAT_MEM_PRIV_READ_FLAG);
	const uintptr_t start = (uintptr_t)s->mem.bytes;
	const DAT_LMR_CONTEXT key = s->mem.lmr_context;
	struct {
		DAT_LMR_TRIPLET segment;
		DAT_RETURN_TYPE type;
	} rows[] = {
		{ { start, 8, ~key }, DAT_INVALID_PARAMETER },
		{ { start - 1, 8, key }, DAT_INVALID_PARAMETER },
		{ { start + SIDE_BYTES - 7, 8, key }, DAT_INVALID_PARAMETER },
		{ { UINT64_MAX - 3, 8, key }, DAT_INVALID_PARAMETER },
		{ local_at(&foreign, 0, 8), DAT_PROTECTION_VIOLATION },
		{ local_at(&read_only, 0, 8), DAT_PRIVILEGES_VIOLATION },
	};

	for (int i = 0; i < ARRAY_SIZE(rows); i++)
		expect_posts_fail(p, 1, &rows[i].segment, 0, rows[i].type);
	expect_nothing_was_posted(p);
	region_free(&foreign);
	region_free(&read_only);
	pair_close(p);
}

TEST(posts_refuse_bad_counts_flags_and_lengths)
{
	struct pair p = pair_connect();
	DAT_RMR_TRIPLET shorter = remote_at(&p.server->mem, 0, 7),
			longer = remote_at(&p.server->mem, 0, 9);
	DAT_EP_HANDLE ep = p.client->ep;
	DAT_LMR_TRIPLET segments[5];

	for (int i = 0; i < ARRAY_SIZE(segments); i++)
		segments[i] = local_at(&p.client->mem, 0, 8);
	expect_posts_fail(p, -1, segments, 0, DAT_INVALID_PARAMETER);
	expect_posts_fail(p, 5, segments, 0, DAT_INVALID_PARAMETER);
	expect_posts_fail(p, 1, NULL, 0, DAT_INVALID_PARAMETER);
	expect_posts_fail(p, 1, segments, (DAT_COMPLETION_FLAGS)0x4000, DAT_INVALID_PARAMETER);
	expect_posts_fail(p, 1, segments, DAT_COMPLETION_UNSIGNALLED_FLAG, DAT_INVALID_PARAMETER);
	INVALID(dat_ep_post_rdma_write(ep, 1, segments, cookie(0), NULL, 0));
	INVALID(dat_ep_post_rdma_read(ep, 1, segments, cookie(0), NULL, 0));
	FAILS(dat_ep_post_rdma_write(ep, 1, segments, cookie(0), &shorter, 0), DAT_LENGTH_ERROR);
	FAILS(dat_ep_post_rdma_read(ep, 1, segments, cookie(0), &longer, 0), DAT_LENGTH_ERROR);
	expect_nothing_was_posted(p);
	pair_close(p);
}

/* A post remembers the region of the last one. */
TEST(good_post_does_not_vouch_for_the_next)
{
	struct pair p = pair_connect();
	struct region region = region_create(p.client, p.client->pz, 256, DAT_MEM_PRIV_ALL_FLAG);
	DAT_RMR_TRIPLET target = remote_at(&p.server->mem, 0, 256);
	DAT_LMR_TRIPLET good = local_at(&region, 0, 8), bad;

	for (int round = 0; round < 3; round++) {
		OK(dat_ep_post_rdma_write(p.client->ep, 1, &good, cookie(round), &target, 0));
		expect_done(p.client->request_evd, round);
		bad = good;
		if (round == 0)
			bad.virtual_address--;
		else if (round == 1)
			bad.virtual_address += 256 - 7;
		else
			OK(dat_lmr_free(region.lmr));
		FAILS(dat_ep_post_rdma_write(p.client->ep, 1, &bad, cookie(9), &target, 0),
		      DAT_INVALID_PARAMETER);
	}
	pair_close(p);
	free(region.bytes);
}
