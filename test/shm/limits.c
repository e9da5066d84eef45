// SPDX-License-Identifier: BSD-2-Clause
/* Running into a resource limit: the code, one line that names the limit, and no lasting harm. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support.h"

static const struct limit {
	int resource;
	int room; /* descriptors */
	const char *remedy;
} limits[] = {
	{ RLIMIT_NOFILE, 0, "ulimit -n" },
	{ RLIMIT_NOFILE, 1, "ulimit -n" },
	{ RLIMIT_AS, 0, "ulimit -v" },
	{ RLIMIT_FSIZE, 0, "ulimit -f" }, /* only a side that makes a file meets this one */
};

static const struct limit *limit;
static struct rlimit saved;

static rlim_t address_space(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char line[128];

	ck_assert(file && fgets(line, sizeof(line), file));
	fclose(file);
	return strtoul(line, NULL, 10) * (rlim_t)getpagesize();
}

static rlim_t descriptors(int room)
{
	int fd = 0;

	while (fcntl(fd, F_GETFD) >= 0 || room--)
		fd++;
	return (rlim_t)fd;
}

static void tighten(void)
{
	struct rlimit tight;

	log_capture();
	ck_assert_int_eq(getrlimit(limit->resource, &saved), 0);
	tight = saved;
	if (limit->resource == RLIMIT_NOFILE)
		tight.rlim_cur = descriptors(limit->room);
	else
		tight.rlim_cur = 256 * KIB + (limit->resource == RLIMIT_AS ? address_space() : 0);
	ck_assert_int_eq(setrlimit(limit->resource, &tight), 0);
}

static void relax(void)
{
	const uint64_t since = now_us();
	int lines;

	/* A client may learn of its nak before the server has written why. */
	while (!(lines = log_count(limit->remedy)))
		keep_waiting(since, "a line that names the limit");
	ck_assert_int_eq(setrlimit(limit->resource, &saved), 0);
	ck_assert_int_eq(lines, 1);
}

TEST_EACH(open_names_the_limit, ARRAY_SIZE(limits))
{
	const struct pair p = pair_open();
	DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;

	limit = &limits[_i];
	tighten();
	FAILS(dat_ia_open(test_ia_name(), SIDE_QLEN, &evd, &ia), DAT_INSUFFICIENT_RESOURCES);
	relax();
	side_dismantle(side_open());
	pair_close(p);
}

TEST(listen_names_the_limit)
{
	struct side *s = side_open();

	limit = &limits[0];
	tighten();
	FAILS(dat_psp_create_any(s->ia, &s->qual, s->cr_evd, DAT_PSP_CONSUMER_FLAG, &s->psp),
	      DAT_INSUFFICIENT_RESOURCES);
	relax();
	side_listen(s);
	side_dismantle(s);
}

TEST_EACH(connect_names_the_limit, ARRAY_SIZE(limits))
{
	const struct pair p = pair_open();

	limit = &limits[_i];
	tighten();
	FAILS(ep_connect(p.client->ep, p.server, p.server->qual), DAT_INSUFFICIENT_RESOURCES);
	relax();
	expect_state(p.client->ep, DAT_EP_STATE_UNCONNECTED);
	pair_establish(p);
	pair_ping(p);
	pair_close(p);
}

static void connect_twice(struct peer parent)
{
	struct side *s = side_open();
	DAT_CONN_QUAL qual;

	peer_hear(parent, &qual, sizeof(qual));
	OK(ep_connect(s->ep, s, qual));
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	OK(dat_ep_reset(s->ep));
	meet(parent);
	peer_connect(parent, s);
	OK(post_send(s, 0, 8, 1));
	expect_done(s->request_evd, 1);
}

TEST_EACH(server_at_a_limit_refuses_and_names_it, ARRAY_SIZE(limits) - 1)
{
	const struct peer child = peer_start(connect_twice);
	struct side *s = side_open();

	side_listen(s);
	limit = &limits[_i];
	tighten();
	peer_tell(child, &s->qual, sizeof(s->qual));
	meet(child);
	relax();
	OK(post_recv(s, 0, 8, 1));
	peer_serve(child, s);
	expect_done(s->recv_evd, 1);
	peer_join(child);
	side_close(s);
}

static void accept_twice(struct peer parent)
{
	struct side *s = side_open();
	DAT_CR_HANDLE cr;

	side_listen(s);
	peer_tell(parent, &s->qual, sizeof(s->qual));
	cr = side_next_request(s);
	meet(parent);
	meet(parent);
	OK(dat_cr_accept(cr, s->ep, 0, NULL));
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
	OK(dat_ep_reset(s->ep));
	peer_serve(parent, s);
}

TEST_EACH(client_that_cannot_take_the_accept_names_the_limit, ARRAY_SIZE(limits) - 1)
{
	const struct peer child = peer_start(accept_twice);
	struct side *s = side_open();
	DAT_CONN_QUAL qual;

	peer_hear(child, &qual, sizeof(qual));
	OK(ep_connect(s->ep, s, qual));
	meet(child);
	/* The query waits for the event thread, which closes a descriptor once it has sent it. */
	expect_state(s->ep, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
	limit = &limits[_i];
	tighten();
	meet(child);
	expect_event(s->conn_evd, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	relax();
	OK(dat_ep_reset(s->ep));
	peer_connect(child, s);
	peer_join(child);
	side_close(s);
}
