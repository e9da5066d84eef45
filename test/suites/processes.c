// SPDX-License-Identifier: BSD-2-Clause
/* Processes that die, exit or fork with everything open. */
#include <signal.h>
#include <unistd.h>

#include "teardown.h"

enum {
	POSTS = 8
};

/* Serve a connection and say where to write. Once told to, exit with threads still waiting. */
static void serve_then_exit(struct peer parent)
{
	static struct waiter waiters[2];
	static struct side *s;
	DAT_RMR_TRIPLET target;
	char go;

	s = side_open();
	target = remote_at(&s->mem, 0, SIDE_BYTES);
	post_receives_of(s, POSTS, 8);
	peer_serve(parent, s);
	waiter_start_evd(&waiters[0], s->recv_evd, 1);
	waiter_start_evd(&waiters[1], s->cr_evd, 1);
	peer_tell(parent, &target, sizeof(target));
	peer_hear(parent, &go, 1);
	exit(EXIT_SUCCESS);
}

TEST_EACH(peer_that_is_killed_or_exits_under_writes_gives_an_event_and_flushes, 2)
{
	const struct peer child = peer_start(serve_then_exit);
	struct side *s = side_open_impatient();
	DAT_RMR_TRIPLET target;
	int probes;

	post_receives_of(s, POSTS, 8);
	peer_connect(child, s);
	peer_hear(child, &target, sizeof(target));
	if (_i)
		peer_tell(child, "", 1);
	post_writes_to(s, POSTS, target);
	if (_i)
		peer_join(child);
	else
		peer_kill(child);
	probes = probe_dead_peer(s, POSTS);
	expect_ended(s->conn_evd);
	expect_settled(s->request_evd, POSTS + probes);
	ck_assert_int_eq(expect_settled(s->recv_evd, POSTS), 0);
	expect_empty(s->conn_evd);
	side_dismantle(s);
}

static void take_a_request(struct peer parent)
{
	struct side *s = side_open();

	peer_invite(parent, s);
	side_next_request(s);
	peer_tell(parent, "", 1);
	pause();
}

TEST(server_that_is_killed_refuses_its_unanswered_request)
{
	const struct peer child = peer_start(take_a_request);
	struct side *s = side_open_impatient();
	char taken;

	post_receives_of(s, POSTS, 8);
	ep_dial(s->ep, peer_invitation(child), PATIENCE_US);
	peer_hear(child, &taken, 1);
	peer_kill(child);
	expect_event(s->conn_evd, manager_is(s, "UCM") ? DAT_CONNECTION_EVENT_UNREACHABLE :
							 DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	ck_assert_int_eq(expect_settled(s->recv_evd, POSTS), 0);
	side_dismantle(s);
}

static void make_a_request(struct peer parent)
{
	struct side *s = side_open();

	ep_dial(s->ep, peer_invitation(parent), PATIENCE_US);
	pause();
}

/* On iWARP a process cannot end before its connect does, so the accept comes first. */
TEST(accepting_a_client_that_was_killed_leaves_no_connection)
{
	const struct peer child = peer_start(make_a_request);
	struct side *s = side_open_impatient();
	DAT_CR_HANDLE cr;

	post_receives_of(s, POSTS, 8);
	peer_invite(child, s);
	cr = side_next_request(s);
	peer_freeze(child);
	ck_assert_int_eq(kill(child.pid, SIGKILL), 0);
	OK(dat_cr_accept(cr, s->ep, 0, NULL));
	expect_failed_accept(s);
	ck_assert_int_eq(expect_settled(s->recv_evd, POSTS), 0);
	peer_kill(child);
	side_dismantle(s);
}

static struct pair inherited;

static void just_exit(struct peer parent)
{
	(void)parent;
	exit(EXIT_SUCCESS);
}

static void close_inherited(struct peer parent)
{
	DAT_EVENT event;

	(void)parent;
	FAILS(post_send(inherited.client, 0, 8, 1), DAT_INVALID_HANDLE);
	FAILS(dat_evd_dequeue(inherited.client->recv_evd, &event), DAT_INVALID_HANDLE);
	FAILS(dat_ep_disconnect(inherited.client->ep, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_HANDLE);
	side_dismantle(inherited.server);
	side_close(inherited.client);
}

static void open_its_own(struct peer parent)
{
	struct pair p = pair_connect();

	pair_ping(p);
	close_inherited(parent);
	pair_ping(p);
	pair_close(p);
}

static void (*const children[])(struct peer parent) = { just_exit, close_inherited, open_its_own };

TEST(forked_children_do_not_harm_the_parents_traffic)
{
	struct traffic traffic;

	inherited = pair_connect();
	traffic_start(&traffic, inherited);
	for (int i = 0; i < ARRAY_SIZE(children); i++)
		peer_join(peer_start(children[i]));
	traffic_stop(&traffic);

	/* The event thread and the listener still work too. */
	pair_disconnect(inherited, DAT_CLOSE_GRACEFUL_FLAG);
	OK(dat_ep_reset(inherited.client->ep));
	OK(dat_ep_reset(inherited.server->ep));
	pair_establish(inherited);
	pair_ping(inherited);
	pair_close(inherited);
}

/* The grandchild lives until the test closes its socket. */
static void serve_then_fork(struct peer parent)
{
	struct side *s = side_open();
	char end;

	peer_serve(parent, s);
	if (!fork()) {
		peer_tell(parent, "", 1);
		_exit(read(parent.fd, &end, 1) ? EXIT_FAILURE : EXIT_SUCCESS);
	}
	pause();
}

TEST(forked_child_does_not_hide_its_parents_death)
{
	const struct peer child = peer_start(serve_then_fork);
	const int keeps_grandchild = dup(child.fd);
	struct side *s = side_open_impatient();
	char forked;

	peer_connect(child, s);
	peer_hear(child, &forked, 1);
	peer_kill(child);
	if (manager_is(s, "UCM")) {
		close(keeps_grandchild);
		side_close(s);
		SKIP("on ucm only the QP tells of a death, and the child's mappings keep it alive");
	}
	expect_ended(s->conn_evd);
	close(keeps_grandchild);
	side_dismantle(s);
}
