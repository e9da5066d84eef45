// SPDX-License-Identifier: BSD-2-Clause
/* RDMA writes and reads. */
#include "harness.h"

#define LARGE ((1 << 20) + 3)

static const size_t sizes[] = { 1, 8, 64, 65, 81, 513, 4096, 4097, SIDE_BYTES - 2 };

/* A write may complete before it lands, but it lands before a later send is received. */
static void settle(struct pair p)
{
	OK(dat_ep_post_recv(p.server->ep, 0, NULL, cookie(77), 0));
	OK(dat_ep_post_send(p.client->ep, 0, NULL, cookie(77), 0));
	expect_done(p.client->request_evd, 77);
	expect_done(p.server->recv_evd, 77);
}

TEST_EACH(writes_and_reads_move_exactly_their_bytes, 2)
{
	const bool read = _i;
	struct pair p = pair_connect();
	unsigned char *from = (read ? p.server : p.client)->mem.bytes + 1;
	const unsigned char *to = (read ? p.client : p.server)->mem.bytes + 1;

	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		DAT_RMR_TRIPLET remote = remote_at(&p.server->mem, 1, sizes[i]);
		DAT_DTO_COMPLETION_EVENT_DATA dto;

		fill(from, sizes[i] + 1, i);
		OK((read ? post_read : post_write)(p.client, 1, remote, i));
		dto = expect_done(p.client->request_evd, i);
		ck_assert_int_eq(dto.operation, read ? DAT_DTO_RDMA_READ : DAT_DTO_RDMA_WRITE);
		ck_assert_uint_eq(dto.transfered_length, sizes[i]);
		if (!read)
			settle(p);
		ck_assert(is_filled(to, sizes[i], i));
		ck_assert(!to[-1] && !to[sizes[i]]);
	}
	expect_empty(p.server->recv_evd);
	expect_empty(p.server->request_evd);
	pair_close(p);
}

TEST(large_write_is_read_back)
{
	struct pair p = pair_connect();
	struct region near =
		region_create(p.client, p.client->pz, 2UL * LARGE, DAT_MEM_PRIV_ALL_FLAG);
	struct region far = region_create(p.server, p.server->pz, LARGE, DAT_MEM_PRIV_ALL_FLAG);
	DAT_LMR_TRIPLET out = local_at(&near, 0, LARGE), in = local_at(&near, LARGE, LARGE);
	DAT_RMR_TRIPLET remote = remote_at(&far, 0, LARGE);

	fill(near.bytes, LARGE, 1);
	OK(dat_ep_post_rdma_write(p.client->ep, 1, &out, cookie(1), &remote,
				  DAT_COMPLETION_SUPPRESS_FLAG));
	OK(dat_ep_post_rdma_read(p.client->ep, 1, &in, cookie(2), &remote, 0));
	expect_done(p.client->request_evd, 2);
	ck_assert(is_filled(far.bytes, LARGE, 1));
	ck_assert(is_filled(near.bytes + LARGE, LARGE, 1));
	region_free(&near);
	region_free(&far);
	pair_close(p);
}

TEST(write_gathers_and_moves_only_the_local_sum)
{
	struct pair p = pair_connect();
	const struct region *mem = &p.client->mem;
	DAT_LMR_TRIPLET gather[] = { local_at(mem, 4000, 10), local_at(mem, 0, 990) };
	DAT_RMR_TRIPLET remote = remote_at(&p.server->mem, 0, 2000);

	fill(mem->bytes + 4000, 10, 0);
	fill(mem->bytes, 2000, 10);
	OK(dat_ep_post_rdma_write(p.client->ep, 2, gather, cookie(1), &remote, 0));
	ck_assert_uint_eq(expect_done(p.client->request_evd, 1).transfered_length, 1000);
	settle(p);
	ck_assert(is_filled(p.server->mem.bytes, 1000, 0));
	ck_assert(is_zero(p.server->mem.bytes + 1000, 1000));
	pair_close(p);
}

TEST(read_scatters_and_moves_only_the_remote_length)
{
	struct pair p = pair_connect();
	const struct region *mem = &p.client->mem;
	DAT_LMR_TRIPLET scatter[] = { local_at(mem, 4000, 600), local_at(mem, 0, 600) };
	DAT_RMR_TRIPLET remote = remote_at(&p.server->mem, 0, 500);

	fill(p.server->mem.bytes, 2000, 0);
	OK(dat_ep_post_rdma_read(p.client->ep, 1, scatter, cookie(1), &remote, 0));
	ck_assert_uint_eq(expect_done(p.client->request_evd, 1).transfered_length, 500);
	ck_assert(is_filled(mem->bytes + 4000, 500, 0));
	ck_assert(is_zero(mem->bytes + 4500, 100));

	if (p.client->attr.max_iov_segments_per_rdma_read > 1) {
		remote.segment_length = 1000;
		OK(dat_ep_post_rdma_read(p.client->ep, 2, scatter, cookie(2), &remote, 0));
		expect_done(p.client->request_evd, 2);
		ck_assert(is_filled(mem->bytes + 4000, 600, 0));
		ck_assert(is_filled(mem->bytes, 400, 600));
		ck_assert(is_zero(mem->bytes + 400, 200));
	}
	pair_close(p);
}

TEST(empty_write_and_read_complete)
{
	struct pair p = pair_connect();
	DAT_RMR_TRIPLET remote = remote_at(&p.server->mem, 0, 0);

	OK(dat_ep_post_rdma_write(p.client->ep, 0, NULL, cookie(0), &remote, 0));
	OK(dat_ep_post_rdma_read(p.client->ep, 0, NULL, cookie(1), &remote, 0));
	for (int i = 0; i < 2; i++)
		ck_assert_uint_eq(expect_done(p.client->request_evd, i).transfered_length, 0);
	pair_ping(p);
	pair_close(p);
}

TEST(reads_beyond_the_read_depth_queue_up_in_both_directions)
{
	struct pair p = pair_connect();
	const struct side *sides[] = { p.client, p.server, p.client };

	for (int way = 0; way < 2; way++) {
		const struct side *reader = sides[way], *target = sides[way + 1];

		fill(target->mem.bytes, SIDE_BYTES, way);
		for (size_t i = 0; i < 16; i++)
			OK(post_read(reader, i * 1024, remote_at(&target->mem, i * 1024, 1024), i));
		for (size_t i = 0; i < 16; i++)
			expect_done(reader->request_evd, i);
		ck_assert(is_filled(reader->mem.bytes, SIDE_BYTES, way));
	}
	pair_close(p);
}

/* Large enough not to go inline, where the bytes would be copied when the send is posted. */
TEST(fenced_send_carries_what_the_read_before_it_fetched)
{
	const size_t half = SIDE_BYTES / 2;
	struct pair p = pair_connect();
	DAT_LMR_TRIPLET segment = local_at(&p.client->mem, 0, half);

	fill(p.server->mem.bytes, half, 1);
	OK(post_recv(p.server, half, half, 1));
	OK(post_read(p.client, 0, remote_at(&p.server->mem, 0, half), 2));
	OK(dat_ep_post_send(p.client->ep, 1, &segment, cookie(3),
			    DAT_COMPLETION_BARRIER_FENCE_FLAG));
	expect_done(p.server->recv_evd, 1);
	expect_done(p.client->request_evd, 2);
	expect_done(p.client->request_evd, 3);
	ck_assert(is_filled(p.server->mem.bytes + half, half, 1));
	pair_close(p);
}

static void be_a_passive_target(struct peer parent)
{
	struct side *s = side_open();
	DAT_RMR_TRIPLET remote = remote_at(&s->mem, 0, 4096);
	char done;

	peer_serve(parent, s);
	peer_tell(parent, &remote, sizeof(remote));
	peer_hear(parent, &done, 1);
	ck_assert(is_filled(s->mem.bytes, 4096, 1));
	side_close(s);
}

TEST(rdma_needs_no_call_from_the_target_process)
{
	struct peer child = peer_start(be_a_passive_target);
	struct side *s = side_open();
	DAT_RMR_TRIPLET remote;

	peer_connect(child, s);
	peer_hear(child, &remote, sizeof(remote));
	fill(s->mem.bytes, 4096, 1);
	OK(post_write(s, 0, remote, 1));
	OK(post_read(s, 4096, remote, 2));
	expect_done(s->request_evd, 1);
	expect_done(s->request_evd, 2);
	ck_assert(is_filled(s->mem.bytes + 4096, 4096, 1));
	peer_tell(child, "", 1);
	peer_join(child);
	side_close(s);
}

enum trespass {
	FREED_KEY,
	PAST_THE_END,
	NO_PRIVILEGE,
	OTHER_PZ,
	TRESPASSES
};

/* Make a region on the target, and return 64 bytes of it that its peer may not touch. */
static DAT_RMR_TRIPLET forbid(const struct side *s, enum trespass how, bool read, struct region *r)
{
	const DAT_MEM_PRIV_FLAGS needed =
		read ? DAT_MEM_PRIV_REMOTE_READ_FLAG : DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
	DAT_PZ_HANDLE pz = s->pz;

	if (how == OTHER_PZ)
		OK(dat_pz_create(s->ia, &pz));
	*r = region_create(s, pz, 64, DAT_MEM_PRIV_ALL_FLAG & ~(how == NO_PRIVILEGE ? needed : 0));
	fill(r->bytes, r->size, 1);
	if (how == FREED_KEY)
		OK(dat_lmr_free(r->lmr));
	if (how != PAST_THE_END)
		return remote_at(r, 0, 64);
	return remote_at(r, read ? 1 : refused_overshoot(s), 64);
}

TEST_EACH(forbidden_access_moves_nothing_and_breaks_the_connection, 2 * TRESPASSES)
{
	const bool read = _i % 2;
	struct pair p = pair_connect();
	struct region target;
	DAT_RMR_TRIPLET remote = forbid(p.server, (enum trespass)(_i / 2), read, &target);

	OK(post_recv(p.client, 0, 8, 1));
	OK((read ? post_read : post_write)(p.client, 0, remote, 2));
	if (transport_is(p.client, "iWARP")) {
		/* The target just hangs up, and by then a write has completed. */
		DAT_EVENT event = expect_event(p.client->request_evd, DAT_DTO_COMPLETION_EVENT);

		ck_assert(!read ||
			  event.event_data.dto_completion_event_data.status != DAT_DTO_SUCCESS);
		expect_ended(p.client->conn_evd);
	} else {
		expect_event(p.client->conn_evd, DAT_CONNECTION_EVENT_BROKEN);
		expect_dto(p.client->request_evd, 2, DAT_DTO_ERR_REMOTE_ACCESS);
	}
	expect_dto(p.client->recv_evd, 1, DAT_DTO_ERR_FLUSHED);
	expect_ended(p.server->conn_evd);
	ck_assert(is_filled(target.bytes, target.size, 1));
	ck_assert(is_zero(p.client->mem.bytes, 64));
	pair_close(p);
	free(target.bytes);
}

/* Where a write goes in two parts, the one that is within the region may land. */
TEST_EACH(write_that_overshoots_by_a_byte_lands_nothing_outside_or_in_its_last_word, 2)
{
	const bool split = _i;
	uint8_t bytes[65] = { 0 };
	DAT_RMR_TRIPLET remote = { .virtual_address = (uintptr_t)bytes + 1, .segment_length = 64 };
	DAT_LMR_HANDLE lmr;
	struct pair p;

	setenv("DAPL_QUIRKS", split ? "1" : "0", 1);
	p = pair_connect();
	unsetenv("DAPL_QUIRKS");
	OK(dat_lmr_create(p.server->ia, DAT_MEM_TYPE_VIRTUAL,
			  (DAT_REGION_DESCRIPTION){ .for_va = bytes }, 64, p.server->pz,
			  DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, NULL, &remote.rmr_context,
			  NULL, NULL));
	fill(p.client->mem.bytes, 64, 1);
	OK(post_write(p.client, 0, remote, 1));
	expect_ended(p.client->conn_evd);
	expect_ended(p.server->conn_evd);
	ck_assert(is_zero(bytes + sizeof(bytes) - sizeof(uint64_t), sizeof(uint64_t)));
	ck_assert((split && places_in_any_order(p.client)) || is_zero(bytes, sizeof(bytes)));
	pair_close(p);
}

TEST(suppressed_failure_is_reported_and_later_requests_flush)
{
	struct pair p = pair_connect();
	DAT_LMR_TRIPLET local = local_at(&p.client->mem, 0, 8);
	DAT_RMR_TRIPLET good = remote_at(&p.server->mem, 0, 8);
	DAT_RMR_TRIPLET bad = remote_at(&p.server->mem, SIDE_BYTES, 8);
	DAT_DTO_COMPLETION_EVENT_DATA dto;

	OK(dat_ep_post_rdma_read(p.client->ep, 1, &local, cookie(0), &bad,
				 DAT_COMPLETION_SUPPRESS_FLAG));
	for (int i = 1; i < 4; i++)
		OK(dat_ep_post_rdma_read(p.client->ep, 1, &local, cookie(i), &good,
					 DAT_COMPLETION_SUPPRESS_FLAG));
	expect_ended(p.client->conn_evd);
	dto = expect_event(p.client->request_evd, DAT_DTO_COMPLETION_EVENT)
		      .event_data.dto_completion_event_data;
	ck_assert_uint_eq(dto.user_cookie.as_64, 0);
	ck_assert_int_ne(dto.status, DAT_DTO_SUCCESS);
	for (int i = 1; i < 4; i++)
		expect_dto(p.client->request_evd, i, DAT_DTO_ERR_FLUSHED);
	pair_close(p);
}
