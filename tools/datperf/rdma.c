// SPDX-License-Identifier: BSD-2-Clause
/* The measuring loops of RDMA writes and reads. */
#include "tools/datperf/batch.h"
#include "tools/datperf/payload.h"

static DAT_RMR_TRIPLET remote_part(const DAT_RMR_TRIPLET *buffer, uint32_t offset, uint32_t size)
{
	return (DAT_RMR_TRIPLET){ buffer->virtual_address + offset, size, buffer->rmr_context };
}

/* A write's completion does not say that it has landed. A send each way, after the writes, does. */
static void expect_fence(struct link *link, const struct batch *batch)
{
	(void)batch;
	link->data.receive_length = NOTE_BYTES;
	channel_post_receive(&link->data, &link->note_in);
}

static void send_fence(struct link *link)
{
	channel_send(&link->data, &link->note_out, true);
	channel_take_message(&link->data);
	channel_drain(&link->data);
}

/* The target of writes has nothing to do, so it sleeps. */
static void answer_fence(struct link *link, const struct batch *batch)
{
	(void)batch;
	link->data.sleeps = true;
	channel_take_message(&link->data);
	link->data.sleeps = link->plan.wait;
	channel_send(&link->data, &link->note_out, true);
	channel_drain(&link->data);
}

static void await_write(const struct link *link, uint32_t size, uint64_t n)
{
	if (await_change(&link->watch, link->in.bytes + size - 1, (uint8_t)(n - 1)) != (uint8_t)n)
		payload_wrong_stamp(size, n);
}

static void write_ping(struct link *link, const struct batch *batch)
{
	const uint32_t size = batch->size;
	const DAT_RMR_TRIPLET target = remote_part(&link->peer_in, 0, size);
	DAT_LMR_TRIPLET out = region_part(&link->out, 0, size);
	uint64_t last = 0;

	for (uint64_t n = 1; n <= batch->transfers; n++) {
		payload_stamp(link->out.bytes, size, n);
		channel_write(&link->data, &out, &target, false);
		batch_sample(batch, &last);
		channel_make_room(&link->data);
		await_write(link, size, n);
	}
	send_fence(link);
}

static void write_pong(struct link *link, const struct batch *batch)
{
	const uint32_t size = batch->size;
	const DAT_RMR_TRIPLET target = remote_part(&link->peer_in, 0, size);
	DAT_LMR_TRIPLET out = region_part(&link->out, 0, size);

	for (uint64_t n = 1; n <= batch->transfers; n++) {
		await_write(link, size, n);
		payload_stamp(link->out.bytes, size, n);
		channel_write(&link->data, &out, &target, false);
		channel_make_room(&link->data);
	}
	answer_fence(link, batch);
}

const struct loop write_latency = {
	.client = { .expect = expect_fence, .run = write_ping, .gets_data = true },
	.server = { .expect = expect_fence, .run = write_pong, .gets_data = true },
};

static void stream_writes(struct link *link, const struct batch *batch)
{
	const uint32_t size = batch->size;
	uint32_t slot = 0;

	for (uint64_t n = 1; n <= batch->transfers; n++) {
		const DAT_RMR_TRIPLET target = remote_part(&link->peer_in, slot, size);
		DAT_LMR_TRIPLET out = region_part(&link->out, slot, size);

		if (batch->stamped)
			payload_stamp(link->out.bytes + slot, size, n);
		channel_write(&link->data, &out, &target, false);
		channel_make_room(&link->data);
		slot = batch_next_slot(batch, slot);
	}
	send_fence(link);
}

const struct loop write_bandwidth = {
	.client = { .expect = expect_fence, .run = stream_writes },
	.server = { .expect = expect_fence, .run = answer_fence, .gets_data = true },
};

/* The source never changes, so we spoil the last byte, and each read must put it right. */
static void read_one_by_one(struct link *link, const struct batch *batch)
{
	const uint32_t size = batch->size;
	const DAT_RMR_TRIPLET source = remote_part(&link->peer_out, 0, size);
	DAT_LMR_TRIPLET in = region_part(&link->in, 0, size);
	uint8_t *const tail = link->in.bytes + size - 1;
	const uint8_t spoilt = *tail, right = ~spoilt;
	uint64_t last = 0;

	for (uint64_t n = 1; n <= batch->transfers; n++) {
		*tail = spoilt;
		channel_read(&link->data, &in, &source, true);
		batch_sample(batch, &last);
		channel_drain(&link->data);
		if (*tail != right)
			payload_wrong_stamp(size, n);
	}
}

const struct loop read_latency = {
	.client = { .run = read_one_by_one, .gets_data = true },
};

static void stream_reads(struct link *link, const struct batch *batch)
{
	const uint32_t size = batch->size;
	uint32_t slot = 0;

	for (uint64_t n = 1; n <= batch->transfers; n++) {
		const DAT_RMR_TRIPLET source = remote_part(&link->peer_out, slot, size);
		DAT_LMR_TRIPLET in = region_part(&link->in, slot, size);

		channel_read(&link->data, &in, &source, n == batch->transfers);
		channel_make_room(&link->data);
		slot = batch_next_slot(batch, slot);
	}
	channel_drain(&link->data);
}

const struct loop read_bandwidth = {
	.client = { .run = stream_reads, .gets_data = true },
};
