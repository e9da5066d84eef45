// SPDX-License-Identifier: BSD-2-Clause
/* Peers that get the handshake wrong, and peers that may not connect at all. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "mock.h"

#define NOBODY 65534

enum flaw {
	JUNK,
	ONE_BYTE,
	CUT_SHORT,
	OTHER_VERSION,
	NO_TYPE,
	UNKNOWN_TYPE,
	OUT_OF_TURN,
	NO_FILES,
	FILE_MISSING,
	BAD_BELL,
	BAD_BIT,
	TOO_MUCH_DATA,
	/* The rest are for each file. */
	UNSEALED,
	TOO_SMALL = UNSEALED + SHM_FILES,
	NOT_MEMORY = TOO_SMALL + SHM_FILES,
	FLAWS = NOT_MEMORY + SHM_FILES
};

static void spoil_file(struct mock *m, int flaw, int files)
{
	int *file = &m->files[(flaw - UNSEALED) % SHM_FILES % files];
	const size_t size = (size_t)lseek(*file, 0, SEEK_END);

	close(*file);
	if (flaw < TOO_SMALL)
		*file = mock_file(size, false);
	else if (flaw < NOT_MEMORY)
		*file = mock_file(size / 2, true);
	else
		*file = open("/dev/zero", O_RDWR);
}

static void greet_badly(struct mock *m, int flaw, int files)
{
	size_t size = sizeof(m->hello);
	uint64_t random = 1;

	switch (flaw) {
	case JUNK:
		random_bytes(&random, &m->hello, size);
		break;
	case ONE_BYTE:
		size = 1;
		break;
	case CUT_SHORT:
		size--;
		break;
	case OTHER_VERSION:
		m->hello.version++;
		break;
	case NO_TYPE:
	case UNKNOWN_TYPE:
	case OUT_OF_TURN:
		m->hello.type = flaw == NO_TYPE ? 0 : flaw == UNKNOWN_TYPE ? 999 : SHM_CLOSING;
		size = flaw == NO_TYPE ? size : offsetof(struct shm_message, probe_address);
		files = 0;
		break;
	case NO_FILES:
		files = 0;
		break;
	case FILE_MISSING:
		files--;
		break;
	case BAD_BELL:
		m->hello.bell[DAPL_REQUESTS] = SHM_BELLS;
		break;
	case BAD_BIT:
		m->hello.bit[DAPL_RECEIVES] = SHM_BELL_BITS;
		break;
	case TOO_MUCH_DATA:
		m->hello.private_size = DAPL_MAX_PRIVATE_DATA + 1;
		break;
	default:
		spoil_file(m, flaw, files);
	}
	mock_greet(m, size, files);
	mock_expect_hangup(m);
	ck_assert_int_eq(log_count(flaw == OTHER_VERSION ? "speaks version" : "does not speak"), 1);
}

static void expect_service(struct pair p)
{
	pair_establish(p);
	pair_ping(p);
	side_dismantle(p.client);
	side_dismantle(p.server);
}

TEST_EACH(bad_request_is_dropped, FLAWS)
{
	const struct pair p = pair_open();
	struct mock m = mock_new();

	log_capture();
	mock_dial(&m, p.server);
	greet_badly(&m, _i, SHM_FILES);
	expect_empty(p.server->cr_evd);
	expect_service(p);
}

TEST_EACH(bad_accept_is_a_rejection, FLAWS)
{
	const struct pair p = pair_open();
	struct mock m = mock_new();

	log_capture();
	mock_be_dialled(&m, p.client);
	greet_badly(&m, _i, SHM_FILE_SEGMENT);
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	OK(dat_ep_reset(p.client->ep));
	expect_service(p);
}

TEST(silent_client_is_dropped_and_delays_nobody)
{
	const struct pair p = pair_open();
	const struct mock m = mock_new();

	mock_dial(&m, p.server);
	pair_establish(p);
	mock_expect_hangup(&m);
	pair_ping(p);
	expect_empty(p.server->cr_evd);
	pair_close(p);
}

TEST(junk_on_the_socket_breaks_a_connection)
{
	struct side *s = side_open();
	const struct mock m = mock_connect(s);

	log_capture();
	mock_greet(&m, sizeof(m.hello), SHM_FILES);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_BROKEN);
	mock_expect_hangup(&m);
	side_close(s);
}

static void accept_one(struct peer parent)
{
	struct side *s = side_open();

	side_listen(s);
	peer_tell(parent, &s->qual, sizeof(s->qual));
	OK(dat_cr_accept(side_next_request(s), s->ep, 0, NULL));
	meet(parent);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	expect_ended(s->conn_evd);
}

/* The mock leaves the accept unread, so the kernel reports a reset. */
TEST(last_words_of_a_peer_are_heard)
{
	const struct peer child = peer_start(accept_one);
	struct mock m = mock_new();
	struct side server = { 0 };

	peer_hear(child, &server.qual, sizeof(server.qual));
	mock_dial(&m, &server);
	mock_greet(&m, sizeof(m.hello), SHM_FILES);
	meet(child);
	peer_stop(child);
	mock_say(&m, SHM_READY);
	mock_free(&m);
	ck_assert_int_eq(kill(child.pid, SIGCONT), 0);
	peer_join(child);
}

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
	mock_dial(&m, p.server);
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

/* The address is one kept for documentation, and the transport has no socket that could reach it.
 */
TEST(address_of_another_host_is_unreachable)
{
	const struct pair p = pair_open();
	struct sockaddr_in address = { .sin_family = AF_INET };

	log_capture();
	ck_assert_int_eq(inet_pton(AF_INET, "203.0.113.77", &address.sin_addr), 1);
	OK(dat_ep_connect(p.client->ep, (struct sockaddr *)&address, p.server->qual, PATIENCE_US, 0,
			  NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_UNREACHABLE);
	ck_assert_int_eq(log_count("only within this host"), 1);
	expect_empty(p.server->cr_evd);
	pair_close(p);
}
