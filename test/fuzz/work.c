// SPDX-License-Identifier: BSD-2-Clause
/* The work that the consumer posts in the ring fuzzer. */
#include <sys/param.h>

#include "memory.h"
#include "work.h"

enum {
	MAX_SEGMENTS = 3,
};

uint8_t peer_memory[PEER_BYTES];
static DAT_LMR_TRIPLET lent[DAPL_DIRECTIONS][MAX_POSTS][MAX_SEGMENTS];

/* On both sides of each size at which the transport changes its way. */
uint32_t choose_length(struct input *in)
{
	static const uint32_t lengths[] = { 8,	 0,    1,    8,	    SHM_INLINE, SHM_INLINE + 1,
					    200, 2049, 9000, 16385, 33000,	70000 };

	return CHOOSE(in, lengths);
}

static void on_completion(enum dapl_direction direction, const DAT_DTO_COMPLETION_EVENT_DATA *dto)
{
	const DAT_LMR_TRIPLET *iov = lent[direction][dto->user_cookie.as_64];

	GOAL("a receive", direction == DAPL_RECEIVES && !dto->status);
	GOAL("a receive that is too short", dto->status == DAT_DTO_ERR_LOCAL_LENGTH);
	GOAL("a fetch", direction == DAPL_REQUESTS && !dto->status && iov->segment_length);
	GOAL("a request that is refused", dto->status == DAT_DTO_ERR_REMOTE_ACCESS);
	for (int i = 0; i < MAX_SEGMENTS; i++)
		memory_take_back(iov[i]);
}

struct work {
	enum dapl_op op;
	uint32_t length;
	DAT_COUNT segments;
	unsigned int misalignment;
	DAT_COMPLETION_FLAGS flags;
	DAT_RMR_CONTEXT key;
};

static DAT_RETURN post_work(const struct work *work, DAT_LMR_TRIPLET *iov, DAT_DTO_COOKIE cookie,
			    uint32_t length)
{
	DAT_RMR_TRIPLET remote = { (uintptr_t)peer_memory, length, work->key };
	DAT_EP_HANDLE ep = consumer.ep;

	switch (work->op) {
	case DAPL_OP_RECEIVE:
		return dat_ep_post_recv(ep, work->segments, iov, cookie, 0);
	case DAPL_OP_SEND:
		return dat_ep_post_send(ep, work->segments, iov, cookie, work->flags);
	case DAPL_OP_WRITE:
		return dat_ep_post_rdma_write(ep, work->segments, iov, cookie, &remote,
					      work->flags);
	case DAPL_OP_READ:
		return dat_ep_post_rdma_read(ep, work->segments, iov, cookie, &remote, work->flags);
	case DAPL_OP_WRITE_IMMEDIATE:
		return dat_ib_post_rdma_write_immed(ep, work->segments, iov, cookie, &remote, 1,
						    work->flags);
	default:
		return dat_ib_post_fetch_and_add(ep, (DAT_UINT64)1, iov, cookie, &remote,
						 work->flags);
	}
}

static bool post_one(const struct work *work)
{
	const enum dapl_direction direction =
		work->op == DAPL_OP_RECEIVE ? DAPL_RECEIVES : DAPL_REQUESTS;
	const bool lands = direction == DAPL_RECEIVES || dapl_op_fetches(work->op);
	const struct region *source = &regions[REGION_READABLE];
	const DAT_DTO_COOKIE cookie = consumer_cookie(direction);
	DAT_LMR_TRIPLET iov[MAX_SEGMENTS] = { 0 };
	uint32_t length = 0;

	if (cookie.as_64 == MAX_POSTS || !regions[lands ? REGION_LANDING : REGION_READABLE].lmr)
		return false;
	for (DAT_COUNT i = 0; i < work->segments; i++) {
		const uint32_t size = (work->length + (uint32_t)i) / (uint32_t)work->segments;

		iov[i] = lands ? memory_lend(size, work->misalignment) :
				 (DAT_LMR_TRIPLET){ (uintptr_t)source->bytes + source->size - size,
						    size, source->lmr_context };
		length += iov[i].segment_length;
	}
	if (length != work->length ||
	    !consumer_posted(direction, length, post_work(work, iov, cookie, length)))
		return false;
	for (int i = 0; i < MAX_SEGMENTS; i++)
		lent[direction][cookie.as_64][i] = lands ? iov[i] : (DAT_LMR_TRIPLET){ 0 };
	return true;
}

static void post_some(struct input *in, enum dapl_op op)
{
	static const unsigned int counts[] = { 1, 1, 1, 2, 5, 5, 12, SHM_SLOTS + 2 };
	struct work work = { .op = op, .length = sizeof(uint64_t), .segments = 1 };
	unsigned int count = CHOOSE(in, counts);

	if (!dapl_op_is_atomic(op)) {
		work.length = choose_length(in);
		work.segments += (DAT_COUNT)choose(in, MAX_SEGMENTS);
		work.misalignment = choose(in, 8);
	}
	work.flags = choose(in, 4) == 1 ? DAT_COMPLETION_BARRIER_FENCE_FLAG : 0;
	work.key = PEER_KEY + (choose(in, 4) == 1);
	for (count = work.length > 4096 ? MIN(count, 12) : count; count && post_one(&work);)
		count--;
}

void post_receives(struct input *in)
{
	post_some(in, DAPL_OP_RECEIVE);
}

void post_requests(struct input *in)
{
	static const enum dapl_op ops[] = { DAPL_OP_SEND, DAPL_OP_WRITE, DAPL_OP_READ,
					    DAPL_OP_WRITE_IMMEDIATE, DAPL_OP_FETCH_ADD };

	post_some(in, CHOOSE(in, ops));
}

void post_long_receive(void)
{
	REQUIRE(post_one(&(struct work){ .op = DAPL_OP_RECEIVE, .length = 33000, .segments = 2 }));
}

void work_open(void)
{
	struct shm_key *grant;

	consumer.on_completion = on_completion;
	/* The input may not choose this: the peer's memory is the fuzzer's too. */
	grant = &peer.keys->table[PEER_KEY % SHM_KEYS];
	grant->key = PEER_KEY;
	grant->rights = DAT_MEM_PRIV_ALL_FLAG;
	grant->domain = PEER_DOMAIN;
	grant->start = (uintptr_t)peer_memory;
	grant->length = sizeof(peer_memory);
}
