// SPDX-License-Identifier: BSD-2-Clause
/* An abrupt close, at any time, releases everything and waits for nobody. */
#include <sched.h>

#include "teardown.h"

enum {
	CONNECTIONS = 3, /* one stays up, one is disconnecting, and one has ended */
	KNOCKS = 4,	 /* one is accepted, one is reserved, one is seen and one is not */
	WAITERS = 5,
	MAX_HANDLES = 32
};

/* An IA with an object in every state. Its peer is a stopped process. */
struct scene {
	struct side *s;
	struct peer peer;
	DAT_HANDLE handles[MAX_HANDLES];
	int count;
	struct waiter waiters[WAITERS];
};

static void knock(const struct side *s, struct peer parent)
{
	const struct invitation invitation = peer_invitation(parent);

	ep_dial(ep_create(s, NULL), invitation, PATIENCE_US);
}

static void be_the_peer(struct peer parent)
{
	struct side *s = side_open();
	DAT_RMR_TRIPLET target = remote_at(&s->mem, 0, SIDE_BYTES);
	DAT_EVENT event;
	DAT_COUNT nmore;
	char closed;

	for (int i = 0; i < CONNECTIONS; i++) {
		s->ep = ep_create(s, NULL);
		peer_serve(parent, s);
	}
	peer_tell(parent, &target, sizeof(target));
	for (int i = 0; i < KNOCKS; i++)
		knock(s, parent);
	peer_hear(parent, &closed, 1);

	/* Every connection and every attempt comes to an end. */
	for (int ended = 0; ended < CONNECTIONS + KNOCKS;) {
		OK(dat_evd_wait(s->conn_evd, PATIENCE_US, 1, &event, &nmore));
		ck_assert_int_ne(event.event_number, DAT_CONNECTION_EVENT_TIMED_OUT);
		ck_assert_int_ne(event.event_number, DAT_CONNECTION_EVENT_UNREACHABLE);
		ended += event.event_number != DAT_CONNECTION_EVENT_ESTABLISHED;
	}
	side_close(s);
}

static DAT_HANDLE note(struct scene *scene, DAT_HANDLE handle)
{
	ck_assert_int_lt(scene->count, MAX_HANDLES);
	scene->handles[scene->count++] = handle;
	return handle;
}

static DAT_EP_HANDLE next_ep(struct scene *scene)
{
	scene->s->ep = note(scene, ep_create(scene->s, NULL));
	post_receives_of(scene->s, 2, 8);
	return scene->s->ep;
}

static DAT_CR_HANDLE invite(struct scene *scene)
{
	peer_invite(scene->peer, scene->s);
	return side_next_request(scene->s);
}

/* Returns a request for the caller to accept. */
static DAT_CR_HANDLE stage_service_points(struct scene *scene)
{
	struct side *s = scene->s;
	DAT_EVD_HANDLE evd;
	DAT_CNO_HANDLE cno;
	DAT_CR_HANDLE cr;

	next_ep(scene);
	note(scene, side_reserve(s));
	expect_state(s->ep, DAT_EP_STATE_RESERVED);
	next_ep(scene);
	note(scene, side_reserve(s));
	note(scene, invite(scene));
	expect_state(s->ep, DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);

	side_listen(s);
	note(scene, s->psp);
	note(scene, invite(scene));
	cr = invite(scene);

	/* The CNO says that the last request has come, and leaves it in the EVD. */
	OK(dat_cno_create(s->ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
	OK(dat_evd_modify_cno(s->cr_evd, note(scene, cno)));
	peer_invite(scene->peer, s);
	OK(dat_cno_wait(cno, PATIENCE_US, &evd));
	waiter_start_cno(&scene->waiters[0], cno);
	return cr;
}

static void stage(struct scene *scene)
{
	struct side *s = scene->s;
	DAT_EP_HANDLE eps[CONNECTIONS];
	DAT_RMR_TRIPLET target;
	DAT_CR_HANDLE cr;

	for (int i = 0; i < CONNECTIONS; i++) {
		eps[i] = next_ep(scene);
		peer_connect(scene->peer, s);
	}
	peer_hear(scene->peer, &target, sizeof(target));
	cr = stage_service_points(scene);
	peer_freeze(scene->peer);

	s->ep = eps[0];
	post_writes_to(s, 8, target);
	OK(dat_ep_disconnect(eps[2], DAT_CLOSE_ABRUPT_FLAG));
	expect_state(eps[2], DAT_EP_STATE_DISCONNECTED);
	next_ep(scene);
	OK(dat_ep_dup_connect(next_ep(scene), eps[0], PATIENCE_US, 0, NULL, DAT_QOS_BEST_EFFORT));
	expect_state(s->ep, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
	OK(dat_cr_accept(cr, next_ep(scene), 0, NULL));
	OK(dat_ep_disconnect(eps[1], DAT_CLOSE_GRACEFUL_FLAG));
	/* On iWARP the peer's kernel finishes these two for it. */
	if (!transport_is(s, "iWARP")) {
		expect_state(s->ep, DAT_EP_STATE_COMPLETION_PENDING);
		expect_state(eps[1], DAT_EP_STATE_DISCONNECT_PENDING);
	}

	waiter_start_evd(&scene->waiters[1], note(scene, s->async_evd), 1);
	waiter_start_evd(&scene->waiters[2], note(scene, s->conn_evd), SIDE_QLEN);
	waiter_start_evd(&scene->waiters[3], note(scene, s->recv_evd), SIDE_QLEN);
	waiter_start_evd(&scene->waiters[4], note(scene, s->request_evd), SIDE_QLEN);
	note(scene, s->pz);
	note(scene, s->mem.lmr);
}

static void close_scene(struct scene *scene)
{
	const uint64_t since = now_us();
	DAT_HANDLE_TYPE type;

	side_close(scene->s);
	ck_assert_uint_lt(now_us() - since, UNWAITING_US);
	OK(waiter_join(&scene->waiters[0]));
	ck_assert_ptr_null(scene->waiters[0].evd);
	for (int i = 1; i < WAITERS; i++)
		FAILS(waiter_join(&scene->waiters[i]), DAT_ABORT);
	for (int i = 0; i < scene->count; i++)
		FAILS(dat_get_handle_type(scene->handles[i], &type), DAT_INVALID_HANDLE);
}

static void release_peer(struct peer peer)
{
	peer_thaw(peer);
	peer_tell(peer, "", 1);
	peer_join(peer);
}

TEST(last_close_in_every_state_leaves_nothing)
{
	struct scene scene = { .peer = peer_start(be_the_peer) };
	struct census before = census_at_rest();
	bool parks;

	scene.s = side_open();
	parks = transport_is(scene.s, "iWARP");
	stage(&scene);
	close_scene(&scene);
	if (!parks)
		expect_census(before);
	release_peer(scene.peer);
	before.descriptors--; /* the socket to the peer */
	await_census(before);
}

TEST(close_in_every_state_spares_the_traffic_of_other_ias)
{
	struct scene scene = { .peer = peer_start(be_the_peer) };
	struct census before = census_at_rest();
	struct pair others = pair_connect();
	struct traffic traffic;

	pair_ping(others);
	if (before.threads)
		await_threads(before.threads + 1);
	before = census_take();
	scene.s = side_open();
	stage(&scene);
	traffic_start(&traffic, others);
	close_scene(&scene);
	traffic_stop(&traffic);
	release_peer(scene.peer);
	before.descriptors--;
	await_census(before);
	pair_disconnect(others, DAT_CLOSE_GRACEFUL_FLAG);
	pair_close(others);
}

struct writer {
	struct side side; /* a copy, whose handles go stale */
	DAT_RMR_TRIPLET target;
	atomic_int completed;
};

static void *write_until_closed(void *arg)
{
	struct writer *w = arg;
	DAT_EVENT event;
	DAT_COUNT nmore;
	DAT_RETURN ret;

	do {
		ret = post_write(&w->side, 0, w->target, 0);
		if (!ret)
			ret = dat_evd_wait(w->side.request_evd, PATIENCE_US, 1, &event, &nmore);
		w->completed++;
	} while (!ret);
	if (DAT_GET_TYPE(ret) != DAT_ABORT)
		FAILS(ret, DAT_INVALID_HANDLE);
	return NULL;
}

TEST(close_under_a_thread_that_posts_and_waits_sends_it_away)
{
	struct pair p = pair_connect();
	struct writer w = { *p.client, remote_at(&p.server->mem, 0, SIDE_BYTES), 0 };
	const uint64_t since = now_us();
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, write_until_closed, &w), 0);
	while (w.completed < 10)
		keep_waiting(since, "writes");
	side_close(p.client);
	ck_assert_int_eq(pthread_join(thread, NULL), 0);
	expect_ended(p.server->conn_evd);
	side_dismantle(p.server);
}

struct maker {
	DAT_IA_HANDLE ia;
	DAT_PZ_HANDLE pz;
	DAT_RETURN (*create_rmr)(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *rmr);
	DAT_RMR_HANDLE newest;
	atomic_int lmrs, rmrs;
};

static void *make_lmrs_until_closed(void *arg)
{
	static char bytes[1 << 20];
	struct maker *m = arg;
	DAT_LMR_HANDLE lmr;

	while (!dat_lmr_create(m->ia, DAT_MEM_TYPE_VIRTUAL,
			       (DAT_REGION_DESCRIPTION){ .for_va = bytes }, sizeof(bytes), m->pz,
			       DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, NULL, NULL, NULL,
			       NULL) &&
	       !dat_lmr_free(lmr)) {
		m->lmrs++;
		sched_yield();
	}
	return NULL;
}

static void *make_rmrs_until_closed(void *arg)
{
	struct maker *m = arg;
	DAT_RMR_HANDLE rmr;

	while (!m->create_rmr(m->pz, &rmr)) {
		if (m->newest)
			dat_rmr_free(m->newest);
		m->newest = rmr;
		m->rmrs++;
		sched_yield();
	}
	return NULL;
}

/* Close lets other calls in while it waits for a registration, and the PZ is still there then. */
TEST_EACH(close_leaves_no_rmr_that_was_made_meanwhile, 8)
{
	struct side *s = side_open();
	const bool for_ep = s->provider.rmr_scope_supported == DAT_RMR_SCOPE_EP;
	struct maker m = { .ia = s->ia,
			   .pz = s->pz,
			   .create_rmr = for_ep ? dat_rmr_create_for_ep : dat_rmr_create };
	const uint64_t since = now_us();
	pthread_t lmr_thread;
	pthread_t rmr_thread;
	DAT_RMR_PARAM param;

	if (!s->attr.max_rmrs) {
		FAILS(m.create_rmr(m.pz, &m.newest), DAT_MODEL_NOT_SUPPORTED);
		side_close(s);
		return;
	}
	ck_assert_int_eq(pthread_create(&lmr_thread, NULL, make_lmrs_until_closed, &m), 0);
	ck_assert_int_eq(pthread_create(&rmr_thread, NULL, make_rmrs_until_closed, &m), 0);
	while (!m.lmrs || !m.rmrs)
		keep_waiting(since, "an LMR and an RMR");
	side_close(s);
	ck_assert_int_eq(pthread_join(lmr_thread, NULL), 0);
	ck_assert_int_eq(pthread_join(rmr_thread, NULL), 0);
	FAILS(dat_rmr_query(m.newest, DAT_RMR_FIELD_ALL, &param), DAT_INVALID_HANDLE);
}

TEST(close_frees_its_qualifier_at_once)
{
	struct pair p = pair_open();
	const DAT_CONN_QUAL qual = p.server->qual;

	side_close(p.server);
	OK(dat_psp_create(p.client->ia, qual, p.client->cr_evd, DAT_PSP_CONSUMER_FLAG,
			  &p.client->psp));
	side_dismantle(p.client);
}
