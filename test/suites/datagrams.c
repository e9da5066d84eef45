// SPDX-License-Identifier: BSD-2-Clause
/* Datagram endpoints: resolving peers, address handles, transfers, and both frees. */
#include "teardown.h"

#include <dat2/dat_ib_extensions.h>

#define EVENT(name) ((DAT_EVENT_NUMBER)DAT_IB_##name)

enum {
	GRH = 40,
	SIZE = 16
};

static const DAT_EP_ATTR datagram = { .service_type = (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD };

static struct pair datagram_pair(void)
{
	const struct pair p = pair_open();

	if (side_attr(p.client, DAT_IB_ATTR_UD)) {
		side_renew_ep(p.client, &datagram);
		side_renew_ep(p.server, &datagram);
	}
	return p;
}

#define NEED_DATAGRAMS(p)                                     \
	do {                                                  \
		if (!side_attr((p).client, DAT_IB_ATTR_UD)) { \
			pair_close(p);                        \
			SKIP("its manager has no datagrams"); \
		}                                             \
	} while (0)

static DAT_IB_EXTENSION_EVENT_DATA extension_of(const DAT_EVENT *event, DAT_IB_EXT_TYPE type)
{
	DAT_IB_EXTENSION_EVENT_DATA extension;

	memcpy(&extension, event->event_extension_data, sizeof(extension));
	ck_assert_int_eq(extension.type, type);
	return extension;
}

static void expect_data(const DAT_EVENT *event, DAT_EP_HANDLE ep, const char *text)
{
	const DAT_CONNECTION_EVENT_DATA *data = &event->event_data.connect_event_data;

	ck_assert_ptr_eq(data->ep_handle, ep);
	ck_assert_int_eq(data->private_data_size, strlen(text));
	ck_assert_mem_eq(data->private_data, text, strlen(text));
}

static DAT_CR_HANDLE ask(const struct side *from, const struct side *to)
{
	DAT_EVENT event;

	OK(dat_ep_connect(from->ep, to->attr.ia_address_ptr, to->qual, PATIENCE_US, 8, "question",
			  DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	event = expect_event(to->cr_evd, EVENT(UD_CONNECTION_REQUEST_EVENT));
	extension_of(&event, DAT_IB_UD_CONNECT_REQUEST);
	ck_assert_ptr_eq(event.event_data.cr_arrival_event_data.sp_handle.psp_handle, to->psp);
	return event.event_data.cr_arrival_event_data.cr_handle;
}

struct resolution {
	DAT_IB_EXTENSION_EVENT_DATA active, passive;
};

static struct resolution resolve(const struct side *from, const struct side *to)
{
	struct resolution r;
	DAT_EVENT event;

	OK(dat_cr_accept(ask(from, to), to->ep, 6, "answer"));
	event = expect_event(from->conn_evd, EVENT(UD_CONNECTION_EVENT_ESTABLISHED));
	expect_data(&event, from->ep, "answer");
	r.active = extension_of(&event, DAT_IB_UD_REMOTE_AH);
	event = expect_event(to->conn_evd, EVENT(UD_CONNECTION_EVENT_ESTABLISHED));
	expect_data(&event, to->ep, "question");
	r.passive = extension_of(&event, DAT_IB_UD_PASSIVE_REMOTE_AH);
	ck_assert(r.active.remote_ah.ah && r.passive.remote_ah.ah);
	return r;
}

static DAT_RETURN send_to(const struct side *s, DAT_IB_ADDR_HANDLE *to, size_t size, uint64_t id)
{
	DAT_LMR_TRIPLET local = local_at(&s->mem, SIDE_BYTES / 2, size);

	fill(s->mem.bytes + SIDE_BYTES / 2, size, id);
	return dat_ib_post_send_ud(s->ep, 1, &local, to, cookie(id), DAT_COMPLETION_DEFAULT_FLAG);
}

static void expect_datagram(DAT_EVD_HANDLE evd, bool receive, size_t length, uint64_t id)
{
	const DAT_EVENT event = expect_event(evd, EVENT(DTO_EVENT));
	const DAT_DTO_COMPLETION_EVENT_DATA *dto = &event.event_data.dto_completion_event_data;

	extension_of(&event, receive ? DAT_IB_UD_RECV : DAT_IB_UD_SEND);
	ck_assert_int_eq(dto->status, DAT_DTO_SUCCESS);
	ck_assert_int_eq(dto->operation, receive ? DAT_IB_DTO_RECV_UD : DAT_IB_DTO_SEND_UD);
	ck_assert_uint_eq(dto->user_cookie.as_64, id);
	ck_assert_uint_eq(dto->transfered_length, length);
}

static void pass(const struct side *from, const struct side *to, DAT_IB_ADDR_HANDLE *ah,
		 size_t size)
{
	OK(post_recv(to, 0, GRH + size, 7));
	OK(send_to(from, ah, size, size));
	expect_datagram(from->request_evd, false, size, size);
	expect_datagram(to->recv_evd, true, GRH + size, 7);
	ck_assert(is_filled(to->mem.bytes + GRH, size, size));
}

TEST(one_exchange_lets_both_sides_send_up_to_the_mtu)
{
	const struct census before = census_at_rest();
	const struct pair p = datagram_pair();
	DAT_EP_ATTR too_long = datagram;
	struct resolution r;
	DAT_EP_HANDLE ep;
	size_t mtu;

	NEED_DATAGRAMS(p);
	mtu = strtoul(side_attr(p.client, "DAT_IB_TRANSPORT_MTU"), NULL, 10);
	too_long.max_message_size = mtu + 1;
	FAILS(dat_ep_create(p.client->ia, p.client->pz, NULL, NULL, NULL, &too_long, &ep),
	      DAT_INVALID_PARAMETER);

	/* A receive may be posted before there is any peer. */
	OK(post_recv(p.server, 0, GRH + SIZE, 1));
	r = resolve(p.client, p.server);
	OK(send_to(p.client, &r.active.remote_ah, SIZE, 2));
	expect_datagram(p.client->request_evd, false, SIZE, 2);
	expect_datagram(p.server->recv_evd, true, GRH + SIZE, 1);
	pass(p.server, p.client, &r.passive.remote_ah, mtu);

	FAILS(send_to(p.client, &r.active.remote_ah, mtu + 1, 3), DAT_LENGTH_ERROR);
	FAILS(post_send(p.client, 0, SIZE, 4), DAT_INVALID_STATE);
	OK(dat_ep_disconnect(p.client->ep, DAT_CLOSE_ABRUPT_FLAG));
	pass(p.client, p.server, &r.active.remote_ah, SIZE);
	expect_empty(p.client->conn_evd);
	side_dismantle(p.client);
	side_close(p.server);
	expect_census(before);
}

TEST(handles_are_shared_and_counted_and_outlive_their_exchanges)
{
	const struct pair p = datagram_pair();
	struct resolution first, second;

	NEED_DATAGRAMS(p);
	side_listen(p.client);
	first = resolve(p.client, p.server);
	second = resolve(p.server, p.client);
	ck_assert_ptr_eq(first.active.remote_ah.ah, second.passive.remote_ah.ah);
	ck_assert_uint_eq(first.active.remote_ah.qpn, second.passive.remote_ah.qpn);

	OK(dat_ib_ud_cm_free(p.client->ep, first.active.context));
	FAILS(dat_ib_ud_cm_free(p.client->ep, first.active.context), DAT_INVALID_PARAMETER);
	OK(dat_ib_ud_ah_free(p.client->ep, &second.passive.remote_ah));
	pass(p.client, p.server, &first.active.remote_ah, SIZE);

	OK(dat_ib_ud_ah_free(p.client->ep, &first.active.remote_ah));
	FAILS(dat_ib_ud_ah_free(p.client->ep, &first.active.remote_ah), DAT_INVALID_PARAMETER);
	FAILS(send_to(p.client, &first.active.remote_ah, SIZE, 1), DAT_INVALID_PARAMETER);
	FAILS(send_to(p.client, NULL, SIZE, 1), DAT_INVALID_PARAMETER);
	second = resolve(p.client, p.server);
	FAILS(send_to(p.client, &first.active.remote_ah, SIZE, 1), DAT_INVALID_PARAMETER);
	pass(p.client, p.server, &second.active.remote_ah, SIZE);
	pair_close(p);
}

TEST(refused_exchange_leaves_the_endpoint_usable)
{
	const struct pair p = datagram_pair();
	struct resolution r;
	DAT_CR_HANDLE cr;
	DAT_EVENT event;

	NEED_DATAGRAMS(p);
	cr = ask(p.client, p.server);
	FAILS(dat_cr_accept(cr, ep_create(p.server, NULL), 0, NULL), DAT_INVALID_HANDLE);
	OK(dat_cr_reject(cr, 2, "no"));
	event = expect_event(p.client->conn_evd, EVENT(UD_CONNECTION_REJECT_EVENT));
	extension_of(&event, DAT_IB_UD_CONNECT_REJECT);
	expect_data(&event, p.client->ep, "no");

	OK(dat_psp_free(p.server->psp));
	OK(ep_connect(p.client->ep, p.server, p.server->qual));
	expect_event(p.client->conn_evd, EVENT(UD_CONNECTION_REJECT_EVENT));

	side_listen(p.server);
	OK(ep_connect(ep_create(p.client, NULL), p.server, p.server->qual));
	FAILS(dat_cr_accept(side_next_request(p.server), p.server->ep, 0, NULL),
	      DAT_INVALID_HANDLE);
	r = resolve(p.client, p.server);
	pass(p.client, p.server, &r.active.remote_ah, SIZE);
	pair_close(p);
}

TEST(datagram_endpoint_takes_its_receives_from_an_srq)
{
	DAT_SRQ_ATTR attr = { .max_recv_dtos = 4, .max_recv_iov = 1 };
	const struct pair p = datagram_pair();
	struct side *s = p.server;
	DAT_LMR_TRIPLET buffer;
	DAT_SRQ_HANDLE srq;
	struct resolution r;

	NEED_DATAGRAMS(p);
	buffer = local_at(&s->mem, 0, GRH + SIZE);
	OK(dat_srq_create(s->ia, s->pz, &attr, &srq));
	OK(dat_ep_create_with_srq(s->ia, s->pz, s->recv_evd, s->request_evd, s->conn_evd, srq,
				  &datagram, &s->ep));
	OK(dat_srq_post_recv(srq, 1, &buffer, cookie(1)));
	r = resolve(p.client, s);
	OK(send_to(p.client, &r.active.remote_ah, SIZE, 2));
	ck_assert_uint_eq(expect_done(s->recv_evd, 1).transfered_length, GRH + SIZE);
	ck_assert(is_filled(s->mem.bytes + GRH, SIZE, 2));
	pair_close(p);
}

/* A datagram for a buffer that is no longer registered is the end of its receiver's QP. */
static void break_server(struct pair p, DAT_IB_ADDR_HANDLE *to_server)
{
	struct region gone = region_create(p.server, p.server->pz, 64, DAT_MEM_PRIV_ALL_FLAG);
	DAT_LMR_TRIPLET buffer = local_at(&gone, 0, gone.size);

	OK(dat_ep_post_recv(p.server->ep, 1, &buffer, cookie(1), DAT_COMPLETION_DEFAULT_FLAG));
	region_free(&gone);
	OK(send_to(p.client, to_server, SIZE, 2));
	expect_datagram(p.client->request_evd, false, SIZE, 2);
	expect_event(p.server->async_evd, DAT_ASYNC_ERROR_EP_BROKEN);
	expect_event(p.server->recv_evd, EVENT(DTO_EVENT));
}

TEST(endpoint_that_fails_while_it_is_reserved_stays_its_rsps)
{
	const struct pair p = datagram_pair();
	struct resolution r;
	DAT_RSP_HANDLE rsp;

	NEED_DATAGRAMS(p);
	r = resolve(p.client, p.server);
	rsp = side_reserve(p.server);
	break_server(p, &r.active.remote_ah);
	FAILS(dat_ep_free(p.server->ep), DAT_INVALID_STATE);
	OK(dat_rsp_free(rsp));
	OK(dat_ep_free(p.server->ep));
	pair_close(p);
}

TEST(endpoint_that_moves_to_another_zone_leaves_its_memory_and_handles_behind)
{
	const struct pair p = datagram_pair();
	struct side *s = p.server;
	struct resolution old, r;
	struct region old_memory;
	DAT_EP_PARAM moved;

	NEED_DATAGRAMS(p);
	old = resolve(p.client, s);
	pass(s, p.client, &old.passive.remote_ah, SIZE);
	break_server(p, &old.active.remote_ah);
	OK(dat_ep_reset(s->ep));
	OK(dat_pz_create(s->ia, &moved.pz_handle));
	OK(dat_ep_modify(s->ep, DAT_EP_FIELD_PZ_HANDLE, &moved));

	r = resolve(p.client, s);
	FAILS(send_to(s, &r.passive.remote_ah, SIZE, 1), DAT_PROTECTION_VIOLATION);
	old_memory = s->mem;
	s->mem = region_create(s, moved.pz_handle, SIDE_BYTES, DAT_MEM_PRIV_ALL_FLAG);
	FAILS(send_to(s, &old.passive.remote_ah, SIZE, 1), DAT_INVALID_PARAMETER);
	pass(s, p.client, &r.passive.remote_ah, SIZE);
	region_free(&old_memory);
	pair_close(p);
}

TEST(datagrams_that_were_posted_leave_before_their_endpoint_is_freed)
{
	const struct pair p = datagram_pair();
	const int rounds = 10, burst = 8;

	NEED_DATAGRAMS(p);
	for (int round = 0; round < rounds; round++) {
		struct resolution r = resolve(p.client, p.server);
		DAT_LMR_TRIPLET local = local_at(&p.client->mem, 0, SIZE);

		for (int i = 0; i < burst; i++)
			OK(post_recv(p.server, 0, GRH + SIZE, i));
		for (int i = 0; i < burst; i++)
			OK(dat_ib_post_send_ud(p.client->ep, 1, &local, &r.active.remote_ah,
					       cookie(i), DAT_COMPLETION_SUPPRESS_FLAG));
		side_renew_ep(p.client, &datagram);
		for (int i = 0; i < burst; i++)
			expect_datagram(p.server->recv_evd, true, GRH + SIZE, i);
	}
	pair_close(p);
}

TEST(endpoint_can_go_with_exchanges_pending_and_events_unread)
{
	const struct census before = census_at_rest();
	const struct pair p = datagram_pair();

	NEED_DATAGRAMS(p);
	OK(dat_cr_accept(ask(p.client, p.server), p.server->ep, 0, NULL));
	expect_event(p.server->conn_evd, EVENT(UD_CONNECTION_EVENT_ESTABLISHED));
	ask(p.client, p.server);
	OK(post_recv(p.client, 0, GRH + SIZE, 1));
	side_dismantle(p.client);
	side_close(p.server);
	expect_census(before);
}
