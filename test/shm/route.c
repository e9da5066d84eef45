// SPDX-License-Identifier: BSD-2-Clause
/* A small write goes through the ring while its target polls, and otherwise directly. */
#include "inside.h"

#define SIZE (64 * KIB)

static struct pair connect_pair(void)
{
	const struct pair p = deep_pair(SIZE);

	pair_establish(p);
	fill(p.client->mem.bytes, SIZE, 1);
	return p;
}

/* Returns whether the write was made with no system call. */
static bool post_one(struct pair p, size_t size)
{
	const unsigned int calls = direct_calls.count;

	memset(p.server->mem.bytes, 0, size);
	OK(post_write(p.client, 0, remote_at(&p.server->mem, 0, size), 1));
	return direct_calls.count == calls;
}

static void finish_one(struct pair p, size_t size, int polls)
{
	while (polls--)
		expect_empty(p.server->recv_evd);
	watch_byte(p.server->mem.bytes + size - 1);
	ck_assert(is_filled(p.server->mem.bytes, size, 1));
	expect_done(p.client->request_evd, 1);
}

/* Returns with a write in the ring. */
static void poll_until_the_ring_is_used(struct pair p, size_t size)
{
	const uint64_t since = now_us();

	for (unsigned int writes = 1; !post_one(p, size); writes++) {
		finish_one(p, size, 3);
		if (writes % 1024 == 0)
			keep_waiting(since, "a write to go through the ring");
	}
}

static void close_pair(struct pair p)
{
	guarded_check(&p.server->mem);
	deep_close(p.client);
	deep_close(p.server);
}

static const size_t sizes[] = { 1, 8, SHM_INLINE, SHM_INLINE + 1, SHM_PULL_ABOVE };

TEST_EACH(write_to_a_target_that_polls_makes_no_system_call, ARRAY_SIZE(sizes))
{
	struct pair p;

	if (!direct_access_works())
		SKIP(NO_DIRECT_ACCESS);
	p = connect_pair();
	poll_until_the_ring_is_used(p, sizes[_i]);
	finish_one(p, sizes[_i], 1);
	close_pair(p);
}

TEST_EACH(target_that_dequeues_at_most_once_for_each_write_gets_them_directly, 2)
{
	struct pair p;

	if (!direct_access_works())
		SKIP(NO_DIRECT_ACCESS);
	p = connect_pair();
	for (int i = 0; i < 1000; i++) {
		ck_assert(!post_one(p, 8));
		finish_one(p, 8, _i);
	}
	close_pair(p);
}

TEST(write_lands_when_the_polling_stops_and_the_next_ones_go_directly)
{
	struct pair p;

	if (!direct_access_works())
		SKIP(NO_DIRECT_ACCESS);
	p = connect_pair();
	/* A write that crosses with the timer is placed after a wake-up, and is not late. */
	while (!qp_of(p.client)->tx.ring->late) {
		poll_until_the_ring_is_used(p, 8);
		finish_one(p, 8, 0);
	}
	for (int i = 0; i < 1000; i++) {
		ck_assert(!post_one(p, 8));
		finish_one(p, 8, 3);
	}
	poll_until_the_ring_is_used(p, 8);
	finish_one(p, 8, 1);
	close_pair(p);
}
