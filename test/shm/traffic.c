// SPDX-License-Identifier: BSD-2-Clause
/* Random sends, writes and reads, which must complete once each and in order. */
#include <inttypes.h>

#include "support.h"

static void collect(const struct traffic *t, DAT_EVD_HANDLE evd, struct flow *flow)
{
	DAT_EVENT event;

	while (dat_evd_dequeue(evd, &event) == DAT_SUCCESS) {
		const DAT_DTO_COMPLETION_EVENT_DATA *dto =
			&event.event_data.dto_completion_event_data;
		const bool plausible =
			dto->status == DAT_DTO_ERR_FLUSHED ||
			(!flow->failed && (dto->status == DAT_DTO_SUCCESS || t->may_fail));

		if (dto->user_cookie.as_64 != flow->completed || !plausible)
			ck_abort_msg("post %" PRIu64
				     " ended with status %d in the turn of %" PRIu64,
				     dto->user_cookie.as_64, dto->status, flow->completed);
		flow->completed++;
		flow->failed |= dto->status != DAT_DTO_SUCCESS;
	}
}

static bool has_room(const struct flow *flow)
{
	return !flow->failed && flow->posted - flow->completed < DEPTH / 2;
}

static void post_something(struct traffic *t)
{
	static const uint32_t limits[] = { 32, 32, 1024, TRAFFIC_BYTES };
	const uint32_t limit = limits[random_below(&t->random, ARRAY_SIZE(limits))];
	const size_t size = 1 + random_below(&t->random, limit);
	const DAT_RMR_TRIPLET far = far_at(&t->end, TRAFFIC_BYTES - size, size);
	const uint32_t kind = random_below(&t->random, 3);
	const uint64_t id = t->requests.posted++;

	if (kind == 0)
		OK(post_send(t->end.s, 0, size, id));
	else if (kind == 1)
		OK(post_write(t->end.s, 0, far, id));
	else
		OK(post_read(t->end.s, TRAFFIC_BYTES - size, far, id));
}

static void collect_both(struct traffic *t)
{
	collect(t, t->end.s->recv_evd, &t->receives);
	collect(t, t->end.s->request_evd, &t->requests);
}

void traffic_step(struct traffic *t)
{
	while (has_room(&t->receives))
		OK(post_recv(t->end.s, 0, TRAFFIC_BYTES, t->receives.posted++));
	while (has_room(&t->requests))
		post_something(t);
	collect_both(t);
}

void traffic_run(struct traffic *t, uint64_t requests)
{
	unsigned int turns = 0;

	while (t->requests.completed < requests) {
		traffic_step(t);
		spin(&turns, "traffic to flow");
	}
}

void traffic_finish(struct traffic *t)
{
	unsigned int turns = 0;

	while (ep_state(t->end.s->ep) == DAT_EP_STATE_CONNECTED) {
		traffic_step(t);
		spin(&turns, "the connection to end");
	}
	expect_ended(t->end.s->conn_evd);
	collect_both(t);
	ck_assert_uint_eq(t->receives.completed, t->receives.posted);
	ck_assert_uint_eq(t->requests.completed, t->requests.posted);
	expect_empty(t->end.s->conn_evd);
	guarded_check(&t->end.s->mem);
}
