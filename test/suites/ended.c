// SPDX-License-Identifier: BSD-2-Clause
/* Once a right to memory has ended, nothing reads or writes that memory through it. */
#include <sys/param.h>

#include "teardown.h"

enum {
	PRIVATE = 0xff, /* what the owner stores once the memory is its own: fill() never does */
	WINDOW = 2,
	PAGE = 4096
};

enum ending {
	LMR_FREE,
	UNBIND,
	RMR_FREE,
	ABRUPT_DISCONNECT,
	GRACEFUL_DISCONNECT,
	EP_FREE,
	IA_CLOSE,
	ENDINGS
};

#define STREAM_BYTES SCALED(4 << 20, 128 << 10)
#define ROUNDS SCALED(8, 1)

/* From the end, so as to cross the path of a copy that is under way. */
static void take_back(const struct region *r)
{
	for (size_t end = r->size; end; end -= MIN(end, PAGE))
		memset(r->bytes + end - MIN(end, PAGE), PRIVATE, MIN(end, PAGE));
}

static bool is_private(const struct region *r)
{
	return r->bytes[0] == PRIVATE && !memcmp(r->bytes, r->bytes + 1, r->size - 1);
}

static bool has_private_bytes(const struct region *r)
{
	return memchr(r->bytes, PRIVATE, r->size);
}

static DAT_RETURN post_rdma(const struct side *s, bool reads, const struct region *r,
			    DAT_RMR_TRIPLET remote)
{
	DAT_LMR_TRIPLET local = local_at(r, 0, r->size);

	return (reads ? dat_ep_post_rdma_read : dat_ep_post_rdma_write)(s->ep, 1, &local, cookie(0),
									&remote, 0);
}

static void stream_until_refused(struct peer owner)
{
	struct side *s = side_open();
	struct region r = region_create(s, s->pz, STREAM_BYTES, DAT_MEM_PRIV_ALL_FLAG);
	DAT_RMR_TRIPLET remote;
	uint64_t since;
	bool reads;

	peer_hear(owner, &reads, sizeof(reads));
	peer_connect(owner, s);
	peer_hear(owner, &remote, sizeof(remote));
	for (int i = 0; i < WINDOW; i++)
		OK(post_rdma(s, reads, &r, remote));
	expect_done(s->request_evd, 0);
	peer_signal(owner);
	since = now_us();
	while (!post_rdma(s, reads, &r, remote) && !next_status(s->request_evd))
		ck_assert_msg(now_us() - since < PATIENCE_US, "the right has not ended");
	expect_ended(s->conn_evd);
	side_close(s);
	ck_assert_msg(!has_private_bytes(&r), "a read saw what was stored after the end");
	free(r.bytes);
	peer_signal(owner);
}

static void stream_each_round(struct peer owner)
{
	for (int round = 0; round < ROUNDS; round++)
		stream_until_refused(owner);
}

/* A size of 0 unbinds. */
static DAT_RMR_CONTEXT post_bind(const struct side *s, DAT_RMR_HANDLE rmr, const struct region *r,
				 size_t size)
{
	const DAT_MEM_PRIV_FLAGS rights =
		DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
	const DAT_LMR_TRIPLET range = local_at(r, 0, size);
	DAT_RMR_CONTEXT context;

	OK(dat_rmr_bind(rmr, r->lmr, &range, size ? rights : 0, DAT_VA_TYPE_VA, s->ep, cookie(0), 0,
			&context));
	return context;
}

static DAT_RMR_BIND_COMPLETION_STATUS bind_status(const struct side *s)
{
	return expect_event(s->request_evd, DAT_RMR_BIND_COMPLETION_EVENT)
		.event_data.rmr_completion_event_data.status;
}

static void end_right(enum ending ending, const struct side *s, const struct region *r,
		      DAT_RMR_HANDLE rmr)
{
	switch (ending) {
	case LMR_FREE:
		OK(dat_lmr_free(r->lmr));
		break;
	case UNBIND:
		/* The peer's next access may break the connection, and so flush the unbind. */
		post_bind(s, rmr, r, 0);
		if (bind_status(s) != DAT_RMR_BIND_SUCCESS)
			expect_ended(s->conn_evd);
		break;
	case RMR_FREE:
		OK(dat_rmr_free(rmr));
		break;
	case ABRUPT_DISCONNECT:
	case GRACEFUL_DISCONNECT:
		OK(dat_ep_disconnect(s->ep, ending == ABRUPT_DISCONNECT ? DAT_CLOSE_ABRUPT_FLAG :
									  DAT_CLOSE_GRACEFUL_FLAG));
		expect_ended(s->conn_evd);
		break;
	case EP_FREE:
		OK(dat_ep_free(s->ep));
		break;
	default:
		OK(dat_ia_close(s->ia, DAT_CLOSE_ABRUPT_FLAG));
	}
}

static void end_under_a_stream(struct peer child, struct side *s, enum ending ending, bool reads)
{
	struct region r = region_create(s, s->pz, STREAM_BYTES, DAT_MEM_PRIV_ALL_FLAG);
	DAT_RMR_TRIPLET remote = remote_at(&r, 0, r.size);
	DAT_RMR_HANDLE rmr = DAT_HANDLE_NULL;

	s->request_evd = evd_create(s, SIDE_QLEN, DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG);
	side_renew_ep(s, NULL);
	peer_tell(child, &reads, sizeof(reads));
	peer_serve(child, s);
	if (ending == UNBIND || ending == RMR_FREE) {
		OK(dat_rmr_create(s->pz, &rmr));
		remote.rmr_context = post_bind(s, rmr, &r, r.size);
		ck_assert_int_eq(bind_status(s), DAT_RMR_BIND_SUCCESS);
	}
	peer_tell(child, &remote, sizeof(remote));
	peer_await(child);

	end_right(ending, s, &r, rmr);
	take_back(&r);
	peer_await(child);
	ck_assert_msg(is_private(&r), "a write landed after the end");
	if (ending != IA_CLOSE)
		OK(dat_ia_close(s->ia, DAT_CLOSE_ABRUPT_FLAG));
	free(r.bytes);
	free(s->mem.bytes);
	free(s);
}

static void end_in_each_round(enum ending ending, bool reads)
{
	const struct peer child = peer_start(stream_each_round);

	for (int round = 0; round < ROUNDS; round++) {
		struct side *s = side_open();

		if ((ending == UNBIND || ending == RMR_FREE) &&
		    (!s->attr.max_rmrs || s->provider.rmr_scope_supported == DAT_RMR_SCOPE_EP)) {
			side_close(s);
			peer_kill(child);
			SKIP("it has no such RMR");
		}
		end_under_a_stream(child, s, ending, reads);
	}
	peer_join(child);
}

TEST_EACH(no_write_lands_after_its_right_has_ended, ENDINGS)
{
	end_in_each_round(_i, false);
}

TEST_EACH(no_read_sees_what_is_stored_after_its_right_has_ended, ENDINGS)
{
	const char *driver = adapter_facts().driver;

	if (driver && !strcmp(driver, "siw"))
		SKIP("siw lends a read's pages to TCP, which keeps them after the end");
	end_in_each_round(_i, true);
}

enum operation {
	SEND,
	WRITE,
	READ,
	OPERATIONS
};

/* The request waits behind a send that has no receive yet. It may succeed, or fail. */
static void free_under_a_request(struct pair p, enum operation operation, size_t size)
{
	const struct side *c = p.client, *s = p.server;
	struct region mine = region_create(c, c->pz, size, DAT_MEM_PRIV_ALL_FLAG);
	struct region theirs = region_create(s, s->pz, size, DAT_MEM_PRIV_ALL_FLAG);
	DAT_LMR_TRIPLET from = local_at(&mine, 0, size), to = local_at(&theirs, 0, size);
	bool succeeded;

	fill(mine.bytes, size, 1);
	if (operation == SEND) {
		OK(dat_ep_post_send(c->ep, 1, &from, cookie(0), 0));
	} else {
		OK(post_send(c, 0, 8, 0));
		OK(post_rdma(c, operation == READ, &mine, remote_at(&theirs, 0, size)));
	}
	expect_silence(s->recv_evd, BRIEF_US);
	OK(dat_lmr_free(mine.lmr));
	take_back(&mine);

	if (operation == SEND)
		OK(dat_ep_post_recv(s->ep, 1, &to, cookie(0), 0));
	else
		OK(post_recv(s, 0, 8, 0));
	succeeded = !next_status(s->recv_evd);
	succeeded &= !next_status(c->request_evd);
	if (operation != SEND)
		succeeded &= !next_status(c->request_evd);
	pair_close(p);

	ck_assert_msg(is_private(&mine), "a read landed after the free");
	ck_assert_msg(!has_private_bytes(&theirs), "bytes from after the free were sent");
	if (succeeded)
		ck_assert(operation == READ || is_filled(theirs.bytes, size, 1));
	free(mine.bytes);
	free(theirs.bytes);
}

TEST_EACH(waiting_request_leaves_its_memory_alone_once_the_lmr_is_freed, OPERATIONS)
{
	const size_t sizes[] = { 8, PAGE, SIDE_BYTES + 1, SCALED(1 << 20, 128 << 10) };

	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		const struct pair p = pair_connect();

		if (transport_is(p.client, "iWARP")) {
			pair_close(p);
			SKIP("iWARP has no flow control");
		}
		free_under_a_request(p, _i, sizes[i]);
	}
}

/* A key of 32 bits that also names a slot must come round in the end. */
TEST(receive_whose_lmr_is_freed_is_not_revived_by_a_later_lmr_with_its_key)
{
	const int most = SCALED(70000, 600);
	struct pair p = pair_connect();
	const struct side *s = p.server;
	struct region freed = region_create(s, s->pz, 64, DAT_MEM_PRIV_ALL_FLAG), later;
	DAT_LMR_TRIPLET local = local_at(&freed, 0, freed.size);

	OK(dat_ep_post_recv(s->ep, 1, &local, cookie(0), 0));
	OK(dat_lmr_free(freed.lmr));
	take_back(&freed);
	for (int i = 0;; i++) {
		later = region_create(s, s->pz, 64, DAT_MEM_PRIV_ALL_FLAG);
		if (later.lmr_context == freed.lmr_context || i == most)
			break;
		region_free(&later);
	}
	fill(p.client->mem.bytes, 64, 1);
	OK(post_send(p.client, 0, 64, 0));
	ck_assert_int_ne(next_status(s->recv_evd), DAT_DTO_SUCCESS);
	pair_close(p);
	ck_assert(is_private(&freed));
	ck_assert(is_zero(later.bytes, later.size));
	free(freed.bytes);
	free(later.bytes);
}
