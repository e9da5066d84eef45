// SPDX-License-Identifier: BSD-2-Clause
/* The IB extensions. Each works if its attribute says so, and is refused if not. */
#include "shared.h"
#include "teardown.h"

#include <dat2/dat_ib_extensions.h>

static bool advertises(const struct side *s, const char *name)
{
	const char *value = side_attr(s, name);

	return value && !strcmp(value, "TRUE");
}

struct outcome {
	DAT_DTO_COMPLETION_EVENT_DATA dto;
	DAT_IB_EXTENSION_EVENT_DATA extension;
};

static struct outcome expect_extended(DAT_EVD_HANDLE evd, uint64_t id, DAT_IB_DTOS operation,
				      DAT_IB_EXT_TYPE type, DAT_DTO_COMPLETION_STATUS status)
{
	const DAT_EVENT event = expect_event(evd, (DAT_EVENT_NUMBER)DAT_IB_DTO_EVENT);
	struct outcome out = { .dto = event.event_data.dto_completion_event_data };

	memcpy(&out.extension, event.event_extension_data, sizeof(out.extension));
	ck_assert_uint_eq(out.dto.user_cookie.as_64, id);
	ck_assert_int_eq(out.dto.status, status);
	ck_assert_int_eq(out.dto.operation, operation);
	ck_assert_int_eq(out.extension.type, type);
	ck_assert_int_eq(out.extension.status, status);
	return out;
}

static uint64_t counter(DAT_HANDLE handle, int which)
{
	DAT_UINT64 value;

	OK(dat_ib_query_counters(handle, which, &value, 0));
	return value;
}

TEST_EACH(write_with_immediate_data_uses_up_a_receive_of_the_ep_or_its_srq, 2)
{
	const DAT_SEG_LENGTH sizes[] = { 0, 8, 9000 };
	struct shared q = shared_open(4, 0);
	const struct side *s = q.p.server, *c = q.p.client;

	if (_i)
		NEED_SRQS(s);
	else
		side_renew_ep(q.p.server, NULL);
	pair_establish(q.p);
	ck_assert_int_eq(advertises(s, DAT_IB_ATTR_IMMED_DATA),
			 s->attr.extension_supported == DAT_EXTENSION_IB);
	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		DAT_LMR_TRIPLET local = local_at(&c->mem, 0, sizes[i]);
		DAT_RMR_TRIPLET remote = remote_at(&s->mem, 64, sizes[i]);
		struct outcome out;
		DAT_RETURN ret;

		fill(c->mem.bytes, sizes[i], i);
		OK(_i ? shared_post(q, i) : post_recv(s, 0, 8, i));
		ret = dat_ib_post_rdma_write_immed(c->ep, 1, &local, cookie(9), &remote,
						   0x11223344 + i, 0);
		if (!advertises(c, DAT_IB_ATTR_IMMED_DATA)) {
			FAILS(ret, DAT_MODEL_NOT_SUPPORTED);
			continue;
		}
		OK(ret);
		out = expect_extended(s->recv_evd, i, DAT_IB_DTO_RECV_IMMED,
				      DAT_IB_RDMA_WRITE_IMMED_DATA, DAT_DTO_SUCCESS);
		ck_assert_ptr_eq(out.dto.ep_handle, s->ep);
		ck_assert_uint_eq(out.dto.transfered_length, sizes[i]);
		ck_assert_uint_eq(out.extension.val.immed.data, 0x11223344 + i);
		ck_assert(is_zero(s->mem.bytes, 64) && is_filled(s->mem.bytes + 64, sizes[i], i));
		ck_assert_uint_eq(counter(s->ep, DCNT_EP_RECV_RDMA_IMM), i + 1);
		out = expect_extended(c->request_evd, 9, DAT_IB_DTO_RDMA_WRITE_IMMED,
				      DAT_IB_RDMA_WRITE_IMMED, DAT_DTO_SUCCESS);
		ck_assert_uint_eq(out.dto.transfered_length, sizes[i]);
	}
	pair_close(q.p);
}

static uint64_t word(const struct region *r)
{
	uint64_t value;

	memcpy(&value, r->bytes, sizeof(value));
	return value;
}

static void expect_atomics_work(struct pair p, const struct region *target)
{
	const uint64_t big = UINT64_C(0x0102030405060708);
	const struct side *c = p.client;
	DAT_LMR_TRIPLET local = local_at(&c->mem, 0, 8);
	DAT_RMR_TRIPLET remote = remote_at(target, 0, 8);

	for (uint64_t i = 0; i < 8; i++)
		OK(dat_ib_post_fetch_and_add(c->ep, big, &local, cookie(i), &remote, 0));
	for (uint64_t i = 0; i < 8; i++)
		expect_extended(c->request_evd, i, DAT_IB_DTO_FETCH_ADD, DAT_IB_FETCH_AND_ADD, 0);
	ck_assert_uint_eq(word(&c->mem), 7 * big);
	ck_assert_uint_eq(word(target), 8 * big);

	/* The first comparison fails, and the second holds. */
	for (uint64_t i = 7; i <= 8; i++) {
		OK(dat_ib_post_cmp_and_swap(c->ep, i * big, 5, &local, cookie(i), &remote, 0));
		expect_extended(c->request_evd, i, DAT_IB_DTO_CMP_SWAP, DAT_IB_CMP_AND_SWAP, 0);
		ck_assert_uint_eq(word(&c->mem), 8 * big);
	}
	ck_assert_uint_eq(word(target), 5);

	FAILS(dat_ib_post_fetch_and_add(c->ep, 1, NULL, cookie(0), &remote, 0),
	      DAT_INVALID_PARAMETER);
	FAILS(dat_ib_post_fetch_and_add(c->ep, 1, &local, cookie(0), NULL, 0),
	      DAT_INVALID_PARAMETER);
	remote.virtual_address += 4;
	FAILS(dat_ib_post_fetch_and_add(c->ep, 1, &local, cookie(0), &remote, 0),
	      DAT_INVALID_PARAMETER);
	remote = remote_at(&p.server->mem, 0, 8);
	local.segment_length = 4;
	FAILS(dat_ib_post_fetch_and_add(c->ep, 1, &local, cookie(0), &remote, 0), DAT_LENGTH_ERROR);

	/* DAT_MEM_PRIV_ALL_FLAG does not allow atomics. */
	local.segment_length = 8;
	OK(dat_ib_post_fetch_and_add(c->ep, 1, &local, cookie(1), &remote, 0));
	expect_extended(c->request_evd, 1, DAT_IB_DTO_FETCH_ADD, DAT_IB_FETCH_AND_ADD,
			DAT_DTO_ERR_REMOTE_ACCESS);
	expect_event(c->conn_evd, DAT_CONNECTION_EVENT_BROKEN);
	ck_assert_uint_eq(word(&p.server->mem), 0);
}

TEST(atomics_return_the_old_value_and_need_their_own_privilege)
{
	struct pair p = pair_connect();
	const struct side *s = p.server, *c = p.client;
	struct region target =
		region_create(s, s->pz, 16, DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC);
	DAT_LMR_TRIPLET local = local_at(&c->mem, 0, 8);
	DAT_RMR_TRIPLET remote = remote_at(&target, 0, 8);

	ck_assert_int_eq(advertises(c, DAT_IB_ATTR_FETCH_AND_ADD),
			 advertises(c, DAT_IB_ATTR_CMP_AND_SWAP));
	if (advertises(c, DAT_IB_ATTR_FETCH_AND_ADD)) {
		expect_atomics_work(p, &target);
	} else {
		FAILS(dat_ib_post_fetch_and_add(c->ep, 1, &local, cookie(0), &remote, 0),
		      DAT_MODEL_NOT_SUPPORTED);
		FAILS(dat_ib_post_cmp_and_swap(c->ep, 0, 1, &local, cookie(0), &remote, 0),
		      DAT_MODEL_NOT_SUPPORTED);
	}
	region_free(&target);
	pair_close(p);
}

TEST(query_without_open_says_what_an_open_adapter_says)
{
	DAT_PROVIDER_ATTR provider;
	DAT_IA_HANDLE handle;
	DAT_IA_ATTR attr;
	struct side *s;

	FAILS(dat_ib_open_query("no such adapter", &handle, DAT_IA_FIELD_ALL, &attr, 0, NULL),
	      DAT_PROVIDER_NOT_FOUND);
	FAILS(dat_ib_open_query(test_ia_name(), NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL),
	      DAT_INVALID_PARAMETER);
	OK(dat_ib_open_query(test_ia_name(), &handle, DAT_IA_FIELD_ALL, &attr,
			     DAT_PROVIDER_FIELD_ALL, &provider));
	s = side_open();
	ck_assert_str_eq(attr.adapter_name, s->attr.adapter_name);
	ck_assert_int_eq(attr.max_dto_per_ep, s->attr.max_dto_per_ep);
	ck_assert(same_address(attr.ia_address_ptr, s->attr.ia_address_ptr));
	ck_assert_int_eq(provider.num_provider_specific_attr,
			 s->provider.num_provider_specific_attr);
	for (int i = 0; i < provider.num_provider_specific_attr; i++)
		ck_assert_str_eq(provider.provider_specific_attr[i].value,
				 side_attr(s, provider.provider_specific_attr[i].name));
	OK(dat_ib_close_query(handle));
	FAILS(dat_ib_close_query(handle), DAT_INVALID_HANDLE);
	side_dismantle(s);
}

static void expect_printed(DAT_HANDLE handle, int which, const char *text)
{
	struct output output;
	DAT_RETURN ret;

	output_capture(&output);
	ret = dat_ib_print_counters(handle, which, 0);
	output_release(&output);
	OK(ret);
	ck_assert_int_eq(output_count(&output, text), 1);
}

TEST(counters_count_until_they_are_reset)
{
	struct pair p = pair_connect();
	const struct side *s = p.server, *c = p.client;
	DAT_UINT64 all[DCNT_EP_ALL_COUNTERS];

	ck_assert(advertises(s, DAT_IB_ATTR_COUNTERS));
	pair_ping(p);
	OK(post_write(c, 0, remote_at(&s->mem, 0, 100), 1));
	OK(post_read(c, 200, remote_at(&s->mem, 0, 50), 2));
	expect_done(c->request_evd, 1);
	expect_done(c->request_evd, 2);
	expect_printed(c->ep, DCNT_EP_POST_WRITE_DATA, "DCNT_EP_POST_WRITE_DATA = 100");
	OK(dat_ib_query_counters(c->ep, DCNT_EP_ALL_COUNTERS, all, 1));
	ck_assert_mem_eq(all,
			 ((DAT_UINT64[DCNT_EP_ALL_COUNTERS]){
				 [DCNT_EP_CONNECT] = 1,
				 [DCNT_EP_POST_SEND] = 1,
				 [DCNT_EP_POST_SEND_DATA] = 32,
				 [DCNT_EP_POST_RECV] = 1,
				 [DCNT_EP_POST_RECV_DATA] = 32,
				 [DCNT_EP_POST_WRITE] = 1,
				 [DCNT_EP_POST_WRITE_DATA] = 100,
				 [DCNT_EP_POST_READ] = 1,
				 [DCNT_EP_POST_READ_DATA] = 50,
				 [DCNT_EP_RECV] = 1,
				 [DCNT_EP_RECV_DATA] = 32,
			 }),
			 sizeof(all));
	OK(dat_ib_query_counters(c->ep, DCNT_EP_ALL_COUNTERS, all, 0));
	ck_assert(is_zero(all, sizeof(all)));

	ck_assert_uint_eq(counter(c->request_evd, DCNT_EVD_WAIT), 3);
	expect_empty(c->request_evd);
	OK(dat_ib_query_counters(c->request_evd, DCNT_EVD_DEQUEUE_NOT_FOUND, all, 1));
	ck_assert_uint_eq(all[0], 1);
	ck_assert_uint_eq(counter(c->request_evd, DCNT_EVD_DEQUEUE_NOT_FOUND), 0);
	ck_assert_uint_eq(counter(c->request_evd, DCNT_EVD_DEQUEUE), 1);
	ck_assert_uint_eq(counter(s->ia, DCNT_IA_LMR_CREATE), 1);
	ck_assert_uint_eq(counter(s->ia, DCNT_IA_SP_CR_ACCEPTED), 1);
	ck_assert_uint_eq(counter(c->ia, DCNT_IA_CM_ACTIVE_EST), 1);

	OK(dat_ib_start_counter(s->ia, DCNT_IA_CM));
	OK(dat_ib_stop_counter(s->ia, DCNT_IA_CM));
	FAILS(dat_ib_start_counter(s->ia, DCNT_IA_LNK), DAT_MODEL_NOT_SUPPORTED);
	FAILS(dat_ib_start_counter(s->ep, DCNT_IA_CM), DAT_INVALID_HANDLE);
	FAILS(dat_ib_query_counters(s->pz, 0, all, 0), DAT_INVALID_HANDLE);
	FAILS(dat_ib_query_counters(s->ep, -1, all, 0), DAT_INVALID_PARAMETER);
	FAILS(dat_ib_query_counters(s->ep, DCNT_EP_ALL_COUNTERS + 1, all, 0),
	      DAT_INVALID_PARAMETER);
	FAILS(dat_ib_query_counters(s->ep, 0, NULL, 0), DAT_INVALID_PARAMETER);
	pair_close(p);
}

TEST(datagrams_are_advertised_and_served_on_scm_and_ucm_alone)
{
	const DAT_EP_ATTR attr = { .service_type = (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD };
	struct side *s = side_open();
	const bool served = manager_is(s, "SCM") || manager_is(s, "UCM");
	const DAT_RETURN_TYPE refusal = served ? DAT_INVALID_HANDLE : DAT_MODEL_NOT_SUPPORTED;
	DAT_EP_HANDLE ep;

	ck_assert_int_eq(advertises(s, DAT_IB_ATTR_UD), served);
	FAILS(dat_ib_post_send_ud(s->ep, 0, NULL, NULL, cookie(0), 0), refusal);
	FAILS(dat_ib_ud_ah_free(s->ep, NULL), refusal);
	if (served)
		side_renew_ep(s, &attr);
	else
		FAILS(dat_ep_create(s->ia, s->pz, NULL, NULL, NULL, &attr, &ep), refusal);
	side_dismantle(s);
}

TEST(collectives_are_neither_advertised_nor_served)
{
	struct side *s = side_open();

	for (int i = 0; i < s->provider.num_provider_specific_attr; i++)
		ck_assert(!strstr(s->provider.provider_specific_attr[i].name, "COLL"));
	for (int op = DAT_IB_COLLECTIVE_CREATE_MEMBER_OP; op < DAT_IB_START_COUNTERS_OP; op++)
		FAILS(dat_extension_op(s->ia, op), DAT_MODEL_NOT_SUPPORTED);
	FAILS(dat_extension_op(s->ia, DAT_IB_UD_AH_FREE_OP + 1), DAT_NOT_IMPLEMENTED);
	side_dismantle(s);
}
