// SPDX-License-Identifier: BSD-2-Clause
/*
 * A call costs no more when the IA holds many other objects.
 *
 * A cost is a count of the provider's basic blocks. It varies only where a call takes another path,
 * as when it has to wake a thread. The margin allows for that, and is far below what a search
 * costs.
 */
#include <sys/param.h>
#include <sys/resource.h>

#include "blocks.h"
#include "teardown.h"

enum {
	MARGIN = 2,
	BATCHES = 7,
	IDLE_EPS = 10000,
	BUSY_LMRS = 1000
};

static const DAT_EP_ATTR shallow = {
	.max_recv_dtos = 1, .max_request_dtos = 1, .max_recv_iov = 1, .max_request_iov = 1
};

/* Adds what a call that must succeed costs this thread to @sum. */
#define COUNT(sum, call)                     \
	do {                                 \
		(sum) -= blocks_of_thread(); \
		OK(call);                    \
		(sum) += blocks_of_thread(); \
	} while (0)

static uint64_t cheapest(uint64_t (*batch)(struct pair p), struct pair p)
{
	uint64_t least = UINT64_MAX;

	for (int i = 0; i < BATCHES; i++) {
		const uint64_t cost = batch(p);

		least = MIN(least, cost);
	}
	ck_assert_msg(least, "the provider was not built to count its blocks");
	return least;
}

/* Another LMR on the start of the side's buffer. */
static struct region alias(const struct side *s)
{
	struct region r = { .bytes = s->mem.bytes, .size = 8 };

	OK(dat_lmr_create(s->ia, DAT_MEM_TYPE_VIRTUAL,
			  (DAT_REGION_DESCRIPTION){ .for_va = r.bytes }, r.size, s->pz,
			  DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &r.lmr, &r.lmr_context, NULL, NULL,
			  NULL));
	return r;
}

static uint64_t create_and_free_lmrs(struct pair p)
{
	uint64_t cost = 0;

	for (int i = 0; i < SCALED(300, 30); i++)
		COUNT(cost, dat_lmr_free(alias(p.client).lmr));
	return cost;
}

/* An EP that has a receive posted knows of an LMR, connected or not. */
static void add_idle_eps(const struct side *s)
{
	struct side idle = *s;

	for (int i = 0; i < MIN(IDLE_EPS, s->attr.max_eps / 2); i++) {
		idle.ep = ep_create(s, &shallow);
		OK(post_recv(&idle, 0, 8, 0));
	}
}

static void add_connections(struct pair p)
{
	struct rlimit limit;

	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
	limit.rlim_cur = limit.rlim_max;
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
	for (rlim_t i = 0; i < MIN(SCALED(1000U, 20U), limit.rlim_max / 4); i++) {
		p.client->ep = ep_create(p.client, &shallow);
		p.server->ep = ep_create(p.server, &shallow);
		pair_establish(p);
	}
}

TEST(lmr_free_costs_the_same_beside_many_eps_and_connections)
{
	const struct pair p = pair_connect();
	const uint64_t alone = cheapest(create_and_free_lmrs, p);

	add_connections(p);
	add_idle_eps(p.client);
	ck_assert_uint_le(cheapest(create_and_free_lmrs, p), MARGIN * alone);
	pair_close(p);
}

/* The event thread does a part of a close. */
static uint64_t cost_of_close(bool eps, bool lmrs)
{
	const struct pair p = pair_open();
	uint64_t before, cost;

	if (eps) {
		add_connections(p);
		add_idle_eps(p.client);
	}
	for (int i = 0; lmrs && i < SCALED(50000, 1000); i++)
		alias(p.client);
	before = blocks_of_process();
	side_close(p.client);
	cost = blocks_of_process() - before;
	ck_assert_msg(cost, "the provider was not built to count its blocks");
	side_close(p.server);
	return cost;
}

TEST(close_costs_the_sum_of_its_eps_and_its_lmrs_and_not_their_product)
{
	const uint64_t apart = cost_of_close(true, false) + cost_of_close(false, true);

	ck_assert_uint_le(cost_of_close(true, true), MARGIN * apart);
}

static struct region busy[BUSY_LMRS];

/* Each receive names another LMR than the one before. The EP is not connected, so none is used. */
static uint64_t post_to_each_lmr(struct pair p)
{
	DAT_EP_HANDLE ep = ep_create(
		p.client, &(DAT_EP_ATTR){ .max_recv_dtos = BUSY_LMRS, .max_recv_iov = 1 });
	uint64_t cost = 0;

	for (int i = 0; i < BUSY_LMRS; i++) {
		DAT_LMR_TRIPLET local = local_at(&busy[i], 0, 8);

		COUNT(cost, dat_ep_post_recv(ep, 1, &local, cookie(0), 0));
	}
	OK(dat_ep_free(ep));
	return cost;
}

static uint64_t send_from_each_lmr(struct pair p)
{
	uint64_t cost = 0;

	for (int i = 0; i < BUSY_LMRS; i += SCALED(1, 50)) {
		DAT_LMR_TRIPLET local = local_at(&busy[i], 0, 8);

		OK(post_recv(p.server, 0, 8, 0));
		COUNT(cost, dat_ep_post_send(p.client->ep, 1, &local, cookie(0), 0));
		expect_done(p.server->recv_evd, 0);
		expect_done(p.client->request_evd, 0);
	}
	return cost;
}

TEST(post_costs_the_same_beside_many_lmrs)
{
	const struct pair p = pair_connect();
	const int others = MIN(SCALED(100000, 10000), p.client->attr.max_lmrs - 2 * BUSY_LMRS);
	uint64_t receives, sends;

	for (int i = 0; i < BUSY_LMRS; i++)
		busy[i] = alias(p.client);
	receives = cheapest(post_to_each_lmr, p);
	sends = cheapest(send_from_each_lmr, p);
	for (int i = 0; i < others; i++)
		alias(p.client);
	ck_assert_uint_le(cheapest(post_to_each_lmr, p), MARGIN * receives);
	ck_assert_uint_le(cheapest(send_from_each_lmr, p), MARGIN * sends);
	pair_close(p);
}
