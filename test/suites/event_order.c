// SPDX-License-Identifier: BSD-2-Clause
/*
 * The order of events between connections. dtestcm's server counts its ESTABLISHED events without
 * looking at them, since its client makes every connection before it ends one.
 */
#include "harness.h"

#define HOLD_US 250000

/* Has one connection, and accepts another when it is told to. */
static struct side *accept_second(struct peer parent)
{
	struct side *s = side_open();
	DAT_CR_HANDLE cr;

	peer_serve(parent, s);
	cr = side_next_request(s);
	peer_signal(parent);
	peer_await(parent);
	OK(dat_cr_accept(cr, ep_create(s, NULL), 0, NULL));
	peer_signal(parent);
	return s;
}

static void join_late(struct peer parent)
{
	struct side *s = side_open();

	peer_connect(parent, s);
	peer_signal(parent);
	peer_await(parent);
	side_close(s);
}

/* Returns the client of the server's first connection. That of its second is left frozen. */
static struct side *stall_second_accept(struct peer server, struct peer second)
{
	const struct invitation invitation = peer_invitation(server);
	struct side *first = side_open();

	ep_dial(first->ep, invitation, PATIENCE_US);
	expect_event(first->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	peer_tell(second, &invitation, sizeof(invitation));
	peer_await(server);
	peer_freeze(second);
	peer_signal(server);
	peer_await(server);
	return first;
}

static void finish(struct peer server, struct peer second)
{
	peer_join(server);
	peer_signal(second);
	peer_join(second);
}

/* Returns whether the accept was the first. */
static bool expect_both(const struct side *s, uint64_t *first_time)
{
	DAT_EVENT event;
	DAT_COUNT nmore;

	OK(dat_evd_wait(s->conn_evd, PATIENCE_US, 1, &event, &nmore));
	*first_time = now_us();
	if (event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED) {
		expect_event(s->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
		return true;
	}
	ck_assert_int_eq(event.event_number, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	return false;
}

/* A software device may itself be held up with the confirmation, for longer than we wait for it. */
static void expect_the_accept_first(struct peer parent)
{
	struct side *s = accept_second(parent);
	const bool by_socket = transport_is(s, "shm") || manager_is(s, "SCM");
	uint64_t thawed, first_time;

	peer_hear(parent, &thawed, sizeof(thawed));
	ck_assert(expect_both(s, &first_time) || (!by_socket && first_time - thawed >= HOLD_US));
	side_close(s);
}

/* The server is frozen while both come, and finds the disconnect first. */
TEST(accept_is_reported_before_a_disconnect_that_overtakes_its_confirmation)
{
	const struct peer server = peer_start(expect_the_accept_first);
	const struct peer second = peer_start(join_late);
	struct side *first = stall_second_accept(server, second);
	uint64_t now;

	peer_freeze(server);
	OK(dat_ep_disconnect(first->ep, DAT_CLOSE_ABRUPT_FLAG));
	side_close(first);
	peer_thaw(second);
	peer_await(second);
	now = now_us();
	peer_tell(server, &now, sizeof(now));
	peer_thaw(server);
	finish(server, second);
}

/* On iWARP an accept needs no confirmation, so there its event does come first. */
static void expect_both_in_any_order(struct peer parent)
{
	struct side *s = accept_second(parent);
	const uint64_t since = now_us();

	while (ep_state(s->ep) != DAT_EP_STATE_DISCONNECTED)
		keep_waiting(since, "the disconnect");
	peer_signal(parent);
	expect_both(s, &(uint64_t){ 0 });
	peer_await(parent);
	side_close(s);
}

TEST_EACH(disconnect_does_not_wait_for_ever_behind_an_accept, 2)
{
	const struct peer server = peer_start(expect_both_in_any_order);
	const struct peer second = peer_start(join_late);
	struct side *first = stall_second_accept(server, second);

	OK(dat_ep_disconnect(first->ep, _i ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG));
	expect_event(first->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	peer_await(server);
	peer_thaw(second);
	peer_await(second);
	peer_signal(server);
	side_close(first);
	finish(server, second);
}
