// SPDX-License-Identifier: BSD-2-Clause
/* What DAT 1.2 lays out or numbers in its own way. */
#include "as_dat2.h"

#include "harness.h"

#define TOO_LONG ((UINT64_C(1) << 32) + 8) /* cut to 32 bits, it would be a good length */
#define BAD(type, subtype) (DAT_CLASS_ERROR | DAT_##type | DAT_##subtype)

/* An object, and bytes after it that must stay as they are. */
#define FENCED(type)                      \
	struct {                          \
		type value;               \
		unsigned char fence[128]; \
	}
#define raise_fence(fenced) memset(&(fenced), 0xa5, sizeof(fenced))
#define expect_fence(fenced)                                   \
	for (size_t at = 0; at < sizeof((fenced).fence); at++) \
	ck_assert_uint_eq((fenced).fence[at], 0xa5)

TEST(events_stay_inside_the_callers_buffer_and_have_a_64_bit_length)
{
	struct pair p = pair_connect();
	const uint64_t since = now_us();
	FENCED(DAT_EVENT) event;
	const DAT_DTO_COMPLETION_EVENT_DATA *dto =
		&event.value.event_data.dto_completion_event_data;
	DAT_COUNT nmore;

	OK(post_recv(p.server, 0, 2000, 1));
	OK(post_send(p.client, 0, 1234, 2));
	raise_fence(event);
	OK(dat_evd_wait(p.server->recv_evd, PATIENCE_US, 1, &event.value, &nmore));
	expect_fence(event);
	ck_assert_ptr_eq(dto->ep_handle, p.server->ep);
	ck_assert_uint_eq(dto->transfered_length, 1234);

	raise_fence(event);
	while (dat_evd_dequeue(p.client->request_evd, &event.value) == DAT_QUEUE_EMPTY)
		keep_waiting(since, "the send");
	expect_fence(event);
	ck_assert_uint_eq(dto->user_cookie.as_64, 2);
	ck_assert_uint_eq(dto->transfered_length, 1234);
	pair_close(p);
}

TEST(software_event_keeps_its_pointer_and_a_null_event_takes_nothing)
{
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = evd_create(s, 4, DAT_EVD_SOFTWARE_FLAG);

	OK(evd_post(evd, s));
	RETURNS(dat_evd_post_se(evd, NULL), BAD(INVALID_PARAMETER, INVALID_ARG2));
	RETURNS(dat_evd_dequeue(evd, NULL), BAD(INVALID_PARAMETER, INVALID_ARG2));
	RETURNS(dat_evd_wait(evd, 0, 1, NULL, &(DAT_COUNT){ 0 }),
		BAD(INVALID_PARAMETER, INVALID_ARG4));
	ck_assert_ptr_eq(
		expect_event(evd, DAT_SOFTWARE_EVENT).event_data.software_event_data.pointer, s);
	side_close(s);
}

TEST(length_beyond_32_bits_is_refused_and_never_cut)
{
	struct pair p = pair_connect();
	struct side *s = p.client;
	DAT_LMR_TRIPLET iov[] = { local_at(&s->mem, 0, 8), local_at(&s->mem, 8, TOO_LONG) };
	const DAT_RMR_TRIPLET good = remote_at(&p.server->mem, 0, 16);
	const DAT_RMR_TRIPLET bad = remote_at(&p.server->mem, 0, TOO_LONG);
	DAT_EP_PARAM param = ep_param(s->ep);
	DAT_EP_HANDLE ep = ep_create(s, NULL);

	FAILS(dat_ep_post_send(s->ep, 2, iov, cookie(1), 0), DAT_LENGTH_ERROR);
	FAILS(dat_ep_post_recv(s->ep, 2, iov, cookie(1), 0), DAT_LENGTH_ERROR);
	FAILS(dat_ep_post_rdma_write(s->ep, 2, iov, cookie(1), &good, 0), DAT_LENGTH_ERROR);
	FAILS(dat_ep_post_rdma_read(s->ep, 2, iov, cookie(1), &good, 0), DAT_LENGTH_ERROR);
	FAILS(dat_ep_post_rdma_write(s->ep, 1, iov, cookie(1), &bad, 0), DAT_LENGTH_ERROR);
	FAILS(dat_ep_post_rdma_read(s->ep, 1, iov, cookie(1), &bad, 0), DAT_LENGTH_ERROR);
	FAILS(dat_lmr_sync_rdma_read(s->ia, iov, 2), DAT_LENGTH_ERROR);
	FAILS(dat_lmr_sync_rdma_write(s->ia, iov, 2), DAT_LENGTH_ERROR);

	param.ep_attr.max_rdma_size = TOO_LONG;
	FAILS(dat_ep_create(s->ia, s->pz, NULL, NULL, NULL, &param.ep_attr, &ep), DAT_LENGTH_ERROR);
	FAILS(dat_ep_modify(ep, DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE, &param), DAT_LENGTH_ERROR);
	OK(dat_ep_modify(ep, DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE, &param));
	param.ep_attr.max_message_size = TOO_LONG;
	FAILS(dat_ep_modify(ep, DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE, &param), DAT_LENGTH_ERROR);
	pair_ping(p);
	pair_close(p);
}

TEST(as_many_segments_as_the_adapter_takes_are_gathered_in_order)
{
	struct pair p = pair_open();
	const DAT_COUNT most = p.client->attr.max_iov_segments_per_dto;
	DAT_LMR_TRIPLET iov[256];

	ck_assert_int_lt(most, ARRAY_SIZE(iov));
	side_renew_ep(p.client, &(DAT_EP_ATTR){ .max_request_iov = most });
	pair_establish(p);
	for (int i = 0; i < ARRAY_SIZE(iov); i++) {
		iov[i] = local_at(&p.client->mem, SIDE_BYTES - 16 * (i + 1), 3);
		iov[i].pad = ~0U;
		fill((void *)(uintptr_t)iov[i].virtual_address, 3, 3 * i);
	}
	OK(post_recv(p.server, 0, SIDE_BYTES, 1));
	FAILS(dat_ep_post_send(p.client->ep, most + 1, iov, cookie(2), 0), DAT_INVALID_PARAMETER);
	FAILS(dat_ep_post_send(p.client->ep, -1, iov, cookie(2), 0), DAT_INVALID_PARAMETER);
	FAILS(dat_ep_post_send(p.client->ep, 1, NULL, cookie(2), 0), DAT_INVALID_PARAMETER);
	FAILS(dat_ep_post_rdma_write(p.client->ep, 1, iov, cookie(2), NULL, 0),
	      DAT_INVALID_PARAMETER);
	OK(dat_ep_post_send(p.client->ep, most, iov, cookie(2), 0));
	ck_assert_uint_eq(expect_done(p.server->recv_evd, 1).transfered_length, 3UL * most);
	ck_assert(is_filled(p.server->mem.bytes, 3UL * most, 0));

	OK(dat_lmr_sync_rdma_read(p.client->ia, iov, ARRAY_SIZE(iov)));
	iov[ARRAY_SIZE(iov) - 1].segment_length = SIDE_BYTES;
	FAILS(dat_lmr_sync_rdma_write(p.client->ia, iov, ARRAY_SIZE(iov)), DAT_INVALID_PARAMETER);
	pair_close(p);
}

TEST(ia_and_provider_attributes_are_those_of_1_2)
{
	struct side *s = side_open();
	FENCED(DAT_PROVIDER_ATTR) provider;
	FENCED(DAT_IA_ATTR) ia;

	raise_fence(provider);
	raise_fence(ia);
	OK(dat_ia_query(s->ia, NULL, DAT_IA_ALL, &ia.value, DAT_PROVIDER_FIELD_ALL,
			&provider.value));
	expect_fence(provider);
	expect_fence(ia);
	ck_assert_uint_eq(provider.value.dapl_version_major, 1);
	ck_assert_uint_eq(provider.value.dapl_version_minor, 2);
	ck_assert_uint_le(provider.value.completion_flags_supported, 0x1f);
	ck_assert_ptr_nonnull(side_attr(s, "DAT_TRANSPORT"));
	ck_assert_str_eq(ia.value.adapter_name, test_ia_name());
	ck_assert_uint_eq(ia.value.max_mtu_size, ep_param(s->ep).ep_attr.max_message_size);
	ck_assert_uint_eq(ia.value.max_rdma_size, ep_param(s->ep).ep_attr.max_rdma_size);
	ck_assert_uint_le(ia.value.max_lmr_block_size, UINT32_MAX);
	ck_assert_uint_eq(ia.value.max_rmr_target_address, UINTPTR_MAX);
	ck_assert_int_eq(ia.value.max_iov_segments_per_rdma_write,
			 ia.value.max_iov_segments_per_dto);
	ck_assert(!ia.value.num_transport_attr && !ia.value.num_vendor_attr);
	side_close(s);
}

TEST(each_bit_of_an_ep_mask_changes_its_own_field)
{
	struct side *s = side_open();
	const DAT_EP_PARAM before = ep_param(s->ep);
	DAT_EP_PARAM change = {
		.recv_evd_handle = evd_create(s, 8, DAT_EVD_DTO_FLAG),
		.request_evd_handle = evd_create(s, 8, DAT_EVD_DTO_FLAG),
		.connect_evd_handle = evd_create(s, 8, DAT_EVD_CONNECTION_FLAG),
		.ep_attr = { .max_message_size = 5000, .max_rdma_size = 6000, .max_recv_dtos = 7 },
	};

	OK(dat_pz_create(s->ia, &change.pz_handle));
	OK(dat_ep_modify(s->ep, DAT_EP_FIELD_RECV_EVD_HANDLE, &change));
	ck_assert_ptr_eq(ep_param(s->ep).recv_evd_handle, change.recv_evd_handle);
	ck_assert_ptr_eq(ep_param(s->ep).pz_handle, before.pz_handle);
	OK(dat_ep_modify(s->ep, DAT_EP_FIELD_CONNECT_EVD_HANDLE | DAT_EP_FIELD_PZ_HANDLE, &change));
	ck_assert_ptr_eq(ep_param(s->ep).connect_evd_handle, change.connect_evd_handle);
	ck_assert_ptr_eq(ep_param(s->ep).pz_handle, change.pz_handle);
	ck_assert_ptr_eq(ep_param(s->ep).request_evd_handle, before.request_evd_handle);
	OK(dat_ep_modify(s->ep, DAT_EP_FIELD_EP_ATTR_ALL, &change));
	ck_assert_uint_eq(ep_param(s->ep).ep_attr.max_message_size, 5000);
	ck_assert_uint_eq(ep_param(s->ep).ep_attr.max_rdma_size, 6000);
	ck_assert_int_eq(ep_param(s->ep).ep_attr.max_recv_dtos, 7);

	RETURNS(dat_ep_modify(s->ep, DAT_EP_FIELD_SRQ_HANDLE, &change),
		BAD(INVALID_PARAMETER, INVALID_ARG2));
	change.ep_attr.service_type = DAT_SERVICE_TYPE_RC + 1;
	FAILS(dat_ep_modify(s->ep, DAT_EP_FIELD_EP_ATTR_ALL, &change), DAT_INVALID_PARAMETER);
	side_close(s);
}

static void ignore_trigger(DAT_PVOID instance_data, DAT_EVD_HANDLE evd)
{
	(void)instance_data, (void)evd;
}

TEST(lmr_and_cno_parameters_are_those_of_1_2)
{
	struct side *s = side_open();
	FENCED(DAT_LMR_PARAM) lmr;
	FENCED(DAT_CNO_PARAM) cno;
	DAT_CNO_HANDLE handle;

	raise_fence(lmr);
	OK(dat_lmr_query(s->mem.lmr, DAT_LMR_FIELD_ALL, &lmr.value));
	expect_fence(lmr);
	ck_assert_uint_eq(lmr.value.lmr_context, s->mem.lmr_context);
	ck_assert_uint_eq(lmr.value.rmr_context, s->mem.rmr_context);
	ck_assert_uint_eq(lmr.value.registered_address, (uintptr_t)s->mem.bytes);
	RETURNS(dat_lmr_query(s->mem.lmr, DAT_LMR_FIELD_ALL, NULL),
		BAD(INVALID_PARAMETER, INVALID_ARG3));

	raise_fence(cno);
	OK(dat_cno_create(s->ia, (DAT_OS_WAIT_PROXY_AGENT){ s, ignore_trigger }, &handle));
	OK(dat_cno_query(handle, DAT_CNO_FIELD_ALL, &cno.value));
	expect_fence(cno);
	ck_assert_ptr_eq(cno.value.ia_handle, s->ia);
	ck_assert_ptr_eq(cno.value.agent.instance_data, s);
	ck_assert(cno.value.agent.proxy_agent_func == ignore_trigger);
	OK(dat_cno_modify_agent(handle, DAT_OS_WAIT_PROXY_AGENT_NULL));
	OK(dat_cno_query(handle, DAT_CNO_FIELD_AGENT, &cno.value));
	ck_assert(!cno.value.agent.proxy_agent_func);
	side_close(s);
}

TEST(srq_is_operational_and_takes_a_message)
{
	struct pair p = pair_open();
	struct side *s = p.server;
	DAT_LMR_TRIPLET iov[] = { local_at(&s->mem, 100, 50), local_at(&s->mem, 0, TOO_LONG) };
	const DAT_EP_ATTR attr = ep_param(s->ep).ep_attr;
	DAT_SRQ_PARAM param;
	DAT_SRQ_HANDLE srq;

	OK(dat_srq_create(s->ia, s->pz, &(DAT_SRQ_ATTR){ 8, 2, 0 }, &srq));
	OK(dat_ep_create_with_srq(s->ia, s->pz, s->recv_evd, s->request_evd, s->conn_evd, srq,
				  &attr, &s->ep));
	FAILS(dat_srq_post_recv(srq, 2, iov, cookie(1)), DAT_LENGTH_ERROR);
	OK(dat_srq_post_recv(srq, 1, iov, cookie(1)));
	OK(dat_srq_query(srq, DAT_SRQ_FIELD_ALL, &param));
	ck_assert_int_eq(param.srq_state, DAT_SRQ_STATE_OPERATIONAL);
	ck_assert_int_eq(param.outstanding_dto_count, 1);
	RETURNS(dat_srq_free(srq), BAD(INVALID_STATE, INVALID_STATE_SRQ_IN_USE));

	pair_establish(p);
	fill(p.client->mem.bytes, 40, 1);
	OK(post_send(p.client, 0, 40, 2));
	ck_assert_uint_eq(expect_done(s->recv_evd, 1).transfered_length, 40);
	ck_assert(is_filled(s->mem.bytes + 100, 40, 1));
	pair_close(p);
}

TEST(bind_finds_its_lmr_from_the_context)
{
	struct pair p = pair_connect();
	struct side *s = p.server;
	const struct region second = region_create(s, s->pz, 4096, DAT_MEM_PRIV_ALL_FLAG);
	DAT_LMR_TRIPLET range = local_at(&second, 0, TOO_LONG);
	DAT_RMR_TRIPLET remote = remote_at(&second, 0, 100);
	DAT_RMR_PARAM param;
	DAT_RMR_HANDLE rmr;

#define BIND(range, context) \
	(dat_rmr_bind)(rmr, range, DAT_MEM_PRIV_REMOTE_WRITE_FLAG, s->ep, cookie(1), 0, context)
	if (!s->attr.max_rmrs) {
		FAILS(dat_rmr_create(s->pz, &rmr), DAT_MODEL_NOT_SUPPORTED);
		pair_close(p);
		free(second.bytes);
		return;
	}
	pair_ping(p);
	OK(dat_rmr_create(s->pz, &rmr));
	FAILS(BIND(&range, &remote.rmr_context), DAT_LENGTH_ERROR);
	range.segment_length = 100;
	RETURNS(BIND(NULL, &remote.rmr_context), BAD(INVALID_PARAMETER, INVALID_ARG2));
	RETURNS(BIND(&range, NULL), BAD(INVALID_PARAMETER, INVALID_ARG7));
	range.lmr_context = ~second.lmr_context;
	RETURNS(BIND(&range, &remote.rmr_context), BAD(INVALID_PARAMETER, INVALID_ARG2));
	range.lmr_context = second.lmr_context;
	OK(BIND(&range, &remote.rmr_context));
	expect_event(s->request_evd, DAT_RMR_BIND_COMPLETION_EVENT);

	OK(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &param));
	ck_assert(!memcmp(&param.lmr_triplet, &range, sizeof(range)));
	ck_assert_uint_eq(param.mem_priv, DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
	ck_assert_uint_eq(param.rmr_context, remote.rmr_context);
	RETURNS(dat_lmr_free(second.lmr), BAD(INVALID_STATE, INVALID_STATE_LMR_IN_USE));
	fill(p.client->mem.bytes, 100, 1);
	OK(post_write(p.client, 0, remote, 2));
	expect_done(p.client->request_evd, 2);
	pair_ping(p);
	ck_assert(is_filled(second.bytes, 100, 1));
	pair_close(p);
	free(second.bytes);
}

static void expect_names(DAT_RETURN code, const char *type, const char *subtype)
{
	const char *names[2];

	OK(dat_strerror(code, &names[0], &names[1]));
	ck_assert_str_eq(names[0], type);
	ck_assert_str_eq(names[1], subtype);
}

TEST(codes_have_the_numbers_of_1_2)
{
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;

#define EXPECT_NAMES(type, subtype) expect_names(BAD(type, subtype), "DAT_" #type, "DAT_" #subtype)
	EXPECT_NAMES(INVALID_HANDLE, INVALID_HANDLE_SRQ);
	EXPECT_NAMES(INVALID_HANDLE, INVALID_HANDLE1);
	EXPECT_NAMES(INVALID_STATE, INVALID_STATE_SRQ_IN_USE);
	EXPECT_NAMES(PRIVILEGES_VIOLATION, PRIVILEGES_READ);
	EXPECT_NAMES(PROVIDER_NOT_FOUND, THREAD_SAFETY_NOT_FOUND);
	expect_names(DAT_NOT_IMPLEMENTED, "DAT_NOT_IMPLEMENTED", "");
	FAILS(dat_strerror(DAT_THREAD_SAFETY_NOT_FOUND + 1, NULL, NULL), DAT_INVALID_PARAMETER);
	FAILS(dat_strerror(DAT_CONN_QUAL_UNAVAILABLE + DAT_ABORT, NULL, NULL),
	      DAT_INVALID_PARAMETER);

	RETURNS(dat_ep_free(NULL), BAD(INVALID_HANDLE, INVALID_HANDLE_EP));
	RETURNS(dat_get_handle_type(NULL, NULL), BAD(INVALID_HANDLE, INVALID_HANDLE1));
	RETURNS(dat_pz_free(s->pz), BAD(INVALID_STATE, INVALID_STATE_PZ_IN_USE));
	RETURNS(dat_ia_open("nothing", 8, &evd, &ia), BAD(PROVIDER_NOT_FOUND, NAME_NOT_REGISTERED));
	RETURNS((dat_lmr_create)(s->ia, DAT_MEM_TYPE_VIRTUAL,
				 (DAT_REGION_DESCRIPTION){ .for_va = s->mem.bytes }, 8, s->pz, 0,
				 NULL, NULL, NULL, NULL, NULL),
		BAD(INVALID_PARAMETER, INVALID_ARG7));
	side_close(s);
}

TEST(upper_case_calls_are_translated_too_and_a_table_for_1_2_is_refused)
{
	const DAT_PROVIDER_INFO info = { "own", 1, 2, DAT_FALSE };
	struct side *s = side_open();
	FENCED(DAT_EP_PARAM) ep;

	raise_fence(ep);
	OK(DAT_EP_QUERY(s->ep, DAT_EP_FIELD_ALL, &ep.value));
	expect_fence(ep);
	ck_assert_ptr_eq(ep.value.pz_handle, s->pz);
	FAILS(dat_registry_add_provider(&(DAT_PROVIDER){ 0 }, &info), DAT_MODEL_NOT_SUPPORTED);
	side_close(s);
}
