// SPDX-License-Identifier: BSD-2-Clause
/* The control protocol: the client and the server take turns, and the client starts. */
#include <endian.h>
#include <string.h>

#include "tools/datperf/control.h"

enum message_type {
	MESSAGE_PLAN = 1,
	MESSAGE_START,
	MESSAGE_CONFIRM,
	MESSAGE_QUIT,
	MESSAGE_ANSWER,
};

/* The words of a plan and of its answer. */
enum {
	IN_ADDRESS,
	IN_CONTEXT,
	OUT_ADDRESS,
	OUT_CONTEXT,
	PLAN_MAX_SIZE,
	PLAN_WINDOW,
	PLAN_CONNECTIONS,
	PLAN_FLAGS,
};

enum {
	PLAN_WAIT = 1 << 0,
	PLAN_DATAGRAMS = 1 << 1,
};

/* The words of a start. */
enum {
	START_TEST,
	START_MODE,
	START_SIZE,
	START_COUNT,
	START_SEED,
};

/* It is its own inverse. */
static struct message swap_order(struct message message)
{
	message.type = htobe64(message.type);
	for (size_t i = 0; i < sizeof(message.words) / sizeof(*message.words); i++)
		message.words[i] = htobe64(message.words[i]);
	return message;
}

static void put(struct link *link, struct message message)
{
	message = swap_order(message);
	memcpy((void *)(uintptr_t)link->control_out.virtual_address, &message, sizeof(message));
	channel_send(&link->control, &link->control_out, true);
}

static struct message get(struct link *link)
{
	struct message message;

	channel_drain(&link->control);
	channel_take_message(&link->control);
	memcpy(&message, (void *)(uintptr_t)link->control_in.virtual_address, sizeof(message));
	channel_post_receive(&link->control, &link->control_in);
	return swap_order(message);
}

static void require(bool condition)
{
	if (!condition)
		fatal("wrong payload in a control message");
}

static struct message expect(struct link *link, enum message_type type)
{
	const struct message message = get(link);

	require(message.type == type);
	return message;
}

static uint64_t within(uint64_t value, uint64_t least, uint64_t most)
{
	require(value >= least && value <= most);
	return value;
}

static struct message describe_buffers(const struct link *link, enum message_type type)
{
	struct message message = { .type = type };

	message.words[IN_ADDRESS] = (uintptr_t)link->in.bytes;
	message.words[IN_CONTEXT] = link->in.rmr_context;
	message.words[OUT_ADDRESS] = (uintptr_t)link->out.bytes;
	message.words[OUT_CONTEXT] = link->out.rmr_context;
	return message;
}

static void learn_buffers(struct link *link, const struct message *message)
{
	link->peer_in.virtual_address = message->words[IN_ADDRESS];
	link->peer_in.rmr_context = message->words[IN_CONTEXT];
	link->peer_out.virtual_address = message->words[OUT_ADDRESS];
	link->peer_out.rmr_context = message->words[OUT_CONTEXT];
}

void control_propose(struct link *link)
{
	struct message message;

	link_allocate(link);
	link_connect_control(link);
	message = describe_buffers(link, MESSAGE_PLAN);
	message.words[PLAN_MAX_SIZE] = link->plan.max_size;
	message.words[PLAN_WINDOW] = link->plan.window;
	message.words[PLAN_CONNECTIONS] = link->plan.connections;
	message.words[PLAN_FLAGS] =
		(link->plan.wait ? PLAN_WAIT : 0) | (link->plan.datagrams ? PLAN_DATAGRAMS : 0);
	put(link, message);
	message = expect(link, MESSAGE_ANSWER);
	learn_buffers(link, &message);
	link_connect_data(link);
}

void control_adopt(struct link *link)
{
	struct message message;
	uint64_t flags;

	link_connect_control(link);
	message = expect(link, MESSAGE_PLAN);
	learn_buffers(link, &message);
	link->plan.max_size = within(message.words[PLAN_MAX_SIZE], 1, MAX_SIZE);
	link->plan.window = within(message.words[PLAN_WINDOW], 1, MAX_WINDOW);
	link->plan.connections = within(message.words[PLAN_CONNECTIONS], 1, MAX_CONNECTIONS);
	flags = within(message.words[PLAN_FLAGS], 0, PLAN_WAIT | PLAN_DATAGRAMS);
	link->plan.wait = flags & PLAN_WAIT;
	link->plan.datagrams = flags & PLAN_DATAGRAMS;
	link_allocate(link);
	put(link, describe_buffers(link, MESSAGE_ANSWER));
	link_connect_data(link);
}

void control_start(struct link *link, const struct batch *batch)
{
	struct message message = { .type = MESSAGE_START };

	message.words[START_TEST] = batch->test;
	message.words[START_MODE] = batch->mode;
	message.words[START_SIZE] = batch->size;
	message.words[START_COUNT] = batch->count;
	message.words[START_SEED] = batch->seed;
	put(link, message);
	expect(link, MESSAGE_ANSWER);
}

void control_confirm(struct link *link)
{
	put(link, (struct message){ .type = MESSAGE_CONFIRM });
	expect(link, MESSAGE_ANSWER);
}

void control_quit(struct link *link)
{
	put(link, (struct message){ .type = MESSAGE_QUIT });
	expect(link, MESSAGE_ANSWER);
}

bool control_next_batch(struct link *link, struct batch *batch)
{
	const struct message message = get(link);

	if (message.type == MESSAGE_QUIT) {
		control_answer(link);
		return false;
	}
	require(message.type == MESSAGE_START);
	*batch = (struct batch){
		.test = within(message.words[START_TEST], 0, TESTS - 1),
		.mode = within(message.words[START_MODE], 0, MODES - 1),
		.size = within(message.words[START_SIZE], 1, link->plan.max_size),
		.count = within(message.words[START_COUNT], 1, INT64_MAX),
		.seed = message.words[START_SEED],
	};
	return true;
}

void control_await_confirm(struct link *link)
{
	expect(link, MESSAGE_CONFIRM);
}

void control_answer(struct link *link)
{
	put(link, (struct message){ .type = MESSAGE_ANSWER });
}
