// SPDX-License-Identifier: BSD-2-Clause
/* Many requests at one listener, and many processes that all connect to each other. */
#include <stdio.h>

#include "support.h"

enum {
	REQUESTS = 4096,
	RANKS = 32
};

/* Datagram EPs make the same handshake as others, without the emulated cost of a QP for each. */
static struct side *datagram_side(void)
{
	const DAT_EP_ATTR attr = { .service_type = (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD };
	struct side *s = side_on("ucm");

	side_renew_ep(s, &attr);
	OK(dat_evd_resize(s->cr_evd, REQUESTS));
	OK(dat_evd_resize(s->conn_evd, REQUESTS));
	return s;
}

static int number_in(const void *data, DAT_COUNT size, int limit)
{
	int number;

	ck_assert_int_eq(size, sizeof(number));
	memcpy(&number, data, sizeof(number));
	ck_assert(number >= 0 && number < limit);
	return number;
}

/* A late wave of resends, or the slowest of many processes, takes longer than the harness waits. */
static DAT_EVENT await_event(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number)
{
	DAT_EVENT event;
	DAT_COUNT more;

	OK(dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more));
	ck_assert_ptr_eq(event.evd_handle, evd);
	ck_assert_int_eq(event.event_number, number);
	return event;
}

static void expect_each_resolved_once(const struct side *s)
{
	bool seen[REQUESTS] = { false };

	for (int i = 0; i < REQUESTS; i++) {
		const DAT_CONNECTION_EVENT_DATA data =
			await_event(s->conn_evd, UD_EVENT(EVENT_ESTABLISHED))
				.event_data.connect_event_data;
		const int number = number_in(data.private_data, data.private_data_size, REQUESTS);

		ck_assert(!seen[number]);
		seen[number] = true;
	}
	expect_empty(s->conn_evd);
}

/* It answers none until it has them all. */
static void serve_all(struct peer parent)
{
	static DAT_CR_HANDLE crs[REQUESTS];
	struct side *s = datagram_side();
	size_t heap = heap_in_use();

	peer_invite(parent, s);
	for (int i = 0; i < REQUESTS; i++)
		crs[i] = await_event(s->cr_evd, UD_EVENT(REQUEST_EVENT))
				 .event_data.cr_arrival_event_data.cr_handle;
	heap = (heap_in_use() - heap) / REQUESTS;
	printf("%zu bytes of heap for each request\n", heap);
	ck_assert_uint_lt(heap, 2048);
	for (int i = 0; i < REQUESTS; i++) {
		DAT_CR_PARAM param;

		OK(dat_cr_query(crs[i], DAT_CR_FIELD_ALL, &param));
		OK(dat_cr_accept(crs[i], s->ep, param.private_data_size, param.private_data));
	}
	expect_each_resolved_once(s);
	expect_empty(s->cr_evd);
	side_close(s);
}

/* The server is stopped while they are sent, so most of them overrun its queue. */
TEST(ucm_listener_takes_4096_requests_at_once_and_loses_none)
{
	const struct peer child = peer_start(serve_all);
	struct side *s = datagram_side();
	struct invitation server = peer_invitation(child);

	peer_freeze(child);
	for (int i = 0; i < REQUESTS; i++)
		OK(dat_ep_connect(s->ep, (struct sockaddr *)&server.address, server.qual,
				  DAT_TIMEOUT_INFINITE, sizeof(i), &i, DAT_QOS_BEST_EFFORT,
				  DAT_CONNECT_DEFAULT_FLAG));
	peer_thaw(child);
	expect_each_resolved_once(s);
	peer_join(child);
	side_close(s);
}

static const char *manager;
static int rank;

static void connect_to_all(struct side *s, struct invitation *all, DAT_EP_HANDLE *eps)
{
	for (int i = 0; i < rank; i++)
		OK(dat_ep_connect(eps[i], (struct sockaddr *)&all[i].address, all[i].qual,
				  DAT_TIMEOUT_INFINITE, sizeof(rank), &rank, DAT_QOS_BEST_EFFORT,
				  DAT_CONNECT_DEFAULT_FLAG));
	for (int i = rank + 1; i < RANKS; i++) {
		const DAT_CR_HANDLE cr = await_event(s->cr_evd, DAT_CONNECTION_REQUEST_EVENT)
						 .event_data.cr_arrival_event_data.cr_handle;
		DAT_CR_PARAM param;

		OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
		OK(dat_cr_accept(cr,
				 eps[number_in(param.private_data, param.private_data_size, RANKS)],
				 0, NULL));
	}
	for (int i = 1; i < RANKS; i++)
		await_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
}

/* Byte i of a rank's memory receives the number of rank i. */
static void run_rank(struct peer parent)
{
	const DAT_EP_ATTR small = { .max_recv_dtos = 1, .max_request_dtos = 1 };
	struct side *s = side_on(manager);
	struct invitation all[RANKS];
	DAT_EP_HANDLE eps[RANKS];

	for (int i = 0; i < RANKS; i++) {
		s->ep = eps[i] = ep_create(s, &small);
		OK(post_recv(s, i, 1, i));
	}
	peer_invite(parent, s);
	peer_hear(parent, all, sizeof(all));
	connect_to_all(s, all, eps);
	s->mem.bytes[rank] = rank;
	for (int i = 0; i < RANKS; i++) {
		s->ep = eps[i];
		if (i != rank)
			OK(post_send(s, rank, 1, i));
	}
	for (int i = 1; i < RANKS; i++)
		await_event(s->recv_evd, DAT_DTO_COMPLETION_EVENT);
	for (int i = 0; i < RANKS; i++)
		ck_assert_int_eq(s->mem.bytes[i], i);
	peer_signal(parent);
	peer_await(parent);
	side_close(s);
}

TEST_EACH(thirty_two_processes_connect_all_to_all, 2)
{
	struct invitation all[RANKS];
	struct peer ranks[RANKS];

	manager = managers[_i];
	for (rank = 0; rank < RANKS; rank++)
		ranks[rank] = peer_start(run_rank);
	for (int i = 0; i < RANKS; i++)
		all[i] = peer_invitation(ranks[i]);
	for (int i = 0; i < RANKS; i++)
		peer_tell(ranks[i], all, sizeof(all));
	for (int i = 0; i < RANKS; i++)
		peer_await(ranks[i]);
	for (int i = 0; i < RANKS; i++)
		peer_signal(ranks[i]);
	for (int i = 0; i < RANKS; i++)
		peer_join(ranks[i]);
}
