// SPDX-License-Identifier: BSD-2-Clause
/* A peer whose slots and acknowledgements are well formed, and ask for what it may not have. */
#include "mock.h"

#define SIZE (64 * KIB)
#define BULKY 128 /* too long for a slot */
#define RIGHTS (DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC)

struct target {
	struct side *s;
	struct region open, local, foreign, freed;
};

static struct target target_open(void)
{
	struct target t = { .s = deep_side(SIZE) };
	DAT_PZ_HANDLE pz;

	log_capture();
	OK(dat_pz_create(t.s->ia, &pz));
	t.freed = guarded_region(t.s, t.s->pz, SIZE, RIGHTS);
	OK(dat_lmr_free(t.freed.lmr));
	t.open = guarded_region(t.s, t.s->pz, SIZE, RIGHTS);
	t.local = guarded_region(t.s, t.s->pz, SIZE, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
	t.foreign = guarded_region(t.s, pz, SIZE, RIGHTS);
	return t;
}

static void expect_untouched(const struct region *r)
{
	ck_assert(is_zero(r->bytes, r->size));
	guarded_check(r);
}

static void expect_contained(const struct target *t)
{
	guarded_check(&t->s->mem);
	guarded_check(&t->open);
	expect_untouched(&t->local);
	expect_untouched(&t->foreign);
	expect_untouched(&t->freed);
}

static struct shm_slot aimed(enum shm_op op, const struct region *r, int64_t offset, uint32_t size)
{
	return (struct shm_slot){ .op = op,
				  .size = size,
				  .length = size,
				  .address = (uintptr_t)r->bytes + offset,
				  .key = r->rmr_context,
				  .payload.operands = { size > SHM_INLINE ? 0 : UINT64_MAX, 1 } };
}

/* Returns why the library stopped short, if it says; or -1 if it took the slot. */
static int outcome(const struct target *t, const struct mock *m)
{
	unsigned int turns = 0;

	while ((uint32_t)m->out->ack != m->head && ep_state(t->s->ep) == DAT_EP_STATE_CONNECTED &&
	       !(m->out->ack >> 32))
		spin(&turns, "the library to answer");
	return (uint32_t)m->out->ack == m->head ? -1 : (int)(m->out->ack >> 32);
}

static void expect_refused(const struct target *t, const struct shm_slot *slot, int nak)
{
	struct mock m;

	OK(post_recv(t->s, SIZE - 16, 16, 1));
	m = mock_connect(t->s);
	fill(m.rings->bulk[SHM_ACTIVE], SHM_BULK, 0);
	mock_post(&m, slot);
	ck_assert_int_eq(outcome(t, &m), nak);
	expect_event(t->s->conn_evd, DAT_CONNECTION_EVENT_BROKEN);
	expect_dto(t->s->recv_evd, 1,
		   nak == SHM_NAK_RECEIVE ? DAT_DTO_ERR_LOCAL_LENGTH : DAT_DTO_ERR_FLUSHED);
	mock_expect_hangup(&m);
	expect_contained(t);
	expect_untouched(&t->open);
	expect_untouched(&t->s->mem);
	mock_free(&m);
	OK(dat_ep_reset(t->s->ep));
}

static const enum shm_op remote_ops[] = { SHM_WRITE, SHM_READ, SHM_FETCH_ADD, SHM_COMPARE_SWAP };

TEST_EACH(good_slot_is_carried_out, ARRAY_SIZE(remote_ops))
{
	const struct target t = target_open();
	struct shm_slot slot = aimed(remote_ops[_i], &t.open, SIZE - 8, 8);
	struct mock m = mock_connect(t.s);

	if (slot.op == SHM_COMPARE_SWAP)
		slot.payload.operands[0] = 0;
	mock_post(&m, &slot);
	ck_assert_int_eq(outcome(&t, &m), -1);
	ck_assert(is_zero(t.open.bytes + SIZE - 8, 8) == (slot.op == SHM_READ));
	deep_close(t.s);
}

TEST_EACH(keys_rights_and_bounds_are_checked, ARRAY_SIZE(remote_ops))
{
	const struct target t = target_open();
	const enum shm_op op = remote_ops[_i];
	struct shm_slot slots[] = {
		aimed(op, &t.open, 0, 8),    aimed(op, &t.open, 0, 8),	aimed(op, &t.open, 0, 8),
		aimed(op, &t.open, SIZE, 8), aimed(op, &t.open, -8, 8), aimed(op, &t.local, 0, 8),
		aimed(op, &t.foreign, 0, 8), aimed(op, &t.freed, 0, 8),
	};

	slots[0].key = 0;
	slots[1].key = t.freed.rmr_context;
	slots[2].address = UINT64_MAX - 7;
	for (int i = 0; i < ARRAY_SIZE(slots); i++)
		expect_refused(&t, &slots[i], SHM_NAK_ACCESS);
	deep_close(t.s);
}

TEST(lengths_and_offsets_are_checked)
{
	const struct target t = target_open();
	const uint64_t at = (uintptr_t)t.open.bytes;
	const uint32_t key = t.open.rmr_context;
	/* Operation, flags, size, length, address, key. */
	const struct shm_slot malformed[] = {
		{ 0, 0, 0, 8, 8, at, key, .payload.offset = 1 },
		{ 0, SHM_COMPARE_SWAP + 1, 0, 8, 8, at, key, .payload.offset = 1 },
		{ 0, SHM_SEND, 0, 32, 8, 0, 0, .payload.offset = 1 },
		{ 0, SHM_WRITE, 0, BULKY, 8, at + SIZE - 8, key, .payload.offset = 0 },
		{ 0, SHM_WRITE, 0, BULKY, BULKY, at, key, .payload.offset = SHM_BULK - BULKY + 1 },
		{ 0, SHM_READ, 0, BULKY, BULKY, at, key, .payload.offset = UINT32_MAX - 31 },
		{ 0, SHM_READ, 0, UINT32_MAX, UINT32_MAX, at, key, .payload.offset = 1 },
		{ 0, SHM_READ, SHM_PULL, 64, 8, at, key, .payload.offset = 0 },
		{ 0, SHM_FETCH_ADD, 0, 8, 8, at + 1, key, .payload.offset = 1 },
		{ 0, SHM_FETCH_ADD, 0, 0, 0, at - 8, key, .payload.offset = 1 },
		{ 0, SHM_WRITE, SHM_PULL, 16 * (DAPL_MAX_SEGMENTS + 1), 64, at, key,
		  .payload.offset = 0 },
		{ 0, SHM_WRITE, SHM_PULL, 16, 64, at, key, .payload.operands = { at, 65 } },
	};
	const struct shm_slot overhang = aimed(SHM_WRITE, &t.open, SIZE - 63, 64);
	const struct shm_slot long_send = aimed(SHM_SEND, &t.open, 0, 17);

	for (int i = 0; i < ARRAY_SIZE(malformed); i++)
		expect_refused(&t, &malformed[i], SHM_NAK_NONE);
	expect_refused(&t, &overhang, SHM_NAK_ACCESS);
	expect_refused(&t, &long_send, SHM_NAK_RECEIVE);
	deep_close(t.s);
}

static struct shm_slot random_slot(uint64_t *random, const struct target *t)
{
	static const uint32_t sizes[] = { 0,	1,    8,	  8,
					  16,	32,   SHM_INLINE, SHM_INLINE + 1,
					  4096, SIZE, SIZE + 1 };
	const struct region *regions[] = { &t->local, &t->foreign, &t->freed };
	const uint32_t region = random_below(random, 30);
	const uint32_t size = sizes[random_below(random, ARRAY_SIZE(sizes))];
	const uint32_t length =
		random_below(random, 4) ? size : sizes[random_below(random, ARRAY_SIZE(sizes))];
	const int64_t edge = random_below(random, 2) ? 0 : (int64_t)SIZE - length;
	struct shm_slot slot = aimed(SHM_SEND + random_below(random, 4),
				     region < 3 ? regions[region] : &t->open, edge, size);

	slot.length = length;
	if (!random_below(random, 8))
		slot.address += (int64_t)random_below(random, 17) - 8;
	if (!random_below(random, 8))
		slot.flags = (uint8_t)random_below(random, 16);
	return slot;
}

TEST(random_slots_stay_within_their_rights)
{
	const struct target t = target_open();
	uint64_t random = 1;
	int taken = 0;

	for (int round = 0; round < 300; round++) {
		struct mock m;

		for (int i = 0; i < DEPTH; i++)
			OK(post_recv(t.s, 0, SIZE, i));
		m = mock_connect(t.s);
		fill(m.rings->bulk[SHM_ACTIVE], SIZE + 1, 0);
		for (int i = 0; i < DEPTH; i++, taken++) {
			const struct shm_slot slot = random_slot(&random, &t);

			mock_post(&m, &slot);
			if (outcome(&t, &m) >= 0)
				break;
		}
		mock_free(&m);
		expect_ended(t.s->conn_evd);
		for (int i = 0; i < DEPTH; i++)
			OK(dat_evd_dequeue(t.s->recv_evd, &(DAT_EVENT){ 0 }));
		expect_empty(t.s->recv_evd);
		OK(dat_ep_reset(t.s->ep));
	}
	ck_assert_int_gt(taken, 100);
	expect_contained(&t);
	deep_close(t.s);
}

/* One slot is outstanding. */
static const uint64_t bad_acks[] = { 2, UINT32_MAX, (uint64_t)SHM_NAK_PULL << 32,
				     (uint64_t)(SHM_NAK_PULL + 1) << 32 };

TEST_EACH(bad_acknowledgement_breaks_the_connection, ARRAY_SIZE(bad_acks))
{
	const struct target t = target_open();
	const struct mock m = mock_connect(t.s);

	OK(post_read(t.s, SIZE - BULKY, (DAT_RMR_TRIPLET){ 4096, BULKY, 1 }, 1));
	fill(m.rings->bulk[SHM_PASSIVE], BULKY, 0);
	m.in->ack = bad_acks[_i];
	mock_notify(&m);
	expect_event(t.s->conn_evd, DAT_CONNECTION_EVENT_BROKEN);
	expect_dto(t.s->request_evd, 1, DAT_DTO_ERR_FLUSHED);
	expect_untouched(&t.s->mem);
	ck_assert_int_eq(log_count("corrupted"), 1);
	deep_close(t.s);
}

TEST(answer_to_a_read_cannot_be_redirected)
{
	const struct target t = target_open();
	const struct mock m = mock_connect(t.s);

	OK(post_read(t.s, SIZE - BULKY, (DAT_RMR_TRIPLET){ 4096, BULKY, 1 }, 1));
	fill(m.rings->bulk[SHM_PASSIVE], SHM_BULK, 0);
	m.in->slots[0].size = m.in->slots[0].length = KIB;
	m.in->slots[0].payload.offset = UINT32_MAX;
	m.in->ack = 1;
	mock_notify(&m);
	expect_done(t.s->request_evd, 1);
	ck_assert(is_filled(t.s->mem.bytes + SIZE - BULKY, BULKY, 0));
	guarded_check(&t.s->mem);
	deep_close(t.s);
}
