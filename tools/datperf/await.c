// SPDX-License-Identifier: BSD-2-Clause
/* Waits for an event or a byte, and notices meanwhile if the other end has gone. */
#include <sched.h>

#include "tools/common/report.h"
#include "tools/datperf/await.h"
#include "tools/datperf/stats.h"

enum {
	/* Each of these takes microseconds, so a quick round trip never reads the clock here. */
	DEQUEUES_PER_CHECK = 1 << 8,
	LOADS_PER_CHECK = 1 << 13,
	YIELD_AFTER_US = 20,
	LOOK_EVERY_US = 100000,
};

struct stall {
	uint64_t began, looked;
};

void lost_peer(const char *cause)
{
	fatal("lost the other end: %s", cause);
}

static void look_at_connections(const struct watch *watch)
{
	DAT_EVENT event;

	if (dat_evd_dequeue(watch->conn_evd, &event) == DAT_SUCCESS)
		lost_peer(describe_event(event.event_number));
}

static void check_timeout(const struct watch *watch, uint64_t waited_ns)
{
	if (watch->timeout_ns && waited_ns > watch->timeout_ns)
		fatal("the other end has been silent for %g s (see --timeout)",
		      (double)watch->timeout_ns / 1e9);
}

/* Whoever we spin for may need this CPU. */
__attribute__((cold)) static void give_way(const struct watch *watch, struct stall *stall)
{
	const uint64_t now = now_ns();

	if (!stall->began)
		stall->began = stall->looked = now;
	if (now - stall->looked > LOOK_EVERY_US * UINT64_C(1000)) {
		look_at_connections(watch);
		/* As of the last look, since we ourselves may have been stopped after it. */
		check_timeout(watch, stall->looked - stall->began);
		stall->looked = now;
	}
	if (now - stall->began > YIELD_AFTER_US * UINT64_C(1000))
		sched_yield();
}

void await_polling(const struct watch *watch, DAT_EVD_HANDLE evd, DAT_EVENT *event)
{
	struct stall stall = { 0 };

	for (unsigned int spins = 1;; spins++) {
		const DAT_RETURN ret = dat_evd_dequeue(evd, event);

		if (ret == DAT_SUCCESS)
			return;
		if (DAT_GET_TYPE(ret) != DAT_QUEUE_EMPTY)
			fatal_return(ret, "dequeue an event");
		if (spins % DEQUEUES_PER_CHECK == 0)
			give_way(watch, &stall);
	}
}

void await_sleeping(const struct watch *watch, DAT_EVD_HANDLE evd, DAT_EVENT *event)
{
	for (uint64_t rounds = 1;; rounds++) {
		DAT_COUNT more;
		const DAT_RETURN ret = dat_evd_wait(evd, LOOK_EVERY_US, 1, event, &more);

		if (ret == DAT_SUCCESS)
			return;
		if (DAT_GET_TYPE(ret) != DAT_TIMEOUT_EXPIRED &&
		    DAT_GET_TYPE(ret) != DAT_INTERRUPTED_CALL)
			fatal_return(ret, "wait for an event");
		if (evd != watch->conn_evd)
			look_at_connections(watch);
		check_timeout(watch, rounds * LOOK_EVERY_US * 1000);
	}
}

uint8_t await_change(const struct watch *watch, const uint8_t *byte, uint8_t old)
{
	struct stall stall = { 0 };

	for (unsigned int spins = 1;; spins++) {
		const uint8_t value = __atomic_load_n(byte, __ATOMIC_ACQUIRE);

		if (value != old)
			return value;
		if (spins % LOADS_PER_CHECK == 0)
			give_way(watch, &stall);
	}
}
