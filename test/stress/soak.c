// SPDX-License-Identifier: BSD-2-Clause
/* Many cycles, each with its data checked, after which the process holds no more than before. */
#include <stdio.h>

#include "holdings.h"
#include "harness.h"

/* Until the pools of handles have begun to reuse them. */
#define WARM_UP 100
#define CHECKS 10
/* A block that replaces another may be rounded up differently. A leak would be 32 bytes a cycle. */
#define HEAP_SLACK 256

static long cycles_wanted(const char *variable)
{
	const char *text = getenv(variable);
	const long cycles = text ? strtol(text, NULL, 10) : 0;

	ck_assert_msg(cycles >= CHECKS, "set %s to a number of cycles, or run make soak", variable);
	return cycles;
}

/* Each way to end a connection takes its turn. A receive is always left, to be flushed. */
static void connection_cycle(struct pair p, long cycle)
{
	struct side *leaver = cycle & 1 ? p.client : p.server;
	struct side *stayer = cycle & 1 ? p.server : p.client;

	pair_establish(p);
	pair_ping(p);
	OK(post_recv(stayer, 0, 8, cycle));
	if (cycle % 3 == 2) {
		side_renew_ep(leaver, NULL);
	} else {
		OK(dat_ep_disconnect(leaver->ep,
				     cycle % 3 ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG));
		expect_event(leaver->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
		OK(dat_ep_reset(leaver->ep));
	}
	expect_event(stayer->conn_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_dto(stayer->recv_evd, cycle, DAT_DTO_ERR_FLUSHED);
	expect_empty(stayer->recv_evd);
	OK(dat_ep_reset(stayer->ep));
}

/* Two IAs open, connect and close: abruptly with work posted, or object by object. */
static void open_cycle(long cycle)
{
	const struct pair p = pair_connect();

	pair_ping(p);
	OK(post_recv(p.server, 0, 8, cycle));
	if (cycle & 1) {
		pair_close(p);
		return;
	}
	side_dismantle(p.client);
	expect_ended(p.server->conn_evd);
	expect_dto(p.server->recv_evd, cycle, DAT_DTO_ERR_FLUSHED);
	side_dismantle(p.server);
}

static void report(const struct holdings *before, long cycles, uint64_t start_us)
{
	const struct holdings after = holdings_take();

	printf("%ld cycles on %s in %.1f s\n", cycles, test_ia_name(),
	       (double)(now_us() - start_us) / 1e6);
	holdings_print(before, "  before");
	holdings_print(&after, "  after ");
}

/* The event thread destroys connections, and has done so once it has closed another IA. */
static void await_event_thread(void)
{
	side_close(side_open());
}

TEST(connection_cycles_stay_flat)
{
	const long cycles = cycles_wanted("DAPL_SOAK_CONNECTIONS");
	const struct pair p = pair_open();
	struct holdings before, limit;
	uint64_t start;

	printf("%s\n", tcase_name()); /* stdout gets its buffer before the count */
	for (long cycle = 0; cycle < WARM_UP; cycle++)
		connection_cycle(p, cycle);
	await_event_thread();
	before = limit = holdings_take();
	limit.of[HOLDS_HEAP] += HEAP_SLACK;
	start = now_us();
	for (long cycle = 1; cycle <= cycles; cycle++) {
		connection_cycle(p, cycle);
		if (cycle % (cycles / CHECKS) == 0)
			holdings_expect(&limit, "between connections");
	}
	report(&before, cycles, start);
	pair_close(p);
}

TEST(open_cycles_stay_flat)
{
	const long cycles = cycles_wanted("DAPL_SOAK_OPENS");
	struct holdings before;
	uint64_t start;

	printf("%s\n", tcase_name());
	for (long cycle = 0; cycle < 2; cycle++)
		open_cycle(cycle);
	before = holdings_at_rest();
	start = now_us();
	for (long cycle = 1; cycle <= cycles; cycle++) {
		open_cycle(cycle);
		if (cycle % (cycles / CHECKS) == 0)
			holdings_expect(&before, "with every IA closed");
	}
	report(&before, cycles, start);
}
