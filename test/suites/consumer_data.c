// SPDX-License-Identifier: BSD-2-Clause
/* What MPI runtimes and benchmarks assume about moving data. */
#include <sys/param.h>
#include <sys/resource.h>

#include "harness.h"

#define MIB ((size_t)1 << 20)
#define QUIETLY (DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_UNSIGNALLED_FLAG)

/* Where a target looks to learn that a message is there. */
static const struct tail {
	size_t from_end, width;
	bool is_send;
} tails[] = { { 1, 1, false }, { 4, 4, false }, { 4, 1, false }, { 1, 1, true } };

static bool is_set(const void *flag, size_t width)
{
	if (width == 1)
		return __atomic_load_n((const uint8_t *)flag, __ATOMIC_ACQUIRE);
	return __atomic_load_n((const uint32_t *)flag, __ATOMIC_ACQUIRE);
}

/* The first half of the buffer is the slot that the peer fills, and the second is our source. */
static void take_turns(const struct side *s, struct peer peer, bool goes_first)
{
	static const size_t sizes[] = { 8, 64, 1024, SIDE_BYTES / 2 };
	DAT_RMR_TRIPLET remote = remote_at(&s->mem, 0, 0);

	peer_tell(peer, &remote, sizeof(remote));
	peer_hear(peer, &remote, sizeof(remote));
	for (int i = 0; i < 2 * ARRAY_SIZE(sizes) * ARRAY_SIZE(tails); i++) {
		const struct tail *tail = &tails[i / 2 % ARRAY_SIZE(tails)];
		const size_t size = sizes[i / 2 / ARRAY_SIZE(tails)];
		const uint64_t since = now_us();
		char ready = 0;

		/* Nothing can make such a device place the tail of a send last. */
		if (tail->is_send && size > sizeof(uint64_t) && places_in_any_order(s))
			continue;
		if (i % 2 != goes_first) {
			fill(s->mem.bytes + SIDE_BYTES / 2, size, i);
			remote.segment_length = size;
			peer_hear(peer, &ready, 1);
			OK(tail->is_send ? post_send(s, SIDE_BYTES / 2, size, i) :
					   post_write(s, SIDE_BYTES / 2, remote, i));
			expect_done(s->request_evd, i);
			continue;
		}
		if (tail->is_send)
			OK(post_recv(s, 0, size, i));
		peer_tell(peer, &ready, 1);
		while (!is_set(s->mem.bytes + size - tail->from_end, tail->width))
			keep_waiting(since, "the tail of a message");
		ck_assert(is_filled(s->mem.bytes, size - tail->from_end + tail->width, i));
		memset(s->mem.bytes, 0, size);
		if (tail->is_send)
			expect_done(s->recv_evd, i);
	}
}

static void take_second_turns(struct peer parent)
{
	struct side *s = side_open();

	peer_serve(parent, s);
	take_turns(s, parent, false);
	side_close(s);
}

TEST(target_polls_the_tail_of_a_write_or_a_send_and_reuses_the_slot)
{
	const struct peer child = peer_start(take_second_turns);
	struct side *s = side_open();

	peer_connect(child, s);
	take_turns(s, child, true);
	peer_join(child);
	side_close(s);
}

TEST(send_does_not_overtake_the_large_writes_before_it)
{
	struct pair p = pair_connect();
	struct region from = region_create(p.client, p.client->pz, 2 * MIB, DAT_MEM_PRIV_ALL_FLAG);
	struct region to = region_create(p.server, p.server->pz, 2 * MIB, DAT_MEM_PRIV_ALL_FLAG);

	fill(from.bytes, from.size, 1);
	OK(post_recv(p.server, 0, 8, 1));
	for (size_t at = 0; at < from.size; at += MIB) {
		DAT_LMR_TRIPLET local = local_at(&from, at, MIB);
		DAT_RMR_TRIPLET remote = remote_at(&to, at, MIB);

		OK(dat_ep_post_rdma_write(p.client->ep, 1, &local, cookie(0), &remote,
					  DAT_COMPLETION_SUPPRESS_FLAG));
	}
	OK(post_send(p.client, 0, 8, 2));
	expect_done(p.server->recv_evd, 1);
	ck_assert_uint_eq(to.bytes[to.size - 1], from.bytes[from.size - 1]);
	ck_assert(!memcmp(to.bytes, from.bytes, to.size));
	expect_done(p.client->request_evd, 2);
	region_free(&from);
	region_free(&to);
	pair_close(p);
}

static long sleeps_so_far(void)
{
	struct rusage usage;

	ck_assert_int_eq(getrusage(RUSAGE_THREAD, &usage), 0);
	return usage.ru_nvcsw;
}

TEST(empty_dequeues_do_not_sleep_and_miss_no_event)
{
	const int polls = 20000;
	struct pair p = pair_connect();
	const long sleeps = sleeps_so_far();
	uint64_t since;
	DAT_EVENT event;
	DAT_RETURN ret;

	OK(post_recv(p.server, 0, 8, 1));
	for (int i = 0; i < polls; i++)
		expect_empty(p.server->recv_evd);
	/* The event thread may hold the EVD's lock now and then. */
	ck_assert_int_lt(sleeps_so_far() - sleeps, polls / 100);

	OK(post_send(p.client, 0, 8, 2));
	since = now_us();
	while ((ret = dat_evd_dequeue(p.server->recv_evd, &event)) == DAT_QUEUE_EMPTY)
		keep_waiting(since, "the message");
	OK(ret);
	ck_assert_uint_eq(event.event_data.dto_completion_event_data.user_cookie.as_64, 1);
	pair_close(p);
}

/* Connect two new EPs of one side to each other, with all four streams on @evd. */
static void connect_on(const struct side *s, DAT_EVD_HANDLE evd, DAT_COUNT depth,
		       DAT_EP_HANDLE eps[2])
{
	const DAT_EP_ATTR attr = { .max_recv_dtos = depth, .max_request_dtos = depth };

	for (int i = 0; i < 2; i++)
		OK(dat_ep_create(s->ia, s->pz, evd, evd, s->conn_evd, &attr, &eps[i]));
	OK(ep_connect(eps[0], s, s->qual));
	OK(dat_cr_accept(side_next_request(s), eps[1], 0, NULL));
	for (int i = 0; i < 2; i++)
		expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
}

/* The four posts take the cookies from @first on. */
static void post_both_ways(DAT_EP_HANDLE eps[2], uint64_t first)
{
	for (int i = 0; i < 2; i++)
		OK(dat_ep_post_recv(eps[i], 0, NULL, cookie(first + i), 0));
	for (int i = 0; i < 2; i++)
		OK(dat_ep_post_send(eps[i], 0, NULL, cookie(first + 2 + i), 0));
}

/* Open MPI grows the EVD for each peer, and MVAPICH2 keeps one length however many there are. */
TEST_EACH(one_evd_serves_both_directions_of_many_eps_whether_it_grows_or_not, 2)
{
	enum {
		LINKS = 8,
		POSTS = 4 * LINKS,
		DEPTH = 300
	};
	const bool grows = _i;
	struct side *s = side_open();
	DAT_EVD_HANDLE evd = evd_create(s, grows ? 4 : 6000, DAT_EVD_DTO_FLAG);
	DAT_EP_HANDLE eps[LINKS][2];
	bool seen[POSTS] = { false };

	side_listen(s);
	for (int i = 0; i < LINKS; i++) {
		if (grows)
			OK(dat_evd_resize(evd, 4 * DEPTH * (i + 1)));
		connect_on(s, evd, DEPTH, eps[i]);
		post_both_ways(eps[i], 4UL * i);
	}
	for (int i = 0; i < POSTS; i++) {
		const DAT_DTO_COMPLETION_EVENT_DATA dto =
			expect_event(evd, DAT_DTO_COMPLETION_EVENT)
				.event_data.dto_completion_event_data;
		const uint64_t id = dto.user_cookie.as_64;

		ck_assert(dto.status == DAT_DTO_SUCCESS && id < POSTS && !seen[id]);
		ck_assert_ptr_eq(dto.ep_handle, eps[id / 4][id % 2]);
		seen[id] = true;
	}
	expect_empty(evd);
	expect_empty(s->async_evd);
	side_close(s);
}

/* NetPIPE asks for 50,000 whatever the adapter's limit is, and for one event when they run out. */
TEST(queues_of_50000_take_as_many_suppressed_requests_in_a_row)
{
	const DAT_EP_ATTR attr = { .request_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG,
				   .max_recv_dtos = 50000,
				   .max_request_dtos = 50000 };
	/* An emulated processor would need too long for all of them. */
	const uint32_t batches = in_guest() ? 2 : 50;
	struct pair p = pair_open();
	DAT_LMR_TRIPLET local = local_at(&p.client->mem, 0, 1);

	side_renew_ep(p.client, &attr);
	ck_assert_int_eq(ep_param(p.client->ep).ep_attr.max_request_dtos,
			 MIN(attr.max_request_dtos, p.client->attr.max_dto_per_ep));
	pair_establish(p);
	p.client->mem.bytes[0] = 1;
	for (uint32_t batch = 0; batch < batches; batch++) {
		DAT_RMR_TRIPLET remote = remote_at(&p.server->mem, batch, 1);
		const uint64_t since = now_us();

		for (int i = 0; i < 1000; i++)
			OK(dat_ep_post_rdma_write(p.client->ep, 1, &local, cookie(1), &remote,
						  QUIETLY));
		/* Like a ping-pong, never run far ahead of the target. */
		while (!is_set(p.server->mem.bytes + batch, 1))
			keep_waiting(since, "a write");
	}
	OK(dat_ep_post_recv(p.server->ep, 0, NULL, cookie(0), 0));
	OK(dat_ep_post_send(p.client->ep, 0, NULL, cookie(0), 0));
	expect_done(p.client->request_evd, 0);
	expect_done(p.server->recv_evd, 0);
	expect_empty(p.client->async_evd);
	pair_close(p);
}

TEST(send_needs_only_local_write_and_its_event_has_its_length_and_whole_cookie)
{
	const uint64_t id = UINT64_C(0x8badf00d80000001);
	struct pair p = pair_connect();
	struct region from =
		region_create(p.client, p.client->pz, 1000, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
	DAT_LMR_TRIPLET local = local_at(&from, 0, from.size);

	fill(from.bytes, from.size, 1);
	OK(post_recv(p.server, 0, SIDE_BYTES, ~id));
	OK(dat_ep_post_send(p.client->ep, 1, &local, cookie(id), 0));
	ck_assert_uint_eq(expect_done(p.client->request_evd, id).transfered_length, from.size);
	expect_done(p.server->recv_evd, ~id);
	ck_assert(is_filled(p.server->mem.bytes, from.size, 1));
	region_free(&from);
	pair_close(p);
}
