// SPDX-License-Identifier: BSD-2-Clause
/* Protection zones and local memory regions. */
#include <sys/mman.h>

#include "harness.h"

static DAT_RETURN register_bytes(const struct side *s, void *bytes, size_t size,
				 DAT_LMR_HANDLE *lmr)
{
	return dat_lmr_create(s->ia, DAT_MEM_TYPE_VIRTUAL,
			      (DAT_REGION_DESCRIPTION){ .for_va = bytes }, size, s->pz,
			      DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, lmr, NULL, NULL, NULL, NULL);
}

TEST(pz_is_busy_while_an_lmr_or_an_ep_uses_it)
{
	struct side *s = side_open();
	DAT_PZ_PARAM param;
	DAT_PZ_HANDLE pz;
	DAT_EP_HANDLE ep;
	struct region r;

	OK(dat_pz_create(s->ia, &pz));
	OK(dat_pz_query(pz, DAT_PZ_FIELD_ALL, &param));
	ck_assert_ptr_eq(param.ia_handle, s->ia);
	r = region_create(s, pz, 64, DAT_MEM_PRIV_ALL_FLAG);
	RETURNS(dat_pz_free(pz), DAT_CLASS_ERROR | DAT_INVALID_STATE | DAT_INVALID_STATE_PZ_IN_USE);
	region_free(&r);
	OK(dat_ep_create(s->ia, pz, s->recv_evd, s->request_evd, s->conn_evd, NULL, &ep));
	FAILS(dat_pz_free(pz), DAT_INVALID_STATE);
	OK(dat_ep_free(ep));
	OK(dat_pz_free(pz));
	side_dismantle(s);
}

TEST(lmr_query_repeats_what_create_was_given_and_gave)
{
	struct side *s = side_open();
	DAT_REGION_DESCRIPTION where = { .for_va = s->mem.bytes + 3 };
	DAT_LMR_PARAM made, param;
	DAT_LMR_HANDLE lmr;

	OK(dat_lmr_create(s->ia, DAT_MEM_TYPE_VIRTUAL, where, 5001, s->pz, DAT_MEM_PRIV_WRITE_FLAG,
			  DAT_VA_TYPE_VA, &lmr, &made.lmr_context, &made.rmr_context,
			  &made.registered_size, &made.registered_address));
	ck_assert_uint_le(made.registered_address, (uintptr_t)where.for_va);
	ck_assert_uint_ge(made.registered_address + made.registered_size,
			  (uintptr_t)where.for_va + 5001);
	ck_assert_uint_ne(made.lmr_context, s->mem.lmr_context);

	OK(dat_lmr_query(lmr, DAT_LMR_FIELD_ALL, &param));
	ck_assert_ptr_eq(param.ia_handle, s->ia);
	ck_assert_ptr_eq(param.pz_handle, s->pz);
	ck_assert_int_eq(param.mem_type, DAT_MEM_TYPE_VIRTUAL);
	ck_assert_ptr_eq(param.region_desc.for_va, where.for_va);
	ck_assert_uint_eq(param.length, 5001);
	ck_assert_int_eq(param.mem_priv, DAT_MEM_PRIV_WRITE_FLAG);
	ck_assert_int_eq(param.va_type, DAT_VA_TYPE_VA);
	ck_assert_uint_eq(param.lmr_context, made.lmr_context);
	ck_assert_uint_eq(param.rmr_context, made.rmr_context);
	ck_assert_uint_eq(param.registered_size, made.registered_size);
	ck_assert_uint_eq(param.registered_address, made.registered_address);
	OK(dat_lmr_free(lmr));
	side_dismantle(s);
}

TEST(lmr_of_an_lmr_covers_the_same_range_if_supported)
{
	struct side *s = side_open();
	DAT_REGION_DESCRIPTION where = { .for_lmr_handle = s->mem.lmr };
	DAT_LMR_HANDLE lmr;
	DAT_VADDR address;
	DAT_VLEN size;
	DAT_RETURN ret =
		dat_lmr_create(s->ia, DAT_MEM_TYPE_LMR, where, 0, s->pz, DAT_MEM_PRIV_READ_FLAG,
			       DAT_VA_TYPE_VA, &lmr, NULL, NULL, &size, &address);

	if (s->provider.lmr_mem_types_supported & DAT_MEM_TYPE_LMR) {
		OK(ret);
		ck_assert_uint_le(address, (uintptr_t)s->mem.bytes);
		ck_assert_uint_ge(address + size, (uintptr_t)s->mem.bytes + s->mem.size);
		OK(dat_lmr_free(lmr));
	} else {
		FAILS(ret, DAT_MODEL_NOT_SUPPORTED);
	}
	side_dismantle(s);
}

TEST(inaccessible_memory_cannot_be_registered)
{
	struct side *s = side_open();
	void *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	DAT_LMR_HANDLE lmr;

	ck_assert_ptr_ne(page, MAP_FAILED);
	ck_assert(register_bytes(s, page, 4096, &lmr) & DAT_CLASS_ERROR);
	munmap(page, 4096);
	side_dismantle(s);
}

TEST(each_of_many_lmrs_is_known_until_it_is_freed)
{
	struct side *s = side_open();
	DAT_LMR_TRIPLET segments[100];
	struct region regions[100];

	side_renew_ep(s, &(DAT_EP_ATTR){ .max_recv_dtos = 100 });
	for (int i = 0; i < ARRAY_SIZE(regions); i++) {
		regions[i] = region_create(s, s->pz, 64, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
		segments[i] = local_at(&regions[i], 0, 64);
	}
	for (int i = 0; i < ARRAY_SIZE(regions); i += 2)
		region_free(&regions[i]);
	for (int i = 0; i < ARRAY_SIZE(regions); i += 2) {
		FAILS(dat_ep_post_recv(s->ep, 1, &segments[i], cookie(0), 0),
		      DAT_INVALID_PARAMETER);
		OK(dat_ep_post_recv(s->ep, 1, &segments[i + 1], cookie(0), 0));
	}
	side_renew_ep(s, NULL);
	for (int i = 1; i < ARRAY_SIZE(regions); i += 2)
		region_free(&regions[i]);
	side_dismantle(s);
}

TEST(sync_calls_accept_registered_memory)
{
	struct side *s = side_open();
	DAT_LMR_TRIPLET segment = local_at(&s->mem, 0, SIDE_BYTES);

	OK(dat_lmr_sync_rdma_read(s->ia, &segment, 1));
	OK(dat_lmr_sync_rdma_write(s->ia, &segment, 1));
	side_close(s);
}
