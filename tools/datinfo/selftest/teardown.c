// SPDX-License-Identifier: BSD-2-Clause
/* Trials that end a connection under traffic: all work completes, and the memory is left alone. */
#include <string.h>
#include <time.h>

#include "tools/datinfo/selftest/trials.h"

enum {
	ROUNDS = 4,
	MESSAGES = 8,
	/* How long a late transfer is given to show itself. */
	WATCH_NS = 50 * 1000 * 1000,
};

/* Sends and writes in turn. Returns once so many of them have completed. */
static void start_traffic(struct rig *rig, DAT_COUNT completed)
{
	if (!rig->memory)
		rig_register(rig, BULK, DAT_MEM_PRIV_ALL_FLAG);
	rig->attr.max_recv_dtos = MESSAGES;
	rig->attr.max_request_dtos = 2 * MESSAGES;
	rig_connect(rig);
	for (uint64_t i = 0; i < MESSAGES; i++)
		rig_receive(rig, BULK, i);
	for (uint64_t i = 0; i < MESSAGES; i++) {
		rig_must(rig, rig_write(rig, BULK, 2 * i), "write by RDMA");
		rig_must(rig, rig_send(rig, BULK, 2 * i + 1), "send");
	}
	while (completed--)
		rig_expect(rig, rig->client.requests, DAT_DTO_COMPLETION_EVENT, "transfer");
}

/* The work from first up to end completes once and in order. Returns how much of it failed. */
static DAT_COUNT settle(struct rig *rig, DAT_EVD_HANDLE evd, uint64_t first, uint64_t end)
{
	DAT_COUNT failed = 0;

	for (uint64_t id = first; id < end; id++) {
		rig_wait(rig, evd, "flush the queues");
		if (rig_completion(rig)->user_cookie.as_64 != id ||
		    (failed && rig_completion(rig)->status == DAT_DTO_SUCCESS))
			rig_fail(rig, "flush the queues", "a completion is out of order");
		failed += rig_completion(rig)->status != DAT_DTO_SUCCESS;
	}
	if (dat_evd_dequeue(evd, &rig->event) == DAT_SUCCESS)
		rig_fail(rig, "flush the queues", "there is a completion too many");
	return failed;
}

/* The server's memory is its own again. */
static void expect_quiet(struct rig *rig, const char *action)
{
	const struct timespec watch = { 0, WATCH_NS };
	unsigned char *target = rig_zone(rig, TARGET);

	memset(target, 0, BULK);
	nanosleep(&watch, NULL);
	if (memcmp(target, rig_zone(rig, ECHO), BULK))
		rig_fail(rig, action, "data arrived afterwards");
}

void try_graceful_disconnect(struct rig *rig)
{
	static const char action[] = "disconnect gracefully";

	start_traffic(rig, 0);
	rig_must(rig, dat_ep_disconnect(rig->client.ep, DAT_CLOSE_GRACEFUL_FLAG), action);
	rig_expect(rig, rig->client.connection, DAT_CONNECTION_EVENT_DISCONNECTED, action);
	rig_expect(rig, rig->server.connection, DAT_CONNECTION_EVENT_DISCONNECTED, action);
	if (settle(rig, rig->client.requests, 0, 2 * (uint64_t)MESSAGES) ||
	    settle(rig, rig->server.receives, 0, MESSAGES))
		rig_fail(rig, action, "work that was posted before it was lost");
	rig_check(rig, TARGET, BULK, action);
	RIG_NOTE(rig, "%d sends and writes were delivered first", 2 * MESSAGES);
}

/* Each end takes its turn to disconnect. */
void try_abrupt_disconnect(struct rig *rig)
{
	static const char action[] = "disconnect abruptly";
	DAT_COUNT flushed = 0;

	for (DAT_COUNT round = 0; round < ROUNDS; round++) {
		start_traffic(rig, round);
		rig_must(rig,
			 dat_ep_disconnect(round % 2 ? rig->client.ep : rig->server.ep,
					   DAT_CLOSE_ABRUPT_FLAG),
			 action);
		rig_wait(rig, rig->server.connection, action);
		expect_quiet(rig, action);
		rig_wait(rig, rig->client.connection, action);
		flushed += settle(rig, rig->client.requests, round, 2 * (uint64_t)MESSAGES);
		flushed += settle(rig, rig->server.receives, 0, MESSAGES);
	}
	RIG_NOTE(rig, "%d times, flushing %d transfers in all; nothing landed afterwards", ROUNDS,
		 flushed);
}

void try_free(struct rig *rig)
{
	for (DAT_COUNT round = 0; round < ROUNDS; round++) {
		start_traffic(rig, round);
		rig_must(rig, dat_ep_free(rig->server.ep), "free an endpoint");
		expect_quiet(rig, "free an endpoint");
		rig_wait(rig, rig->client.connection, "notice that the peer was freed");
		settle(rig, rig->client.requests, round, 2 * (uint64_t)MESSAGES);
	}
	RIG_NOTE(rig, "the target's endpoint, %d times; nothing landed afterwards", ROUNDS);
}

void try_close(struct rig *rig)
{
	start_traffic(rig, 1);
	rig_must(rig, dat_ia_close(rig->probe->ia, DAT_CLOSE_ABRUPT_FLAG), "close the adapter");
	expect_quiet(rig, "close the adapter");
	RIG_NOTE(rig, "the adapter, with all its objects; nothing landed afterwards");
}
