// SPDX-License-Identifier: BSD-2-Clause
/* Connects wait for a server that is stopped, and for a kernel that has no room for them. */
#include <unistd.h>

#include "in_flight.h"
#include "mock.h"

#define REQUESTS 120
/* Longer than a client asks again where nobody listens. */
#define WAITING_US 150000

static void expect_still_waiting(const struct side *s)
{
	RETURNS(dat_evd_wait(s->conn_evd, WAITING_US, 1, &(DAT_EVENT){ 0 }, &(DAT_COUNT){ 0 }),
		DAT_TIMEOUT_EXPIRED);
}

static void accept_all(struct peer parent)
{
	struct side *s = side_open();

	become_ordinary_user();
	side_listen(s);
	peer_tell(parent, &s->qual, sizeof(s->qual));
	for (int i = 0; i < REQUESTS; i++)
		OK(dat_cr_accept(side_next_request(s), ep_create(s, NULL), 0, NULL));
	for (int i = 0; i < REQUESTS; i++)
		expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
}

/* The files of these requests would be more than the user may have in flight. */
static void ask_a_stopped_server(struct peer parent)
{
	const struct peer server = peer_start(accept_all);
	const struct pair p = { side_open(), side_open() };
	struct side *s = side_open();
	DAT_CONN_QUAL qual;

	(void)parent;
	become_ordinary_user();
	peer_hear(server, &qual, sizeof(qual));
	peer_stop(server);
	for (int i = 0; i < REQUESTS; i++)
		OK(ep_connect(ep_create(s, NULL), s, qual));
	side_listen(p.server);
	pair_establish(p);
	expect_empty(s->conn_evd);
	peer_thaw(server);
	peer_join(server);
	for (int established = 0; established < REQUESTS;) {
		DAT_EVENT event;

		OK(dat_evd_wait(s->conn_evd, PATIENCE_US, 1, &event, &(DAT_COUNT){ 0 }));
		if (event.event_number == DAT_CONNECTION_EVENT_DISCONNECTED)
			continue;
		ck_assert_int_eq(event.event_number, DAT_CONNECTION_EVENT_ESTABLISHED);
		established++;
	}
}

TEST(stopped_server_loses_no_request_and_holds_up_nobody)
{
	peer_join(peer_start(ask_a_stopped_server));
}

static void connect_through_congestion(struct peer parent)
{
	const struct pair p = { side_open(), side_open() };
	DAT_CR_HANDLE cr;
	int in_flight;

	(void)parent;
	become_ordinary_user();
	side_listen(p.server);
	in_flight = fill_the_kernel();
	OK(ep_connect(p.client->ep, p.server, p.server->qual));
	expect_still_waiting(p.client);
	expect_empty(p.server->cr_evd);
	close(in_flight);
	cr = side_next_request(p.server);

	in_flight = fill_the_kernel();
	OK(dat_cr_accept(cr, p.server->ep, 0, NULL));
	expect_still_waiting(p.client);
	close(in_flight);
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	expect_event(p.server->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	pair_ping(p);
}

TEST(request_and_accept_wait_while_too_many_descriptors_are_in_flight)
{
	peer_join(peer_start(connect_through_congestion));
}

/* With a file of rings each, besides a socket at each end, they would pass the limit. */
static void ask_often_through_congestion(struct peer parent)
{
	const struct pair p = { side_open(), side_open() };
	const int requests = 66;
	int in_flight;

	(void)parent;
	become_ordinary_user();
	side_listen(p.server);
	in_flight = fill_the_kernel();
	for (int i = 0; i < requests; i++)
		OK(ep_connect(ep_create(p.client, NULL), p.server, p.server->qual));
	expect_still_waiting(p.client);
	close(in_flight);
	for (int i = 0; i < requests; i++)
		side_next_request(p.server);
	expect_empty(p.client->conn_evd);
}

TEST(requests_that_wait_for_room_hold_one_descriptor_each)
{
	peer_join(peer_start(ask_often_through_congestion));
}

TEST(connect_waits_while_the_backlog_is_full)
{
	struct side *s = side_open();
	struct mock server = mock_new();
	const struct mock first = mock_new();

	s->qual = mock_listen(&server, 0);
	mock_connect_socket(&first, s);
	OK(ep_connect(s->ep, s, s->qual));
	expect_still_waiting(s);
	close(accept(server.socket, NULL, NULL));
	mock_accept(&server);
	mock_send_hello(&server, sizeof(server.hello), SHM_FILE_RINGS);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	side_close(s);
}
