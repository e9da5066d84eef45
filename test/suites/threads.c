// SPDX-License-Identifier: BSD-2-Clause
/* Several threads in the provider at once. */
#include "harness.h"

#define THREADS 3
#define EACH 80
#define TOTAL (THREADS * EACH)

struct shared {
	struct pair p;
	atomic_int next_thread;
	atomic_int taken;
	atomic_int seen[TOTAL];
};

static void run_threads(struct shared *shared, void *(*first)(void *), void *(*second)(void *))
{
	pthread_t threads[2 * THREADS];

	for (int i = 0; i < ARRAY_SIZE(threads); i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, i % 2 ? second : first, shared),
				 0);
	for (int i = 0; i < ARRAY_SIZE(threads); i++)
		ck_assert_int_eq(pthread_join(threads[i], NULL), 0);
}

static void expect_each_seen_once(const struct shared *shared)
{
	for (int i = 0; i < TOTAL; i++)
		ck_assert_msg(shared->seen[i] == 1, "number %d was seen %d times", i,
			      shared->seen[i]);
}

/* Dequeue the next event into @event. False once all of them have been taken, by any thread. */
static bool take(struct shared *shared, DAT_EVD_HANDLE evd, DAT_EVENT *event)
{
	uint64_t since = now_us();

	while (shared->taken < TOTAL) {
		DAT_RETURN ret = dat_evd_dequeue(evd, event);

		if (ret != DAT_QUEUE_EMPTY) {
			OK(ret);
			shared->taken++;
			return true;
		}
		keep_waiting(since, "an event");
	}
	return false;
}

static void *send_numbers(void *arg)
{
	struct shared *shared = arg;
	const struct side *s = shared->p.client;
	const int first = shared->next_thread++ * EACH;

	for (int i = first; i < first + EACH; i++) {
		s->mem.bytes[i] = i;
		OK(post_send(s, i, 1, i));
	}
	return NULL;
}

static void *receive_numbers(void *arg)
{
	struct shared *shared = arg;
	const struct side *s = shared->p.server;
	DAT_EVENT event;

	while (take(shared, s->recv_evd, &event)) {
		const DAT_DTO_COMPLETION_EVENT_DATA *dto =
			&event.event_data.dto_completion_event_data;

		ck_assert_int_eq(dto->status, DAT_DTO_SUCCESS);
		shared->seen[s->mem.bytes[dto->user_cookie.as_64]]++;
	}
	return NULL;
}

TEST(concurrent_sends_and_dequeues_deliver_each_message_once)
{
	struct shared shared = { .p = pair_open() };
	uint64_t posted[THREADS] = { 0 };

	/* A slot is sure to come free only when its completion is dequeued, which is done last. */
	side_renew_ep(shared.p.client, &(DAT_EP_ATTR){ .max_request_dtos = TOTAL });
	side_renew_ep(shared.p.server, &(DAT_EP_ATTR){ .max_recv_dtos = TOTAL });
	for (int i = 0; i < TOTAL; i++)
		OK(post_recv(shared.p.server, i, 1, i));
	pair_establish(shared.p);
	run_threads(&shared, send_numbers, receive_numbers);
	expect_each_seen_once(&shared);

	/* Each thread's sends complete in the order in which it posted them. */
	for (int i = 0; i < TOTAL; i++) {
		DAT_EVENT event =
			expect_event(shared.p.client->request_evd, DAT_DTO_COMPLETION_EVENT);
		uint64_t id = event.event_data.dto_completion_event_data.user_cookie.as_64;

		ck_assert_uint_eq(id % EACH, posted[id / EACH]++);
	}
	pair_close(shared.p);
}

static void *post_receives(void *arg)
{
	struct shared *shared = arg;
	const int first = shared->next_thread++ * EACH;

	for (int i = first; i < first + EACH; i++) {
		OK(post_recv(shared->p.server, 0, 8, i));
		if (i == EACH / 2)
			OK(dat_ep_disconnect(shared->p.client->ep, DAT_CLOSE_ABRUPT_FLAG));
	}
	return NULL;
}

static void *count_flushes(void *arg)
{
	struct shared *shared = arg;
	DAT_EVENT event;

	while (take(shared, shared->p.server->recv_evd, &event)) {
		ck_assert_int_eq(event.event_data.dto_completion_event_data.status,
				 DAT_DTO_ERR_FLUSHED);
		shared->seen[event.event_data.dto_completion_event_data.user_cookie.as_64]++;
	}
	return NULL;
}

TEST(posts_that_race_a_disconnect_each_complete_once)
{
	struct shared shared = { .p = pair_open() };

	side_renew_ep(shared.p.server, &(DAT_EP_ATTR){ .max_recv_dtos = TOTAL });
	pair_establish(shared.p);
	run_threads(&shared, post_receives, count_flushes);
	expect_each_seen_once(&shared);
	expect_empty(shared.p.server->recv_evd);
	pair_close(shared.p);
}

static void *churn_objects(void *arg)
{
	const struct side *s = ((struct shared *)arg)->p.client;

	for (int i = 0; i < 10; i++) {
		struct region r = region_create(s, s->pz, 64, DAT_MEM_PRIV_ALL_FLAG);
		DAT_EVD_HANDLE evd = evd_create(s, 4, DAT_EVD_DTO_FLAG);
		DAT_EP_HANDLE ep = ep_create(s, NULL);
		DAT_LMR_TRIPLET segment = local_at(&r, 0, 64);

		OK(dat_ep_post_recv(ep, 1, &segment, cookie(0), 0));
		OK(dat_ep_free(ep));
		OK(dat_evd_free(evd));
		region_free(&r);
	}
	return NULL;
}

static void *run_own_pair(void *arg)
{
	struct pair p = pair_connect();

	(void)arg;
	pair_ping(p);
	pair_close(p);
	return NULL;
}

TEST(objects_and_adapters_come_and_go_concurrently)
{
	struct shared shared = { .p.client = side_open() };

	run_threads(&shared, churn_objects, run_own_pair);
	side_dismantle(shared.p.client);
}
