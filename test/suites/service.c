// SPDX-License-Identifier: BSD-2-Clause
/* Public and reserved service points, and the requests that they deliver. */
#include "harness.h"

static DAT_CR_PARAM cr_param(DAT_CR_HANDLE cr)
{
	DAT_CR_PARAM param;

	OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
	return param;
}

static void expect_no_listener(struct pair p)
{
	OK(ep_connect(ep_create(p.client, NULL), p.server, p.server->qual));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST(psp_holds_its_qualifier_until_it_is_freed)
{
	struct pair p = pair_open();
	struct side *s = p.server;
	/* On ucm each IA has qualifiers of its own. */
	const struct side *rival = manager_is(s, "UCM") ? s : p.client;
	DAT_PSP_PARAM param;
	DAT_CONN_QUAL any;
	DAT_HANDLE other;

	OK(dat_psp_query(s->psp, DAT_PSP_FIELD_ALL, &param));
	ck_assert_ptr_eq(param.ia_handle, s->ia);
	ck_assert_uint_eq(param.conn_qual, s->qual);
	ck_assert_ptr_eq(param.evd_handle, s->cr_evd);
	ck_assert_int_eq(param.psp_flags, DAT_PSP_CONSUMER_FLAG);
	ck_assert_uint_ge(s->qual, 1024);

	RETURNS(dat_psp_create(s->ia, s->qual, s->cr_evd, DAT_PSP_CONSUMER_FLAG, &other),
		DAT_CONN_QUAL_IN_USE);
	RETURNS(dat_rsp_create(rival->ia, s->qual, rival->ep, rival->cr_evd, &other),
		DAT_CONN_QUAL_IN_USE);
	expect_state(rival->ep, DAT_EP_STATE_UNCONNECTED);
	OK(dat_psp_create_any(rival->ia, &any, rival->cr_evd, DAT_PSP_CONSUMER_FLAG, &other));
	ck_assert_uint_ne(any, s->qual);

	OK(dat_psp_free(s->psp));
	OK(dat_psp_create(s->ia, s->qual, s->cr_evd, DAT_PSP_CONSUMER_FLAG, &s->psp));
	pair_establish(p);
	pair_close(p);
}

TEST(request_describes_both_ends_and_dies_when_accepted)
{
	struct pair p = pair_open();
	DAT_CR_ARRIVAL_EVENT_DATA arrival;
	DAT_CR_PARAM param;

	OK(ep_connect(p.client->ep, p.server, p.server->qual));
	arrival = expect_event(p.server->cr_evd, DAT_CONNECTION_REQUEST_EVENT)
			  .event_data.cr_arrival_event_data;
	ck_assert_ptr_eq(arrival.sp_handle.psp_handle, p.server->psp);
	ck_assert_uint_eq(arrival.conn_qual, p.server->qual);
	ck_assert(same_address(arrival.local_ia_address_ptr, p.server->attr.ia_address_ptr));
	param = cr_param(arrival.cr_handle);
	ck_assert(same_address(param.remote_ia_address_ptr, p.client->attr.ia_address_ptr));
	ck_assert_ptr_null(param.local_ep_handle);

	pair_accept(p, arrival.cr_handle);
	ck_assert_uint_eq(param.remote_port_qual, ep_param(p.client->ep).local_port_qual);
	FAILS(dat_cr_query(arrival.cr_handle, DAT_CR_FIELD_ALL, &param), DAT_INVALID_HANDLE);
	pair_close(p);
}

TEST(qualifier_may_be_wider_than_a_port)
{
	struct pair p = pair_open();
	struct side *s = p.server;
	DAT_EVENT event;
	DAT_RETURN ret;

	s->qual += 1ULL << 40;
	do
		ret = dat_psp_create(s->ia, ++s->qual, s->cr_evd, DAT_PSP_CONSUMER_FLAG, &s->psp);
	while (ret == DAT_CONN_QUAL_IN_USE);
	OK(ret);
	OK(ep_connect(p.client->ep, s, s->qual));
	event = expect_event(s->cr_evd, DAT_CONNECTION_REQUEST_EVENT);
	ck_assert_uint_eq(event.event_data.cr_arrival_event_data.conn_qual, s->qual);
	pair_accept(p, event.event_data.cr_arrival_event_data.cr_handle);
	pair_close(p);
}

TEST(freeing_a_psp_spares_a_delivered_request)
{
	struct pair p = pair_open();
	DAT_CR_HANDLE cr = pair_request(p);

	OK(dat_psp_free(p.server->psp));
	pair_accept(p, cr);
	expect_no_listener(p);
	pair_ping(p);
	pair_close(p);
}

TEST(request_beyond_the_backlog_is_refused)
{
	struct pair p = pair_open();

	OK(dat_evd_resize(p.server->cr_evd, 2));
	for (int i = 0; i < 3; i++)
		OK(ep_connect(ep_create(p.client, NULL), p.server, p.server->qual));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	for (int i = 0; i < 2; i++) {
		OK(dat_cr_reject(side_next_request(p.server), 0, NULL));
		expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_PEER_REJECTED);
	}
	expect_empty(p.server->cr_evd);
	pair_establish(p);
	pair_close(p);
}

TEST(psp_supplies_an_ep_if_the_attributes_say_so)
{
	struct pair p = pair_open();
	struct side *s = p.server;
	DAT_EP_PARAM param = ep_param(s->ep);
	DAT_RETURN ret =
		dat_psp_create_any(s->ia, &s->qual, s->cr_evd, DAT_PSP_PROVIDER_FLAG, &s->psp);
	DAT_CR_HANDLE cr;

	if (s->provider.ep_creator == DAT_PSP_CREATES_EP_NEVER) {
		FAILS(ret, DAT_MODEL_NOT_SUPPORTED);
		pair_close(p);
		return;
	}
	OK(ret);
	cr = pair_request(p);
	s->ep = cr_param(cr).local_ep_handle;
	OK(dat_cr_reject(cr, 0, NULL));
	FAILS(dat_ep_reset(s->ep), DAT_INVALID_HANDLE);
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_PEER_REJECTED);
	OK(dat_ep_reset(p.client->ep));

	cr = pair_request(p);
	s->ep = cr_param(cr).local_ep_handle;
	expect_state(s->ep, DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);
	ck_assert_ptr_null(ep_param(s->ep).pz_handle);
	FAILS(dat_ep_free(s->ep), DAT_INVALID_STATE);
	OK(dat_ep_modify(s->ep,
			 DAT_EP_FIELD_CONNECT_EVD_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
				 DAT_EP_FIELD_REQUEST_EVD_HANDLE | DAT_EP_FIELD_PZ_HANDLE,
			 &param));
	OK(dat_cr_accept(cr, DAT_HANDLE_NULL, 0, NULL));
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	pair_ping(p);
	pair_close(p);
}

TEST(rsp_connects_its_own_ep_once)
{
	struct pair p = pair_open();
	DAT_RSP_HANDLE rsp = side_reserve(p.server);
	DAT_CR_HANDLE cr = pair_request(p);

	ck_assert_ptr_eq(cr_param(cr).local_ep_handle, p.server->ep);
	OK(dat_cr_accept(cr, DAT_HANDLE_NULL, 0, NULL));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	expect_event(p.server->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	expect_no_listener(p);
	expect_empty(p.server->cr_evd);
	OK(dat_rsp_free(rsp));
	pair_ping(p);
	pair_close(p);
}

TEST(freeing_an_unused_rsp_releases_its_ep)
{
	struct pair p = pair_open();
	DAT_RSP_HANDLE rsp = side_reserve(p.server);
	DAT_HANDLE_TYPE type;
	DAT_RSP_PARAM param;

	OK(dat_get_handle_type(rsp, &type));
	ck_assert_int_eq(type, DAT_HANDLE_TYPE_RSP);
	OK(dat_rsp_query(rsp, DAT_RSP_FIELD_ALL, &param));
	ck_assert_ptr_eq(param.ia_handle, p.server->ia);
	ck_assert_uint_eq(param.conn_qual, p.server->qual);
	ck_assert_ptr_eq(param.evd_handle, p.server->cr_evd);
	ck_assert_ptr_eq(param.ep_handle, p.server->ep);
	OK(dat_rsp_free(rsp));
	expect_state(p.server->ep, DAT_EP_STATE_UNCONNECTED);
	expect_no_listener(p);
	side_close(p.client);
	side_dismantle(p.server);
}

TEST(rejecting_an_rsp_request_releases_its_ep)
{
	struct pair p = pair_open();
	DAT_RSP_HANDLE rsp = side_reserve(p.server);

	OK(dat_cr_reject(pair_request(p), 0, NULL));
	expect_state(p.server->ep, DAT_EP_STATE_UNCONNECTED);
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_PEER_REJECTED);
	OK(dat_rsp_free(rsp));
	side_dismantle(p.client);
	side_dismantle(p.server);
}
