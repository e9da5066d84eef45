// SPDX-License-Identifier: BSD-2-Clause
/* Runs a batch: lays out and fills the buffers, runs the loop, and checks what arrived. */
#include "tools/datperf/batch.h"
#include "tools/datperf/control.h"
#include "tools/datperf/payload.h"

enum {
	CACHE_LINE = 64
};

static const struct loop *const loops[TESTS][MODES] = {
	[TEST_SEND] = { &send_latency, &send_bandwidth },
	[TEST_WRITE] = { &write_latency, &write_bandwidth },
	[TEST_READ] = { &read_latency, &read_bandwidth },
	[TEST_CONNECT] = { &connect_cycles, &connect_cycles },
	[TEST_DATAGRAM] = { &send_latency, &send_bandwidth },
};

static void lay_out(const struct link *link, struct batch *batch)
{
	const bool streams = batch->mode == MODE_BANDWIDTH;
	const uint32_t in_flight = streams ? link->plan.window : 1;

	batch->stride = (batch->size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
	batch->slots = (uint64_t)batch->stride * in_flight <= RING_BYTES ? in_flight : 1;
	/* A buffer must not change while it is in flight, and the source of a read takes no part.
	 */
	batch->stamped = batch->slots == in_flight && batch->test != TEST_READ;
	/* A sample is the time from one post to the next. */
	batch->transfers = streams ? batch->count : batch->count + 1;
}

/* Each slot of each end has a pattern of its own. */
static uint64_t seed_of(const struct batch *batch, uint32_t slot, bool server)
{
	return (batch->seed * MAX_WINDOW + slot) * 2 + server;
}

static void prepare(struct link *link, struct batch *batch, const struct loop_end *end)
{
	const bool server = link_is_server(link);

	if ((batch->test == TEST_DATAGRAM) != (link->data.peer.ah != NULL))
		link_switch_channels(link);
	lay_out(link, batch);
	for (uint32_t slot = 0; slot < batch->slots; slot++) {
		const size_t offset = (size_t)slot * batch->stride;

		payload_fill(link->out.bytes + offset, batch->size, seed_of(batch, slot, server));
		payload_spoil(link->in.bytes + offset, batch->size, seed_of(batch, slot, !server));
		if (batch->stamped)
			payload_stamp(link->in.bytes + offset, batch->size, NO_STAMP);
	}
	if (end->expect)
		end->expect(link, batch);
}

/* Checks every byte of the last transfer into each slot. */
static void check(const struct link *link, const struct batch *batch)
{
	for (uint32_t slot = 0; slot < batch->slots && slot < batch->transfers; slot++) {
		const uint64_t last =
			batch->transfers - (batch->transfers - 1 - slot) % batch->slots;

		payload_check(link->in.bytes + (size_t)slot * batch->stride, batch->size,
			      seed_of(batch, slot, !link_is_server(link)),
			      batch->stamped ? last : NO_STAMP);
	}
}

uint64_t batch_run(struct link *link, struct batch *batch)
{
	const struct loop_end *end = &loops[batch->test][batch->mode]->client;
	uint64_t began, took;

	batch->seed++;
	prepare(link, batch, end);
	control_start(link, batch);
	began = now_ns();
	end->run(link, batch);
	took = now_ns() - began;
	if (end->gets_data)
		check(link, batch);
	control_confirm(link);
	return took;
}

void batch_serve(struct link *link, struct batch *batch)
{
	const struct loop_end *end = &loops[batch->test][batch->mode]->server;

	prepare(link, batch, end);
	control_answer(link);
	if (end->run)
		end->run(link, batch);
	control_await_confirm(link);
	if (end->gets_data)
		check(link, batch);
	control_answer(link);
}
