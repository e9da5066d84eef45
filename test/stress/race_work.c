// SPDX-License-Identifier: BSD-2-Clause
/* The race test's posts: each completes once, in order, and with the right bytes. */
#include "race.h"

struct header {
	uint32_t number; /* consecutive within a connection */
	uint32_t size;
};

static unsigned char *buffer_of(const struct slot *slot, enum direction direction, uint32_t seq)
{
	return slot->node->memory->buffers[slot->index][direction][seq % (2 * DEPTH)];
}

static uint32_t compose(unsigned char *buffer, uint32_t number, uint64_t *dice)
{
	const unsigned int most = roll(dice, 16) ? 200 : MESSAGE_BYTES - sizeof(struct header);
	const struct header header = { number, roll(dice, most + 1) };

	memcpy(buffer, &header, sizeof(header));
	fill(buffer + sizeof(header), header.size, number);
	return sizeof(header) + header.size;
}

static DAT_RETURN post(struct slot *slot, DAT_DTOS op, unsigned char *buffer, DAT_DTO_COOKIE id,
		       uint64_t *dice)
{
	DAT_LMR_TRIPLET local = { (uintptr_t)buffer, WINDOW_BYTES, slot->node->region.lmr_context };
	const DAT_COMPLETION_FLAGS flags = DAT_COMPLETION_DEFAULT_FLAG;
	DAT_RMR_TRIPLET remote;

	if (op == DAT_DTO_RECEIVE) {
		memset(buffer, 0, sizeof(struct header));
		local.segment_length = MESSAGE_BYTES;
		return dat_ep_post_recv(slot->ep, 1, &local, id, flags);
	}
	if (op == DAT_DTO_SEND) {
		local.segment_length = compose(buffer, slot->streams[REQUESTS].sent, dice);
		return dat_ep_post_send(slot->ep, 1, &local, id, flags);
	}
	memset(buffer, 0, WINDOW_BYTES);
	remote = slot->peer;
	remote.segment_length = WINDOW_BYTES;
	if (op == DAT_DTO_RDMA_READ)
		return dat_ep_post_rdma_read(slot->ep, 1, &local, id, &remote, flags);
	remote.virtual_address += offsetof(struct windows, writable) +
				  (size_t)(slot->node->index * SLOTS + slot->index) * WINDOW_BYTES;
	return dat_ep_post_rdma_write(slot->ep, 1, &local, id, &remote, flags);
}

DAT_RETURN work_post(struct slot *slot, DAT_DTOS op, uint64_t *dice)
{
	const enum direction direction = op == DAT_DTO_RECEIVE ? RECEIVES : REQUESTS;
	struct stream *stream = &slot->streams[direction];
	const uint32_t seq = stream->posted;
	const uint32_t outstanding = seq - stream->completed;
	DAT_RETURN ret;

	if (outstanding == 2 * DEPTH)
		return DAT_INSUFFICIENT_RESOURCES;
	stream->ops[seq % (2 * DEPTH)] = op;
	stream->offered = seq + 1;
	ret = post(slot, op, buffer_of(slot, direction, seq),
		   cookie((uint64_t)slot->index << 32 | seq), dice);
	if (ret == DAT_SUCCESS) {
		stream->posted = seq + 1;
		stream->sent += op == DAT_DTO_SEND;
		return ret;
	}
	stream->offered = seq;
	HOLDS(stream->completed <= seq, "a post that gave %#x has completed", ret);
	if (DAT_GET_TYPE(ret) == DAT_INSUFFICIENT_RESOURCES)
		HOLDS(outstanding >= DEPTH, "a queue is full with %u posts", outstanding);
	else
		HOLDS(DAT_GET_TYPE(ret) == DAT_INVALID_STATE && direction == REQUESTS,
		      "a post of kind %d gave %#x", op, ret);
	return DAT_GET_TYPE(ret);
}

static void check_message(struct stream *stream, const unsigned char *buffer, size_t length)
{
	struct header header;

	memcpy(&header, buffer, sizeof(header));
	HOLDS(length == sizeof(header) + header.size &&
		      is_filled(buffer + sizeof(header), header.size, header.number),
	      "message %u, of %zu bytes, is damaged", header.number, length);
	HOLDS(!stream->heard || header.number == stream->last_heard + 1,
	      "message %u follows message %u", header.number, stream->last_heard);
	stream->heard = true;
	stream->last_heard = header.number;
	tally(RECEIVED);
}

static void check_completion(struct node *node, enum direction direction, const DAT_EVENT *event)
{
	const DAT_DTO_COMPLETION_EVENT_DATA *dto = &event->event_data.dto_completion_event_data;
	const uint64_t index = dto->user_cookie.as_64 >> 32;
	const uint32_t seq = (uint32_t)dto->user_cookie.as_64;
	struct slot *slot = &node->slots[index % SLOTS];
	struct stream *stream = &slot->streams[direction];

	HOLDS(event->event_number == DAT_DTO_COMPLETION_EVENT && index < SLOTS,
	      "event %#x is for no post", event->event_number);
	HOLDS(seq == stream->completed && seq < stream->offered,
	      "post %u has completed, when %u of %u was next", seq, stream->completed,
	      stream->offered);
	HOLDS(dto->status || !stream->failed, "post %u succeeded after a failure", seq);
	if (dto->status) {
		stream->failed = true;
		tally(FLUSHED);
	} else if (direction == RECEIVES) {
		check_message(stream, buffer_of(slot, direction, seq), dto->transfered_length);
	} else if (stream->ops[seq % (2 * DEPTH)] == DAT_DTO_RDMA_READ) {
		HOLDS(is_filled(buffer_of(slot, direction, seq), WINDOW_BYTES, 0),
		      "read %u brought the wrong bytes", seq);
	}
	stream->completed = seq + 1;
}

void work_collect(struct node *node, enum direction direction, DAT_TIMEOUT timeout)
{
	DAT_EVD_HANDLE evd;
	DAT_EVENT event;
	DAT_COUNT nmore;
	DAT_RETURN ret;

	pthread_mutex_lock(&node->collecting[direction]);
	evd = direction == RECEIVES ? node->side->recv_evd : node->side->request_evd;
	ret = timeout ? dat_evd_wait(evd, timeout, 1, &event, &nmore) :
			dat_evd_dequeue(evd, &event);
	for (; ret == DAT_SUCCESS; ret = dat_evd_dequeue(evd, &event))
		check_completion(node, direction, &event);
	HOLDS(ret == DAT_QUEUE_EMPTY || ret == DAT_TIMEOUT_EXPIRED, "a dequeue gave %#x", ret);
	pthread_mutex_unlock(&node->collecting[direction]);
}

void work_expect_flushed(struct slot *slot)
{
	for (enum direction direction = RECEIVES; direction < DIRECTIONS; direction++) {
		const struct stream *stream = &slot->streams[direction];
		const uint32_t posted = stream->posted;

		work_collect(slot->node, direction, 0);
		HOLDS(stream->completed >= posted, "%u %s are still out after the connection's end",
		      posted - stream->completed, direction == RECEIVES ? "receives" : "requests");
	}
}

void work_begin(struct slot *slot)
{
	for (enum direction direction = RECEIVES; direction < DIRECTIONS; direction++) {
		work_collect(slot->node, direction, 0);
		pthread_mutex_lock(&slot->node->collecting[direction]);
		slot->streams[direction].failed = false;
		slot->streams[direction].heard = false;
		pthread_mutex_unlock(&slot->node->collecting[direction]);
	}
}

void work_forget(struct slot *slot)
{
	for (enum direction direction = RECEIVES; direction < DIRECTIONS; direction++)
		slot->streams[direction].completed = slot->streams[direction].posted;
}
