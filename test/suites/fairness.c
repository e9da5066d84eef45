// SPDX-License-Identifier: BSD-2-Clause
/* Long work, or a peer that does not answer, holds up nobody else. */
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "teardown.h"

#define LONG_BYTES SCALED(128 << 20, 8 << 20)

enum {
	TRIES = 30,
	MOST_LOST_TURNS = 50
};

static void send_long_messages(struct peer parent)
{
	struct side *s = side_open();
	struct region r = region_create(s, s->pz, LONG_BYTES, DAT_MEM_PRIV_ALL_FLAG);
	DAT_LMR_TRIPLET local = local_at(&r, 0, r.size);
	bool more;

	r.bytes[0] = r.bytes[r.size - 1] = 1;
	peer_connect(parent, s);
	while (peer_hear(parent, &more, sizeof(more)), more) {
		OK(dat_ep_post_send(s->ep, 1, &local, cookie(0), 0));
		expect_done(s->request_evd, 0);
	}
	side_close(s);
}

static void wait_briefly(const struct side *busy, struct pair others)
{
	(void)others;
	/* With a threshold of 2, the wait cannot take the message's completion. */
	RETURNS(dat_evd_wait(busy->recv_evd, 100, 2, &(DAT_EVENT){ 0 }, &(DAT_COUNT){ 0 }),
		DAT_TIMEOUT_EXPIRED);
}

static void use_other_ias(const struct side *busy, struct pair others)
{
	DAT_PZ_HANDLE pz;

	(void)busy;
	OK(dat_pz_create(others.client->ia, &pz));
	OK(dat_pz_free(pz));
	pair_ping(others);
}

static void connect_other_ias(const struct side *busy, struct pair others)
{
	(void)busy;
	others.client->ep = ep_create(others.client, NULL);
	others.server->ep = ep_create(others.server, NULL);
	pair_establish(others);
}

static void (*const errands[])(const struct side *busy, struct pair others) = {
	wait_briefly,
	use_other_ias,
	connect_other_ias,
};

/*
 * The errand starts after the message's first byte has landed, and ends before its last has. A busy
 * machine can make it miss, but no luck lets it pass a lock that is held for the whole copy.
 */
TEST_EACH(calls_finish_in_the_middle_of_a_long_message, ARRAY_SIZE(errands))
{
	const struct peer child = peer_start(send_long_messages);
	struct side *s = side_open();
	struct region r = region_create(s, s->pz, LONG_BYTES, DAT_MEM_PRIV_ALL_FLAG);
	DAT_LMR_TRIPLET local = local_at(&r, 0, r.size);
	const struct pair others = pair_connect();
	bool overtook = false;

	peer_serve(child, s);
	for (int tries = 0; tries < TRIES && !overtook; tries++) {
		r.bytes[0] = r.bytes[r.size - 1] = 0;
		OK(dat_ep_post_recv(s->ep, 1, &local, cookie(0), 0));
		peer_tell(child, &(bool){ true }, sizeof(bool));
		for (const uint64_t since = now_us(); !peek(r.bytes);)
			keep_waiting(since, "the first byte");
		errands[_i](s, others);
		overtook = !peek(r.bytes + r.size - 1);
		expect_done(s->recv_evd, 0);
	}
	ck_assert_msg(overtook, "the calls always waited for the whole message");
	peer_tell(child, &(bool){ false }, sizeof(bool));
	peer_join(child);
	pair_close(others);
	region_free(&r);
	side_close(s);
}

struct stream {
	struct pair pair;
	struct region from, to;
	atomic_int writes;
	atomic_bool stop;
};

static void *write_until_stopped(void *arg)
{
	struct stream *stream = arg;
	const struct side *s = stream->pair.client;
	const DAT_RMR_TRIPLET remote = remote_at(&stream->to, 0, stream->to.size);
	DAT_LMR_TRIPLET local = local_at(&stream->from, 0, stream->from.size);

	while (!stream->stop) {
		OK(dat_ep_post_rdma_write(s->ep, 1, &local, cookie(0), &remote, 0));
		expect_done(s->request_evd, 0);
		stream->writes++;
	}
	return NULL;
}

/* A thread that is woken for a lock, and finds it taken again, sleeps once more. */
static long sleeps(void)
{
	struct rusage usage;

	ck_assert_int_eq(getrusage(RUSAGE_THREAD, &usage), 0);
	return usage.ru_nvcsw;
}

TEST(thread_that_streams_writes_leaves_the_others_their_turn_at_the_ep)
{
	const int calls = SCALED(200, 20);
	const size_t size = SCALED(1 << 20, 64 << 10);
	struct stream stream = { .pair = pair_open() };
	struct side *c = stream.pair.client, *s = stream.pair.server;
	pthread_t thread;

	side_renew_ep(c, &(DAT_EP_ATTR){ .max_recv_dtos = calls });
	pair_establish(stream.pair);
	stream.from = region_create(c, c->pz, size, DAT_MEM_PRIV_ALL_FLAG);
	stream.to = region_create(s, s->pz, size, DAT_MEM_PRIV_ALL_FLAG);
	ck_assert_int_eq(pthread_create(&thread, NULL, write_until_stopped, &stream), 0);
	for (int i = 0; i < calls; i++) {
		struct region spare = region_create(c, c->pz, 8, DAT_MEM_PRIV_ALL_FLAG);
		const uint64_t since = now_us();
		long before;

		for (const int seen = stream.writes; stream.writes == seen;)
			keep_waiting(since, "the next write");
		before = sleeps();
		OK(post_recv(c, 0, 8, i));
		region_free(&spare);
		ck_assert_int_le(sleeps() - before, MOST_LOST_TURNS);
	}
	stream.stop = true;
	ck_assert_int_eq(pthread_join(thread, NULL), 0);
	region_free(&stream.from);
	region_free(&stream.to);
	pair_close(stream.pair);
}

/* A TCP listener on the adapter's address whose backlog is full, so that it drops each SYN. */
static in_port_t wedge(const struct side *s, int sockets[2])
{
	struct sockaddr_in address;
	socklen_t size = sizeof(address);

	memcpy(&address, s->attr.ia_address_ptr, size);
	for (int i = 0; i < 2; i++)
		sockets[i] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	ck_assert_int_eq(bind(sockets[0], (struct sockaddr *)&address, size), 0);
	ck_assert_int_eq(listen(sockets[0], 0), 0);
	ck_assert_int_eq(getsockname(sockets[0], (struct sockaddr *)&address, &size), 0);
	ck_assert_int_eq(connect(sockets[1], (struct sockaddr *)&address, size), 0);
	return ntohs(address.sin_port);
}

TEST(connect_to_a_wedged_tcp_listener_times_out_and_holds_up_nobody)
{
	struct side *s = side_open();
	struct pair others;
	int sockets[2];
	in_port_t port;

	if (!transport_is(s, "iWARP") || s->attr.ia_address_ptr->sa_family != AF_INET) {
		side_close(s);
		SKIP("its ports are not TCP's");
	}
	port = wedge(s, sockets);
	OK(dat_ep_connect(s->ep, s->attr.ia_address_ptr, port, DAT_TIMEOUT_INFINITE, 0, NULL,
			  DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	OK(dat_ep_connect(ep_create(s, NULL), s->attr.ia_address_ptr, port, 10 * BRIEF_US, 0, NULL,
			  DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_TIMED_OUT);

	others = pair_connect();
	pair_ping(others);
	pair_close(others);
	expect_state(s->ep, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);

	close(sockets[0]);
	close(sockets[1]);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	side_close(s);
}
