// SPDX-License-Identifier: BSD-2-Clause
/* A port goes down, and comes back. */
#include "teardown.h"

enum {
	POSTS = 8
};

static void expect_port(const struct side *s, DAT_EVENT_NUMBER number, const char *status)
{
	const DAT_ASYNCH_ERROR_EVENT_DATA news =
		expect_event(s->async_evd, number).event_data.asynch_error_event_data;
	struct side now = *s;

	ck_assert_ptr_eq(news.dat_handle, s->ia);
	ck_assert_int_eq(news.reason, DAT_IA_OTHER_ERROR);
	expect_empty(s->async_evd);
	OK(dat_ia_query(s->ia, NULL, 0, NULL, DAT_PROVIDER_FIELD_ALL, &now.provider));
	ck_assert_pstr_eq(side_attr(&now, "DAT_IB_PORT_STATUS"), status);
}

static void expect_down(const struct side *s)
{
	expect_port(s, DAT_ASYNC_ERROR_IA_CATASTROPHIC, "DOWN");
}

static void expect_up(const struct side *s)
{
	expect_port(s, DAT_HA_UP_TO_MULTI_PATH, "ACTIVE");
}

static struct pair pair_connect_on(char *name)
{
	const struct pair p = { side_open_named(name), side_open_named(name) };

	side_listen(p.server);
	pair_establish(p);
	return p;
}

static void expect_broken(struct pair p)
{
	expect_ended(p.client->conn_evd);
	expect_ended(p.server->conn_evd);
	expect_settled(p.client->request_evd, POSTS);
	ck_assert_int_eq(expect_settled(p.client->recv_evd, POSTS), 0);
	ck_assert_int_eq(expect_settled(p.server->recv_evd, POSTS), 0);
}

static void flap_under_connections(struct scratch_link *links)
{
	struct pair others = pair_connect_on(links[1].name);
	struct pair p = pair_connect(), idle = pair_connect();

	post_receives_of(p.client, POSTS, 8);
	post_receives_of(p.server, POSTS, 8);
	link_set(&links[0], "down");
	post_writes_to(p.client, POSTS, remote_at(&p.server->mem, 0, SIDE_BYTES));
	expect_down(p.client);
	expect_down(p.server);
	pair_ping(others);
	expect_broken(p);
	/* Nothing was posted here, so no device would ever complain. */
	expect_ended(idle.client->conn_evd);
	expect_ended(idle.server->conn_evd);
	pair_close(idle);

	link_set(&links[0], "up");
	expect_up(p.client);
	expect_up(p.server);
	OK(dat_ep_reset(p.client->ep));
	OK(dat_ep_reset(p.server->ep));
	/* rxe itself stays dead after a flap. */
	if (transport_is(p.client, "iWARP")) {
		pair_establish(p);
		pair_ping(p);
		pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	}
	side_dismantle(p.client);
	side_dismantle(p.server);

	pair_ping(others);
	expect_empty(others.client->async_evd);
	expect_empty(others.server->async_evd);
	pair_close(others);
}

TEST(outage_ends_the_connections_of_its_port_alone_and_the_ia_recovers)
{
	setenv("DAPL_OUTAGE_LIMIT", "3", 1);
	with_scratch_links(2, flap_under_connections);
}

static void leave_during_an_outage(struct scratch_link *links)
{
	const struct census before = census_at_rest();
	struct pair p = pair_connect();

	post_receives_of(p.client, POSTS, 8);
	link_set(&links[0], "down");
	expect_down(p.client);
	post_writes_to(p.client, POSTS, remote_at(&p.server->mem, 0, SIDE_BYTES));
	OK(dat_ep_free(p.client->ep));
	/* The old EVD may have heard of the end already. */
	p.client->conn_evd = evd_create(p.client, 4, DAT_EVD_CONNECTION_FLAG);
	p.client->ep = ep_create(p.client, NULL);
	side_close(p.server);

	/* A connect on a dead port fails. It does not hang. */
	side_listen(p.client);
	OK(ep_connect(p.client->ep, p.client, p.client->qual));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_UNREACHABLE);

	link_set(&links[0], "up");
	expect_up(p.client);
	side_close(p.client);
	await_census(before);
}

TEST(endpoints_and_ias_can_go_while_the_port_is_down)
{
	setenv("DAPL_OUTAGE_LIMIT", "3", 1);
	with_scratch_links(1, leave_during_an_outage);
}

static void flap_under_an_idle_pair(struct scratch_link *links)
{
	const DAT_TIMEOUT outage = 10000000;
	struct pair p = pair_connect();

	pair_ping(p);
	post_receives_of(p.server, 1, 8);
	link_set(&links[0], "down");
	expect_down(p.client);
	expect_down(p.server);
	expect_silence(p.client->conn_evd, outage);
	link_set(&links[0], "up");
	expect_up(p.client);
	expect_up(p.server);
	expect_empty(p.server->conn_evd);
	expect_empty(p.server->recv_evd);
	post_sends_of(p.client, 1, 8);
	expect_done(p.client->request_evd, 0);
	expect_done(p.server->recv_evd, 0);
	pair_ping(p);
	pair_close(p);
}

TEST(idle_connection_survives_a_flap)
{
	const char *driver = adapter_facts().driver;

	if (driver && !strcmp(driver, "rxe"))
		SKIP("rxe itself stays dead after a flap");
	unsetenv("DAPL_OUTAGE_LIMIT");
	with_scratch_links(1, flap_under_an_idle_pair);
}
