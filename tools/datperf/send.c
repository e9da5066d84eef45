// SPDX-License-Identifier: BSD-2-Clause
/* The measuring loops of sends. None is posted before its receive: iWARP would disconnect. */
#include "tools/datperf/batch.h"
#include "tools/datperf/payload.h"

enum {
	/* With two posted, the next is there already, and reposting can follow the send. */
	PINGPONG_RECEIVES = 2,
	CREDITS_PER_WINDOW = 4,
};

static void expect_pingpong(struct link *link, const struct batch *batch)
{
	DAT_LMR_TRIPLET in = region_part(&link->in, 0, batch->size);

	link->data.receive_length = batch->size;
	for (uint64_t n = 1; n <= PINGPONG_RECEIVES && n <= batch->transfers; n++)
		channel_post_receive(&link->data, &in);
}

static void ping(struct link *link, const struct batch *batch)
{
	const uint64_t total = batch->transfers;
	const uint32_t size = batch->size;
	DAT_LMR_TRIPLET in = region_part(&link->in, 0, size);
	DAT_LMR_TRIPLET out = region_part(&link->out, 0, size);
	struct channel *channel = &link->data;
	uint64_t last = 0;

	for (uint64_t n = 1; n <= total; n++) {
		payload_stamp(link->out.bytes, size, n);
		channel_send(channel, &out, n == total);
		batch_sample(batch, &last);
		if (n > 1 && n - 1 + PINGPONG_RECEIVES <= total)
			channel_post_receive(channel, &in);
		channel_make_room(channel);
		channel_take_message(channel);
		payload_check_stamp(link->in.bytes, size, n);
	}
	channel_drain(channel);
}

static void pong(struct link *link, const struct batch *batch)
{
	const uint64_t total = batch->transfers;
	const uint32_t size = batch->size;
	DAT_LMR_TRIPLET in = region_part(&link->in, 0, size);
	DAT_LMR_TRIPLET out = region_part(&link->out, 0, size);
	struct channel *channel = &link->data;

	for (uint64_t n = 1; n <= total; n++) {
		channel_take_message(channel);
		payload_check_stamp(link->in.bytes, size, n);
		payload_stamp(link->out.bytes, size, n);
		channel_send(channel, &out, n == total);
		if (n + PINGPONG_RECEIVES <= total)
			channel_post_receive(channel, &in);
		channel_make_room(channel);
	}
	channel_drain(channel);
}

const struct loop send_latency = {
	.client = { .expect = expect_pingpong, .run = ping, .gets_data = true },
	.server = { .expect = expect_pingpong, .run = pong, .gets_data = true },
};

/* The receiver sends a credit each time that it has reposted this many, and after the last. */
static uint32_t credit_worth(const struct link *link)
{
	return (link->plan.window + CREDITS_PER_WINDOW - 1) / CREDITS_PER_WINDOW;
}

static uint64_t credits_in(const struct link *link, const struct batch *batch)
{
	return (batch->transfers + credit_worth(link) - 1) / credit_worth(link);
}

static void expect_credits(struct link *link, const struct batch *batch)
{
	link->data.receive_length = NOTE_BYTES;
	for (uint64_t n = 1; n <= CREDITS_PER_WINDOW && n <= credits_in(link, batch); n++)
		channel_post_receive(&link->data, &link->note_in);
}

static void take_credit(struct link *link, uint64_t *to_come)
{
	channel_take_message(&link->data);
	if ((*to_come)-- > CREDITS_PER_WINDOW)
		channel_post_receive(&link->data, &link->note_in);
}

static void stream_out(struct link *link, const struct batch *batch)
{
	const uint64_t total = batch->transfers;
	const uint32_t size = batch->size;
	uint64_t allowed = link->plan.window, credits = credits_in(link, batch);
	struct channel *channel = &link->data;
	uint32_t slot = 0;

	for (uint64_t n = 1; n <= total; n++) {
		DAT_LMR_TRIPLET out = region_part(&link->out, slot, size);

		if (n > allowed) {
			take_credit(link, &credits);
			allowed += credit_worth(link);
		}
		if (batch->stamped)
			payload_stamp(link->out.bytes + slot, size, n);
		channel_send(channel, &out, n == total);
		channel_make_room(channel);
		slot = batch_next_slot(batch, slot);
	}
	while (credits)
		take_credit(link, &credits);
	channel_drain(channel);
}

static void expect_stream(struct link *link, const struct batch *batch)
{
	uint32_t slot = 0;

	link->data.receive_length = batch->size;
	for (uint64_t n = 1; n <= link->plan.window && n <= batch->transfers; n++) {
		DAT_LMR_TRIPLET in = region_part(&link->in, slot, batch->size);

		channel_post_receive(&link->data, &in);
		slot = batch_next_slot(batch, slot);
	}
}

static void stream_in(struct link *link, const struct batch *batch)
{
	const uint32_t size = batch->size, window = link->plan.window, worth = credit_worth(link);
	const uint64_t total = batch->transfers;
	struct channel *channel = &link->data;
	uint32_t slot = 0, owed = 0;

	for (uint64_t n = 1; n <= total; n++) {
		DAT_LMR_TRIPLET in = region_part(&link->in, slot, size);

		channel_take_message(channel);
		if (batch->stamped)
			payload_check_stamp(link->in.bytes + slot, size, n);
		if (n + window <= total)
			channel_post_receive(channel, &in);
		if (++owed == worth || n == total) {
			channel_send(channel, &link->note_out, n == total);
			channel_make_room(channel);
			owed = 0;
		}
		slot = batch_next_slot(batch, slot);
	}
	channel_drain(channel);
}

const struct loop send_bandwidth = {
	.client = { .expect = expect_credits, .run = stream_out },
	.server = { .expect = expect_stream, .run = stream_in, .gets_data = true },
};
