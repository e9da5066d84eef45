// SPDX-License-Identifier: BSD-2-Clause
/* The socket that answers datstat: who may ask, what bad clients cost, and what it gives away. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "dapl/stat_wire.h"
#include "datstat.h"
#include "teardown.h"

enum {
	SOME_USER = 54321,
	MANY = 10000,
	MAX_SESSIONS = 16,
};

static const struct stat_request list = { { STAT_MAGIC, STAT_VERSION }, STAT_LIST, 0 };

struct name {
	struct sockaddr_un address;
	socklen_t size;
};

static struct name name_from(const char *text)
{
	struct name name = { .address.sun_family = AF_UNIX };
	const size_t length = strcspn(text, "\n");

	memcpy(name.address.sun_path + 1, text, length);
	name.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
	return name;
}

/* Of one of this process's listening sockets. Its size is 0 if there are not that many. */
static struct name nth_name(int nth)
{
	FILE *file = fopen("/proc/net/unix", "re");
	struct name name = { .size = 0 };
	char line[256], start[64];

	ck_assert_ptr_nonnull(file);
	snprintf(start, sizeof(start), STAT_SOCKET_PREFIX "%u.%d.", geteuid(), getpid());
	while (fgets(line, sizeof(line), file))
		if (strstr(line, start) && strstr(line, " 00010000 ") && !nth--)
			name = name_from(strstr(line, start));
	fclose(file);
	return name;
}

static int dial(struct name name)
{
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	ck_assert_int_eq(connect(fd, (struct sockaddr *)&name.address, name.size), 0);
	return fd;
}

static int ask(const void *request, size_t size)
{
	const int fd = dial(nth_name(0));

	ck_assert_int_eq(send(fd, request, size, MSG_NOSIGNAL), size);
	return fd;
}

static void expect_hangup(int fd)
{
	ck_assert_int_le(recv(fd, &(char){ 0 }, 1, 0), 0);
	close(fd);
}

static int next_packet(int fd, struct stat_packet *packet)
{
	const ssize_t size = recv(fd, packet, sizeof(*packet), MSG_TRUNC);

	ck_assert(size > (ssize_t)sizeof(packet->header) && size <= (ssize_t)sizeof(*packet));
	return (int)(((size_t)size - sizeof(packet->header)) / sizeof(*packet->records));
}

/* Read the rest of an answer. */
static int count_endpoints(int fd)
{
	struct stat_packet packet;
	int endpoints = 0;

	for (;;)
		for (int i = 0, count = next_packet(fd, &packet); i < count; i++) {
			endpoints += packet.records[i].type == STAT_ENDPOINT;
			if (packet.records[i].type != STAT_END)
				continue;
			expect_hangup(fd);
			return endpoints;
		}
}

TEST(junk_costs_its_connection_and_no_more)
{
	const struct pair p = pair_connect();
	const struct census before = census_take();
	struct stat_request unknown = list;
	char junk[4096];

	unknown.command = 99;
	fill(junk, sizeof(junk), 1);
	expect_hangup(ask(junk, sizeof(junk)));
	expect_hangup(ask(junk, sizeof(list)));
	expect_hangup(ask(&list, 0));
	expect_hangup(ask(&list, sizeof(list) - 1));
	expect_hangup(ask(&unknown, sizeof(unknown)));
	close(ask(&list, sizeof(list)));
	ck_assert_int_eq(count_endpoints(ask(&list, sizeof(list))), 1);
	await_census(before);
	pair_ping(p);
	pair_close(p);
}

TEST(silent_clients_shut_nobody_out_and_the_close_leaves_nothing)
{
	const struct census before = census_at_rest();
	struct side *s = side_open();
	int silent[MAX_SESSIONS];

	for (int i = 0; i < MAX_SESSIONS; i++)
		silent[i] = dial(nth_name(0));
	ck_assert_int_eq(count_endpoints(ask(&list, sizeof(list))), 1);
	expect_hangup(silent[0]);
	side_close(s);
	for (int i = 1; i < MAX_SESSIONS; i++)
		expect_hangup(silent[i]);
	ck_assert_int_eq(nth_name(0).size, 0);
	expect_census(before);
}

TEST(long_list_goes_in_slices_and_waits_for_no_reader)
{
	const struct pair p = { side_open(), side_open() };
	DAT_EP_ATTR attr = ep_param(p.client->ep).ep_attr;
	static DAT_EP_HANDLE eps[2][MANY];
	struct stat_packet packet;
	int stalled;

	attr.max_recv_dtos = attr.max_request_dtos = 1;
	for (int i = 0; i < MANY; i++) {
		eps[0][i] = ep_create(p.client, &attr);
		eps[1][i] = ep_create(p.server, &attr);
	}
	ck_assert_int_eq(count_endpoints(ask(&list, sizeof(list))), MANY + 1);
	expect_words(datstat(QUICKLY "%d", getpid()), " %d unconnected", MANY + 1);

	/* The event thread makes a connection while a reader has stopped in the middle. */
	stalled = ask(&list, sizeof(list));
	next_packet(stalled, &packet);
	side_listen(p.server);
	pair_establish(p);
	pair_ping(p);
	/* Among these is the one that the list was to go on with. */
	for (int i = 0; i < MANY; i++) {
		OK(dat_ep_free(eps[0][i]));
		OK(dat_ep_free(eps[1][i]));
	}
	ck_assert_int_lt(count_endpoints(stalled), MANY);
	pair_close(p);
}

TEST(answer_holds_no_payload_private_data_cookie_or_address)
{
	static char secret[] = "not for datstat";
	const uint64_t mark = UINT64_C(0x0123456789abcdef);
	const struct pair p = pair_open();
	const void *const address[] = { p.client->mem.bytes, p.server->mem.bytes };

	OK(dat_ep_connect(p.client->ep, p.server->attr.ia_address_ptr, p.server->qual, PATIENCE_US,
			  sizeof(secret), secret, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	pair_accept(p, side_next_request(p.server));
	memcpy(p.client->mem.bytes, secret, sizeof(secret));
	OK(post_send(p.client, 0, sizeof(secret), mark));
	for (int i = 0; i < 2; i++) {
		const int fd = dial(nth_name(i));
		struct stat_packet packet;
		ssize_t size;

		ck_assert_int_eq(send(fd, &list, sizeof(list), 0), sizeof(list));
		ck_assert_int_gt(recv(fd, &packet, sizeof(packet), MSG_PEEK), 0);
		while ((size = recv(fd, &packet, sizeof(packet), 0)) > 0)
			ck_assert_msg(
				!memmem(&packet, size, secret, strlen(secret)) &&
					!memmem(&packet, size, &mark, sizeof(mark)) &&
					!memmem(&packet, size, &address[0], sizeof(*address)) &&
					!memmem(&packet, size, &address[1], sizeof(*address)),
				"answer %d gives something away", i);
		close(fd);
	}
	pair_close(p);
}

TEST(another_user_gets_no_answer)
{
	struct side *s = side_open();
	const struct name name = nth_name(0);
	int fd;

	/* For this thread alone: the C library would change the event thread's user too. */
	if (geteuid() || syscall(SYS_setresuid, -1, SOME_USER, -1))
		SKIP("it takes root to be two users");
	fd = dial(name);
	ck_assert_int_eq(syscall(SYS_setresuid, -1, 0, -1), 0);
	send(fd, &list, sizeof(list), MSG_NOSIGNAL);
	expect_hangup(fd);
	side_close(s);
}

static void hold_as_some_user(struct peer parent)
{
	struct side *s = side_open();

	/* The first open has loaded the provider, which that user may not be able to read. */
	ck_assert_int_eq(setuid(SOME_USER), 0);
	side_open();
	side_close(s);
	ck_assert_int_eq(count_endpoints(ask(&list, sizeof(list))), 1);
	peer_signal(parent);
	peer_await(parent);
}

TEST(ordinary_user_and_root_are_answered)
{
	struct peer child;

	if (geteuid() || seteuid(SOME_USER) || seteuid(0))
		SKIP("it takes root to be two users");
	child = peer_start(hold_as_some_user);
	peer_await(child);
	expect_words(datstat(QUICKLY "%d", child.pid), "Nothing is stuck");
	peer_kill(child);
}

static void wait_for_parent(struct peer parent)
{
	peer_signal(parent);
	peer_await(parent);
}

TEST(child_of_a_fork_does_not_keep_the_socket)
{
	struct side *s = side_open();
	const struct peer child = peer_start(wait_for_parent);

	peer_await(child);
	ck_assert_int_eq(count_endpoints(ask(&list, sizeof(list))), 1);
	side_close(s);
	ck_assert_int_eq(nth_name(0).size, 0);
	peer_kill(child);
}

TEST(another_version_is_told_ours)
{
	struct side *s = side_open();
	const struct stat_header future = { STAT_MAGIC, STAT_VERSION + 1 };
	const int fd = ask(&future, sizeof(future));
	struct stat_packet packet;

	ck_assert_int_eq(recv(fd, &packet, sizeof(packet), 0), sizeof(packet.header));
	ck_assert_int_eq(packet.header.version, STAT_VERSION);
	expect_hangup(fd);
	side_close(s);
}

static const struct {
	struct stat_header answer;
	const char *words;
	int status;
} mocks[] = {
	{ { STAT_MAGIC, STAT_VERSION + 1 }, "of datstat's protocol, and this datstat version", 3 },
	{ { 1, 2 }, "gave an answer that is not of datstat's protocol", 3 },
	{ { 0, 0 }, "does not answer", 1 },
};

static struct stat_header mock_answer;

static void mock_provider(struct peer parent)
{
	const int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	struct stat_request request;
	struct name name;
	char text[64];
	int fd;

	snprintf(text, sizeof(text), STAT_SOCKET_NAME, geteuid(), getpid(), 0ULL);
	name = name_from(text);
	ck_assert_int_eq(bind(listener, (struct sockaddr *)&name.address, name.size), 0);
	ck_assert_int_eq(listen(listener, 1), 0);
	peer_signal(parent);
	fd = accept(listener, NULL, NULL);
	ck_assert_int_eq(recv(fd, &request, sizeof(request), 0), sizeof(request));
	if (mock_answer.magic)
		send(fd, &mock_answer, sizeof(mock_answer), 0);
	peer_await(parent);
}

TEST_EACH(datstat_explains_a_wrong_answer_or_none, ARRAY_SIZE(mocks))
{
	const struct report *report;
	struct peer mock;

	mock_answer = mocks[_i].answer;
	mock = peer_start(mock_provider);
	peer_await(mock);
	report = datstat("--timeout %s %d", mock_answer.magic ? "20" : "0.1", mock.pid);
	expect_words(report, "%s", mocks[_i].words);
	expect_status(report, mocks[_i].status);
	peer_kill(mock);
}
