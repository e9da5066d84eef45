// SPDX-License-Identifier: BSD-2-Clause
/* Traffic both ways at once, in rounds of a write, a send and a read. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "cable.h"

enum {
	BLOCK = 7001, /* several packets, and part of one */
	DEPTH = 4,    /* the other end is at most one round ahead */
	WARM_ROUNDS = 3,
	HEARTBEAT_US = 500000,
};

/* The blocks of a stream's memory. */
enum {
	SOURCE,
	CONSTANT,
	FETCHED,
	SCRAP,
	MESSAGES,
	WRITTEN = MESSAGES + DEPTH,
	BLOCKS = WRITTEN + DEPTH
};

struct stream streams[LINKS];

static unsigned char *block(const struct stream *stream, size_t index)
{
	return stream->mem.bytes + index * BLOCK;
}

static DAT_LMR_TRIPLET local_block(const struct stream *stream, size_t index)
{
	return local_at(&stream->mem, index * BLOCK, BLOCK);
}

static DAT_RMR_TRIPLET remote_block(const struct stream *stream, size_t index)
{
	return (DAT_RMR_TRIPLET){ stream->remote.virtual_address + index * BLOCK, BLOCK,
				  stream->remote.rmr_context };
}

static unsigned int seed(bool near, unsigned int round)
{
	return 2 * round + near;
}

static void receive(struct stream *stream)
{
	DAT_LMR_TRIPLET to = local_block(stream, MESSAGES + stream->receives.posted % DEPTH);

	OK(dat_ep_post_recv(stream->side->ep, 1, &to, cookie(stream->receives.posted++), 0));
}

static void write_block(struct stream *stream, size_t index)
{
	DAT_LMR_TRIPLET from = local_block(stream, SOURCE);
	const DAT_RMR_TRIPLET to = remote_block(stream, index);

	OK(dat_ep_post_rdma_write(stream->side->ep, 1, &from, cookie(stream->requests.posted++),
				  &to, 0));
}

static void post_round(struct stream *stream, unsigned int round)
{
	const DAT_RMR_TRIPLET constant = remote_block(stream, CONSTANT);
	DAT_LMR_TRIPLET source = local_block(stream, SOURCE);
	DAT_LMR_TRIPLET fetched = local_block(stream, FETCHED);
	DAT_EP_HANDLE ep = stream->side->ep;

	fill(block(stream, SOURCE), BLOCK, seed(is_near(), round));
	memset(block(stream, FETCHED), 0, BLOCK);
	write_block(stream, WRITTEN + round % DEPTH);
	OK(dat_ep_post_send(ep, 1, &source, cookie(stream->requests.posted++), 0));
	OK(dat_ep_post_rdma_read(ep, 1, &fetched, cookie(stream->requests.posted++), &constant, 0));
}

/* Posts complete in order, and after one failure all the rest fail. */
static void count(struct queue *queue, const DAT_EVENT *event)
{
	const DAT_DTO_COMPLETION_EVENT_DATA *dto = &event->event_data.dto_completion_event_data;

	ck_assert_int_eq(event->event_number, DAT_DTO_COMPLETION_EVENT);
	ck_assert_uint_eq(dto->user_cookie.as_64, queue->completed++);
	if (queue->failure)
		ck_assert_int_eq(dto->status, DAT_DTO_ERR_FLUSHED);
	else
		queue->failure = dto->status;
	ck_assert(queue->failure || dto->transfered_length == BLOCK);
}

static bool take(struct queue *queue)
{
	DAT_EVENT event;
	DAT_COUNT more;
	const DAT_RETURN ret = dat_evd_wait(queue->evd, HEARTBEAT_US, 1, &event, &more);

	if (ret == DAT_TIMEOUT_EXPIRED)
		return false;
	OK(ret);
	count(queue, &event);
	return true;
}

/* An end that has nothing to send cannot tell a dead peer from a quiet one, so it writes. */
static bool finish_round(struct stream *stream, unsigned int round)
{
	const uint64_t since = now_us();

	while (!stream->requests.failure && !stream->receives.failure) {
		if (stream->requests.completed != stream->requests.posted)
			take(&stream->requests);
		else if (stream->receives.completed > round)
			return true;
		else if (!take(&stream->receives))
			write_block(stream, SCRAP);
		ck_assert_msg(now_us() - since < (is_patient() ? 5 : 2) * (uint64_t)PATIENCE_US,
			      "round %u on %s neither ends nor fails", round,
			      stream->side->attr.adapter_name);
	}
	return false;
}

static void *run(void *context)
{
	struct stream *stream = context;

	for (unsigned int round = 0; round < stream->rounds; round++) {
		const unsigned int expected = seed(!is_near(), round);

		post_round(stream, round);
		if (!finish_round(stream, round))
			break;
		ck_assert(is_filled(block(stream, MESSAGES + round % DEPTH), BLOCK, expected));
		ck_assert(is_filled(block(stream, WRITTEN + round % DEPTH), BLOCK, expected));
		ck_assert(is_filled(block(stream, FETCHED), BLOCK, !is_near()));
		receive(stream);
		stream->rounds_done++;
	}
	return NULL;
}

static void stream_connect(struct stream *stream, struct peer other, int link)
{
	struct side *s = link_open(link);
	DAT_RMR_TRIPLET mine;

	*stream = (struct stream){
		.side = s,
		.mem = region_create(s, s->pz, BLOCKS * BLOCK, DAT_MEM_PRIV_ALL_FLAG),
		.receives.evd = s->recv_evd,
		.requests.evd = s->request_evd,
	};
	fill(block(stream, CONSTANT), BLOCK, is_near());
	for (int i = 0; i < DEPTH; i++)
		receive(stream);
	mine = remote_at(&stream->mem, 0, stream->mem.size);
	peer_tell(other, &mine, sizeof(mine));
	peer_hear(other, &stream->remote, sizeof(stream->remote));
	link_establish(other, s);
}

void stream_start(struct stream *stream, unsigned int rounds)
{
	stream->rounds = rounds;
	ck_assert(!pthread_create(&stream->thread, NULL, run, stream));
}

static void stream_await_rounds(const struct stream *stream, unsigned int rounds)
{
	for (const uint64_t since = now_us(); stream->rounds_done < rounds; usleep(BRIEF_US))
		keep_waiting(since, "traffic");
}

bool stream_join(struct stream *stream)
{
	ck_assert(!pthread_join(stream->thread, NULL));
	return stream->rounds_done == stream->rounds;
}

static void drain(struct queue *queue)
{
	DAT_EVENT event;

	while (dat_evd_dequeue(queue->evd, &event) == DAT_SUCCESS)
		count(queue, &event);
	ck_assert_uint_eq(queue->completed, queue->posted);
}

void stream_close(struct stream *stream)
{
	drain(&stream->requests);
	drain(&stream->receives);
	ck_assert_msg(stream->receives.failure, "no receive was flushed");
	expect_empty(stream->side->conn_evd);
	region_free(&stream->mem);
	side_dismantle(stream->side);
}

struct peer streams_connect(const char *retries)
{
	const struct peer other = meet();

	if (!is_patient()) {
		setenv("DAPL_ACK_TIMER", "17", 1); /* half a second */
		setenv("DAPL_ACK_RETRY", retries, 1);
	}
	/* Changing its options later drops nothing. A change of queue would, and rxe would see it.
	 */
	links_mend();
	links_impair("");
	keep_step(other);
	for (int link = 0; link < LINKS; link++)
		stream_connect(&streams[link], other, link);
	/* siw fails a connect if the acceptor's data is there before it has read the reply. */
	keep_step(other);
	return other;
}

struct peer streams_start_endless(void)
{
	const struct peer other = streams_connect("4");

	for (int link = 0; link < LINKS; link++)
		stream_start(&streams[link], UINT_MAX);
	for (int link = 0; link < LINKS; link++)
		stream_await_rounds(&streams[link], WARM_ROUNDS);
	keep_step(other);
	return other;
}

void streams_expect_broken(void)
{
	const uint64_t since = now_us();

	for (int link = 0; link < LINKS; link++) {
		ck_assert(!stream_join(&streams[link]));
		expect_event(streams[link].side->conn_evd, DAT_CONNECTION_EVENT_BROKEN);
		printf("eth%d is broken within %.1f s\n", link, (double)(now_us() - since) / 1e6);
		stream_close(&streams[link]);
	}
	ck_assert_int_eq(streams[LINK_RXE].requests.failure, DAT_DTO_ERR_TRANSPORT);
}
