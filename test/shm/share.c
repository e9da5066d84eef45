// SPDX-License-Identifier: BSD-2-Clause
/* Both ends copy a long transfer while both poll, and it arrives whole whatever the sender does. */
#include "inside.h"

#define SIZE (256 * KIB + 5)

static struct pair pair;
static pthread_t pusher;
static atomic_bool started, taken, released;
static void (*spoil_offer)(struct shm_share *share);

static struct shm_share *share(void)
{
	return &qp_of(pair.client)->tx.ring->share;
}

static void await_flag(const atomic_bool *flag, const char *what)
{
	for (unsigned int turns = 0; !*flag;)
		spin(&turns, what);
}

static const struct iovec *pause_the_push(const struct iovec *remote)
{
	taken = true;
	await_flag(&released, "the test to let the push go on");
	return remote;
}

/* A wait for two events polls, and leaves the send's completion where it is. */
static void *poll_as_the_sender(void *unused)
{
	for (unsigned int turns = 0; !taken && share()->state == SHM_SHARE_OFFERED;) {
		dat_evd_wait(pair.client->request_evd, 0, 2, &(DAT_EVENT){ 0 }, &(DAT_COUNT){ 0 });
		spin(&turns, "the sender to take its share");
	}
	taken = true;
	return unused;
}

/* The receiver is about to pull. If it has made an offer, it waits until the sender has it. */
static const struct iovec *let_the_sender_poll(const struct iovec *remote)
{
	if (share()->state != SHM_SHARE_OFFERED)
		return remote;
	if (spoil_offer)
		spoil_offer(share());
	else
		direct_calls.before_next = pause_the_push;
	ck_assert_int_eq(pthread_create(&pusher, NULL, poll_as_the_sender, NULL), 0);
	await_flag(&taken, "the sender to take its share");
	started = true;
	return remote;
}

/* The first half of the buffer has a key of its own. */
static void post_halves(const struct region *first, const struct region *rest)
{
	DAT_LMR_TRIPLET iov[] = { local_at(first, 0, SIZE / 2),
				  local_at(rest, SIZE / 2, SIZE - SIZE / 2) };

	memset(first->bytes, 0, SIZE);
	OK(dat_ep_post_recv(pair.server->ep, 2, iov, cookie(1), DAT_COMPLETION_DEFAULT_FLAG));
}

/*
 * Send until the sender takes a share: the event thread, which offers none, may get there first.
 * Returns whether that message has been received by now.
 */
static bool start_sharing(struct region *rest)
{
	const uint64_t since = now_us();

	pair = deep_pair(SIZE);
	pair_establish(pair);
	*rest = pair.server->mem;
	OK(dat_lmr_create(pair.server->ia, DAT_MEM_TYPE_VIRTUAL,
			  (DAT_REGION_DESCRIPTION){ .for_va = rest->bytes }, SIZE, pair.server->pz,
			  DAT_MEM_PRIV_LOCAL_WRITE_FLAG, DAT_VA_TYPE_VA, &rest->lmr,
			  &rest->lmr_context, &rest->rmr_context, NULL, NULL));
	/* With this, the sender's polls look at the connection. */
	pair_ping(pair);
	fill(pair.client->mem.bytes, SIZE, 1);
	for (;;) {
		bool received = false;

		post_halves(&pair.server->mem, rest);
		direct_calls.before_next = let_the_sender_poll;
		OK(post_send(pair.client, 0, SIZE, 1));
		for (unsigned int turns = 0; !received && !started; spin(&turns, "a pull"))
			received = !dat_evd_dequeue(pair.server->recv_evd, &(DAT_EVENT){ 0 });
		if (started)
			return received;
		expect_done(pair.client->request_evd, 1);
		if (now_us() - since > 1000000)
			keep_waiting(since, "the receiver to offer a share");
	}
}

static void expect_whole(void)
{
	expect_done(pair.client->request_evd, 1);
	ck_assert(is_filled(pair.server->mem.bytes, SIZE, 1));
	guarded_check(&pair.server->mem);
	deep_close(pair.client);
	deep_close(pair.server);
}

static void expect_no_end_until_released(void)
{
	for (int i = 0; i < 100; i++)
		expect_empty(pair.server->recv_evd);
	ck_assert(is_zero(pair.server->mem.bytes, SHM_MIN_SHARE));
	ck_assert(is_zero(pair.server->mem.bytes + SIZE - SHM_TAIL, SHM_TAIL));
	released = true;
	pthread_join(pusher, NULL);
}

TEST(tail_and_completion_wait_for_the_senders_share)
{
	struct region rest;

	if (!direct_access_works())
		SKIP(NO_DIRECT_ACCESS);
	ck_assert(!start_sharing(&rest));
	expect_no_end_until_released();
	ck_assert_uint_eq(share()->state, SHM_SHARE_PUSHED);
	/* The receiver makes no further call. */
	watch_byte(pair.server->mem.bytes + SIZE - 1);
	expect_done(pair.server->recv_evd, 1);
	expect_whole();
}

TEST(receive_that_fails_waits_for_the_senders_share)
{
	struct region rest;

	if (!direct_access_works())
		SKIP(NO_DIRECT_ACCESS);
	log_capture();
	ck_assert(!start_sharing(&rest));
	/* A free would need the event thread, which may be waiting for the paused sender. */
	qp_of(pair.server)->table->keys[rest.lmr_context % SHM_KEYS].key = 0;
	expect_no_end_until_released();
	expect_dto(pair.server->recv_evd, 1, DAT_DTO_ERR_LOCAL_PROTECTION);
	deep_close(pair.client);
	deep_close(pair.server);
}

static void beyond_the_message(struct shm_share *offer)
{
	offer->position = SIZE - offer->size + 1;
}

static void beyond_the_buffer(struct shm_share *offer)
{
	offer->address += SIZE - offer->size + 1;
}

static void of_another_slot(struct shm_share *offer)
{
	offer->slot++;
}

static void under_another_key(struct shm_share *offer)
{
	offer->key += SHM_KEYS;
}

static void (*const bad_offers[])(struct shm_share *offer) = { beyond_the_message,
							       beyond_the_buffer, of_another_slot,
							       under_another_key };

TEST_EACH(bad_offer_is_returned_and_the_receiver_copies_all, ARRAY_SIZE(bad_offers))
{
	struct region rest;

	if (!direct_access_works())
		SKIP(NO_DIRECT_ACCESS);
	spoil_offer = bad_offers[_i];
	if (!start_sharing(&rest))
		expect_done(pair.server->recv_evd, 1);
	pthread_join(pusher, NULL);
	ck_assert_uint_eq(share()->state, SHM_SHARE_RETURNED);
	expect_whole();
}
