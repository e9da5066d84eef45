// SPDX-License-Identifier: BSD-2-Clause
/* Peers that get the handshake wrong, and addresses that are not this host's. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "mock.h"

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

static void send_bad_hello(struct mock *m, int flaw, int files)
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
		size = flaw == NO_TYPE ? size : SHM_SHORT_MESSAGE;
		files = 0;
		break;
	case NO_FILES:
		files = 0;
		break;
	case FILE_MISSING:
		files--;
		break;
	case BAD_BELL:
		m->hello.qp.doorbell[DAPL_REQUESTS] = SHM_DOORBELLS;
		break;
	case BAD_BIT:
		m->hello.qp.bit[DAPL_RECEIVES] = SHM_DOORBELL_BITS;
		break;
	case TOO_MUCH_DATA:
		m->hello.private_size = DAPL_MAX_PRIVATE_DATA + 1;
		break;
	default:
		spoil_file(m, flaw, files);
	}
	mock_send_hello(m, size, files);
	mock_expect_hangup(m);
	ck_assert_int_eq(log_count(flaw == OTHER_VERSION ? "speaks version" : "does not speak"), 1);
}

TEST_EACH(bad_request_is_dropped, FLAWS)
{
	const struct pair p = pair_open();
	struct mock m = mock_new();

	log_capture();
	mock_connect_socket(&m, p.server);
	send_bad_hello(&m, _i, SHM_FILES);
	expect_empty(p.server->cr_evd);
	expect_service(p);
}

TEST_EACH(bad_accept_is_a_rejection, FLAWS)
{
	const struct pair p = pair_open();
	struct mock m = mock_new();

	log_capture();
	mock_take_request(&m, p.client);
	send_bad_hello(&m, _i, SHM_FILE_RINGS);
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	OK(dat_ep_reset(p.client->ep));
	expect_service(p);
}

TEST(silent_client_is_dropped_and_delays_nobody)
{
	const struct pair p = pair_open();
	const struct mock m = mock_new();

	mock_connect_socket(&m, p.server);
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
	mock_send_hello(&m, sizeof(m.hello), SHM_FILES);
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
TEST(last_message_of_a_peer_is_read)
{
	const struct peer child = peer_start(accept_one);
	struct mock m = mock_new();
	struct side server = { 0 };

	peer_hear(child, &server.qual, sizeof(server.qual));
	mock_connect_socket(&m, &server);
	mock_send_hello(&m, sizeof(m.hello), SHM_FILES);
	meet(child);
	peer_stop(child);
	mock_send_control(&m, SHM_READY);
	mock_free(&m);
	ck_assert_int_eq(kill(child.pid, SIGCONT), 0);
	peer_join(child);
}

/* The address is one kept for documentation, and the transport has no socket that could reach it.
 */
/* The second time, in a job that spans hosts, the address is that of another host's shm. */
TEST_EACH(address_of_another_host_is_unreachable, 2)
{
	struct sockaddr_in address;
	struct pair p;

	if (_i)
		setenv("SLURM_NNODES", "2", 1);
	p = pair_open();
	memcpy(&address, p.server->attr.ia_address_ptr, sizeof(address));
	if (_i)
		address.sin_addr.s_addr ^= htonl(1);
	else
		ck_assert_int_eq(inet_pton(AF_INET, "203.0.113.77", &address.sin_addr), 1);
	log_capture();
	OK(dat_ep_connect(p.client->ep, (struct sockaddr *)&address, p.server->qual, PATIENCE_US, 0,
			  NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_UNREACHABLE);
	ck_assert_int_eq(log_count("only within this host"), 1);
	expect_empty(p.server->cr_evd);
	OK(dat_ep_reset(p.client->ep));
	pair_establish(p);
	pair_close(p);
}
