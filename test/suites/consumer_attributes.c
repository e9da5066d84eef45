// SPDX-License-Identifier: BSD-2-Clause
/* The liberties that real programs take with attributes, masks and outputs. */
#include "harness.h"

/* A send, a write and a read, each with default flags, each give an event that ends a wait. */
static void expect_usable(struct pair p)
{
	const DAT_RMR_TRIPLET remote = remote_at(&p.server->mem, 4096, 4096);

	pair_establish(p);
	pair_ping(p);
	fill(p.client->mem.bytes, 4096, 1);
	OK(post_write(p.client, 0, remote, 1));
	expect_done(p.client->request_evd, 1);
	OK(post_read(p.client, 4096, remote, 2));
	expect_done(p.client->request_evd, 2);
	ck_assert(is_filled(p.client->mem.bytes + 4096, 4096, 1));
}

TEST(unsignalled_ep_wakes_a_waiter_for_a_post_with_default_flags)
{
	struct pair p = pair_open();
	struct waiter w;

	side_renew_ep(p.client, &(DAT_EP_ATTR){ .request_completion_flags =
							DAT_COMPLETION_UNSIGNALLED_FLAG });
	expect_usable(p);
	waiter_start_evd(&w, p.client->request_evd, 1);
	OK(post_write(p.client, 0, remote_at(&p.server->mem, 0, 8), 3));
	OK(waiter_join(&w));
	ck_assert_uint_eq(w.event.event_data.dto_completion_event_data.user_cookie.as_64, 3);
	pair_close(p);
}

TEST(zero_sizes_and_rdma_segment_counts_mean_any)
{
	struct pair p = pair_open();
	DAT_EP_ATTR attr = ep_param(p.client->ep).ep_attr;

	attr.max_rdma_write_iov = 0;
	attr.max_rdma_read_iov = 0;
	attr.max_rdma_size = 0;
	attr.max_message_size = 0;
	side_renew_ep(p.client, &attr);
	side_renew_ep(p.server, &attr);
	expect_usable(p);
	pair_close(p);
}

TEST(ep_with_the_adapters_maxima_works_with_one_made_from_a_query)
{
	struct pair p = pair_open();
	const DAT_IA_ATTR *max = &p.client->attr;
	const DAT_EP_ATTR defaults = ep_param(p.server->ep).ep_attr;
	DAT_EP_ATTR attr = {
		.max_message_size = max->max_message_size,
		.max_rdma_size = max->max_rdma_size,
		.max_recv_dtos = max->max_dto_per_ep,
		.max_request_dtos = max->max_dto_per_ep,
		.max_recv_iov = max->max_iov_segments_per_dto,
		.max_request_iov = max->max_iov_segments_per_dto,
		.max_rdma_read_in = max->max_rdma_read_per_ep_in,
		.max_rdma_read_out = max->max_rdma_read_per_ep_out,
		.max_rdma_read_iov = max->max_iov_segments_per_rdma_read,
		.max_rdma_write_iov = max->max_iov_segments_per_rdma_write,
	};

	ck_assert_int_ge(defaults.max_recv_dtos, 16);
	ck_assert_int_ge(defaults.max_request_dtos, 16);
	side_renew_ep(p.server, &defaults);
	side_renew_ep(p.client, &attr);
	attr = ep_param(p.client->ep).ep_attr;
	side_renew_ep(p.client, &attr);
	expect_usable(p);
	pair_close(p);
}

TEST(unwanted_outputs_may_be_null_and_masks_may_hold_stray_bits)
{
	struct pair p = pair_open();
	struct side *s = p.server;
	DAT_PROVIDER_ATTR provider;
	DAT_EP_PARAM ep_values;
	DAT_CR_PARAM cr_values;
	DAT_EP_STATE state;
	DAT_LMR_HANDLE lmr;
	DAT_CR_HANDLE cr;
	DAT_IA_ATTR attr;

	OK(dat_ia_query(s->ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL));
	ck_assert_int_eq(attr.max_dto_per_ep, s->attr.max_dto_per_ep);
	OK(dat_ia_query(s->ia, NULL, 0, NULL, DAT_PROVIDER_FIELD_ALL, &provider));
	ck_assert_str_eq(provider.provider_name, s->provider.provider_name);
	OK(dat_lmr_create(s->ia, DAT_MEM_TYPE_VIRTUAL,
			  (DAT_REGION_DESCRIPTION){ .for_va = s->mem.bytes }, 8, s->pz,
			  DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, NULL, NULL, NULL, NULL));
	OK(dat_lmr_free(lmr));
	OK(dat_ep_get_status(s->ep, &state, NULL, NULL));
	ck_assert_int_eq(state, DAT_EP_STATE_UNCONNECTED);

	OK(dat_ep_query(s->ep, 0xFFFF, &ep_values));
	ck_assert_ptr_eq(ep_values.pz_handle, s->pz);
	ck_assert_int_eq(ep_values.ep_attr.max_recv_dtos, ep_param(s->ep).ep_attr.max_recv_dtos);
	cr = pair_request(p);
	OK(dat_cr_query(cr, (DAT_CR_PARAM_MASK)DAT_CSP_FIELD_ALL, &cr_values));
	ck_assert(same_address(cr_values.remote_ia_address_ptr, p.client->attr.ia_address_ptr));
	pair_close(p);
}

TEST_EACH(merged_evds_deliver_each_of_their_streams, 3)
{
	static const DAT_EVD_FLAGS merges[] = {
		DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG,
		DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG,
		DAT_EVD_DTO_FLAG | DAT_EVD_CR_FLAG | DAT_EVD_RMR_BIND_FLAG,
	};
	const struct pair p = { side_open(), side_open() };
	struct side *s = p.server;
	DAT_EVD_HANDLE evd = evd_create(s, SIDE_QLEN, merges[_i]);

	if (merges[_i] & DAT_EVD_DTO_FLAG)
		s->recv_evd = s->request_evd = evd;
	if (merges[_i] & DAT_EVD_CR_FLAG)
		s->cr_evd = evd;
	if (merges[_i] & DAT_EVD_CONNECTION_FLAG)
		s->conn_evd = evd;
	side_renew_ep(s, NULL);
	side_listen(s);
	expect_usable(p);
	if ((merges[_i] & DAT_EVD_RMR_BIND_FLAG) && s->attr.max_rmrs) {
		DAT_LMR_TRIPLET window = local_at(&s->mem, 0, 8);
		DAT_RMR_CONTEXT context;
		DAT_RMR_HANDLE rmr;

		OK(dat_rmr_create(s->pz, &rmr));
		OK(dat_rmr_bind(rmr, s->mem.lmr, &window, DAT_MEM_PRIV_REMOTE_WRITE_FLAG,
				DAT_VA_TYPE_VA, s->ep, cookie(1), 0, &context));
		expect_event(evd, DAT_RMR_BIND_COMPLETION_EVENT);
	}
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	expect_empty(evd);
	pair_close(p);
}
