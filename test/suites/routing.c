// SPDX-License-Identifier: BSD-2-Clause
/* The other ways to a connection: handoff, the provider's EPs, socket addresses and QoS. */
#include "harness.h"

static char greeting[] = "hello";

static DAT_CR_PARAM cr_param(DAT_CR_HANDLE cr)
{
	DAT_CR_PARAM param;

	OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
	return param;
}

/* The next request came through @sp, with the greeting. */
static DAT_CR_HANDLE expect_request(DAT_EVD_HANDLE evd, DAT_HANDLE sp, DAT_CONN_QUAL qual)
{
	const DAT_CR_ARRIVAL_EVENT_DATA arrival =
		expect_event(evd, DAT_CONNECTION_REQUEST_EVENT).event_data.cr_arrival_event_data;

	ck_assert_ptr_eq(arrival.sp_handle.psp_handle, sp);
	ck_assert_uint_eq(arrival.conn_qual, qual);
	ck_assert_mem_eq(cr_param(arrival.cr_handle).private_data, greeting, sizeof(greeting));
	return arrival.cr_handle;
}

static DAT_RETURN greet(struct pair p, DAT_QOS qos, DAT_CONNECT_FLAGS flags)
{
	return dat_ep_connect(p.client->ep, p.server->attr.ia_address_ptr, p.server->qual,
			      PATIENCE_US, sizeof(greeting), greeting, qos, flags);
}

TEST(handoff_moves_a_request_between_service_points_of_each_kind)
{
	struct pair p = pair_open();
	struct side *s = p.server;
	const DAT_RSP_HANDLE rsp = side_reserve(s);
	const DAT_CONN_QUAL reserved = s->qual;
	DAT_HANDLE evd = evd_create(s, 1, DAT_EVD_CR_FLAG | DAT_EVD_SOFTWARE_FLAG);
	DAT_HANDLE psp, cr, tentative;
	DAT_CONN_QUAL qual;

	OK(dat_psp_create_any(s->ia, &qual, evd, DAT_PSP_PROVIDER_FLAG, &psp));
	side_listen(s);
	/* On ucm each IA has qualifiers of its own, so it may draw one of the server's. */
	do
		side_listen(p.client);
	while (p.client->qual == s->qual || p.client->qual == qual || p.client->qual == reserved);
	OK(greet(p, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	cr = expect_request(s->cr_evd, s->psp, s->qual);

	/* Nowhere, another IA's, and a full backlog. */
	FAILS(dat_cr_handoff(cr, 0), DAT_INVALID_PARAMETER);
	FAILS(dat_cr_handoff(cr, p.client->qual), DAT_INVALID_PARAMETER);
	OK(dat_ep_connect(ep_create(p.client, NULL), s->attr.ia_address_ptr, s->qual, PATIENCE_US,
			  sizeof(greeting), greeting, DAT_QOS_BEST_EFFORT,
			  DAT_CONNECT_DEFAULT_FLAG));
	OK(dat_cr_handoff(expect_request(s->cr_evd, s->psp, s->qual), qual));
	FAILS(dat_cr_handoff(cr, qual), DAT_INVALID_PARAMETER);
	OK(dat_cr_reject(expect_request(evd, psp, qual), 0, NULL));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_PEER_REJECTED);

	/* Another kind of event takes no place in the backlog. */
	OK(evd_post(evd, NULL));
	OK(dat_cr_handoff(cr, qual));
	FAILS(dat_cr_reject(cr, 0, NULL), DAT_INVALID_HANDLE);
	expect_event(evd, DAT_SOFTWARE_EVENT);
	cr = expect_request(evd, psp, qual);
	tentative = cr_param(cr).local_ep_handle;
	expect_state(tentative, DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);

	OK(dat_cr_handoff(cr, reserved));
	FAILS(dat_ep_reset(tentative), DAT_INVALID_HANDLE);
	cr = expect_request(s->cr_evd, rsp, reserved);
	ck_assert_ptr_eq(cr_param(cr).local_ep_handle, s->ep);
	FAILS(dat_cr_handoff(cr, reserved), DAT_INVALID_PARAMETER);

	OK(dat_cr_handoff(cr, s->qual));
	expect_state(s->ep, DAT_EP_STATE_UNCONNECTED);
	pair_accept(p, expect_request(s->cr_evd, s->psp, s->qual));
	pair_ping(p);
	pair_close(p);
}

TEST(rsp_without_an_ep_gets_one_from_the_provider)
{
	struct pair p = pair_open();
	struct side *s = p.server;
	const DAT_EP_PARAM param = ep_param(s->ep);
	DAT_CR_HANDLE cr;

	s->ep = DAT_HANDLE_NULL;
	side_reserve(s);
	cr = pair_request(p);
	s->ep = cr_param(cr).local_ep_handle;
	FAILS(dat_cr_accept(cr, DAT_HANDLE_NULL, 0, NULL), DAT_INVALID_STATE);
	OK(dat_ep_modify(s->ep,
			 DAT_EP_FIELD_CONNECT_EVD_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
				 DAT_EP_FIELD_REQUEST_EVD_HANDLE | DAT_EP_FIELD_PZ_HANDLE,
			 &param));
	pair_accept(p, cr);
	pair_ping(p);
	pair_close(p);
}

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Both families keep the port in the same place. */
static union address address_of(const struct sockaddr *from)
{
	union address address = { 0 };

	memcpy(&address, from,
	       from->sa_family == AF_INET6 ? sizeof(address.v6) : sizeof(address.v4));
	return address;
}

static DAT_RETURN common_connect(struct pair p, union address *to, DAT_TIMEOUT timeout)
{
	return dat_ep_common_connect(p.client->ep, to ? &to->any : NULL, timeout, sizeof(greeting),
				     greeting);
}

TEST(csp_listens_on_a_socket_address_until_it_is_freed)
{
	struct pair p = pair_open();
	const struct side *s = p.server;
	union address address = address_of(s->attr.ia_address_ptr);
	DAT_COMM comm = { address.any.sa_family, SOCK_STREAM, IPPROTO_TCP };
	DAT_CSP_HANDLE csp, second;
	DAT_CSP_PARAM param;

	if (manager_is(p.server, "UCM")) {
		pair_close(p);
		SKIP("a ucm address has no port");
	}
	address.v4.sin_port = 0;
	FAILS(common_connect(p, &address, PATIENCE_US), DAT_INVALID_ADDRESS);
	OK(dat_csp_create(s->ia, &comm, &address.any, s->cr_evd, &csp));
	FAILS(dat_csp_query(csp, DAT_CSP_FIELD_ALL, NULL), DAT_INVALID_PARAMETER);
	OK(dat_csp_query(csp, DAT_CSP_FIELD_ALL, &param));
	ck_assert_ptr_eq(param.ia_handle, s->ia);
	ck_assert_ptr_eq(param.evd_handle, s->cr_evd);
	ck_assert_mem_eq(param.comm, &comm, sizeof(comm));
	ck_assert(same_address(param.address_ptr, &address.any));
	address = address_of(param.address_ptr);
	RETURNS(dat_csp_create(s->ia, &comm, &address.any, s->cr_evd, &second),
		DAT_CONN_QUAL_IN_USE);

	FAILS(common_connect(p, NULL, PATIENCE_US), DAT_INVALID_ADDRESS);
	FAILS(common_connect(p, &address, 0), DAT_INVALID_PARAMETER);
	OK(common_connect(p, &address, PATIENCE_US));
	pair_accept(p, expect_request(s->cr_evd, csp, ntohs(address.v4.sin_port)));
	FAILS(common_connect(p, &address, PATIENCE_US), DAT_INVALID_STATE);
	OK(dat_csp_free(csp));
	pair_ping(p);

	p.client->ep = ep_create(p.client, NULL);
	OK(common_connect(p, &address, PATIENCE_US));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	side_close(p.client);
	side_dismantle(p.server);
}

TEST(csp_takes_only_a_stream_on_its_own_address)
{
	struct side *s = side_open();
	union address address = { .v4 = { .sin_family = AF_INET } };
	DAT_COMM any = { 0 }, datagrams = { .type = SOCK_DGRAM };
	DAT_CSP_HANDLE csp;

	FAILS(dat_csp_create(s->ia, &datagrams, &address.any, s->cr_evd, &csp),
	      DAT_MODEL_NOT_SUPPORTED);
	FAILS(dat_csp_create(s->ia, NULL, &address.any, s->cr_evd, &csp), DAT_INVALID_PARAMETER);
	FAILS(dat_csp_create(s->ia, &any, &address.any, s->cr_evd, NULL), DAT_INVALID_PARAMETER);
	FAILS(dat_csp_create(s->ia, &any, NULL, s->cr_evd, &csp), DAT_INVALID_ADDRESS);
	OK(dat_csp_create(s->ia, &any, &address.any, s->cr_evd, &csp));
	FAILS(dat_evd_free(s->cr_evd), DAT_INVALID_STATE);
	OK(dat_csp_free(csp));
	address.v4.sin_addr.s_addr = htonl(INADDR_BROADCAST);
	FAILS(dat_csp_create(s->ia, &any, &address.any, s->cr_evd, &csp), DAT_INVALID_ADDRESS);
	side_dismantle(s);
}

TEST(each_advertised_qos_connects_and_multipath_cannot_be_required)
{
	const DAT_QOS levels[] = { DAT_QOS_HIGH_THROUGHPUT, DAT_QOS_LOW_LATENCY, DAT_QOS_ECONOMY,
				   DAT_QOS_PREMIUM, DAT_QOS_PREMIUM << 1 };
	struct pair p = pair_open();
	const struct side *s = p.server;

	ck_assert(!s->provider.supports_multipath);
	FAILS(greet(p, DAT_QOS_BEST_EFFORT, DAT_CONNECT_MULTIPATH_REQUIRED_FLAG),
	      DAT_MODEL_NOT_SUPPORTED);
	for (int i = 0; i < ARRAY_SIZE(levels); i++) {
		const DAT_RETURN ret = greet(p, levels[i], DAT_CONNECT_MULTIPATH_REQUESTED_FLAG);

		if (!(s->provider.dat_qos_supported & levels[i])) {
			FAILS(ret, DAT_MODEL_NOT_SUPPORTED);
			continue;
		}
		OK(ret);
		pair_accept(p, expect_request(s->cr_evd, s->psp, s->qual));
		pair_ping(p);
		pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
		OK(dat_ep_reset(p.client->ep));
		OK(dat_ep_reset(s->ep));
	}
	pair_close(p);
}

TEST(dup_connect_takes_its_own_private_data_and_qos)
{
	struct pair p = pair_connect();
	const struct side *s = p.server;
	const DAT_EP_HANDLE model = p.client->ep, ep = ep_create(p.client, NULL);

	FAILS(dat_ep_dup_connect(ep, model, 0, 0, NULL, 0), DAT_INVALID_PARAMETER);
	FAILS(dat_ep_dup_connect(ep, model, PATIENCE_US, 1, NULL, 0), DAT_INVALID_PARAMETER);
	FAILS(dat_ep_dup_connect(ep, model, PATIENCE_US, 0, NULL, ~s->provider.dat_qos_supported),
	      DAT_MODEL_NOT_SUPPORTED);
	FAILS(dat_ep_dup_connect(model, model, PATIENCE_US, 0, NULL, 0), DAT_INVALID_STATE);
	OK(dat_ep_dup_connect(ep, model, PATIENCE_US, sizeof(greeting), greeting,
			      s->provider.dat_qos_supported));
	OK(dat_cr_reject(expect_request(s->cr_evd, s->psp, s->qual), 0, NULL));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_PEER_REJECTED);
	pair_ping(p);
	pair_close(p);
}
