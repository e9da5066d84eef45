// SPDX-License-Identifier: BSD-2-Clause
/* What a DAT 1.2 client makes of a refusal. */
#include "as_dat2.h"

#include <rdma/rdma_cma.h>

#include "harness.h"

TEST(reject_with_no_header_as_compat_dapl_sends_it_is_the_peers)
{
	struct side *s = side_open();
	struct rdma_event_channel *channel;
	struct rdma_cm_id *listener, *id;
	struct rdma_cm_event *request;
	DAT_EVENT event;

	if (transport_is(s, "shm")) {
		side_close(s);
		SKIP("the adapter is not an RDMA port");
	}
	channel = rdma_create_event_channel();
	ck_assert_ptr_nonnull(channel);
	ck_assert_int_eq(rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP), 0);
	ck_assert_int_eq(rdma_bind_addr(listener, s->attr.ia_address_ptr), 0);
	ck_assert_int_eq(rdma_listen(listener, 1), 0);
	OK(ep_connect(s->ep, s, ntohs(rdma_get_src_port(listener))));
	ck_assert_int_eq(rdma_get_cm_event(channel, &request), 0);
	id = request->id;
	rdma_ack_cm_event(request);
	ck_assert_int_eq(rdma_reject(id, NULL, 0), 0);

	event = expect_event(s->conn_evd, DAT_CONNECTION_EVENT_PEER_REJECTED);
	ck_assert_int_eq(event.event_data.connect_event_data.private_data_size, 0);
	rdma_destroy_id(id);
	rdma_destroy_id(listener);
	rdma_destroy_event_channel(channel);
	side_close(s);
}

TEST(request_that_a_close_leaves_unanswered_is_not_the_peers_reject)
{
	struct pair p = pair_open();

	pair_request(p);
	side_close(p.server);
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	side_close(p.client);
}
