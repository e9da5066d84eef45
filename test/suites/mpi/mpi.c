// SPDX-License-Identifier: BSD-2-Clause
/*
 * A whole job, run as MPI runtimes run one. The environment may change its size:
 *
 *   DAPL_TEST_RANKS    how many processes (8)
 *   DAPL_TEST_ROUNDS   how many times each talks to all the others (6)
 */
#include "rank.h"

/* A write ends at the end of its slot, with a word that the target polls and then clears. */
#define FLAG_AT (SLOT_BYTES - sizeof(uint32_t))

static int setting(const char *name, int preset)
{
	const char *value = getenv(name);

	return value ? (int)strtol(value, NULL, 10) : preset;
}

static size_t size_of(int from, int to, int round)
{
	static const size_t sizes[] = { 1, 60, 1001, 8, 4099, FLAG_AT };

	return sizes[(from + 2 * to + round) % ARRAY_SIZE(sizes)];
}

static unsigned int seed_of(int from, int to, int round)
{
	return 67 * from + 5 * to + 2 * round;
}

static _Atomic uint32_t *flag_of(unsigned char *slot)
{
	return (_Atomic uint32_t *)(slot + FLAG_AT);
}

static void write_to(struct rank *r, int peer, int round)
{
	struct link *link = &r->links[peer];
	const size_t start = FLAG_AT - size_of(r->id, peer, round);
	DAT_LMR_TRIPLET local = { (uintptr_t)link->memory->to_write + start, SLOT_BYTES - start,
				  link->region.lmr_context };
	DAT_RMR_TRIPLET remote = link->remote;

	fill(link->memory->to_write + start, FLAG_AT - start, seed_of(r->id, peer, round));
	*flag_of(link->memory->to_write) = round + 1;
	remote.virtual_address += (size_t)(round % TURNS) * SLOT_BYTES + start;
	remote.segment_length = local.segment_length;
	OK(dat_ep_post_rdma_write(link->ep, 1, &local, cookie(0), &remote,
				  DAT_COMPLETION_DEFAULT_FLAG));
	link->unfinished++;
}

static void send_to(struct rank *r, int peer, int round)
{
	struct link *link = &r->links[peer];
	DAT_LMR_TRIPLET local = { (uintptr_t)link->memory->to_send, size_of(peer, r->id, round),
				  link->region.lmr_context };

	fill(link->memory->to_send, local.segment_length, seed_of(r->id, peer, round) + 1);
	OK(dat_ep_post_send(link->ep, 1, &local, cookie(0), DAT_COMPLETION_DEFAULT_FLAG));
	link->unfinished++;
}

static void hear_from(struct rank *r, int peer, int round)
{
	const int turn = round % TURNS;
	const struct link *link = &r->links[peer];
	const unsigned int seed = seed_of(peer, r->id, round);
	const size_t size = size_of(peer, r->id, round);
	unsigned char *slot = link->memory->written[turn];

	rank_await(r, *flag_of(slot));
	ck_assert_uint_eq(*flag_of(slot), round + 1);
	ck_assert(is_filled(slot + FLAG_AT - size, size, seed));
	*flag_of(slot) = 0;

	rank_await(r, link->received[turn]);
	ck_assert_uint_eq(link->received[turn], size_of(r->id, peer, round));
	ck_assert(is_filled(link->memory->received[turn], link->received[turn], seed + 1));
	rank_post_receive(r, peer, turn);
}

static void all_to_all(struct rank *r, int round)
{
	for_each_peer(r, peer) {
		rank_connect(r, peer);
		rank_await(r, rank_may_speak(r, peer));
		if (round % 3)
			write_to(r, peer, round);
		send_to(r, peer, round);
		if (!(round % 3))
			write_to(r, peer, round);
	}
	for_each_peer(r, peer) {
		hear_from(r, peer, round);
		rank_await(r, !r->links[peer].unfinished);
	}
}

static void run_rank(struct rank *r)
{
	const int rounds = setting("DAPL_TEST_ROUNDS", 6);
	const int size = r->job->size;

	/* Neighbours both ask before either looks at a request, so their connects must cross. */
	rank_connect(r, (r->id + 1) % size);
	rank_connect(r, (r->id + size - 1) % size);
	for (int round = 0; round < rounds; round++)
		all_to_all(r, round);
	rank_barrier(r);
	rank_disconnect(r);
}

TEST(ranks_connect_on_demand_exchange_data_and_disconnect_at_once)
{
	const int size = setting("DAPL_TEST_RANKS", 8);

	ck_assert_int_ge(job_run(size, run_rank), size > 2 ? size : 1);
}
