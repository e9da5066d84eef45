// SPDX-License-Identifier: BSD-2-Clause
/* Interface adapters: open, query and close, and what every handle offers. */
#include "harness.h"

TEST(query_reports_usable_limits)
{
	struct side *s = side_open();
	const DAT_IA_ATTR *attr = &s->attr;
	DAT_EVD_HANDLE async_evd;

	OK(dat_ia_query(s->ia, &async_evd, 0, NULL, 0, NULL));
	ck_assert_ptr_eq(async_evd, s->async_evd);
	ck_assert_str_ne(attr->adapter_name, "");
	ck_assert(attr->ia_address_ptr->sa_family == AF_INET ||
		  attr->ia_address_ptr->sa_family == AF_INET6);
	ck_assert_int_gt(attr->max_eps, 0);
	ck_assert_int_gt(attr->max_evds, 0);
	ck_assert_int_gt(attr->max_lmrs, 0);
	ck_assert_int_gt(attr->max_pzs, 0);
	ck_assert_int_ge(attr->max_dto_per_ep, 16);
	ck_assert_int_ge(attr->max_evd_qlen, SIDE_QLEN);
	ck_assert_int_ge(attr->max_iov_segments_per_dto, 4);
	ck_assert_int_gt(attr->max_iov_segments_per_rdma_read, 0);
	ck_assert_int_gt(attr->max_iov_segments_per_rdma_write, 0);
	ck_assert_int_gt(attr->max_rdma_read_per_ep_in, 0);
	ck_assert_int_gt(attr->max_rdma_read_per_ep_out, 0);
	ck_assert_uint_ge(attr->max_message_size, 1 << 20);
	ck_assert_uint_ge(attr->max_rdma_size, 1 << 20);
	ck_assert_uint_ge(attr->max_lmr_block_size, 1 << 20);
	side_close(s);
}

TEST(query_describes_the_provider)
{
	static const char *const flags[] = { "DAT_EXTENSION_INTERFACE", "DAT_IB_IMMED_DATA",
					     "DAT_IB_FETCH_AND_ADD", "DAT_IB_CMP_AND_SWAP" };
	static const char *const texts[] = { "DAT_IB_TRANSPORT_MTU", "DAT_IB_PROVIDER_NAME",
					     "DAT_IB_DEVICE_NAME",   "DAT_IB_CONNECTIVITY_MODE",
					     "DAT_IB_NODE_GUID",     "DAT_IB_GID",
					     "DAT_IB_PORT_NUMBER" };
	struct side *s = side_open();

	ck_assert_str_ne(s->provider.provider_name, "");
	ck_assert_uint_eq(s->provider.dapl_version_major, 2);
	ck_assert_uint_eq(s->provider.dapl_version_minor, 0);
	ck_assert_int_ge(s->provider.max_private_data_size, 56);
	ck_assert(s->provider.completion_flags_supported & DAT_COMPLETION_SUPPRESS_FLAG);
	ck_assert(s->provider.completion_flags_supported & DAT_COMPLETION_BARRIER_FENCE_FLAG);
	ck_assert(transport_is(s, "InfiniBand") || transport_is(s, "RoCE") ||
		  transport_is(s, "iWARP") || transport_is(s, "shm"));
	ck_assert_pstr_eq(side_attr(s, "DAT_IB_RDMA_READ"), "TRUE");
	ck_assert_pstr_eq(side_attr(s, "DAT_IB_PORT_STATUS"), "ACTIVE");
	for (int i = 0; i < ARRAY_SIZE(flags); i++) {
		const char *value = side_attr(s, flags[i]);

		ck_assert_msg(value && (!strcmp(value, "TRUE") || !strcmp(value, "FALSE")),
			      "%s is neither TRUE nor FALSE", flags[i]);
	}
	for (int i = 0; i < ARRAY_SIZE(texts); i++)
		ck_assert_msg(side_attr(s, texts[i]), "%s is missing", texts[i]);
	side_close(s);
}

TEST(graceful_close_refuses_while_an_object_is_left)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_HANDLE object;
	DAT_IA_HANDLE ia;

	OK(dat_ia_open(test_ia_name(), 8, &async_evd, &ia));
	OK(dat_pz_create(ia, &object));
	FAILS(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG), DAT_INVALID_STATE);
	OK(dat_pz_free(object));
	OK(dat_evd_create(ia, 8, DAT_HANDLE_NULL, DAT_EVD_SOFTWARE_FLAG, &object));
	FAILS(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG), DAT_INVALID_STATE);
	OK(dat_evd_free(object));
	OK(dat_cno_create(ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &object));
	FAILS(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG), DAT_INVALID_STATE);
	OK(dat_cno_free(object));
	OK(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));
}

TEST(abrupt_close_destroys_every_object_and_ends_waits)
{
	struct pair p = pair_connect();
	const struct side *s = p.server;
	const DAT_HANDLE objects[] = {
		s->pz, s->ep, s->psp, s->mem.lmr, s->recv_evd, s->async_evd
	};
	DAT_HANDLE_TYPE type;
	struct waiter w;

	OK(post_recv(s, 0, 8, 1));
	waiter_start_evd(&w, s->cr_evd, 1);
	side_close(p.server);
	FAILS(waiter_join(&w), DAT_ABORT);
	for (int i = 0; i < ARRAY_SIZE(objects); i++)
		FAILS(dat_get_handle_type(objects[i], &type), DAT_INVALID_HANDLE);
	expect_ended(p.client->conn_evd);
	side_dismantle(p.client);
}

TEST(adapter_works_again_after_its_last_close)
{
	for (int i = 0; i < 3; i++) {
		struct pair p = pair_connect();

		pair_ping(p);
		side_dismantle(p.client);
		side_dismantle(p.server);
	}
}

TEST(provider_makes_and_keeps_the_async_evd)
{
	struct side *s = side_open();
	DAT_EVD_PARAM param = evd_param(s->async_evd);

	ck_assert_ptr_eq(param.ia_handle, s->ia);
	ck_assert_ptr_null(param.cno_handle);
	ck_assert_int_eq(param.evd_qlen, SIDE_QLEN);
	ck_assert(param.evd_flags & DAT_EVD_ASYNC_FLAG);
	FAILS(dat_evd_free(s->async_evd), DAT_INVALID_STATE);
	expect_empty(s->async_evd);
	side_dismantle(s);
}

TEST(shared_async_evd_outlives_the_ia_that_borrowed_it)
{
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = s->async_evd, queried;
	DAT_IA_HANDLE ia;

	OK(dat_ia_open(test_ia_name(), 1, &evd, &ia));
	ck_assert_ptr_eq(evd, s->async_evd);
	OK(dat_ia_query(ia, &queried, 0, NULL, 0, NULL));
	ck_assert_ptr_eq(queried, s->async_evd);
	OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
	ck_assert_int_eq(evd_param(s->async_evd).evd_qlen, SIDE_QLEN);
	side_dismantle(s);
}

TEST(async_exists_makes_no_evd)
{
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = DAT_EVD_ASYNC_EXISTS;
	DAT_IA_HANDLE ia;

	OK(dat_ia_open(test_ia_name(), 8, &evd, &ia));
	ck_assert(evd == DAT_EVD_ASYNC_EXISTS || evd == DAT_EVD_OUT_OF_SCOPE ||
		  evd == s->async_evd);
	OK(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));
	side_close(s);
}

TEST(every_handle_has_a_type_and_its_own_context)
{
	struct pair p = pair_open();
	const struct side *s = p.server;
	DAT_HANDLE handles[] = {
		[DAT_HANDLE_TYPE_CR] = pair_request(p), [DAT_HANDLE_TYPE_EP] = s->ep,
		[DAT_HANDLE_TYPE_EVD] = s->cr_evd,	[DAT_HANDLE_TYPE_IA] = s->ia,
		[DAT_HANDLE_TYPE_LMR] = s->mem.lmr,	[DAT_HANDLE_TYPE_PSP] = s->psp,
		[DAT_HANDLE_TYPE_PZ] = s->pz,		[DAT_HANDLE_TYPE_CNO] = DAT_HANDLE_NULL,
	};
	DAT_HANDLE_TYPE type;
	DAT_CONTEXT context;

	OK(dat_cno_create(s->ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &handles[DAT_HANDLE_TYPE_CNO]));
	for (int i = 0; i < ARRAY_SIZE(handles); i++) {
		if (!handles[i])
			continue;
		OK(dat_get_handle_type(handles[i], &type));
		ck_assert_int_eq(type, i);
		OK(dat_get_consumer_context(handles[i], &context));
		ck_assert_uint_eq(context.as_64, 0);
		OK(dat_set_consumer_context(handles[i], cookie(UINT64_MAX - i)));
		OK(dat_get_consumer_context(handles[i], &context));
		ck_assert_uint_eq(context.as_64, UINT64_MAX - i);
	}
	pair_close(p);
}

TEST(closing_another_adapter_leaves_this_one_running)
{
	char *name = getenv("DAPL_TEST_IA2");
	struct side *other;
	struct pair p;

	if (!name || !*name)
		SKIP("DAPL_TEST_IA2 is not set");
	other = side_open_named(name);
	side_listen(other);
	p = pair_connect();
	ck_assert(!same_address(other->attr.ia_address_ptr, p.client->attr.ia_address_ptr));
	side_close(other);
	pair_ping(p);
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	pair_close(p);
}
