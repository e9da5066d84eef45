// SPDX-License-Identifier: BSD-2-Clause
/* A program watches its memory for RDMA writes, and takes no event first. */
#include <poll.h>

#include "teardown.h"

#define CONNECTIONS SCALED(2, 6)
#define REPEAT_MS 1000

/* It seldom yields: the point is to see a write as soon as it lands. */
static void spin(uint64_t since, unsigned int *spins, const char *what)
{
	if (++*spins % 65536 == 0)
		keep_waiting(since, what);
}

static DAT_RMR_TRIPLET swap_targets(struct peer other, const struct side *s)
{
	DAT_RMR_TRIPLET remote = remote_at(&s->mem, 0, 1);

	s->mem.bytes[1] = 1;
	peer_tell(other, &remote, sizeof(remote));
	peer_hear(other, &remote, sizeof(remote));
	return remote;
}

static void await_first_byte(const struct side *s)
{
	const uint64_t since = now_us();
	unsigned int spins = 0;

	while (!peek(s->mem.bytes))
		spin(since, &spins, "the peer's write");
}

static void write_first(struct peer server)
{
	for (int i = 0; i < CONNECTIONS; i++) {
		struct side *s = side_open();
		const DAT_RMR_TRIPLET remote = swap_targets(server, s);

		peer_connect(server, s);
		/* siw leaves data that comes in the middle of an accept unread until more comes. */
		do {
			OK(post_write(s, 1, remote, 0));
			expect_done(s->request_evd, 0);
		} while (
			!poll(&(struct pollfd){ .fd = server.fd, .events = POLLIN }, 1, REPEAT_MS));
		peer_await(server);
		await_first_byte(s);
		peer_signal(server);
		side_close(s);
	}
}

static void answer(struct peer parent)
{
	const struct peer client = peer_start(write_first);

	(void)parent;
	for (int i = 0; i < CONNECTIONS; i++) {
		struct side *s = side_open();
		const DAT_RMR_TRIPLET remote = swap_targets(client, s);

		peer_invite(client, s);
		OK(dat_cr_accept(side_next_request(s), s->ep, 0, NULL));
		await_first_byte(s);
		OK(post_write(s, 1, remote, 0));
		expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
		expect_done(s->request_evd, 0);
		peer_signal(client);
		peer_await(client);
		side_close(s);
	}
	peer_join(client);
}

/* The event thread is slowest in a new process. */
TEST(post_is_accepted_once_the_peers_data_has_arrived)
{
	for (int i = 0; i < SCALED(30, 2); i++)
		peer_join(peer_start(answer));
}

#define WRITES SCALED(1000U, 400U)

struct watcher {
	const struct side *target;
	atomic_uint seen;
	int torn;
};

/* The length and the place of write @n vary, since a copy's order depends on both. */
static size_t words_of(unsigned int n)
{
	return 20 + n * 7 % 200;
}

static size_t offset_of(unsigned int n)
{
	return n * 13 % 64 * 8;
}

__attribute__((no_sanitize_thread)) static void *watch(void *arg)
{
	struct watcher *w = arg;

	for (unsigned int n = 1; n <= WRITES; n++) {
		const volatile uint32_t *words = (void *)(w->target->mem.bytes + offset_of(n));
		const uint64_t since = now_us();
		size_t last = words_of(n) - 1;
		unsigned int spins = 0;
		bool torn = false;

		while (words[last] != n)
			spin(since, &spins, "the last word");
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		for (size_t i = 0; i < last; i++)
			torn |= words[i] != n;
		w->torn += torn;
		w->seen = n;
	}
	return NULL;
}

TEST(last_word_of_a_write_lands_last)
{
	const struct pair p = pair_connect();
	struct watcher w = { .target = p.server };
	uint32_t *source = (void *)p.client->mem.bytes;
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, watch, &w), 0);
	for (unsigned int n = 1; n <= WRITES; n++) {
		for (size_t i = 0; i < words_of(n); i++)
			source[i] = n;
		OK(post_write(
			p.client, 0,
			remote_at(&p.server->mem, offset_of(n), words_of(n) * sizeof(*source)), n));
		expect_done(p.client->request_evd, n);
		for (const uint64_t since = now_us(); w.seen != n;)
			keep_waiting(since, "the watcher");
	}
	ck_assert_int_eq(pthread_join(thread, NULL), 0);
	ck_assert_int_eq(w.torn, 0);
	pair_close(p);
}

#define FLAGS SCALED(1500, 20000)

/* The target clears each flag the moment that it is set, as NetPIPE does. */
static void clear_flags(struct peer parent)
{
	struct side *s = side_open();
	const DAT_RMR_TRIPLET slot = remote_at(&s->mem, 0, 64);
	uint64_t *flag = (uint64_t *)(void *)(s->mem.bytes + slot.segment_length) - 1;

	peer_serve(parent, s);
	peer_tell(parent, &slot, sizeof(slot));
	for (uint64_t last = 0; last != FLAGS;) {
		const uint64_t seen = __atomic_load_n(flag, __ATOMIC_ACQUIRE) ?
					      __atomic_exchange_n(flag, 0, __ATOMIC_SEQ_CST) :
					      0;

		if (seen) {
			ck_assert_uint_gt(seen, last);
			last = seen;
		}
	}
	peer_await(parent);
	side_close(s);
}

TEST(flag_that_the_target_has_cleared_does_not_come_back)
{
	const struct peer child = peer_start(clear_flags);
	struct side *s = side_open();
	DAT_RMR_TRIPLET slot;

	peer_connect(child, s);
	peer_hear(child, &slot, sizeof(slot));
	for (uint64_t n = 1; n <= FLAGS; n++) {
		memcpy(s->mem.bytes + slot.segment_length - sizeof(n), &n, sizeof(n));
		OK(post_write(s, 0, slot, n));
		expect_done(s->request_evd, n);
	}
	peer_signal(child);
	peer_join(child);
	side_close(s);
}
