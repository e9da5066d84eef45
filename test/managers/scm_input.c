// SPDX-License-Identifier: BSD-2-Clause
/* scm against a peer that is a plain socket: old, slow, silent or wrong. */
#include <errno.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support.h"

enum {
	QUALIFIER_TO_PORT = 1000,
	MAX_UNHEARD = 64
};

static int tcp_socket(void)
{
	const struct timeval patience = { PATIENCE_US / 1000000, 0 };
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	ck_assert_int_ge(fd, 0);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return fd;
}

static int dial_with(int fd, const struct side *s)
{
	const struct sockaddr_in to = ip_address(FIRST_PORT, s->qual + QUALIFIER_TO_PORT);

	ck_assert_int_eq(connect(fd, (const struct sockaddr *)&to, sizeof(to)), 0);
	return fd;
}

static int dial(const struct side *s)
{
	return dial_with(tcp_socket(), s);
}

static void say(int fd, const void *bytes, size_t size)
{
	ck_assert_int_eq(send(fd, bytes, size, MSG_NOSIGNAL), size);
}

static struct message hear(int fd, size_t size)
{
	struct message m = { .size = size };

	ck_assert_int_eq(recv(fd, m.bytes, size, MSG_WAITALL), size);
	return m;
}

static void expect_closed(int fd)
{
	const ssize_t got = recv(fd, &(char){ 0 }, 1, 0);

	ck_assert_msg(!got || (got < 0 && errno == ECONNRESET), "recv gave %zd: %m", got);
	close(fd);
}

TEST(scm_takes_a_request_and_an_rtu_that_come_byte_by_byte)
{
	const struct message request = message_new(REQ, MAX_DATA);
	struct pair p = pair_on("scm", "scm");
	const int fd = dial(p.server);
	struct message reply;

	for (size_t i = 0; i < request.size; i++) {
		say(fd, request.bytes + i, 1);
		/* In the header, and in the data, another client gets ahead. */
		if (i == HEADER / 2 || i == HEADER + 1)
			connect_through(p, p.server->attr.ia_address_ptr, 0);
	}
	OK(dat_cr_accept(expect_request_data(p.server, MAX_DATA), p.server->ep, 2, "ok"));
	reply = hear(fd, HEADER + 2);
	ck_assert_int_eq(get(&reply, AT_OP, 2), REP);
	ck_assert_mem_eq(reply.bytes + HEADER, "ok", 2);
	ck_assert_int_eq(lid_log.rts.max_rd_atomic, get(&request, AT_READS, 1));
	for (int i = 0; i < 4; i++)
		say(fd, &"\0\x09\0\x05"[i], 1);
	expect_event(p.server->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);

	say(fd, "x", 1);
	ck_assert_mem_eq(hear(fd, 4).bytes, "\0\0\xde\xad", 4);
	expect_event(p.server->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_closed(fd);
	pair_close(p);
}

/* The last is dapl 2.1's second try, which has the long header and the new number. */
TEST(scm_takes_the_long_header_of_older_peers)
{
	static const struct {
		int version, header, reply;
	} forms[] = { { 6, 150, 150 }, { 7, 150, 150 }, { 8, 148, 148 }, { 9, 150, 148 } };
	struct side *s = side_on("scm");

	side_listen(s);
	for (int i = 0; i < ARRAY_SIZE(forms); i++) {
		struct message m = message_new(REQ, 8);
		const int fd = dial(s);

		put(&m, AT_VERSION, 2, forms[i].version);
		memmove(m.bytes + forms[i].header, m.bytes + HEADER, 8);
		say(fd, m.bytes, forms[i].header + 8);
		side_renew_ep(s, NULL);
		OK(dat_cr_accept(expect_request_data(s, 8), s->ep, 2, "ok"));
		ck_assert_mem_eq(hear(fd, forms[i].reply + 2).bytes + forms[i].reply, "ok", 2);
		ck_assert_int_eq(lid_log.rtr.path_mtu,
				 forms[i].version < 9 ? IBV_MTU_2048 : IBV_MTU_4096);
		close(fd);
		expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
	}
	side_close(s);
}

static const struct flaw flaws[] = {
	{ AT_VERSION, 2, 5, 0 },
	{ AT_VERSION, 2, 0x4745, 0 },
	{ AT_OP, 2, 0, 0 },
	{ AT_OP, 2, RTU, 0 },
	{ AT_OP, 2, DREP + 1, 0 },
	{ AT_LENGTH, 2, MAX_DATA + 1, HEADER + MAX_DATA + 1 },
	{ AT_LENGTH, 2, 0xffff, 4096 },
	{ AT_DATA_QP, 4, 0, 0 },
	{ AT_DATA_QP, 4, 1 << 24, 0 },
	{ .size = 1 },
	{ .size = HEADER - 1 },
	{ .size = HEADER + 7 },
};

static const struct flaw surplus[] = { { AT_LENGTH, 2, 0, 0 }, { .size = 4096 } };

static void expect_dropped(const struct side *s, const struct flaw *flaw)
{
	struct message m = message_new(REQ, 8);
	const int fd = dial(s);

	spoil(&m, flaw);
	say(fd, m.bytes, m.size);
	if (m.size < HEADER + 8)
		shutdown(fd, SHUT_WR);
	expect_closed(fd);
	expect_empty(s->cr_evd);
}

TEST(scm_drops_a_malformed_request_and_says_so_once)
{
	struct pair p = pair_on("scm", "scm");
	const struct census before = census_take();
	struct output out;

	output_capture(&out);
	for (int i = 0; i < ARRAY_SIZE(flaws); i++)
		expect_dropped(p.server, &flaws[i]);
	for (int i = 0; i < ARRAY_SIZE(surplus); i++)
		expect_dropped(p.server, &surplus[i]);
	output_release(&out);
	ck_assert_int_eq(output_count(&out, "sent a malformed request"), 1);
	await_census(before);
	connect_through(p, p.server->attr.ia_address_ptr, 0);
	pair_close(p);
}

TEST(scm_bounds_silent_clients_and_serves_others_meanwhile)
{
	struct pair p = pair_on("scm", "scm");
	const struct census before = census_take();
	int fds[3 * MAX_UNHEARD];

	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = dial(p.server);
	for (int i = 0; i < ARRAY_SIZE(fds) - MAX_UNHEARD; i++)
		expect_closed(fds[i]);
	ck_assert_int_le(census_take().descriptors, before.descriptors + 2L * MAX_UNHEARD + 1);
	connect_through(p, p.server->attr.ia_address_ptr, 0);

	/* The rest go with the service point. */
	OK(dat_psp_free(p.server->psp));
	for (int i = ARRAY_SIZE(fds) - MAX_UNHEARD; i < ARRAY_SIZE(fds); i++)
		expect_closed(fds[i]);
	pair_close(p);
}

TEST(scm_keeps_a_client_waiting_while_it_has_no_descriptor)
{
	const struct message request = message_new(REQ, 8);
	struct side *s = side_on("scm");
	const int fd = tcp_socket();
	struct rlimit limit, none;
	struct output out;

	side_listen(s);
	output_capture(&out);
	getrlimit(RLIMIT_NOFILE, &limit);
	none = (struct rlimit){ dup(fd), limit.rlim_max };
	close((int)none.rlim_cur);
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &none), 0);
	say(dial_with(fd, s), request.bytes, request.size);
	for (uint64_t since = now_us(); !lseek(out.fd, 0, SEEK_END);)
		keep_waiting(since, "a message");
	expect_empty(s->cr_evd);
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
	expect_request_data(s, 8);
	output_release(&out);
	ck_assert_int_eq(output_count(&out, "ulimit -n"), 1);
	side_close(s);
	close(fd);
}

/* Returns a listening socket, and its qualifier. */
static int fake_server(DAT_CONN_QUAL *qual)
{
	struct sockaddr_in address = ip_address(FIRST_PORT, 0);
	socklen_t size = sizeof(address);
	const int fd = tcp_socket();

	ck_assert(!bind(fd, (struct sockaddr *)&address, size) && !listen(fd, 8) &&
		  !getsockname(fd, (struct sockaddr *)&address, &size));
	*qual = ntohs(address.sin_port) - QUALIFIER_TO_PORT;
	return fd;
}

static int take_request(int listener)
{
	const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	const struct message request = hear(fd, HEADER + 8);

	ck_assert_mem_eq(request.bytes, "\0\x09\0\x01", 4);
	ck_assert_int_eq(get(&request, AT_LENGTH, 2), 8);
	ck_assert_int_eq(get(&request, AT_TYPE, 1), IBV_QPT_RC);
	return fd;
}

TEST(scm_refuses_a_malformed_reply)
{
	struct side *s = side_on("scm");
	DAT_CONN_QUAL qual;
	const int listener = fake_server(&qual);

	for (int i = 0; i < ARRAY_SIZE(flaws); i++) {
		struct message m = message_new(REP, 8);
		int fd;

		OK(connect_to(s, s->attr.ia_address_ptr, qual, 8));
		fd = take_request(listener);
		spoil(&m, &flaws[i]);
		say(fd, m.bytes, m.size);
		shutdown(fd, SHUT_WR);
		expect_event(s->conn_evd, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
		expect_closed(fd);
		OK(dat_ep_reset(s->ep));
	}
	close(listener);
	side_close(s);
}

TEST(scm_asks_again_after_a_close_in_place_of_the_reply)
{
	const struct message reply = message_new(REP, 3);
	struct side *s = side_on("scm");
	DAT_CONN_QUAL qual;
	const int listener = fake_server(&qual);
	DAT_EVENT event;
	int fd;

	OK(connect_to(s, s->attr.ia_address_ptr, qual, 8));
	close(take_request(listener));
	fd = take_request(listener);
	say(fd, reply.bytes, reply.size);
	ck_assert_mem_eq(hear(fd, 4).bytes, "\0\x09\0\x05", 4);
	event = expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	ck_assert_int_eq(event.event_data.connect_event_data.private_data_size, 3);
	close(fd);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	close(listener);
	side_close(s);
}
