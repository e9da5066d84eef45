// SPDX-License-Identifier: BSD-2-Clause
/* Endpoints: attributes, modification, status and reuse. */
#include "harness.h"

static void expect_default_sizes(DAT_EP_HANDLE ep)
{
	DAT_EP_ATTR attr = ep_param(ep).ep_attr;

	ck_assert_int_eq(attr.max_recv_dtos, 16);
	ck_assert_int_eq(attr.max_request_dtos, 16);
	ck_assert_int_eq(attr.max_recv_iov, 4);
	ck_assert_int_eq(attr.max_request_iov, 4);
}

static void expect_idle(DAT_EP_HANDLE ep, DAT_BOOLEAN receives)
{
	DAT_BOOLEAN recv_idle, request_idle;
	DAT_EP_STATE state;

	OK(dat_ep_get_status(ep, &state, &recv_idle, &request_idle));
	ck_assert_int_eq(recv_idle, receives);
	ck_assert_int_eq(request_idle, DAT_TRUE);
}

TEST(new_ep_reports_its_objects_and_the_defaults)
{
	struct side *s = side_open();
	DAT_EP_PARAM param = ep_param(s->ep);

	ck_assert_ptr_eq(param.ia_handle, s->ia);
	ck_assert_int_eq(param.ep_state, DAT_EP_STATE_UNCONNECTED);
	ck_assert_ptr_eq(param.pz_handle, s->pz);
	ck_assert_ptr_eq(param.recv_evd_handle, s->recv_evd);
	ck_assert_ptr_eq(param.request_evd_handle, s->request_evd);
	ck_assert_ptr_eq(param.connect_evd_handle, s->conn_evd);
	ck_assert_ptr_null(param.srq_handle);
	ck_assert(same_address(param.local_ia_address_ptr, s->attr.ia_address_ptr));
	ck_assert_int_eq(param.ep_attr.service_type, DAT_SERVICE_TYPE_RC);
	expect_default_sizes(s->ep);
	expect_default_sizes(ep_create(s, &(DAT_EP_ATTR){ 0 }));
	side_close(s);
}

TEST(ep_keeps_the_attributes_it_was_given)
{
	const DAT_EP_ATTR asked = {
		.max_message_size = 1000,
		.max_rdma_size = 2000,
		.max_recv_dtos = 7,
		.max_request_dtos = 33,
		.max_recv_iov = 2,
		.max_request_iov = 3,
		.max_rdma_read_in = 1,
		.max_rdma_read_out = 2,
	};
	struct side *s = side_open();
	DAT_EP_ATTR got = ep_param(ep_create(s, &asked)).ep_attr;

	ck_assert_uint_ge(got.max_message_size, asked.max_message_size);
	ck_assert_uint_ge(got.max_rdma_size, asked.max_rdma_size);
	ck_assert_int_eq(got.max_recv_dtos, asked.max_recv_dtos);
	ck_assert_int_eq(got.max_request_dtos, asked.max_request_dtos);
	ck_assert_int_eq(got.max_recv_iov, asked.max_recv_iov);
	ck_assert_int_eq(got.max_request_iov, asked.max_request_iov);
	ck_assert_int_eq(got.max_rdma_read_in, asked.max_rdma_read_in);
	ck_assert_int_eq(got.max_rdma_read_out, asked.max_rdma_read_out);
	side_close(s);
}

TEST(modify_changes_only_masked_fields_and_keeps_posted_receives)
{
	struct pair p = pair_open();
	DAT_EP_PARAM param = { .ep_attr = { .max_recv_dtos = 40, .max_request_dtos = 50 } };

	OK(post_recv(p.server, 0, 8, 0));
	OK(dat_ep_modify(p.server->ep, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param));
	param = ep_param(p.server->ep);
	ck_assert_int_eq(param.ep_attr.max_recv_dtos, 40);
	ck_assert_int_eq(param.ep_attr.max_request_dtos, 16);
	ck_assert_ptr_eq(param.pz_handle, p.server->pz);
	for (int i = 1; i < 40; i++)
		OK(post_recv(p.server, 0, 8, i));
	pair_establish(p);
	for (int i = 0; i < 40; i++) {
		OK(post_send(p.client, 0, 8, i));
		expect_done(p.client->request_evd, i);
		expect_done(p.server->recv_evd, i);
	}
	pair_close(p);
}

TEST(modify_moves_the_ep_to_another_pz_and_other_evds)
{
	struct pair p = pair_open();
	struct side *s = p.client;
	DAT_EP_PARAM old = ep_param(s->ep), new = { 0 };

	region_free(&s->mem);
	OK(dat_pz_create(s->ia, &s->pz));
	s->mem = region_create(s, s->pz, SIDE_BYTES, DAT_MEM_PRIV_ALL_FLAG);
	new.pz_handle = s->pz;
	new.recv_evd_handle = s->recv_evd = evd_create(s, 8, DAT_EVD_DTO_FLAG);
	new.request_evd_handle = s->request_evd = evd_create(s, 8, DAT_EVD_DTO_FLAG);
	new.connect_evd_handle = s->conn_evd = evd_create(s, 8, DAT_EVD_CONNECTION_FLAG);
	OK(dat_ep_modify(s->ep,
			 DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
				 DAT_EP_FIELD_REQUEST_EVD_HANDLE | DAT_EP_FIELD_CONNECT_EVD_HANDLE,
			 &new));

	OK(dat_pz_free(old.pz_handle));
	OK(dat_evd_free(old.recv_evd_handle));
	OK(dat_evd_free(old.request_evd_handle));
	OK(dat_evd_free(old.connect_evd_handle));
	FAILS(dat_evd_free(s->recv_evd), DAT_INVALID_STATE);
	pair_establish(p);
	pair_ping(p);
	pair_close(p);
}

TEST(connected_eps_report_each_others_address)
{
	struct pair p = pair_connect();
	DAT_EP_PARAM client = ep_param(p.client->ep), server = ep_param(p.server->ep);

	ck_assert_int_eq(client.ep_state, DAT_EP_STATE_CONNECTED);
	ck_assert(same_address(client.remote_ia_address_ptr, p.server->attr.ia_address_ptr));
	ck_assert(same_address(server.remote_ia_address_ptr, p.client->attr.ia_address_ptr));
	ck_assert_uint_eq(client.remote_port_qual, p.server->qual);
	ck_assert_uint_eq(server.local_port_qual, p.server->qual);
	ck_assert_uint_eq(server.remote_port_qual, client.local_port_qual);
	pair_close(p);
}

TEST(status_is_idle_when_nothing_is_outstanding)
{
	struct pair p = pair_connect();

	expect_idle(p.server->ep, DAT_TRUE);
	OK(post_recv(p.server, 0, 8, 1));
	expect_idle(p.server->ep, DAT_FALSE);
	OK(post_send(p.client, 0, 8, 2));
	expect_done(p.server->recv_evd, 1);
	expect_done(p.client->request_evd, 2);
	expect_idle(p.server->ep, DAT_TRUE);
	expect_idle(p.client->ep, DAT_TRUE);
	pair_close(p);
}

TEST(reset_ep_connects_again)
{
	struct pair p = pair_open();

	for (int i = 0; i < 4; i++) {
		pair_establish(p);
		pair_ping(p);
		pair_disconnect(p, i % 2 ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG);
		OK(dat_ep_reset(p.client->ep));
		OK(dat_ep_reset(p.server->ep));
		expect_state(p.client->ep, DAT_EP_STATE_UNCONNECTED);
	}
	pair_close(p);
}

TEST(ep_without_a_receive_evd_still_sends)
{
	struct pair p = pair_open();
	struct side *s = p.client;

	OK(dat_ep_create(s->ia, s->pz, DAT_HANDLE_NULL, s->request_evd, s->conn_evd, NULL, &s->ep));
	pair_establish(p);
	OK(post_recv(p.server, 0, 8, 1));
	OK(post_send(s, 0, 8, 2));
	expect_done(s->request_evd, 2);
	expect_done(p.server->recv_evd, 1);
	pair_close(p);
}

TEST(freeing_a_connected_ep_ends_the_connection_and_releases_its_objects)
{
	struct pair p = pair_connect();

	OK(post_recv(p.client, 0, 8, 1));
	side_dismantle(p.client);
	expect_ended(p.server->conn_evd);
	expect_state(p.server->ep, DAT_EP_STATE_DISCONNECTED);
	side_dismantle(p.server);
}
