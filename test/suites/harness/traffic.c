// SPDX-License-Identifier: BSD-2-Clause
/* Keep a connection busy while a test does something else. */
#include "teardown.h"

static void *ping_until_stopped(void *arg)
{
	struct traffic *t = arg;

	while (!t->stop) {
		pair_ping(t->pair);
		t->rounds++;
	}
	return NULL;
}

static void await_rounds(const struct traffic *t, int rounds)
{
	const uint64_t since = now_us();

	while (t->rounds < rounds)
		keep_waiting(since, "traffic");
}

void traffic_start(struct traffic *t, struct pair p)
{
	*t = (struct traffic){ .pair = p };
	ck_assert_int_eq(pthread_create(&t->thread, NULL, ping_until_stopped, t), 0);
	await_rounds(t, 1);
}

void traffic_stop(struct traffic *t)
{
	await_rounds(t, t->rounds + 2);
	t->stop = true;
	ck_assert_int_eq(pthread_join(t->thread, NULL), 0);
	expect_empty(t->pair.client->conn_evd);
	expect_empty(t->pair.server->conn_evd);
}
