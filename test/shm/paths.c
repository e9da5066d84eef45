// SPDX-License-Identifier: BSD-2-Clause
/* Data arrives whole on every path: large, in segments, as a path closes, and as counters wrap. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "inside.h"

#define LARGE (3 * MIB + 5)

/* Random cuts of @size bytes from @offset. The last few are tiny, so that the tail spans them. */
static void cut(DAT_LMR_TRIPLET *iov, const struct region *r, size_t offset, size_t size,
		uint64_t *random)
{
	for (int i = SEGMENTS - 1; i; i--) {
		const size_t part =
			1 + random_below(random, i > SEGMENTS - 4 ? 3 : (uint32_t)size / 8);

		size -= part;
		iov[i] = local_at(r, offset + size, part);
	}
	iov[0] = local_at(r, offset, size);
}

static void expect_moved(const struct region *r, size_t size, unsigned int seed)
{
	ck_assert(is_filled(r->bytes, size, seed));
	guarded_check(r);
	memset(r->bytes, 0, size);
}

static void move_three_ways(struct pair p, size_t size, unsigned int seed)
{
	const DAT_COMPLETION_FLAGS plain = DAT_COMPLETION_DEFAULT_FLAG;
	DAT_RMR_TRIPLET remote = remote_at(&p.server->mem, 0, size);
	DAT_LMR_TRIPLET near[SEGMENTS], far[SEGMENTS];
	uint64_t random = seed;

	cut(near, &p.client->mem, 0, size, &random);
	cut(far, &p.server->mem, 0, size, &random);
	fill(p.client->mem.bytes, size, seed);
	OK(dat_ep_post_recv(p.server->ep, SEGMENTS, far, cookie(1), plain));
	OK(dat_ep_post_send(p.client->ep, SEGMENTS, near, cookie(1), plain));
	ck_assert_uint_eq(expect_done(p.server->recv_evd, 1).transfered_length, size);
	expect_done(p.client->request_evd, 1);
	expect_moved(&p.server->mem, size, seed);

	OK(dat_ep_post_rdma_write(p.client->ep, SEGMENTS, near, cookie(2), &remote, plain));
	expect_done(p.client->request_evd, 2);
	memset(p.client->mem.bytes, 0, size);
	OK(dat_ep_post_rdma_read(p.client->ep, SEGMENTS, near, cookie(3), &remote, plain));
	expect_done(p.client->request_evd, 3);
	expect_moved(&p.server->mem, size, seed);
	expect_moved(&p.client->mem, size, seed);
}

TEST_EACH(large_transfers_in_many_segments_arrive_whole, PATHS)
{
	static const size_t sizes[] = { 16 * KIB, 16 * KIB + 1, 32 * KIB + 3, 256 * KIB, LARGE };
	struct pair p;

	use_path(_i);
	p = deep_pair(LARGE);
	pair_establish(p);
	for (int i = 0; i < ARRAY_SIZE(sizes); i++)
		move_three_ways(p, sizes[i], i);
	deep_close(p.client);
	deep_close(p.server);
}

/* Four billion messages take too long, so this sets the counters of an unused connection. */
TEST_EACH(counters_wrap, PATHS)
{
	const uint32_t slots = -(uint32_t)SHM_SLOTS;
	struct shm_sender *tx;
	struct pair p;

	use_path(_i);
	p = deep_pair(MIB);
	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		struct dapl_ep *ep = i == DAPL_REQUESTS ? p.client->ep : p.server->ep;

		ep->wq[i].head = ep->wq[i].tail = -50U;
	}
	pair_establish(p);
	tx = &qp_of(p.client)->tx;
	tx->head = tx->tail = qp_of(p.server)->rx.tail = slots;
	tx->ack_seen = tx->ring->ack = slots;
	tx->bulk_head = tx->bulk_tail = -(uint32_t)SHM_BULK;
	for (int i = 0; i < SHM_SLOTS; i++)
		tx->ring->slots[i].lap = slots;

	for (unsigned int i = 0; i < 2 * SHM_SLOTS; i++) {
		move_three_ways(p, i % 8 ? 4 * KIB : 100 * KIB, i);
		pair_ping(p);
	}
	ck_assert(tx->head < slots && tx->posted < -50U && tx->bulk_head < -(uint32_t)SHM_BULK);
	deep_close(p.client);
	deep_close(p.server);
}

/* For every thread of this process. */
static void forbid_cross_memory(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { ARRAY_SIZE(code), code };

	ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
	ck_assert_int_eq(
		syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program),
		0);
}

#define CELL (80 * KIB)
#define CELLS 24

static size_t size_of_cell(int cell)
{
	static const size_t sizes[] = { 8, CELL, 20, 3000, 20000 };

	return sizes[cell % ARRAY_SIZE(sizes)];
}

/* Sends, writes and reads wait in the ring, behind a large send that can no longer be pulled. */
TEST(ring_is_rewound_when_access_is_withdrawn)
{
	const struct pair p = deep_pair(CELLS * CELL);

	pair_establish(p);
	if (!qp_of(p.server)->reads_directly) {
		deep_close(p.client);
		deep_close(p.server);
		SKIP(NO_DIRECT_ACCESS);
	}
	for (int i = 0; i < CELLS; i++) {
		const size_t at = i * CELL, size = size_of_cell(i);
		const DAT_RMR_TRIPLET remote = remote_at(&p.server->mem, at, size);

		fill((i % 4 == 3 ? p.server : p.client)->mem.bytes + at, size, i);
		if (i % 4 < 2)
			OK(post_send(p.client, at, size, i));
		else
			OK((i % 4 == 2 ? post_write : post_read)(p.client, at, remote, i));
	}
	forbid_cross_memory();
	for (int i = 0; i < CELLS; i++)
		if (i % 4 < 2)
			OK(post_recv(p.server, i * CELL, CELL, i));
	for (int i = 0; i < CELLS; i++) {
		expect_done(p.client->request_evd, i);
		if (i % 4 < 2)
			expect_done(p.server->recv_evd, i);
		ck_assert(is_filled(p.client->mem.bytes + i * CELL, size_of_cell(i), i));
		ck_assert(is_filled(p.server->mem.bytes + i * CELL, size_of_cell(i), i));
	}
	ck_assert(qp_of(p.client)->tx.rewound);
	move_three_ways(p, MIB, 1);
	deep_close(p.client);
	deep_close(p.server);
}

static void work(struct peer parent)
{
	struct traffic t = { .end = end_join(parent, TRAFFIC_BYTES), .random = 99 };

	traffic_finish(&t);
}

TEST_EACH(traffic_goes_on_when_one_end_loses_access, 8)
{
	struct traffic t = { .end = end_start(work, TRAFFIC_BYTES), .random = _i };

	traffic_run(&t, UINT64_C(40) * _i);
	forbid_cross_memory();
	traffic_run(&t, t.requests.posted + 500);
	ck_assert(!t.requests.failed && !t.receives.failed);
	OK(dat_ep_disconnect(t.end.s->ep, DAT_CLOSE_ABRUPT_FLAG));
	peer_join(t.end.peer);
	deep_close(t.end.s);
}

static struct end survivor;

static void *send_after_main(void *main_thread)
{
	const uint64_t since = now_us();

	pthread_join(*(pthread_t *)main_thread, NULL);
	/* The kernel takes the main thread's memory map a little after the join. */
	while (readlink("/proc/self/exe", &(char){ 0 }, 1) > 0)
		keep_waiting(since, "the main thread to exit");
	fill(survivor.s->mem.bytes, MIB, 1);
	OK(post_send(survivor.s, 0, MIB, 1));
	expect_done(survivor.s->request_evd, 1);
	_exit(EXIT_SUCCESS);
}

static void leave_it_to_a_thread(struct peer parent)
{
	static pthread_t main_thread;
	pthread_t thread;

	survivor = end_join(parent, MIB);
	main_thread = pthread_self();
	ck_assert_int_eq(pthread_create(&thread, NULL, send_after_main, &main_thread), 0);
	pthread_exit(NULL);
}

TEST(large_send_arrives_from_a_process_whose_main_thread_has_exited)
{
	const struct end e = end_start(leave_it_to_a_thread, MIB);

	OK(post_recv(e.s, 0, MIB, 1));
	expect_done(e.s->recv_evd, 1);
	expect_moved(&e.s->mem, MIB, 1);
	peer_join(e.peer);
	deep_close(e.s);
}
