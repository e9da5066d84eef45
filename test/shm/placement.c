// SPDX-License-Identifier: BSD-2-Clause
/* When data lands, and in what order, as a target that spins on its memory sees it. */
#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

#include "inside.h"

#define ARENA (4 * MIB)
#define BATCH 500
#define ROUNDS 200

/* Besides the two paths: the direct one, to a target that starts and stops polling. */
#define BY_TURNS PATHS

static int batches;
static bool by_turns;

struct piece {
	size_t from, to, size;
};

/* Both ends draw the same pieces, one after another in the arena. */
static struct piece next_piece(uint64_t *random, struct piece last, int index)
{
	static const uint32_t limits[] = { 16, 64, 256, 4096 };
	struct piece piece;

	piece.size = 1 + random_below(random, index % 250 ? limits[index % 4] : 100000);
	piece.from = random_below(random, 251);
	piece.to = last.to + last.size + random_below(random, 16);
	return piece;
}

/* The writer would soon learn to go directly for good, and here the way must keep changing. */
static void forget_backoff(const struct side *s)
{
	struct shm_route *route = &qp_of(s)->tx.route;

	route->evidence_needed = 1;
	route->trusted = true;
}

static void write_pieces(struct peer parent)
{
	const struct end e = end_join(parent, ARENA);
	uint64_t random = 1;

	fill(e.s->mem.bytes, ARENA, 0);
	for (int batch = 0; batch < batches; batch++) {
		struct piece piece = { 0 };

		meet(parent);
		if (by_turns)
			forget_backoff(e.s);
		for (int i = 0; i < BATCH + DEPTH; i++) {
			if (i >= DEPTH)
				expect_done(e.s->request_evd, i - DEPTH);
			if (i >= BATCH)
				continue;
			piece = next_piece(&random, piece, i);
			OK(post_write(e.s, piece.from, far_at(&e, piece.to, piece.size), i));
		}
		meet(parent);
	}
	if (by_turns && qp_of(e.s)->writes_directly) {
		ck_assert_uint_gt(qp_of(e.s)->tx.head, BATCH);
		ck_assert_uint_gt(direct_calls.count, BATCH);
		ck_assert_uint_gt(qp_of(e.s)->tx.ring->late, 0);
	}
}

static void poll_for_byte(const struct side *s, const unsigned char *byte)
{
	unsigned int turns = 0;

	while (!__atomic_load_n(byte, __ATOMIC_ACQUIRE)) {
		if (dat_evd_dequeue(s->recv_evd, &(DAT_EVENT){ 0 }) != DAT_QUEUE_EMPTY)
			ck_abort_msg("a write made an event");
		spin(&turns, "data to land");
	}
}

static void take_piece(unsigned char *bytes, const unsigned char *expected, size_t size)
{
	const size_t end = size - MIN(size, 64);

	watch_byte(bytes + size - 1);
	/* What a copy does last is looked at first. */
	if (memcmp(bytes + end, expected + end, size - end) != 0 ||
	    memcmp(bytes, expected, end) != 0)
		ck_abort_msg("the flag of %zu bytes at %p came early", size, (void *)bytes);
	memset(bytes + end, 0, size - end);
	memset(bytes, 0, end);
}

TEST_EACH(tail_of_a_write_lands_last_and_once, BY_TURNS + 1)
{
	static unsigned char source[128 * KIB];
	static unsigned char zeros[ARENA];
	uint64_t random = 1;
	struct end e;

	by_turns = _i == BY_TURNS;
	use_path(by_turns ? DIRECT : _i);
	batches = (_i == RING ? 200000 : 1000000) / BATCH;
	e = end_start_apart(write_pieces, ARENA);
	fill(source, sizeof(source), 0);
	for (int batch = 0; batch < batches; batch++) {
		struct piece piece = { 0 };

		meet(e.peer);
		for (int i = 0; i < BATCH; i++) {
			piece = next_piece(&random, piece, i);
			/* It polls through four batches in eight, and stops within the next. */
			if (by_turns && batch % 8 * BATCH + i < 4 * BATCH + batch % BATCH)
				poll_for_byte(e.s, e.s->mem.bytes + piece.to + piece.size - 1);
			take_piece(e.s->mem.bytes + piece.to, source + piece.from, piece.size);
		}
		meet(e.peer);
		ck_assert_msg(!memcmp(e.s->mem.bytes, zeros, piece.to + piece.size + 8),
			      "bytes landed twice, or beside their place");
	}
	peer_join(e.peer);
	deep_close(e.s);
}

static size_t size_of_round(int round)
{
	static const size_t sizes[] = { 1, 8, 31, 33, 97, 3000, 20000, 70001 };

	return sizes[round % ARRAY_SIZE(sizes)];
}

static void send_after_bursts(struct peer parent)
{
	const struct end e = end_join(parent, MIB);

	fill(e.s->mem.bytes, MIB, 0);
	for (int round = 0; round < ROUNDS; round++) {
		meet(parent);
		for (int i = 0; i < round % 32; i++)
			OK(post_send(e.s, 0, 8, i));
		for (int i = 0; i < round % 32; i++)
			expect_done(e.s->request_evd, i);
		meet(parent);
		OK(post_send(e.s, round, size_of_round(round), round));
		expect_done(e.s->request_evd, round);
	}
	meet(parent);
}

/* The bursts, which the target polls for, make its event thread stand back. */
TEST_EACH(send_lands_at_a_target_that_has_stopped_calling, PATHS)
{
	struct end e;

	use_path(_i);
	e = end_start(send_after_bursts, MIB);
	for (int round = 0; round < ROUNDS; round++) {
		const size_t size = size_of_round(round);
		unsigned char *bytes = e.s->mem.bytes + 64;
		unsigned int turns = 0;
		DAT_EVENT event;

		memset(bytes, 0, size);
		for (int i = 0; i < round % 32; i++)
			OK(post_recv(e.s, 0, 8, i));
		OK(post_recv(e.s, 64, size, round));
		meet(e.peer);
		for (int i = 0; i < round % 32; i++)
			while (dat_evd_dequeue(e.s->recv_evd, &event))
				spin(&turns, "a burst");
		meet(e.peer);
		watch_byte(bytes + size - 1);
		ck_assert(is_filled(bytes, size, round));
		expect_done(e.s->recv_evd, round);
	}
	meet(e.peer);
	peer_join(e.peer);
	deep_close(e.s);
}

static void send_then_write(struct peer parent)
{
	const struct end e = end_join(parent, MIB);

	fill(e.s->mem.bytes, MIB, 0);
	for (int round = 0; round < 5 * ROUNDS; round++) {
		const int sends = 1 + round % 5;

		meet(parent);
		for (int i = 0; i < sends; i++)
			OK(post_send(e.s, 0, size_of_round(round + i), i));
		OK(post_write(e.s, 0, far_at(&e, 0, 8), sends));
		for (int i = 0; i <= sends; i++)
			expect_done(e.s->request_evd, i);
	}
	meet(parent);
}

TEST_EACH(whoever_sees_a_write_finds_every_earlier_send, PATHS)
{
	struct end e;

	use_path(_i);
	e = end_start(send_then_write, MIB);
	for (int round = 0; round < 5 * ROUNDS; round++) {
		const int sends = 1 + round % 5;

		memset(e.s->mem.bytes, 0, 8);
		for (int i = 0; i < sends; i++)
			OK(post_recv(e.s, 64, MIB - 64, i));
		meet(e.peer);
		watch_byte(e.s->mem.bytes + 7);
		for (int i = 0; i < sends; i++)
			OK(dat_evd_dequeue(e.s->recv_evd, &(DAT_EVENT){ 0 }));
	}
	meet(e.peer);
	peer_join(e.peer);
	deep_close(e.s);
}

static void write_until_refused(struct peer parent)
{
	const struct end e = end_join(parent, MIB);
	DAT_EVENT event;

	fill(e.s->mem.bytes, MIB, 0);
	for (int i = 0; i < 3; i++)
		OK(post_write(e.s, 0, e.far, 0));
	do {
		OK(post_write(e.s, 0, e.far, 0));
		event = expect_event(e.s->request_evd, DAT_DTO_COMPLETION_EVENT);
	} while (event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS);
	ck_assert_int_eq(event.event_data.dto_completion_event_data.status,
			 DAT_DTO_ERR_REMOTE_ACCESS);
}

/* A transfer is under way when its first byte shows. Clear first what it would reach last. */
static void free_under_way(const struct region *r, int transfers)
{
	for (int i = 0; i < transfers; i++) {
		__atomic_store_n(r->bytes, 0, __ATOMIC_SEQ_CST);
		watch_byte(r->bytes);
	}
	OK(dat_lmr_free(r->lmr));
	for (size_t left = r->size; left; left -= KIB)
		memset(r->bytes + left - KIB, 0, KIB);
}

TEST_EACH(nothing_lands_after_lmr_free, 10 * PATHS)
{
	struct end e;

	use_path(_i % PATHS);
	log_capture();
	e = end_start_apart(write_until_refused, MIB);
	free_under_way(&e.s->mem, 1 + _i);
	peer_join(e.peer);
	ck_assert(is_zero(e.s->mem.bytes, MIB));
	deep_close(e.s);
}

static void send_until_refused(struct peer parent)
{
	const struct end e = end_join(parent, MIB);
	DAT_EVENT event;

	fill(e.s->mem.bytes, MIB, 0);
	for (int i = 0; i < 8; i++)
		OK(post_send(e.s, 0, MIB, 0));
	do {
		OK(post_send(e.s, 0, MIB, 0));
		event = expect_event(e.s->request_evd, DAT_DTO_COMPLETION_EVENT);
	} while (event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS);
}

/* A post is refused once the LMR is freed. */
static void *receive_until_freed(void *side)
{
	const struct side *s = side;
	DAT_EVENT event;

	OK(post_recv(s, 0, MIB, 0));
	while (post_recv(s, 0, MIB, 0) == DAT_SUCCESS) {
		unsigned int turns = 0;

		while (dat_evd_dequeue(s->recv_evd, &event))
			spin(&turns, "a message");
	}
	return NULL;
}

TEST_EACH(nothing_lands_after_lmr_free_while_another_thread_polls, 10)
{
	cpu_set_t allowed;
	pthread_t poller;
	struct end e;

	log_capture();
	ck_assert_int_eq(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	e = end_start(send_until_refused, MIB);
	run_on(&allowed, 0);
	ck_assert_int_eq(pthread_create(&poller, NULL, receive_until_freed, e.s), 0);
	run_on(&allowed, 1);
	free_under_way(&e.s->mem, 5 + _i);
	pthread_join(poller, NULL);
	OK(dat_ep_disconnect(e.s->ep, DAT_CLOSE_ABRUPT_FLAG));
	peer_join(e.peer);
	ck_assert(is_zero(e.s->mem.bytes, MIB));
	deep_close(e.s);
}
