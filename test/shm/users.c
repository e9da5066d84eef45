// SPDX-License-Identifier: BSD-2-Clause
/* Only processes of one user connect. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "mock.h"

#define NOBODY 65534
#define SOME_USER 54321

static bool can_change_user(void)
{
	return !geteuid() && !seteuid(NOBODY) && !seteuid(0);
}

/* The mock checks nobody, so it is the server that refuses. */
TEST(client_of_another_user_is_refused)
{
	struct pair p;
	struct mock m;

	if (!can_change_user())
		SKIP("it takes root to be two users");
	p = pair_open();
	m = mock_new();
	log_capture();
	/* For this thread alone: the C library would change the event thread's user too. */
	ck_assert_int_eq(syscall(SYS_setresuid, -1, NOBODY, -1), 0);
	mock_connect_socket(&m, p.server);
	ck_assert_int_eq(syscall(SYS_setresuid, -1, 0, -1), 0);
	mock_expect_hangup(&m);
	ck_assert_int_eq(log_count("of user 65534"), 1);
	expect_empty(p.server->cr_evd);
	expect_service(p);
}

static void listen_as_nobody(struct peer parent)
{
	struct side *s = side_open();

	ck_assert_int_eq(setuid(NOBODY), 0);
	log_capture();
	side_listen(s);
	peer_tell(parent, &s->qual, sizeof(s->qual));
	meet(parent);
	expect_empty(s->cr_evd);
}

TEST(server_of_another_user_is_refused)
{
	DAT_CONN_QUAL qual;
	struct peer child;
	struct side *s;

	if (!can_change_user())
		SKIP("it takes root to be two users");
	child = peer_start(listen_as_nobody);
	s = side_open();
	log_capture();
	peer_hear(child, &qual, sizeof(qual));
	OK(ep_connect(s->ep, s, qual));
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	ck_assert_int_eq(log_count("of user 65534"), 1);
	meet(child);
	peer_join(child);
	side_close(s);
}

static uid_t user;

/* Become @user, and be nobody in a namespace of our own. The parent hears whether that worked. */
static void enter_namespace(struct peer parent)
{
	bool entered;
	int map;

	ck_assert_int_eq(setuid(user), 0);
	prctl(PR_SET_DUMPABLE, 1);
	entered = !unshare(CLONE_NEWUSER);
	map = entered ? open("/proc/self/uid_map", O_WRONLY) : -1;
	entered = map >= 0 && dprintf(map, "%d %u 1", NOBODY, user) > 0;
	peer_tell(parent, &entered, sizeof(entered));
	if (!entered)
		_exit(EXIT_SUCCESS);
	close(map);
	ck_assert_uint_eq(geteuid(), NOBODY);
}

static void serve_in_namespace(struct peer parent)
{
	struct side *s;
	bool welcome;

	enter_namespace(parent);
	log_capture();
	s = side_open();
	side_listen(s);
	peer_tell(parent, &s->qual, sizeof(s->qual));
	peer_hear(parent, &welcome, sizeof(welcome));
	if (welcome)
		side_accept(s);
	meet(parent);
	expect_empty(s->cr_evd);
}

static DAT_CONN_QUAL server_port;

static void connect_in_namespace(struct peer parent)
{
	struct side *s;

	enter_namespace(parent);
	log_capture();
	s = side_open();
	OK(ep_connect(s->ep, s, server_port));
	expect_event(s->conn_evd, user == SOME_USER ? DAT_CONNECTION_EVENT_ESTABLISHED :
						      DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	ck_assert_int_eq(log_count("of user 65534"), user != SOME_USER);
}

/* Each sees the other as nobody, whether the other is mapped in its namespace or not. */
TEST_EACH(nobodies_of_user_namespaces_connect_only_if_they_are_one_user, 2)
{
	const bool same_user = _i;
	struct peer server, client;
	bool entered;

	if (!can_change_user())
		SKIP("it takes root to be two users");
	/* This loads the libraries, whose files the other users may not be able to reach. */
	side_close(side_open());
	user = SOME_USER;
	server = peer_start(serve_in_namespace);
	peer_hear(server, &entered, sizeof(entered));
	if (!entered) {
		peer_join(server);
		SKIP("an ordinary user can make no user namespace here");
	}
	peer_hear(server, &server_port, sizeof(server_port));
	peer_tell(server, &same_user, sizeof(same_user));
	user = same_user ? SOME_USER : SOME_USER + 1;
	client = peer_start(connect_in_namespace);
	peer_hear(client, &entered, sizeof(entered));
	peer_join(client);
	meet(server);
	peer_join(server);
}
