// SPDX-License-Identifier: BSD-2-Clause
/* A process lacks what most have: its standard descriptors, or more memory. */
#include <sys/resource.h>
#include <unistd.h>

#include "teardown.h"

static int closed_mask; /* a bit for each of descriptors 0 to 2 */
static bool close_after_open;

static void close_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (closed_mask & 1 << fd)
			close(fd);
}

static void provoke_a_message(const struct side *s)
{
	const DAT_REGION_DESCRIPTION unmapped = { .for_va = (void *)4096 };
	DAT_LMR_HANDLE lmr;

	ck_assert_uint_ne(dat_lmr_create(s->ia, DAT_MEM_TYPE_VIRTUAL, unmapped, 4096, s->pz,
					 DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, NULL, NULL,
					 NULL, NULL),
			  DAT_SUCCESS);
}

static void work_as_a_daemon(struct peer parent)
{
	struct pair p;

	(void)parent;
	if (!close_after_open)
		close_standard_descriptors();
	p = pair_open();
	if (close_after_open)
		close_standard_descriptors();
	pair_establish(p);
	provoke_a_message(p.client);
	expect_silence(p.client->conn_evd, BRIEF_US);
	expect_empty(p.server->conn_evd);
	pair_ping(p);
	pair_disconnect(p, DAT_CLOSE_GRACEFUL_FLAG);
	pair_close(p);
}

/* Which of ours would become descriptor 2 depends on which others are closed, and when. */
TEST_EACH(message_to_a_closed_stderr_harms_no_connection, 8)
{
	closed_mask = 1 << STDERR_FILENO | _i / 2;
	close_after_open = _i % 2;
	setenv("DAPL_DBG_TYPE", "3", 1);
	peer_join(peer_start(work_as_a_daemon));
}

enum {
	EVD_LENGTH = 1024,
	DEPTH = 512,
	MESSAGES = 3 * EVD_LENGTH,
	BLOCK = 16384,
	MOST_BLOCKS = 4096,
	SETTLE_US = 500000 /* for the library to collect the completions that nobody polls */
};

struct famine {
	struct rlimit usual;
	void *blocks[MOST_BLOCKS];
	int count;
};

/* Let the heap grow no more, and take all but a little of it. False if the limit does not bite. */
static bool famine_start(struct famine *f)
{
	ck_assert_int_eq(getrlimit(RLIMIT_DATA, &f->usual), 0);
	ck_assert_int_eq(setrlimit(RLIMIT_DATA, &(struct rlimit){ 1, f->usual.rlim_max }), 0);
	for (f->count = 0; f->count < MOST_BLOCKS; f->count++)
		if (!(f->blocks[f->count] = malloc(BLOCK)))
			break;
	if (f->count)
		free(f->blocks[--f->count]);
	return f->count < MOST_BLOCKS - 1;
}

static void famine_end(struct famine *f)
{
	while (f->count)
		free(f->blocks[--f->count]);
	ck_assert_int_eq(setrlimit(RLIMIT_DATA, &f->usual), 0);
}

static bool is_connected(const struct side *s)
{
	return ep_state(s->ep) == DAT_EP_STATE_CONNECTED;
}

static bool takes_a_receive(const struct side *s, int id)
{
	for (const uint64_t since = now_us(); now_us() - since < SETTLE_US && is_connected(s);) {
		const DAT_RETURN ret = post_recv(s, 0, 8, id);

		if (!ret)
			return true;
		RETURNS(ret, DAT_INSUFFICIENT_RESOURCES);
		sched_yield();
	}
	return false;
}

/* Returns how many messages were sent before a post was refused, or the connection ended. */
static int send_unheeded(struct pair p)
{
	int sent = 0;

	while (sent < MESSAGES && takes_a_receive(p.server, sent) &&
	       !post_send(p.client, 0, 8, sent) && !next_status(p.client->request_evd))
		sent++;
	return sent;
}

TEST(evd_that_cannot_grow_loses_no_completion_in_silence)
{
	static struct famine famine;
	struct pair p;
	bool starved;
	int sent;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	SKIP("a sanitizer is the allocator");
#endif
	p = pair_open();
	OK(dat_evd_resize(p.server->recv_evd, EVD_LENGTH));
	side_renew_ep(p.server, &(DAT_EP_ATTR){ .max_recv_dtos = DEPTH });
	pair_establish(p);
	pair_ping(p);
	starved = famine_start(&famine);
	sent = starved ? send_unheeded(p) : 0;
	if (starved)
		expect_silence(p.server->cr_evd, SETTLE_US);
	famine_end(&famine);
	if (!starved) {
		pair_close(p);
		SKIP("the limit on data is not enforced here");
	}

	if (is_connected(p.server)) {
		for (int i = 0; i < sent; i++)
			expect_done(p.server->recv_evd, i);
	} else {
		ck_assert_int_ge(sent, EVD_LENGTH);
		expect_ended(p.server->conn_evd);
	}
	pair_close(p);
}
