// SPDX-License-Identifier: BSD-2-Clause
/* The attributes tell the truth: limits can be reached, and what is absent is refused. */
#include <sys/mman.h>
#include <sys/param.h>

#include "shared.h"

#include <dat2/dat_registry.h>

#include "dat/api.h"

static void expect_made_if(bool advertised, DAT_RETURN ret)
{
	if (advertised)
		OK(ret);
	else
		FAILS(ret, DAT_MODEL_NOT_SUPPORTED);
}

static bool has_scope(const struct side *s, DAT_RMR_SCOPE scope)
{
	const DAT_RMR_SCOPE offered = s->provider.rmr_scope_supported;

	return s->attr.max_rmrs && (offered == scope || offered == DAT_RMR_SCOPE_ANY);
}

TEST(optional_objects_can_be_made_exactly_if_they_are_advertised)
{
	struct side *s = side_open();
	const DAT_REGION_DESCRIPTION where = { .for_va = s->mem.bytes };
	DAT_SRQ_ATTR attr = { 1, 1, 0 };
	DAT_HANDLE out;

	ck_assert_int_eq(s->provider.srq_supported, s->attr.max_srqs > 0);
	ck_assert_int_eq(s->provider.srq_supported, s->attr.max_ep_per_srq > 0);
	ck_assert_int_eq(s->provider.srq_supported, s->provider.srq_watermarks_supported != 0);
	expect_made_if(s->provider.srq_supported, dat_srq_create(s->ia, s->pz, &attr, &out));
	expect_made_if(has_scope(s, DAT_RMR_SCOPE_PZ), dat_rmr_create(s->pz, &out));
	expect_made_if(has_scope(s, DAT_RMR_SCOPE_EP), dat_rmr_create_for_ep(s->pz, &out));
	if (!has_scope(s, DAT_RMR_SCOPE_EP))
		FAILS(dat_ep_post_send_with_invalidate(s->ep, 0, NULL, cookie(0), 0, DAT_TRUE, 1),
		      DAT_MODEL_NOT_SUPPORTED);
	expect_made_if(s->attr.zb_supported,
		       dat_lmr_create(s->ia, DAT_MEM_TYPE_VIRTUAL, where, 8, s->pz,
				      DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_ZB, &out, NULL, NULL, NULL,
				      NULL));
	OK(dat_evd_free(evd_create(s, s->attr.max_evd_qlen, DAT_EVD_DTO_FLAG)));
	side_close(s);
}

TEST(no_adapter_stands_in_for_another)
{
	struct side *s = side_open();
	char *other = getenv("DAPL_TEST_IA2");
	DAT_HA_RELATIONSHIP relationship;
	DAT_BOOLEAN related = DAT_TRUE;
	/* The registry has no call for the query, and any handle leads to the provider's table. */
	const DAT_IA_HA_RELATED_FUNC ask = DAT_HANDLE_TO_PROVIDER(s->pz)->ia_ha_related_func;
	DAT_IA_HANDLE ia;

	ck_assert(!s->provider.ha_supported);
	ck_assert_uint_eq(s->provider.ha_loadbalancing, DAT_HA_LB_NONE);
	OK(dat_registry_providers_related(test_ia_name(), other ? other : test_ia_name(),
					  &relationship));
	ck_assert_int_eq(relationship, DAT_HA_FALSE);

	OK(dats_get_ia_handle(s->ia, &ia));
	OK(ask(ia, test_ia_name(), &related));
	ck_assert(!related);
	FAILS(ask(ia, NULL, &related), DAT_INVALID_PARAMETER);
	FAILS(ask(ia, test_ia_name(), NULL), DAT_INVALID_PARAMETER);
	FAILS(ask(s->pz, test_ia_name(), &related), DAT_INVALID_HANDLE);
	side_close(s);
}

/* The client writes through @context, and reads the same bytes back. */
static void expect_reachable(struct pair p, unsigned char *bytes, DAT_RMR_CONTEXT context)
{
	const DAT_RMR_TRIPLET remote = { (uintptr_t)bytes, 64, context };

	fill(p.client->mem.bytes, 64, 3);
	OK(post_write(p.client, 0, remote, 1));
	OK(post_read(p.client, 64, remote, 2));
	expect_done(p.client->request_evd, 1);
	expect_done(p.client->request_evd, 2);
	ck_assert(is_filled(bytes, 64, 3));
}

TEST(each_advertised_memory_type_carries_data)
{
	const DAT_MEM_TYPE both = DAT_MEM_TYPE_LMR | DAT_MEM_TYPE_SHARED_VIRTUAL;
	unsigned char *page =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct pair p = pair_connect();
	const struct side *s = p.server;
	struct region closed = region_create(s, s->pz, 64, DAT_MEM_PRIV_LOCAL_READ_FLAG);
	DAT_REGION_DESCRIPTION where = { .for_lmr_handle = closed.lmr };
	char id[DAT_LMR_COOKIE_SIZE];
	DAT_RMR_CONTEXT context;
	DAT_LMR_PARAM param;
	DAT_LMR_HANDLE lmr;

	ck_assert_uint_eq(s->provider.lmr_mem_types_supported, both);
	/* An LMR of an LMR has its own privileges, and outlives its model. */
	OK(dat_lmr_create(s->ia, DAT_MEM_TYPE_LMR, where, 0, s->pz, DAT_MEM_PRIV_ALL_FLAG,
			  DAT_VA_TYPE_VA, &lmr, NULL, &context, NULL, NULL));
	OK(dat_lmr_free(closed.lmr));
	expect_reachable(p, closed.bytes, context);
	OK(dat_lmr_free(lmr));
	free(closed.bytes);

	ck_assert_ptr_ne(page, MAP_FAILED);
	where.for_shared_memory = (DAT_SHARED_MEMORY){ page, NULL };
	FAILS(dat_lmr_create(s->ia, DAT_MEM_TYPE_SHARED_VIRTUAL, where, 4096, s->pz,
			     DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, NULL, NULL, NULL, NULL),
	      DAT_INVALID_PARAMETER);
	fill(id, sizeof(id), 1);
	where.for_shared_memory.shared_memory_id = &id;
	OK(dat_lmr_create(s->ia, DAT_MEM_TYPE_SHARED_VIRTUAL, where, 4096, s->pz,
			  DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, NULL, &context, NULL, NULL));
	memset(id, 0, sizeof(id));
	OK(dat_lmr_query(lmr, DAT_LMR_FIELD_ALL, &param));
	ck_assert_int_eq(param.mem_type, DAT_MEM_TYPE_SHARED_VIRTUAL);
	ck_assert(is_filled(param.region_desc.for_shared_memory.shared_memory_id, sizeof(id), 1));
	expect_reachable(p, page + 100, context);
	pair_close(p);
}

TEST(read_to_rmr_takes_an_lmrs_context_and_syncs_check_their_range)
{
	struct pair p = pair_connect();
	const struct side *c = p.client;
	const DAT_RMR_TRIPLET source = remote_at(&p.server->mem, 0, 64);
	const DAT_LMR_TRIPLET outside = local_at(&c->mem, 1, c->mem.size);
	DAT_RMR_TRIPLET sink = remote_at(&c->mem, 8, 64);

	fill(p.server->mem.bytes, 64, 1);
	OK(dat_ep_post_rdma_read_to_rmr(c->ep, &sink, cookie(1), &source, 0));
	ck_assert_int_eq(expect_done(c->request_evd, 1).operation, DAT_DTO_RDMA_READ);
	ck_assert(is_filled(c->mem.bytes + 8, 64, 1));
	FAILS(dat_ep_post_rdma_read_to_rmr(c->ep, NULL, cookie(2), &source, 0),
	      DAT_INVALID_PARAMETER);
	FAILS(dat_ep_post_rdma_read_to_rmr(c->ep, &sink, cookie(2), NULL, 0),
	      DAT_INVALID_PARAMETER);
	sink.segment_length--;
	FAILS(dat_ep_post_rdma_read_to_rmr(c->ep, &sink, cookie(2), &source, 0), DAT_LENGTH_ERROR);

	FAILS(dat_lmr_sync_rdma_read(c->ia, &outside, 1), DAT_INVALID_PARAMETER);
	FAILS(dat_lmr_sync_rdma_write(c->ia, &outside, 1), DAT_INVALID_PARAMETER);
	FAILS(dat_lmr_sync_rdma_write(c->ia, NULL, 1), DAT_INVALID_PARAMETER);
	pair_close(p);
}

/* @count segments of one byte each, side by side from @offset. The caller frees them. */
static DAT_LMR_TRIPLET *single_bytes(const struct side *s, size_t offset, DAT_COUNT count)
{
	DAT_LMR_TRIPLET *iov = calloc(count, sizeof(*iov));

	ck_assert_ptr_nonnull(iov);
	for (int i = 0; i < count; i++)
		iov[i] = local_at(&s->mem, offset + i, 1);
	return iov;
}

TEST(most_segments_and_most_reads_work)
{
	struct pair p = pair_open();
	const struct side *s = p.server, *c = p.client;
	const DAT_COUNT most = c->attr.max_iov_segments_per_dto;
	const DAT_COUNT written = c->attr.max_iov_segments_per_rdma_write;
	const DAT_COUNT read = MIN(c->attr.max_iov_segments_per_rdma_read, written);
	const DAT_EP_ATTR attr = { .max_request_dtos = c->attr.max_rdma_read_per_ep_out,
				   .max_recv_iov = most,
				   .max_request_iov = most,
				   .max_rdma_read_in = c->attr.max_rdma_read_per_ep_in,
				   .max_rdma_read_out = c->attr.max_rdma_read_per_ep_out };
	DAT_LMR_TRIPLET *from = single_bytes(c, 0, most), *back = single_bytes(c, 1024, read);
	DAT_LMR_TRIPLET *to = single_bytes(s, 0, most);
	DAT_RMR_TRIPLET remote = remote_at(&s->mem, 1024, written);

	side_renew_ep(p.client, &attr);
	side_renew_ep(p.server, &attr);
	OK(dat_evd_resize(c->request_evd, attr.max_request_dtos));
	pair_establish(p);
	fill(c->mem.bytes, most, 1);
	OK(dat_ep_post_recv(s->ep, most, to, cookie(1), 0));
	OK(dat_ep_post_send(c->ep, most, from, cookie(1), 0));
	expect_done(c->request_evd, 1);
	expect_done(s->recv_evd, 1);
	ck_assert(is_filled(s->mem.bytes, most, 1));
	OK(dat_ep_post_rdma_write(c->ep, written, from, cookie(2), &remote, 0));
	expect_done(c->request_evd, 2);

	remote.segment_length = read;
	for (int i = 0; i < attr.max_rdma_read_out; i++)
		OK(dat_ep_post_rdma_read(c->ep, read, back, cookie(i), &remote, 0));
	for (int i = 0; i < attr.max_rdma_read_out; i++)
		expect_done(c->request_evd, i);
	ck_assert(is_filled(c->mem.bytes + 1024, read, 1));
	free(from);
	free(back);
	free(to);
	pair_close(p);
}

TEST(deepest_queues_connect_and_fill)
{
	struct shared q = shared_open(1, 0);
	struct side *s = q.p.server, *c = q.p.client;
	const DAT_COUNT depth = c->attr.max_dto_per_ep;
	const DAT_EP_ATTR attr = { .max_recv_dtos = depth,
				   .max_request_dtos = depth,
				   .max_recv_iov = 1,
				   .max_request_iov = 1 };
	DAT_SRQ_ATTR srq_attr = { s->attr.max_recv_per_srq, 1, 0 };

	NEED_SRQS(s);
	OK(dat_srq_create(s->ia, s->pz, &srq_attr, &q.srq));
	s->ep = srq_ep_create(s, q.srq, s->recv_evd);
	side_renew_ep(c, &attr);
	for (int i = 0; i < srq_attr.max_recv_dtos; i++)
		OK(shared_post(q, 0));
	RETURNS(shared_post(q, 0), DAT_INSUFFICIENT_RESOURCES);
	for (int i = 0; i < depth; i++)
		OK(post_recv(c, 64, 8, i));
	RETURNS(post_recv(c, 64, 8, 0), DAT_INSUFFICIENT_RESOURCES);

	pair_establish(q.p);
	send_numbers(c, 7, 1);
	expect_number(s, s->ep, 7);
	send_numbers(s, 8, 1);
	expect_done(c->recv_evd, 0);
	pair_close(q.p);
}
