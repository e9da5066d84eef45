// SPDX-License-Identifier: BSD-2-Clause
/* What real programs assume about making connections. */
#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "harness.h"

TEST(address_fits_16_bytes_and_its_port_is_ignored)
{
	struct pair p = pair_open();
	struct sockaddr_in copy;

	memcpy(&copy, p.server->attr.ia_address_ptr, sizeof(copy));
	if (manager_is(p.server, "UCM")) {
		pair_close(p);
		SKIP("a ucm address has no port");
	}
	ck_assert_int_eq(copy.sin_family, AF_INET);
	copy.sin_port = htons(p.server->qual ^ 0x5a5a);
	memset(copy.sin_zero, 0xa5, sizeof(copy.sin_zero));
	OK(dat_ep_connect(p.client->ep, (struct sockaddr *)&copy, p.server->qual, PATIENCE_US, 0,
			  NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	pair_accept(p, side_next_request(p.server));
	pair_close(p);
}

TEST(one_wide_qualifier_listens_on_two_adapters_at_once)
{
	char *other = getenv("DAPL_TEST_IA2");
	DAT_CONN_QUAL qual = 70000;
	struct side *sides[2];

	if (!other)
		SKIP("DAPL_TEST_IA2 is not set");
	sides[0] = side_open();
	sides[1] = side_open_named(other);
	while (dat_psp_create(sides[0]->ia, qual, sides[0]->cr_evd, DAT_PSP_CONSUMER_FLAG,
			      &sides[0]->psp) == DAT_CONN_QUAL_IN_USE)
		qual++;
	OK(dat_psp_create(sides[1]->ia, qual, sides[1]->cr_evd, DAT_PSP_CONSUMER_FLAG,
			  &sides[1]->psp));
	for (int i = 0; i < 2; i++) {
		DAT_CR_ARRIVAL_EVENT_DATA arrival;

		OK(ep_connect(sides[i]->ep, sides[i], qual));
		arrival = expect_event(sides[i]->cr_evd, DAT_CONNECTION_REQUEST_EVENT)
				  .event_data.cr_arrival_event_data;
		ck_assert_ptr_eq(arrival.sp_handle.psp_handle, sides[i]->psp);
		ck_assert_uint_eq(arrival.conn_qual, qual);
	}
	side_close(sides[0]);
	side_close(sides[1]);
}

static void connect_and_stay_away(struct peer parent)
{
	struct side *s = side_open();
	struct sockaddr address;
	DAT_CONN_QUAL qual;
	char established;

	peer_hear(parent, &address, sizeof(address));
	peer_hear(parent, &qual, sizeof(qual));
	OK(dat_ep_connect(s->ep, &address, qual, DAT_TIMEOUT_INFINITE, 0, NULL, DAT_QOS_BEST_EFFORT,
			  DAT_CONNECT_DEFAULT_FLAG));
	peer_hear(parent, &established, 1);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	side_close(s);
}

TEST(request_outwaits_a_later_one_and_connects_while_its_client_makes_no_call)
{
	const struct peer child = peer_start(connect_and_stay_away);
	struct side *s = side_open();
	DAT_EP_HANDLE impatient = ep_create(s, NULL);
	DAT_CR_HANDLE cr;

	side_listen(s);
	peer_tell(child, s->attr.ia_address_ptr, sizeof(struct sockaddr));
	peer_tell(child, &s->qual, sizeof(s->qual));
	cr = side_next_request(s);
	OK(dat_ep_connect(impatient, s->attr.ia_address_ptr, s->qual, 10 * BRIEF_US, 0, NULL,
			  DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_TIMED_OUT);

	OK(dat_cr_accept(cr, s->ep, 0, NULL));
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	peer_tell(child, "", 1);
	peer_join(child);
	side_close(s);
}

TEST(accept_echoes_the_requests_own_buffer_and_only_the_client_gets_data)
{
	const DAT_COUNT size = 24;
	struct pair p = pair_open();
	DAT_CONNECTION_EVENT_DATA data;
	DAT_CR_PARAM param;
	DAT_CR_HANDLE cr;

	fill(p.client->mem.bytes, size, 1);
	OK(dat_ep_connect(p.client->ep, p.server->attr.ia_address_ptr, p.server->qual, PATIENCE_US,
			  size, p.client->mem.bytes, DAT_QOS_BEST_EFFORT,
			  DAT_CONNECT_DEFAULT_FLAG));
	cr = side_next_request(p.server);
	OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
	OK(dat_cr_accept(cr, p.server->ep, param.private_data_size, param.private_data));

	data = expect_event(p.server->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED)
		       .event_data.connect_event_data;
	ck_assert_int_eq(data.private_data_size, 0);
	data = expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED)
		       .event_data.connect_event_data;
	ck_assert_int_ge(data.private_data_size, size);
	ck_assert(is_filled(data.private_data, size, 1));
	pair_close(p);
}

TEST(crossed_request_stays_usable_until_its_ep_is_rejected_and_reset)
{
	struct pair p = pair_open();
	DAT_CR_HANDLE cr;

	side_listen(p.client);
	OK(ep_connect(p.server->ep, p.client, p.client->qual));
	cr = pair_request(p);
	FAILS(dat_cr_accept(cr, p.server->ep, 0, NULL), DAT_INVALID_STATE);
	OK(dat_cr_reject(side_next_request(p.client), 0, NULL));
	expect_event(p.server->conn_evd, DAT_CONNECTION_EVENT_PEER_REJECTED);
	OK(dat_ep_reset(p.server->ep));
	pair_accept(p, cr);
	pair_ping(p);
	pair_close(p);
}

static void expect_events(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number, int count)
{
	for (int i = 0; i < count; i++)
		expect_event(evd, number);
}

/* On siw, the first batch already has more queues than fit below the offset that libsiw refuses. */
TEST(a_thousand_eps_connect_a_hundred_at_a_time)
{
	enum {
		EPS = 1000,
		BATCH = 100
	};
	/* An emulated processor needs seconds for each batch. */
	const int connected = in_guest() ? BATCH : EPS;
	DAT_EP_HANDLE clients[EPS], servers[EPS];
	struct pair p = pair_open();

	for (int i = 0; i < EPS; i++) {
		clients[i] = ep_create(p.client, NULL);
		servers[i] = ep_create(p.server, NULL);
	}
	for (int first = 0; first < connected; first += BATCH) {
		for (int i = first; i < first + BATCH; i++)
			OK(ep_connect(clients[i], p.server, p.server->qual));
		for (int i = first; i < first + BATCH; i++)
			OK(dat_cr_accept(side_next_request(p.server), servers[i], 0, NULL));
		expect_events(p.client->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED, BATCH);
		expect_events(p.server->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED, BATCH);
		for (int i = first; i < first + BATCH; i++)
			OK(dat_ep_disconnect(clients[i], DAT_CLOSE_GRACEFUL_FLAG));
		expect_events(p.client->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED, BATCH);
		expect_events(p.server->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED, BATCH);
	}
	pair_close(p);
}

/* How long iWARP waits for a late receive. */
enum {
	GRACE_US = 250000,
	CROWDED_GRACE_US = 8 * GRACE_US
};

/*
 * If the machine has held the test up for most of the grace, there is no promise left to test, and
 * the pair is closed for another try.
 */
static bool overran_grace(struct pair p, uint64_t since, uint64_t grace)
{
	if (!transport_is(p.client, "iWARP") || now_us() - since < grace * 4 / 5)
		return false;
	pair_close(p);
	return true;
}

/* Each side posts its first receive once it hears of the connection, and one sends at once. */
TEST_EACH(first_receive_may_follow_established, 2)
{
	const uint64_t began = now_us();
	struct side *early, *late;
	uint64_t since;
	struct pair p;

	do {
		DAT_CR_HANDLE cr;

		keep_waiting(began, "a try that is not held up");
		p = pair_open();
		early = _i ? p.server : p.client;
		late = _i ? p.client : p.server;
		fill(early->mem.bytes, 64, 1);
		cr = pair_request(p);
		since = now_us();
		pair_accept(p, cr);
		OK(post_recv(early, 64, 64, 1));
		OK(post_send(early, 0, 64, 2));
		OK(post_recv(late, 0, 64, 3));
	} while (overran_grace(p, since, GRACE_US));
	expect_done(late->recv_evd, 3);
	expect_done(early->request_evd, 2);
	ck_assert(is_filled(late->mem.bytes, 64, 1));
	pair_close(p);
}

/* Returns the time at which the first side began to answer. */
static uint64_t greet_and_answer(struct pair p)
{
	const struct side *sides[] = { p.client, p.server };
	uint64_t since;

	for (int i = 0; i < 2; i++)
		OK(post_recv(sides[i], 0, 8, 0));
	for (int i = 0; i < 2; i++)
		OK(post_send(sides[i], 64, 8, 0));
	for (int i = 0; i < 2; i++)
		expect_done(sides[i]->recv_evd, 0);
	since = now_us();
	for (int i = 0; i < 2; i++) {
		OK(post_recv(sides[i], 8, 8, 1));
		OK(post_recv(sides[i], 16, 8, 2));
		OK(post_send(sides[i], 64, 8, 1));
	}
	return since;
}

/* Open MPI posts one receive for the peer's address, and the rest only when that has come. */
TEST(receives_may_follow_a_greeting)
{
	const uint64_t began = now_us();
	struct pair p;

	do {
		keep_waiting(began, "a try that is not held up");
		p = pair_connect();
	} while (overran_grace(p, greet_and_answer(p), GRACE_US));
	expect_done(p.client->recv_evd, 1);
	expect_done(p.server->recv_evd, 1);
	pair_close(p);
}

/* It counts as running, and yet takes little time from the test. */
static void *crowd_the_host(void *done)
{
	sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 });
	while (!atomic_load((atomic_bool *)done))
		sched_yield();
	return NULL;
}

/* Returns the time at which the server began to accept. Only iWARP needs the crowd. */
static uint64_t establish_in_a_crowd(struct pair p)
{
	const int count = transport_is(p.client, "iWARP") ? 16 * get_nprocs() : 0;
	pthread_t threads[count + 1];
	atomic_bool done = false;
	DAT_CR_HANDLE cr;
	uint64_t since;

	for (int i = 0; i < count; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, crowd_the_host, &done), 0);
	cr = pair_request(p);
	since = now_us();
	pair_accept(p, cr);
	atomic_store(&done, true);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return since;
}

/* With more ranks than processors, each is slow to post its receives. */
TEST(late_receives_get_longer_on_a_crowded_host)
{
	const uint64_t began = now_us();
	uint64_t since;
	struct pair p;

	do {
		keep_waiting(began, "a try that is not held up");
		p = pair_open();
		since = establish_in_a_crowd(p);
		OK(post_recv(p.client, 0, 8, 1));
		OK(post_send(p.client, 64, 8, 2));
		usleep(2 * GRACE_US);
		OK(post_recv(p.server, 0, 8, 3));
	} while (overran_grace(p, since, CROWDED_GRACE_US));
	expect_done(p.server->recv_evd, 3);
	expect_done(p.client->request_evd, 2);
	pair_close(p);
}
