// SPDX-License-Identifier: BSD-2-Clause
/* Posted work whose LMR is freed, keys that come round, and what a free has to visit. */
#include "inside.h"

#define LONG_SEND (20 * KIB)

static struct pair connected_pair(size_t size)
{
	const struct pair p = deep_pair(size);

	log_capture();
	pair_establish(p);
	return p;
}

static void close_both(struct pair p)
{
	deep_close(p.client);
	deep_close(p.server);
}

TEST_EACH(long_send_takes_nothing_from_memory_that_is_freed, PATHS)
{
	struct pair p;

	use_path(_i);
	p = connected_pair(MIB);
	OK(post_send(p.client, 0, MIB, 1));
	OK(dat_lmr_free(p.client->mem.lmr));
	fill(p.client->mem.bytes, MIB, 1);
	OK(post_recv(p.server, 0, MIB, 1));
	expect_dto(p.client->request_evd, 1, DAT_DTO_ERR_LOCAL_PROTECTION);
	expect_dto(p.server->recv_evd, 1, DAT_DTO_ERR_FLUSHED);
	ck_assert(is_zero(p.server->mem.bytes, MIB));
	close_both(p);
}

TEST(key_does_not_come_round_soon)
{
	struct side *s = side_open();
	const DAT_LMR_CONTEXT first = s->mem.lmr_context;
	int reuses = 0;

	for (int i = 0; i < 2 << (32 - SHM_KEY_BITS); i++) {
		region_free(&s->mem);
		s->mem = region_create(s, s->pz, 8, DAT_MEM_PRIV_ALL_FLAG);
		if (s->mem.lmr_context == first)
			ck_abort_msg("the key came round after %d registrations", i + 1);
		reuses += s->mem.lmr_context % SHM_KEYS == first % SHM_KEYS;
	}
	ck_assert_int_gt(reuses, 0);
	ck_assert_int_le(reuses, 32);
	side_close(s);
}

/* Sixteen million registrations take too long, so this puts the key in force again by hand. */
TEST_EACH(receive_whose_key_has_come_round_for_other_memory_fails, 3)
{
	static const size_t sizes[] = { 8, KIB, LONG_SEND };
	const struct pair p = connected_pair(LONG_SEND);
	const DAT_LMR_CONTEXT key = p.server->mem.lmr_context;
	struct shm_key *entry = &qp_of(p.server)->table->keys[key % SHM_KEYS];

	OK(post_recv(p.server, 0, sizes[_i], 1));
	OK(dat_lmr_free(p.server->mem.lmr));
	entry->start += LONG_SEND;
	entry->key = key;
	fill(p.client->mem.bytes, LONG_SEND, 1);
	OK(post_send(p.client, 0, sizes[_i], 1));
	expect_dto(p.server->recv_evd, 1, DAT_DTO_ERR_LOCAL_PROTECTION);
	ck_assert(is_zero(p.server->mem.bytes, LONG_SEND));
	close_both(p);
}

static int cqs_that_a_free_visits(const struct side *s)
{
	const struct shm_hca *hca = shm_hca_of(qp_of(s)->qp.hca);
	int count = 0;

	for (int i = 0; i < ARRAY_SIZE(hca->active_cqs); i++)
		count += __builtin_popcountll(hca->active_cqs[i] | hca->doorbells->rung[i]);
	return count;
}

TEST(free_leaves_idle_cqs_alone_and_still_places_what_arrives)
{
	const struct pair p = connected_pair(KIB);
	struct shm_cq *cq = qp_of(p.server)->rx.queue.cq;

	pair_ping(p);
	ck_assert_int_eq(cqs_that_a_free_visits(p.server), 2);
	for (int i = 0; i < 20; i++) {
		struct region r = region_create(p.server, p.server->pz, 8, DAT_MEM_PRIV_ALL_FLAG);

		region_free(&r);
	}
	ck_assert_int_eq(cqs_that_a_free_visits(p.server), 0);

	/* With no wake-up for the event thread, only the free can place the message. */
	qp_of(p.client)->tx.peer.answered = cq->doorbell->armed;
	fill(p.client->mem.bytes, 8, 2);
	OK(post_recv(p.server, 64, 8, 1));
	OK(post_send(p.client, 0, 8, 1));
	OK(dat_lmr_free(p.server->mem.lmr));
	ck_assert(is_filled(p.server->mem.bytes + 64, 8, 2));
	expect_done(p.server->recv_evd, 1);
	close_both(p);
}
